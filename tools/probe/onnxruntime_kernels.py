#!/usr/bin/env python3
"""Add this interpreter's release of ONNX Runtime to passes/targets/onnxruntime.toml.

Run it with onnx and a release of onnxruntime that is newer than those that the profile lists. It
records the types that ONNX allows and that the runtime cannot run on the CPU.

The runtime's registry lists its kernels, but it is not the answer: an operator without a kernel
may run through its function body or in float32, and a listed kernel may throw. So every operator
is run in every type, on a sample from ONNX's backend tests. The registry says where the answer
can change from one opset to the next, and each disagreement with it is printed. For an operator
without a sample, the registry alone decides.
"""

import json
import os
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import tomllib

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before the library loads

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.defs import OpSchema
from onnxruntime.capi._pybind_state import get_all_opkernel_def

PROFILE = Path(__file__).parents[2] / "passes/targets/onnxruntime.toml"
OLDEST_OPSET = 7
# ONNX's name for each probed type, and the profile's.
TYPES = {
    **{name: name for name in ("bool", "int8", "int16", "int32", "int64")},
    **{name: name for name in ("uint8", "uint16", "uint32", "uint64", "float16", "bfloat16")},
    "float": "float32",
    "double": "float64",
}
# These take every type, and their samples tie the type to an attribute.
SKIPPED = {"Cast", "CastLike", "BitCast", "Constant"}
NO_KERNEL = ("Could not find an implementation", "Failed to find kernel")

Array: TypeAlias = NDArray[Any]
Binding = dict[str, str]  # type parameter -> ONNX's name for a type
Gap = tuple[str, str, int, str]  # operator, type parameter, opset, the profile's name for a type


@dataclass(frozen=True)
class Sample:
    op: str
    attributes: dict[str, Any]
    inputs: list[Array | None]
    output_types: list[str | None]


def type_name(number: int) -> str:
    return str(TensorProto.DataType.Name(number)).lower()


def type_number(name: str) -> int:
    return int(TensorProto.DataType.Value(name.upper()))


def oddness(sample: Sample) -> tuple[bool, int]:
    """Plain samples go first, since a mode such as Resize's cubic may exist for fewer types."""
    return sample.attributes.get("mode") == b"cubic", len(sample.attributes)


def as_array(value: Any) -> Array:
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def read_samples() -> dict[str, list[Sample]]:
    """ONNX's one-node tests on plain tensors, by operator."""
    samples = defaultdict(list)
    warnings.simplefilter("ignore")
    for case in sorted(collect_testcases(None), key=lambda case: case.name):
        graph = case.model.graph
        if len(graph.node) != 1 or (node := graph.node[0]).domain or node.op_type in SKIPPED:
            continue
        if any(a.HasField("g") for a in node.attribute):
            continue
        if any(type_name(v.type.tensor_type.elem_type) not in TYPES for v in graph.input):
            continue
        fed = {v.name: as_array(x) for v, x in zip(graph.input, case.data_sets[0][0], strict=True)}
        if any(array.size == 0 for array in fed.values()):
            continue  # a kernel may return before it looks at the type
        results = {v.name: type_name(v.type.tensor_type.elem_type) for v in graph.output}
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        inputs = [fed.get(name) for name in node.input]
        outputs = [results.get(name) for name in node.output]
        samples[node.op_type].append(Sample(node.op_type, attributes, inputs, outputs))
    for op in ("RandomNormal", "RandomUniform"):  # ONNX has no tests of random results
        samples[op] = [Sample(op, {"shape": [2]}, [], ["float"])]
        samples[f"{op}Like"] = [Sample(f"{op}Like", {}, [np.ones(2, np.float32)], ["float"])]
    image = np.ones((1, 1, 2, 2), np.float32)
    samples["GlobalLpPool"] = [Sample("GlobalLpPool", {}, [image], ["float"])]
    return {op: sorted(found, key=oddness) for op, found in samples.items()}


def fit(sample: Sample, schema: OpSchema) -> Sample:
    """The sample in an older signature, where trailing inputs were attributes."""
    attributes = {k: v for k, v in sample.attributes.items() if k in schema.attributes}
    newest = onnx.defs.get_schema(sample.op)
    for formal, array in list(zip(newest.inputs, sample.inputs, strict=False))[schema.max_input :]:
        attribute = schema.attributes.get(formal.name.lower())
        if attribute and array is not None:
            is_list = attribute.type.name.endswith("S")
            attributes[attribute.name] = (
                array.ravel().tolist() if is_list else array.ravel()[0].item()
            )
    inputs = sample.inputs[: schema.max_input]
    if (
        sample.op == "Resize" and schema.since_version < 13
    ):  # roi is required at 11 and absent at 10
        data, _, scales = sample.inputs[:3]
        inputs = (
            [data, scales]
            if schema.since_version == 10
            else [data, np.zeros(0, np.float32), scales]
        )
    return replace(sample, attributes=attributes, inputs=inputs)


