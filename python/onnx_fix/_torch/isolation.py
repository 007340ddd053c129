"""Keeps the user's process alive, whatever a made-up input does to an operator."""

from __future__ import annotations

import contextlib
import enum
import faulthandler
import os
import pickle
import signal
import sys
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import torch

from onnx_fix._torch.findings import NotComparableError, brief
from onnx_fix._torch.snapshot import Snapshot

T = TypeVar("T")


class Caution(enum.Enum):
    """What may be done with made-up inputs."""

    # The process is expendable.
    NONE = enum.auto()
    # Indices are checked first, and no operator from outside PyTorch is called.
    SCREENED = enum.auto()
    # Only the example and the samples are run.
    GIVEN_ONLY = enum.auto()


class CannotForkError(Exception):
    pass


class ChildDiedError(Exception):
    pass


def isolated(work: Callable[[Caution], T], snapshot: Snapshot) -> T:
    """Does the work in a forked process, and again with more caution if that dies.

    A GPU cannot be used after a fork, and a module need not survive pickling, which a fresh process
    would ask of it. So where no fork is possible, the work is done here and is screened.
    """
    # The system's libraries of macOS are not safe after a fork.
    can_fork = hasattr(os, "fork") and sys.platform != "darwin"
    if not can_fork or any(d.type not in ("cpu", "meta") for d in snapshot.devices):
        return work(Caution.SCREENED)
    for caution in Caution:
        try:
            return in_child(work, caution)
        except ChildDiedError:
            continue
        except CannotForkError:
            return work(Caution.SCREENED if caution is Caution.NONE else Caution.GIVEN_ONLY)
    raise NotComparableError("the process that ran the module on the example died")


def in_child(work: Callable[[Caution], T], caution: Caution) -> T:
    reader, writer = os.pipe()
    try:
        with warnings.catch_warnings():
            # The child uses none of the parent's threads.
            warnings.simplefilter("ignore", DeprecationWarning)
            child = os.fork()
    except OSError as error:
        os.close(reader)
        os.close(writer)
        raise CannotForkError from error
    if child == 0:
        try:
            os.close(reader)
            with os.fdopen(writer, "wb") as pipe:
                pipe.write(answer_of(work, caution))
        finally:
            os._exit(0)
    os.close(writer)
    try:
        with os.fdopen(reader, "rb") as pipe:
            answer = pipe.read()
    except BaseException:
        # The child then ends the binary that it may be running, before the folder is removed.
        os.kill(child, signal.SIGINT)
        raise
    finally:
        with contextlib.suppress(ChildProcessError):  # The host program reaps its own children.
            os.waitpid(child, 0)
    if not answer:
        raise ChildDiedError
    result, raised = pickle.loads(answer)
    if raised is not None:
        raise raised
    return result  # type: ignore[no-any-return]


def answer_of(work: Callable[[Caution], Any], caution: Caution) -> bytes:
    # OpenMP's threads do not survive a fork, and waiting for them would never end.
    torch.set_num_threads(1)
    faulthandler.disable()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return pickle.dumps((work(caution), None))
    except Exception as error:
        is_ours = type(error).__module__.startswith("onnx_fix")
        return pickle.dumps((None, error if is_ours else RuntimeError(brief(error))))
