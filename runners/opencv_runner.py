"""OpenCV's dnn module, on the CPU."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy
import onnx

TITLE = f"OpenCV {cv2.__version__}"


def as_declared(array: Any, output: Any) -> Any:
    """OpenCV has fewer types than ONNX, and may return a scalar or a vector as a matrix."""
    if array is None:
        raise RuntimeError(f"it returns nothing for {output.name}")
    array, declared = numpy.asarray(array), output.type.tensor_type
    if declared.HasField("shape") and array.size == max(array.shape, default=1):
        rank = len(declared.shape.dim)
        if rank == 1 or (rank == 0 and array.size == 1):
            array = array.reshape([-1] * rank)
    return array.astype(onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type))


def load(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    outputs = onnx.load(path, load_external_data=False).graph.output
    net = cv2.dnn.readNetFromONNX(path)

    def run(feed: dict[str, Any]) -> list[Any]:
        for name, array in feed.items():
            net.setInput(array.copy(), name)
        results = net.forward([output.name for output in outputs])
        return [as_declared(*pair) for pair in zip(results, outputs, strict=True)]

    return run
