"""Writes the probed table of passes/targets/cuda.toml from the kernels that the provider registers.

Run it with onnxruntime-gpu. The provider must load, and no kernel is run.
"""

import itertools
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnxruntime
from onnxruntime.capi._pybind_state import get_all_opkernel_def
from questions import NEWEST_OPSET, TYPES, Keys
from tables import PROFILES, probed_table, with_table

OLDEST_OPSET = 7
OPEN_END = 2**31 - 1
SPELLED = {
    f"tensor({ {'float32': 'float', 'float64': 'double'}.get(name, name) })": name
    for name in [*TYPES, "uint16", "uint32", "uint64"]
}


def kernels_for(kernels: list[Any], version: int) -> list[Any]:
    """A range with no end covers only the definition that it starts at."""
    ranges = ((kernel, *kernel.version_range) for kernel in kernels)
    return [
        k for k, first, last in ranges if first == version or first < version <= last < OPEN_END
    ]


def lacks(schema: Any, on_gpu: list[Any], on_cpu: list[Any]) -> list[Keys]:
    kernels = kernels_for(on_gpu, schema.since_version)
    if not kernels:
        # A node that no provider takes is replaced by its body.
        has_body = schema.has_function or schema.has_context_dependent_function
        return [] if has_body and not kernels_for(on_cpu, schema.since_version) else [{}]
    found = []
    for constraint in schema.type_constraints:
        name = constraint.type_param_str
        taken = {t for kernel in kernels for t in kernel.type_constraints.get(name, SPELLED)}
        missing = [
            SPELLED[t] for t in SPELLED if t in constraint.allowed_type_strs and t not in taken
        ]
        found += [{"parameter": name, "types": missing}] * bool(missing)
    return found


def limits_of(op: str, on_gpu: list[Any], on_cpu: list[Any]) -> Iterator[Keys]:
    opsets = [n for n in range(OLDEST_OPSET, NEWEST_OPSET + 1) if onnx.defs.has(op, n)]
    lacking = {n: lacks(onnx.defs.get_schema(op, n), on_gpu, on_cpu) for n in opsets}
    for keys, same in itertools.groupby(opsets, lacking.get):
        run = list(same)
        ends = [run[0] if run[0] > opsets[0] else 1] + run[-1:] * (run[-1] < NEWEST_OPSET)
        for limit in keys or []:
            yield {**limit, "effect": "falls-back", **({"opsets": ends} if ends != [1] else {})}


def main() -> None:
    kernels: dict[tuple[str, str], list[Any]] = defaultdict(list)
    limits: dict[str, list[Keys]] = {"Constant": []}
    for kernel in get_all_opkernel_def():
        if not kernel.domain:
            kernels[kernel.provider, kernel.op_name].append(kernel)
        elif (kernel.provider, kernel.domain) == ("CUDAExecutionProvider", "com.microsoft"):
            limits[f"com.microsoft::{kernel.op_name}"] = []
    if not any(provider == "CUDAExecutionProvider" for provider, _ in kernels):
        raise SystemExit("This ONNX Runtime has no CUDA provider. Install onnxruntime-gpu.")
    for op in {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}:
        on_gpu, on_cpu = kernels["CUDAExecutionProvider", op], kernels["CPUExecutionProvider", op]
        found = list(limits_of(op, on_gpu, on_cpu))
        if onnx.defs.has(op, NEWEST_OPSET) and (on_gpu or not found):
            limits.setdefault(op, found)
    path = PROFILES / "cuda.toml"
    table = probed_table(onnxruntime.__version__, "on_device", limits)
    path.write_text(with_table(path.read_text(), table))
    print(f"Wrote {path}.")


if __name__ == "__main__":
    main()