def parameter(formals: list[OpSchema.FormalParameter], position: int) -> str:
    return str(formals[min(position, len(formals) - 1)].type_str)


def binding_of(sample: Sample, schema: OpSchema) -> Binding:
    """The sample's types, for the parameters that its inputs or an attribute set."""
    binding = {
        parameter(schema.inputs, k): type_name(helper.np_dtype_to_tensor_dtype(array.dtype))
        for k, array in enumerate(sample.inputs)
        if array is not None
    }
    if (result := sample.output_types[0]) in TYPES and {"dtype", "value"} & set(schema.attributes):
        binding.setdefault(parameter(schema.outputs, 0), str(result))
    return binding


def run(sample: Sample, schema: OpSchema, opset: int, binding: Binding) -> str:
    """Run the sample in those types. Returns the runtime's error, or nothing."""
    nodes: list[onnx.NodeProto] = []
    declared: list[onnx.ValueInfoProto] = []
    feed: dict[str, Array] = {}
    names: list[str] = []
    for k, array in enumerate(sample.inputs):
        names.append("" if array is None else f"x{k}")
        if array is None:
            continue
        wanted = fed = type_number(binding[parameter(schema.inputs, k)])
        if wanted == TensorProto.BFLOAT16:  # NumPy has none
            fed = TensorProto.FLOAT
            nodes.append(helper.make_node("Cast", [f"x{k}"], [f"cast{k}"], to=wanted))
            names[-1] = f"cast{k}"
        values = array
        if sample.op in ("Div", "Mod"):  # an integer division by zero ends the process
            values = np.ones_like(array)
        if (sample.op, k) == ("DequantizeLinear", 2):  # int32 must have a zero point of 0
            values = np.zeros_like(array)
        with np.errstate(invalid="ignore", over="ignore"):
            feed[f"x{k}"] = values.astype(helper.tensor_dtype_to_np_dtype(fed))
        declared.append(helper.make_tensor_value_info(f"x{k}", fed, array.shape))

    attributes = dict(sample.attributes)
    result = binding.get(parameter(schema.outputs, 0), "")
    if result and "dtype" in schema.attributes:
        attributes["dtype"] = type_number(result)
    if sample.op == "ConstantOfShape":
        attributes["value"] = helper.make_tensor("", type_number(result), [1], [1])
    if sample.op == "Mod":
        attributes["fmod"] = 1  # the only form that floats may take
    outputs = [f"y{k}" if kind else "" for k, kind in enumerate(sample.output_types)]
    nodes.append(helper.make_node(sample.op, names, outputs, **attributes))

    results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
    graph = helper.make_graph(nodes, "probe", declared, results)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)])
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    try:
        session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        session.run_with_ort_values(
            None, {k: ort.OrtValue.ortvalue_from_numpy(v) for k, v in feed.items()}
        )
    except Exception as error:  # the runtime's exceptions share no narrower base
        return " ".join(str(error).split())
    return ""


def lacks_kernel(error: str) -> bool:
    return any(words in error for words in NO_KERNEL)


def choose_sample(samples: list[Sample], schema: OpSchema, opset: int) -> Sample | None:
    """One that runs as it is; else one that fails only for want of a kernel."""
    second_best = None
    for sample in (fit(sample, schema) for sample in samples):
        error = run(sample, schema, opset, binding_of(sample, schema))
        if not error:
            return sample
        if lacks_kernel(error):
            second_best = second_best or sample
    return second_best


def listed_bindings(kernels: list[Any], name: str, dtype: str) -> list[Binding]:
    """For each kernel that lists `dtype` for that parameter, the other types that it fixes."""
    return [
        {
            p: types[0][len("tensor(") : -1]
            for p, types in kernel.type_constraints.items()
            if len(types) == 1
        }
        for kernel in kernels
        if f"tensor({dtype})" in kernel.type_constraints.get(name, [])
    ]


def failures(
    sample: Sample, schema: OpSchema, opset: int, kernels: list[Any]
) -> Iterator[tuple[str, str]]:
    """Yield (type parameter, type) for each allowed type that does not run."""
    base = binding_of(sample, schema)
    allowed = {
        c.type_param_str: [t for t in TYPES if f"tensor({t})" in c.allowed_type_strs]
        for c in schema.type_constraints
        if c.type_param_str in base
    }
    for name, types in allowed.items():
        for dtype in types:
            # BatchNormalization wants its parameters alike, and OneHot in set combinations.
            alike = {p: dtype for p in allowed if dtype in allowed[p] and base[p] == base[name]}
            listed = listed_bindings(kernels, name, dtype)
            others = [
                {p: t for p, t in b.items() if t in allowed.get(p, [])} for b in (alike, *listed)
            ]
            alone = base | {name: dtype}
            error = run(sample, schema, opset, alone)
            if error and all(
                alone | b == alone or run(sample, schema, opset, alone | b) for b in others
            ):
                if listed:
                    print(
                        f"{sample.op}-{opset}: {name}={dtype} is listed, but: {error}",
                        file=sys.stderr,
                    )
                yield name, dtype


