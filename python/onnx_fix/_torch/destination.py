"""Puts a finished model and its data files in place, or leaves the old ones as they were."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from onnx_fix._report import Error

ENDING_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


class Terminated(BaseException):
    """Unwinds the stack, so that temporary files are removed before a signal ends the process."""


@contextlib.contextmanager
def handling(numbers: list[Any], on_signal: Callable[[], None]) -> Iterator[None]:
    """Catches these signals, and raises the first of them again at the end."""
    received = []

    def handle(number: int, frame: Any) -> None:
        received.append(number)
        on_signal()

    # Only the main thread may set handlers, and one that C code set could not be put back.
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in numbers if is_main and signal.getsignal(n) is not None]
    earlier = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def check_destination(path: Path) -> None:
    folder = path.parent.resolve()
    if path.is_dir():
        cause = "it is a folder"
    elif not folder.is_dir():
        cause = "its folder does not exist"
    elif (
        (path.exists() and not path.is_file())
        or folder == Path("/dev")
        or (folder.is_relative_to("/proc"))
    ):
        cause = "it is a pipe or a device. Name a file, or pass an open binary stream"
    else:
        return
    raise Error(f"{path}: cannot be written: {cause}.")


@contextlib.contextmanager
def workspace(destination: Path | None) -> Iterator[Path]:
    """A temporary folder, from which files can be renamed to the destination."""

    def unwind() -> None:
        raise Terminated

    if destination is not None:
        check_destination(destination)
    with handling([n for n in ENDING_SIGNALS if signal.getsignal(n) == signal.SIG_DFL], unwind):
        try:
            parent = destination and destination.parent.resolve()
            folder = tempfile.TemporaryDirectory(prefix=".onnx-fix-", dir=parent)
        except OSError as error:
            raise Error(f"{destination}: cannot be written: {error.strerror}.") from error
        with folder as name:
            yield Path(name)


def inherit(file: Path, replaced: Path) -> None:
    """The permissions, extended attributes and, where that is allowed, the owner."""
    if replaced.is_file():
        if sys.platform != "win32":
            with contextlib.suppress(PermissionError):
                os.chown(file, replaced.stat().st_uid, replaced.stat().st_gid)
        shutil.copystat(replaced, file)
        os.utime(file)


def publish(model: Path, destination: Path) -> tuple[str, ...]:
    """Moves the model and the files beside it, which are in a workspace. Returns notices.

    Two files cannot be renamed at once. So the old model leaves first and the new one comes last,
    and even a process that is killed never leaves a model beside the weights of another.
    """
    data = [file for file in model.parent.iterdir() if file != model]
    moves = [*((file, destination.parent / file.name) for file in data), (model, destination)]
    notices = tuple(
        f"{target} was a link and is now a file; the file that it led to is unchanged"
        for _, target in moves
        if target.is_symlink()
    )
    for file, target in moves:
        check_destination(target)
        # New weights are as private as the model that they belong to.
        inherit(file, target if target.exists() else destination)
    if data:
        aside = Path(tempfile.mkdtemp(dir=model.parent))
        taken = [target for _, target in reversed(moves) if os.path.lexists(target)]
        moves = [*((target, aside / target.name) for target in taken), *moves]
    done = []
    with handling(ENDING_SIGNALS, lambda: None):
        try:
            for source, target in moves:
                source.replace(target)
                done.append((source, target))
        except OSError as error:
            for source, target in reversed(done):
                target.replace(source)
            advice = (
                "Close the program that has it open"
                if sys.platform == "win32"
                else "If it is a bind mount, mount its folder instead"
            )
            raise Error(
                f"{destination}: cannot be replaced: {error.strerror}. {advice}."
            ) from error
    return notices
