"""OpenVINO on the CPU."""

import re
import sys
from collections.abc import Callable
from typing import Any

# Importing openvino sends usage data if this package can be imported too.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

TITLE = "OpenVINO " + openvino.get_version().partition("-")[0]
# Without the hint, a processor that has bfloat16 computes in it.
CONFIG = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1, "NUM_STREAMS": 1}


def read(path: str) -> Any:
    return openvino.Core().read_model(path)


def without_sources(error: RuntimeError) -> RuntimeError:
    """Each level that passes an error on adds a line with its own source file."""
    return RuntimeError(re.sub(r"(?m)^(Exception from|Check ').*:$", "", str(error)))


def load(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    try:
        compiled = openvino.Core().compile_model(read(path), "CPU", CONFIG)
    except RuntimeError as error:
        raise without_sources(error) from None

    def run(feed: dict[str, Any]) -> list[Any]:
        # OpenVINO drops the inputs that nothing reads, and those that have an initializer.
        known = {name for port in compiled.inputs for name in port.get_names()}
        try:
            results = compiled({name: feed[name] for name in feed if name in known})
        except RuntimeError as error:
            raise without_sources(error) from None
        return [results[port] for port in compiled.outputs]

    return run
