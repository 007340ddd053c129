"""Writes the [probed] table of passes/targets/RUNTIME.toml from what the runtime really takes.

The questions are ONNX's own node tests. The first test of an operator that the runtime takes is
then varied: in its element type, in which inputs are constants, and in its attributes of text.
"""

import argparse
import copy
import importlib.metadata
import json
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from loaders import RUNTIMES, Runtime
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

PROFILES = Path(__file__).resolve().parents[2] / "passes" / "targets"
MARK = "# tools/probe/probe.py writes everything from here on.\n"
TYPES = ["bool", "int8", "uint8", "int16", "int32", "int64", "float16", "bfloat16", "float64"]
TESTS_FOR_EACH_OPERATOR = 8
# Inputs that say how an operator works, and not on what. Exporters store them as constants.
SETTINGS = {
    "axes", "axis", "depth", "dft_length", "frame_length", "frame_step", "k", "K", "pads", "ratio",
    "repeats", "roi", "scales", "shape", "size", "sizes", "split", "steps", "training_mode",
    "W", "R", "B", "P", "w", "x_scale", "x_zero_point", "y_scale", "y_zero_point", "scale",
    "starts", "ends", "values", "input_mean", "input_var", "bias", "constant_value",
}  # fmt: skip
# Shapes are not asked, since one that follows from other shapes may do where a fed one does not.
MAY_BE_FED = {"axes", "axis", "steps", "scales", "k"}
WORDS = {"mode", "direction", "coordinate_transformation_mode", "padding_mode"}

UNTYPED = {"Cast", "CastLike", "Identity", "If", "Loop", "Scan", "Shape"}
# For operators that have no node test of plain tensors: nodes from float[2, 3] x to y.
SPLIT = "s = SplitToSequence(x) "
PAIR = "s = SequenceConstruct(x, x) "
FIRST = "i = Constant<value = int64 {0}>() "
GRAPHS = {
    "ConcatFromSequence": PAIR + "y = ConcatFromSequence<axis = 0>(s)",
    "Multinomial": "n = Multinomial(x) y = Cast<to = 1>(n)",
    "RandomNormal": "n = RandomNormal<shape = [2, 3]>() y = Add(x, n)",
    "RandomNormalLike": "y = RandomNormalLike(x)",
    "RandomUniform": "n = RandomUniform<shape = [2, 3]>() y = Add(x, n)",
    "RandomUniformLike": "y = RandomUniformLike(x)",
    "SequenceAt": PAIR + FIRST + "y = SequenceAt(s, i)",
    "SequenceConstruct": PAIR + FIRST + "y = SequenceAt(s, i)",
    "SequenceEmpty": "s = SequenceEmpty() t = SequenceInsert(s, x) "
    + FIRST
    + "y = SequenceAt(t, i)",
    "SequenceErase": PAIR + FIRST + "t = SequenceErase(s, i) y = SequenceAt(t, i)",
    "SequenceInsert": PAIR + FIRST + "t = SequenceInsert(s, x) y = SequenceAt(t, i)",
    "SequenceLength": PAIR + "n = SequenceLength(s) f = Cast<to = 1>(n) y = Add(x, f)",
    "SplitToSequence": SPLIT + FIRST + "y = SequenceAt(s, i)",
}


@dataclass
class Question:
    """One node with example inputs."""

    node: onnx.NodeProto
    opset: int
    arrays: dict[str, Any]
    outputs: list[onnx.ValueInfoProto]
    fed: set[str] = field(default_factory=set)

    @property
    def schema(self) -> onnx.defs.OpSchema:
        return onnx.defs.get_schema(self.node.op_type, self.opset)

    def formals(self) -> Iterator[tuple[str, Any]]:
        last = len(self.schema.inputs) - 1
        for position, name in enumerate(self.node.input):
            if name:
                yield name, self.schema.inputs[min(position, last)]

    def words(self) -> dict[str, str]:
        return {a.name: a.s.decode() for a in self.node.attribute if a.name in WORDS and a.s}

    def is_taken_by(self, runtime: Runtime) -> bool:
        stored = {n for n, formal in list(self.formals())[1:] if formal.name in SETTINGS} - self.fed
        if self.node.op_type in ("ConstantOfShape", "Range") or self.node.op_type.endswith(
            "Window"
        ):
            stored = set(self.arrays)
        feed = {name: array for name, array in self.arrays.items() if name not in stored}
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
            for name, a in feed.items()
        ]
        weights = [numpy_helper.from_array(self.arrays[name], name) for name in sorted(stored)]
        graph = helper.make_graph([self.node], "probe", inputs, self.outputs, weights)
        imports = [helper.make_opsetid("", self.opset)]
        return runtime.takes(helper.make_model(graph, opset_imports=imports, ir_version=10), feed)

    def retyped(self, name: str) -> "Question | None":
        """With another type for the first input's type parameter, if the operator allows it."""
        parameter = self.schema.inputs[0].type_str
        allowed = {c.type_param_str: c.allowed_type_strs for c in self.schema.type_constraints}
        spelled = "double" if name == "float64" else name
        if f"tensor({spelled})" not in allowed.get(parameter, []):
            return None
        code = onnx.TensorProto.DataType.Value(spelled.upper())
        other = copy.deepcopy(self)
        before = next(iter(self.arrays.values())).dtype

        def follows(formal: Any, dtype: Any) -> bool:
            """Weights have their own type parameter in some operators, and go with the input."""
            may = f"tensor({spelled})" in allowed.get(formal.type_str, [])
            return bool(formal.type_str == parameter or (may and dtype == before == np.float32))

        for value, formal in self.formals():
            if follows(formal, self.arrays[value].dtype):
                # Ones are valid in every type, and as divisors.
                shape = self.arrays[value].shape
                other.arrays[value] = np.ones(shape, helper.tensor_dtype_to_np_dtype(code))
        for output, formal in zip(other.outputs, self.schema.outputs * 9, strict=False):
            if follows(formal, helper.tensor_dtype_to_np_dtype(output.type.tensor_type.elem_type)):
                output.type.tensor_type.elem_type = code
        if self.node.op_type == "Mod":
            other.node.ClearField("attribute")
            other.node.attribute.append(helper.make_attribute("fmod", int("float" in name)))
        return other


