"""ONNX Runtime's WebGPU provider, on the first adapter that it finds."""

import functools
import importlib.metadata
import os
from collections.abc import Callable
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")

import onnxruntime
import onnxruntime_ep_webgpu as plugin

TITLE = f"WebGPU provider {importlib.metadata.version('onnxruntime-ep-webgpu')}"


@functools.cache
def devices() -> list[Any]:
    onnxruntime.set_default_logger_severity(4)
    name = plugin.get_ep_name()
    onnxruntime.register_execution_provider_library(name, plugin.get_library_path())
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == name][:1]


def load(path: str) -> Callable[[dict[str, Any]], list[Any]]:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.add_provider_for_devices(devices(), {})
    # Otherwise a provider that fails is replaced by the CPU without a word.
    session = onnxruntime.InferenceSession(path, options, enable_fallback=False)

    def run(feed: dict[str, Any]) -> list[Any]:
        return list(session.run(None, feed))

    # For the probe: the name and the operator of each node that fell back.
    run.on_cpu = [  # type: ignore[attr-defined]
        (node.name, node.op_type)
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name == "CPUExecutionProvider"
        for node in part.get_nodes()
    ]
    return run
