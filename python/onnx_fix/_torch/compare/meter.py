"""Counts the work of a run, and stops one that would cost too much or could end the process."""

from __future__ import annotations

import contextlib
import math
import re
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.inputs import is_plain_tensor, tensors_in
from onnx_fix._torch.snapshot import Snapshot

# The unit of work is an element written. Counting it, and not seconds, gives the same inputs on
# every machine.
WORK_OF_A_CALL = 1 << 12
PRODUCTS_PER_UNIT = 32
LARGEST_TENSOR = 1 << 27
NAN_TESTS = frozenset(["isnan", "isinf", "nan_to_num", "nansum", "nanmedian"])
OWN_NAMESPACES = frozenset(
    ["aten", "prim", "prims", "profiler", "quantized", "quantized_decomposed"]
)
# On a GPU these check their indices with an assertion, after which the device is unusable.
ASSERTING = re.compile("index|gather|scatter|embedding|take|put|loss|entropy|multinomial|assert")


class StoppedError(BaseException):
    """The run was ended by us, so it says nothing of the module. No `except Exception` hides it."""


def work_of(name: str, args: Any, result: Any) -> tuple[int, int]:
    """The work of a call, and the size of the largest tensor that a runtime needs for it."""
    largest = written = sum(x.numel() for x in tensors_in(result))
    if name in ("mm", "bmm", "addmm", "baddbmm"):
        written += written * args[name in ("addmm", "baddbmm")].shape[-1] // PRODUCTS_PER_UNIT
    elif name == "convolution":
        written += written * math.prod(args[1].shape[1:]) // PRODUCTS_PER_UNIT
    elif name.startswith("_scaled_dot_product"):
        # PyTorch never holds the scores, but the file does.
        largest = math.prod(args[0].shape[:-1]) * args[1].shape[-2]
        written += largest * (3 + 2 * args[0].shape[-1] // PRODUCTS_PER_UNIT)
    return written, largest


class Meter(private.OperatorMode):
    def __init__(
        self,
        snapshot: Snapshot,
        limit: float = math.inf,
        *,
        foresees: bool = False,
        screens: bool = False,
    ) -> None:
        """With `foresees`, a call is costed before it is made. `screens` is Caution.SCREENED."""
        super().__init__()
        self.snapshot, self.limit = snapshot, limit
        self.foresees, self.screens = foresees, screens
        self.work = self.calls = 0
        # The storages that were read, and those that were tested for NaN or infinity.
        self.read: set[int] = set()
        self.tested: set[int] = set()
        self.inputs: list[Any] = []

    def call(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = operator.overloadpacket.__name__
        self.note_reads(name, args, kwargs)
        for tensor in tensors_in(private.written_arguments(operator, args, kwargs)):
            self.snapshot.before_write(tensor)
        if self.screens:
            screen(operator, name, args, kwargs)
        if self.foresees and not operator.is_view:
            self.foresee(operator, name, args, kwargs)
        result = operator(*args, **kwargs)
        self.calls += 1
        self.work += WORK_OF_A_CALL + (0 if operator.is_view else work_of(name, args, result)[0])
        if self.work > self.limit:
            raise StoppedError
        return result

    def note_reads(self, name: str, args: Any, kwargs: dict[str, Any]) -> None:
        self.read.update(map(id, tensors_in((args, kwargs))))
        if name in NAN_TESTS or (name in ("eq", "ne") and args[0] is args[1]):
            self.tested.add(id(args[0]))

    def foresee(self, operator: Any, name: str, args: Any, kwargs: dict[str, Any]) -> None:
        # A result is no larger than the product of its operands, unless it is made from sizes.
        operands = list(tensors_in((args, kwargs)))
        is_sized = any(
            isinstance(x, (list, tuple)) and not any(True for _ in tensors_in(x)) for x in args
        )
        if operands and not is_sized and math.prod(x.numel() for x in operands) < 1 << 22:
            return
        work = largest = 0
        with contextlib.suppress(Exception):  # Its size depends on values.
            if "device" in kwargs:
                kwargs = {**kwargs, "device": "meta"}
            hollow = private.pytree.tree_map_only(
                torch.Tensor, lambda x: x.to("meta"), (args, kwargs)
            )
            work, largest = work_of(name, args, operator(*hollow[0], **hollow[1]))
        if self.work + work > self.limit or largest > LARGEST_TENSOR:
            raise StoppedError


def screen(operator: Any, name: str, args: Any, kwargs: dict[str, Any]) -> None:
    if operator.namespace not in OWN_NAMESPACES:
        raise StoppedError
    if ASSERTING.search(name) and any(not x.is_cpu for x in tensors_in((args, kwargs))):
        # The CPU raises an exception instead.
        copies = private.pytree.tree_map(
            lambda x: x.cpu() if is_plain_tensor(x) else x, (args, kwargs)
        )
        operator(*copies[0], **copies[1])
