"""Asks each runtime whether it takes a model, in a child process, since they abort and hang."""

import multiprocessing
import os
import runpy
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import onnx

Feed = dict[str, Any]
PATIENCE_SECONDS = 60
RUNNERS = Path(__file__).resolve().parents[2] / "runners"


# Each with the package whose version is recorded.
RUNTIMES = {
    "openvino": "openvino",
    "tensorrt": "tensorrt-rtx-cu13-bindings",
    "tract": "tract",
    "tvm": "apache-tvm",
}


def try_model(runner: dict[str, Any], model: onnx.ModelProto, feed: Feed) -> None:
    """A runner's `read` only parses, which takes far less time than compiling."""
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "probe.onnx"))
        onnx.save(model, path)
        loaded = runner.get("read", runner["load"])(path)
    # tract picks many kernels only when it runs. Its Python interface has no bfloat16.
    if "read" not in runner and all(array.dtype.kind in "biuf" for array in feed.values()):
        loaded(feed)


def answer(name: str, pipe: Connection) -> None:
    runner = runpy.run_path(str(RUNNERS / f"{name}_runner.py"))
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    while True:
        model, feed = pipe.recv()
        try:
            try_model(runner, model, feed)
            pipe.send(True)
        except Exception:  # Each runtime has its own ways to refuse.
            pipe.send(False)


class Runtime:
    def __init__(self, name: str) -> None:
        self.name = name
        self.start()

    def start(self) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        self.child = multiprocessing.Process(target=answer, args=(self.name, theirs), daemon=True)
        self.child.start()
        theirs.close()

    def takes(self, model: onnx.ModelProto, feed: Feed) -> bool:
        self.pipe.send((model, feed))
        try:
            if self.pipe.poll(PATIENCE_SECONDS):
                return bool(self.pipe.recv())
        except (EOFError, ConnectionResetError):
            pass
        self.child.kill()
        self.start()
        return False