def newest_opset(samples: dict[str, list[Sample]]) -> int:
    relu = samples["Relu"][0]
    return max(
        opset
        for opset in range(OLDEST_OPSET, onnx.defs.onnx_opset_version() + 1)
        if not run(relu, onnx.defs.get_schema("Relu", opset), opset, {"T": "float"})
    )


def unregistered(schema: OpSchema) -> Iterator[tuple[str, str]]:
    """Every type of the first input, for an operator that has no kernel at all."""
    name = parameter(schema.inputs, 0)
    for constraint in schema.type_constraints:
        if constraint.type_param_str == name:
            yield from ((name, t) for t in TYPES if f"tensor({t})" in constraint.allowed_type_strs)


def probe() -> tuple[set[Gap], int]:
    """What this release lacks, and the newest opset that it loads."""
    ort.set_default_logger_severity(4)
    registry = defaultdict(list)
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider" and not kernel.domain:
            registry[kernel.op_name].append(kernel)
    samples = read_samples()
    newest = newest_opset(samples)
    gaps: set[Gap] = set()
    for op in sorted({s.name for s in onnx.defs.get_all_schemas() if not s.domain} - SKIPPED):
        found: list[tuple[str, str]] = []
        for opset in range(OLDEST_OPSET, newest + 1):
            if (
                not onnx.defs.has(op, opset)
                or (schema := onnx.defs.get_schema(op, opset)).deprecated
            ):
                continue
            kernels = [k for k in registry[op] if k.version_range[0] <= opset <= k.version_range[1]]
            # A function body is made of other operators, which change with the opset.
            has_body = schema.has_function or schema.has_context_dependent_function
            if has_body or opset in (OLDEST_OPSET, schema.since_version):
                if sample := choose_sample(samples.get(op, []), schema, opset):
                    found = list(failures(sample, schema, opset, kernels))
                else:
                    found = [] if kernels or has_body else list(unregistered(schema))
            gaps |= {(op, name, opset, TYPES[dtype]) for name, dtype in found}
    return gaps, newest


def recorded_gaps(limits: list[dict[str, Any]], newest: int) -> dict[Gap, str]:
    """Each gap in the profile, and the release that closed it, if one has."""
    return {
        (op, limit["parameter"], opset, dtype): limit.get("fixed_in", "")
        for limit in limits
        for op in limit["operators"]
        for opset in range(limit["opsets"][0], [*limit["opsets"], newest][1] + 1)
        for dtype in limit["types"]
    }


def rows(gaps: dict[Gap, str], newest: int) -> Iterator[str]:
    """One row for all the operators that lack the same types in the same opsets and releases."""
    types: dict[tuple[str, str, str], dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
    for (op, name, opset, dtype), fixed_in in gaps.items():
        types[op, name, fixed_in][opset].add(dtype)
    operators = defaultdict(list)
    for (op, name, fixed_in), by_opset in sorted(types.items()):
        for lacking, group in groupby(range(OLDEST_OPSET, newest + 1), key=by_opset.__getitem__):
            span = list(group)
            # What the newest opset lacks, later ones are taken to lack too.
            opsets = span[:1] if span[-1] == newest else [span[0], span[-1]]
            names = json.dumps([t for t in TYPES.values() if t in lacking])
            fixed = f', fixed_in = "{fixed_in}"' if fixed_in else ""
            if lacking:
                operators[
                    f'parameter = "{name}", opsets = {opsets}, types = {names}{fixed}'
                ].append(op)
    for conditions, ops in operators.items():
        yield f"  {{ operators = {json.dumps(ops)}, {conditions} }},"


def main() -> None:
    text = PROFILE.read_text()
    probed = tomllib.loads(text)["probed"]
    release = ".".join(ort.__version__.split(".")[:2])
    if int(release.split(".")[1]) <= int(probed["releases"][-1].split(".")[1]):
        sys.exit(f"{PROFILE.name} already has {probed['releases'][-1]}. Use a newer release.")
    lacking, newest = probe()
    gaps = {
        gap: closed or release for gap, closed in recorded_gaps(probed["limit"], newest).items()
    }
    gaps |= dict.fromkeys(lacking, "")
    lines = [
        "[probed]",
        f"releases = {json.dumps([*probed['releases'], release])}",
        f'default_release = "{probed["default_release"]}"',
        "limit = [",
        *rows(gaps, newest),
        "]",
    ]
    PROFILE.write_text(text[: text.index("[probed]")] + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
