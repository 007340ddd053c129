"""Serves the runner whose file is the argument, by the protocol of lib/run/protocol.h."""

from __future__ import annotations

import io
import os
import runpy
import struct
import sys
from typing import Any

DONE, FAILED, BROKEN, ABSENT, ONLY_LOADS = range(5)
# By their numbers in ONNX. NumPy knows bfloat16 once ml_dtypes is imported.
TYPES = {
    **{1: "float32", 2: "uint8", 3: "int8", 4: "uint16", 5: "int16", 6: "int32", 7: "int64"},
    **{8: "object", 9: "bool", 10: "float16", 11: "float64", 12: "uint32", 13: "uint64"},
    **{14: "complex64", 15: "complex128", 16: "bfloat16"},
}
NUMBERS = {name: number for number, name in TYPES.items()}


class Broken(Exception):
    """The runner's file is at fault, and not the model or the runtime."""


class Request(io.BytesIO):
    def number(self, form: str = "<q") -> int:
        return int(struct.unpack(form, self.read(struct.calcsize(form)))[0])

    def text(self) -> str:
        return self.read(self.number()).decode(errors="surrogateescape")

    def array(self) -> Any:
        import numpy

        name = TYPES.get(self.number("B"))
        shape = [self.number() for _ in range(self.number())]
        raw = bytearray(self.read(self.number()))
        strings = [self.text() for _ in range(self.number())]
        if name is None:
            raise Broken("cannot be given an input of a type that NumPy lacks")
        if name == "bfloat16":
            import ml_dtypes  # noqa: F401
        flat = numpy.array(strings, object) if name == "object" else numpy.frombuffer(raw, name)
        return flat.reshape(shape)

    def feed(self) -> dict[str, Any]:
        feed = {}
        for _ in range(self.number()):
            name, is_sequence = self.text(), self.number("B")
            arrays = [self.array() for _ in range(self.number())]
            if is_sequence or arrays:
                feed[name] = arrays if is_sequence else arrays[0]
        return feed


def counted(content: bytes) -> bytes:
    return struct.pack("<q", len(content)) + content


def counted_text(text: str) -> bytes:
    return counted(text.encode(errors="surrogateescape"))


def listed(items: list[bytes]) -> bytes:
    return struct.pack("<q", len(items)) + b"".join(items)


def packed_array(value: Any) -> bytes:
    import numpy

    try:
        array = numpy.asarray(value)
    except Exception as error:
        raise Broken(f"returned an output that is no array ({error})") from None
    is_text = array.dtype.kind in "OU" and all(isinstance(item, str) for item in array.flat)
    if not is_text and (array.dtype.kind == "O" or array.dtype.name not in NUMBERS):
        raise Broken(f"returned {type(value).__name__} as an output, where an array is expected")
    return b"".join(
        [
            bytes([NUMBERS["object" if is_text else array.dtype.name]]),
            listed([struct.pack("<q", size) for size in array.shape]),
            counted(b"" if is_text else array.astype(array.dtype.name, copy=False).tobytes()),
            listed([counted_text(item) for item in array.flat] if is_text else []),
        ]
    )


def packed_outputs(names: list[str], outputs: Any) -> list[bytes]:
    if not isinstance(outputs, (list, tuple)):
        raise Broken(f"returned {type(outputs).__name__}, where a list of arrays is expected")
    if len(outputs) != len(names):
        raise Broken(f"returned {len(outputs)} arrays, and the model has {len(names)} outputs")
    packed = []
    for name, value in zip(names, outputs):
        is_sequence = isinstance(value, list) and all(hasattr(item, "shape") for item in value)
        arrays = [packed_array(item) for item in (value if is_sequence else [value])]
        packed.append(counted_text(name) + bytes([is_sequence]) + listed(arrays))
    return packed


def described(error: BaseException) -> str:
    is_plain = type(error) in (RuntimeError, Exception) and str(error)
    return str(error) if is_plain else f"{type(error).__name__}: {error}"


class Host:
    def __init__(self, channel: int) -> None:
        self.requests = os.fdopen(channel, "rb")
        self.replies = os.fdopen(channel, "wb", closefd=False)
        self.runner: dict[str, Any] = {}
        self.model: Any = None
        self.outputs: list[str] = []

    def reply(self, kind: int, text: str = "", values: list[bytes] | None = None) -> None:
        said = counted(text.encode(errors="replace"))
        self.replies.write(counted(bytes([kind]) + said + listed(values or [])))
        self.replies.flush()

    def start(self, path: str) -> None:
        # Its own folder comes last, so that a runner named tvm.py can import tvm.
        sys.path.append(os.path.dirname(os.path.abspath(path)))
        try:
            import numpy  # noqa: F401

            self.runner = runpy.run_path(path)
        except ModuleNotFoundError as error:
            return self.reply(ABSENT, f"{sys.executable} has no module {error.name}")
        except BaseException as error:
            return self.reply(BROKEN, f"cannot be imported ({described(error)})")
        if not callable(self.runner.get("load")):
            return self.reply(BROKEN, "defines no function load(path)")
        return self.reply(DONE, str(self.runner.get("TITLE", "")))

    def answer(self, request: Request) -> None:
        path, _optimizes = os.fsdecode(request.read(request.number())), request.number("B")
        names = [request.text() for _ in range(request.number())]
        if path:
            self.model, self.outputs = None, names
            self.model = self.runner["load"](path)
            if not callable(self.model) and not self.runner.get("ONLY_LOADS"):
                raise Broken(f"returned {type(self.model).__name__} from load, and no function")
            self.reply(DONE)
        elif self.runner.get("ONLY_LOADS"):
            self.reply(ONLY_LOADS)
        else:
            self.reply(DONE, values=packed_outputs(self.outputs, self.model(request.feed())))

    def serve(self) -> None:
        while header := self.requests.read(8):
            try:
                self.answer(Request(self.requests.read(struct.unpack("<q", header)[0])))
            except Broken as error:
                self.reply(BROKEN, str(error))
            except BaseException as error:  # A panic in Rust is no Exception.
                self.reply(FAILED, described(error))


def channel_to_parent() -> int:
    channel = int(os.environ.pop("ONNX_FIX_CHANNEL"))
    if sys.platform == "win32":
        import msvcrt

        channel = msvcrt.open_osfhandle(channel, os.O_BINARY)
    os.set_inheritable(channel, False)
    return channel


if __name__ == "__main__":
    host = Host(channel_to_parent())
    host.start(sys.argv.pop(1))
    host.serve()
