"""Asks each runtime whether it takes a model, in a child process, since they abort and hang."""

import functools
import multiprocessing
import os
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import onnx

Feed = dict[str, Any]
PATIENCE_SECONDS = 60


def try_openvino(model: onnx.ModelProto, _feed: Feed) -> None:
    import openvino

    openvino.Core().read_model(model.SerializeToString())


def try_tvm(model: onnx.ModelProto, _feed: Feed) -> None:
    from tvm.relax.frontend.onnx import from_onnx

    from_onnx(model)


def try_tract(model: onnx.ModelProto, feed: Feed) -> None:
    import tract

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "probe.onnx")
        onnx.save(model, path)
        plan = tract.onnx().load(path).into_model().into_runnable()
    # tract picks many kernels only when it runs. Its Python interface has no bfloat16.
    if all(array.dtype.kind in "biuf" for array in feed.values()):
        plan.run(list(feed.values()))


@functools.cache
def tensorrt_builder() -> tuple[Any, Any, Any]:
    import tensorrt_rtx_bindings as trt

    logger = trt.Logger(trt.Logger.INTERNAL_ERROR)
    return trt, logger, trt.Builder(logger)


def try_tensorrt(model: onnx.ModelProto, _feed: Feed) -> None:
    trt, logger, builder = tensorrt_builder()
    network = builder.create_network(0)
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(model.SerializeToString()):
        raise RuntimeError(parser.get_error(0).desc())


# Each with the package whose version is recorded.
RUNTIMES: dict[str, tuple[Callable[[onnx.ModelProto, Feed], None], str]] = {
    "openvino": (try_openvino, "openvino"),
    "tensorrt": (try_tensorrt, "tensorrt-rtx-cu13-bindings"),
    "tract": (try_tract, "tract"),
    "tvm": (try_tvm, "apache-tvm"),
}


def answer(name: str, pipe: Connection) -> None:
    os.environ["RUST_BACKTRACE"] = "0"
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    while True:
        model, feed = pipe.recv()
        try:
            RUNTIMES[name][0](model, feed)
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
