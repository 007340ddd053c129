"""The ONNX parser of TensorRT's RTX edition, which needs no GPU. It computes nothing."""

from typing import Any

import tensorrt_rtx_bindings as trt

TITLE = f"TensorRT {trt.__version__}"
ONLY_LOADS = True
LOGGER = trt.Logger(trt.Logger.INTERNAL_ERROR)
BUILDER = trt.Builder(LOGGER)


def refusals(path: str) -> list[tuple[str, str]]:
    """The operator and the reason of each of the parser's errors."""
    network = BUILDER.create_network(0)
    parser = trt.OnnxParser(network, LOGGER)
    parser.parse_from_file(path)
    errors: list[Any] = [parser.get_error(number) for number in range(parser.num_errors)]
    return [(error.node_operator(), error.desc()) for error in errors]


def read(path: str) -> None:
    if refused := refusals(path):
        raise RuntimeError(refused[0][1])


def load(path: str) -> None:
    for operator, reason in refusals(path)[:1]:
        # The full edition has plugins for these.
        is_plugin = operator in ("DeformConv", "NonZero", "RoiAlign")
        if not is_plugin and "Unsupported reduction type" not in reason:
            raise RuntimeError(reason)
