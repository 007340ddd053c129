"""Writes the probed table of passes/targets/RUNTIME.toml from what the runtime really computes.

For ONNX Runtime, whose table comes from onnxruntime_kernels.py, it prints the limits instead.
"""

import argparse
import importlib.metadata

import numpy as np
import onnx
from limits import Survey
from loaders import RUNTIMES
from questions import BUILDERS, Keys
from tables import PROFILES, ROOT, probed_table, with_table
from verdicts import Judge

SERIES_OF_OPENCV = {"4": 'fixed_in = "5"', "5": 'since = "5"'}
# Combinations for each operator, over the square of the number of its factors.
EFFORT = {"tvm": 0.2, "openvino": 0.5, "webgpu": 0.5}
USUAL_EFFORT = 1

# Operators whose results are random or no tensors, and those with subgraphs, are only asked whether
# they run: by nodes from float[2, 3] x to y.
PAIR = "s = SequenceConstruct(x, x) "
FIRST = "i = Constant<value = int64 {0}>() "
BRANCH = "g () => (float[2, 3] b) { b = %s(x) }"
GRAPHS = {
    "ConcatFromSequence": PAIR + "y = ConcatFromSequence<axis = 0>(s)",
    "Constant": "c = Constant<value = float[3] {1, 2, 3}>() y = Add(x, c)",
    "If": "m = ReduceSum<keepdims = 0>(x) c = Cast<to = 9>(m) "
    f"y = If<then_branch = {BRANCH % 'Neg'}, else_branch = {BRANCH % 'Exp'}>(c)",
    "Loop": "n = Constant<value = int64 {2}>() t = Constant<value = bool {1}>() "
    "y = Loop<body = g (int64 i, bool c, float[2, 3] a) => (bool d, float[2, 3] b) "
    "{ d = Identity(c) b = Add(a, a) }>(n, t, x)",
    "Multinomial": "n = Multinomial(x) y = Cast<to = 1>(n)",
    "OptionalGetElement": "y = OptionalGetElement(x)",
    "OptionalHasElement": "h = OptionalHasElement(x) y = Where(h, x, x)",
    "RandomNormal": "n = RandomNormal<shape = [2, 3]>() y = Add(x, n)",
    "RandomNormalLike": "y = RandomNormalLike(x)",
    "RandomUniform": "n = RandomUniform<shape = [2, 3]>() y = Add(x, n)",
    "RandomUniformLike": "y = RandomUniformLike(x)",
    "Scan": "z = Constant<value = float[3] {0, 0, 0}>() e, y = Scan<num_scan_inputs = 1, body = "
    "g (float[3] s, float[3] a) => (float[3] t, float[3] b) { t = Add(s, a) b = Neg(t) }>(z, x)",
    "Scatter": "i = Constant<value = int64[2, 3] {1, 0, 1, 0, 1, 0}>() y = Scatter(x, i, x)",
    "SequenceAt": PAIR + FIRST + "y = SequenceAt(s, i)",
    "SequenceConstruct": PAIR + FIRST + "y = SequenceAt(s, i)",
    "SequenceEmpty": FIRST + "s = SequenceEmpty() t = SequenceInsert(s, x) y = SequenceAt(t, i)",
    "SequenceErase": PAIR + FIRST + "t = SequenceErase(s, i) y = SequenceAt(t, i)",
    "SequenceInsert": PAIR + FIRST + "t = SequenceInsert(s, x) y = SequenceAt(t, i)",
    "SequenceLength": PAIR + "n = SequenceLength(s) f = Cast<to = 1>(n) y = Add(x, f)",
    "SplitToSequence": FIRST + "s = SplitToSequence(x) y = SequenceAt(s, i)",
    "Upsample": "n = Constant<value = int64[4] {1, 1, 2, 3}>() r = Reshape(x, n) "
    "s = Constant<value = float[4] {1, 1, 2, 2}>() u = Upsample(r, s) y = Flatten(u)",
}


def runs_graph(judge: Judge, op: str) -> bool:
    opset = 9 if op in ("Scatter", "Upsample") else 18
    header = f'<ir_version: 8, opset_import: ["" : {opset}]> g (float[2, 3] x) => (float[?, ?] y)'
    model = onnx.parser.parse_model(f"{header} {{ {GRAPHS[op]} }}")
    run = judge.runtime.run(model, {"x": np.ones((2, 3), np.float32)})
    return not run.error and all(op != other for _, other in run.on_cpu)


def limits_of(judge: Judge, operators: list[str]) -> dict[str, list[Keys]]:
    """For each operator that the runtime has."""
    limits: dict[str, list[Keys]] = {op: [] for op in GRAPHS if runs_graph(judge, op)}
    for op in operators:
        survey = Survey(judge, op, EFFORT.get(judge.name, USUAL_EFFORT))
        if survey.plainest is not None:
            limits[op] = [limit for fault in survey.faults() for limit in fault.limits()]
    if not limits:
        raise SystemExit(f"{judge.name} ran no model at all. Is it installed?")
    return limits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=RUNTIMES)
    parser.add_argument("operators", nargs="*", help="only print the limits of these")
    args = parser.parse_args()
    version = importlib.metadata.version(RUNTIMES[args.runtime])
    cache = ROOT / "build" / "probe" / f"{args.runtime}-{version}.jsonl"
    cache.parent.mkdir(parents=True, exist_ok=True)
    limits = limits_of(Judge(args.runtime, cache), args.operators or sorted(BUILDERS))
    key = "on_device" if args.runtime == "webgpu" else "operators"
    series = SERIES_OF_OPENCV[version.partition(".")[0]] if args.runtime == "opencv" else ""
    table = probed_table(version, key, limits, series)
    if args.operators or args.runtime == "onnxruntime":
        print(table)
        return
    path = PROFILES / f"{args.runtime}.toml"
    path.write_text(with_table(path.read_text(), table))
    print(f"Wrote {path}. Each question and its verdict is in {cache}.")


if __name__ == "__main__":
    main()
