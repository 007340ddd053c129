"""TVM's Relax front end, compiled with LLVM for this processor."""

import os
from collections.abc import Callable
from typing import Any

import numpy
import onnx
import tvm
from tvm.relax.frontend.onnx import from_onnx

os.environ["TVM_NUM_THREADS"] = "1"

TITLE = f"TVM {tvm.__version__}"


def read(path: str) -> Any:
    return from_onnx(onnx.load(path))


def as_array(value: Any) -> Any:
    if hasattr(value, "numpy"):
        return value.numpy()
    # Relax returns a number as it is, and a shape as a tuple.
    return numpy.array(value) if numpy.isscalar(value) else numpy.fromiter(value, numpy.int64)


def load(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    graph = onnx.load(path, load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value.name for value in graph.input if value.name not in weights]
    module = tvm.relax.transform.DecomposeOpsForInference()(read(path))
    main = tvm.relax.VirtualMachine(tvm.compile(module, target="llvm"), tvm.cpu())["main"]

    def run(feed: dict[str, Any]) -> list[Any]:
        result = main(*[tvm.runtime.tensor(feed[name]) for name in inputs])
        return [as_array(value) for value in ([result] if len(graph.output) == 1 else result)]

    return run
