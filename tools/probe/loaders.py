"""Runs models in each runtime, in a child process, since they abort and hang."""

import multiprocessing
import os
import runpy
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import onnx

Feed = dict[str, Any]
PATIENCE_SECONDS = 60
RUNNERS = Path(__file__).resolve().parents[2] / "runners"
# Each with the package whose version is recorded.
RUNTIMES = {
    "onnxruntime": "onnxruntime",
    "opencv": "opencv-python-headless",
    "openvino": "openvino",
    "tensorrt": "tensorrt-rtx-cu13-bindings",
    "tract": "tract",
    "tvm": "apache-tvm",
    "webgpu": "onnxruntime-ep-webgpu",
}


@dataclass
class Run:
    error: str = ""
    # None from a runtime that only parses.
    outputs: list[Any] | None = None
    # The names and operators of the nodes that fell back.
    on_cpu: list[tuple[str, str]] = field(default_factory=list)


def load_in_onnxruntime(path: str) -> Callable[[Feed], Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)


def load_in_reference(path: str) -> Callable[[Feed], Any]:
    from onnx.reference import ReferenceEvaluator

    return lambda feed: ReferenceEvaluator(path).run(None, feed)


def serve(runner: dict[str, Any], pipe: Connection, path: Path) -> None:
    warnings.simplefilter("ignore")
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    while True:
        model, feed = pipe.recv()
        path.write_bytes(model)
        try:
            loaded = runner["load"](str(path))
            outputs = None if runner.get("ONLY_LOADS") else list(loaded(feed))
            pipe.send(Run(outputs=outputs, on_cpu=getattr(loaded, "on_cpu", [])))
        except BaseException as error:  # A panic in Rust is no Exception.
            pipe.send(Run(error=" ".join(str(error).split())[-300:] or "it fails"))


class Runtime:
    """The runner is imported once, here, so that starting over after a crash costs a fork."""

    def __init__(self, name: str) -> None:
        own = {"onnxruntime": load_in_onnxruntime, "reference": load_in_reference}
        file = str(RUNNERS / f"{name}_runner.py")
        self.runner = {"load": own[name]} if name in own else runpy.run_path(file)
        self.folder = tempfile.TemporaryDirectory()
        self.start()

    def start(self) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        arguments = (self.runner, theirs, Path(self.folder.name, "model.onnx"))
        self.child = multiprocessing.get_context("fork").Process(
            target=serve, args=arguments, daemon=True
        )
        self.child.start()
        theirs.close()

    def run(self, model: onnx.ModelProto, feed: Feed) -> Run:
        try:
            self.pipe.send((model.SerializeToString(), feed))
            if self.pipe.poll(PATIENCE_SECONDS):
                run: Run = self.pipe.recv()
                return run
        except (EOFError, ConnectionError):
            pass
        self.child.kill()
        self.child.join()
        self.start()
        return Run(error="it crashes or hangs")