def questions() -> dict[str, list[Question]]:
    found = defaultdict(list)
    with warnings.catch_warnings(action="ignore"):
        tests = collect_testcases()
    for test in tests:
        graph = test.model.graph
        values = [*graph.input, *graph.output]
        if len(graph.node) != 1 or graph.node[0].domain or "expanded" in test.name:
            continue
        if not all(value.type.HasField("tensor_type") for value in values):
            continue
        arrays = {
            value.name: numpy_helper.to_array(a) if isinstance(a, onnx.TensorProto) else np.array(a)
            for value, a in zip(graph.input, test.data_sets[0][0], strict=True)
        }
        opset = test.model.opset_import[0].version
        node, outputs = graph.node[0], list(graph.output)
        if node.op_type == "LayerNormalization":  # Every test asks for its statistics too.
            del node.output[1:], outputs[1:]
        found[node.op_type].append(Question(node, opset, arrays, outputs))
    for asked in found.values():
        # The plainest first: common types, few attributes and outputs, and nothing empty.
        asked.sort(
            key=lambda q: (
                any(a.size == 0 for a in q.arrays.values()),
                sum(a.dtype.name not in ("float32", "int64", "bool") for a in q.arrays.values()),
                len(q.node.attribute) + len(q.outputs),
            )
        )
    return found


def limits_of(runtime: Runtime, taken: Question, asked: list[Question]) -> Iterator[str]:
    """Each as the keys of a limit, without its operators."""
    if not taken.arrays:
        return
    refused = [t for t in TYPES if (q := taken.retyped(t)) and not q.is_taken_by(runtime)]
    if refused and taken.node.op_type not in UNTYPED:
        yield f'parameter = "{taken.schema.inputs[0].type_str}", types = {json.dumps(refused)}'

    for setting in sorted(MAY_BE_FED):
        for question in asked:
            names = {n for n, formal in question.formals() if formal.name == setting}
            if names and question.is_taken_by(runtime):
                fed = Question(
                    question.node, question.opset, question.arrays, question.outputs, names
                )
                if not fed.is_taken_by(runtime):
                    yield f'constant = "{setting}"'
                break

    for attribute, word in sorted({pair for q in asked for pair in q.words().items()}):
        if not any(q.is_taken_by(runtime) for q in asked if q.words().get(attribute) == word):
            yield f'attributes = {{ {attribute} = ["{word}"] }}'


def probed_table(name: str, tests: dict[str, list[Question]]) -> str:
    runtime = Runtime(name)
    lacking, limits = [], defaultdict(list)
    for op, asked in sorted(tests.items()):
        taken = next((q for q in asked[:TESTS_FOR_EACH_OPERATOR] if q.is_taken_by(runtime)), None)
        if taken is None:
            lacking.append(op)
            continue
        for limit in limits_of(runtime, taken, asked):
            limits[limit].append(op)
    if len(lacking) == len(tests):
        raise SystemExit(f"{name} took no model at all. Is it installed?")
    has = tests.keys() - set(lacking)
    for op, nodes in GRAPHS.items():
        header = '<ir_version: 10, opset_import: ["" : 18]> g (float[2, 3] x) => (float[?, ?] y)'
        model = onnx.parser.parse_model(f"{header} {{ {nodes} }}")
        if runtime.takes(model, {"x": np.ones((2, 3), np.float32)}):
            has.add(op)
    listed = json.dumps(sorted(has))[1:-1]
    lines = [
        "[probed]",
        f'releases = ["{importlib.metadata.version(RUNTIMES[name])}"]',
        "operators = [",
        *textwrap.wrap(listed + ",", 100, initial_indent="  ", subsequent_indent="  "),
        "]",
        "limit = [",
        *sorted(f"  {{ operators = {json.dumps(ops)}, {keys} }}," for keys, ops in limits.items()),
        "]",
    ]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtimes", nargs="+", choices=RUNTIMES)
    names = parser.parse_args().runtimes
    tests = questions()
    for name in names:
        table = probed_table(name, tests)
        path = PROFILES / f"{name}.toml"
        path.write_text(path.read_text().partition(MARK)[0].rstrip() + "\n\n" + MARK + table)
        print(f"Wrote {path}.")


if __name__ == "__main__":
    main()
