"""Control flow as marks in one straight trace.

PyTorch sees an opaque operator, so none of the rules of `torch.cond` apply. The marks are:

    Begin(test)                     begins a branch or a loop, whose marks all name it
    Join(begun, a, b)               a value after a branch
    Turn(begun)                     the number of a loop's turn
    Carried(begun, first)           a variable at the start of a turn
    End(begun, count, again, carried, following, ...)
    Result(ended, carried)          a variable after the loop
    Copy(x)                         the elements that x has now, whatever is written to it later
    Assign(x)                       the same, as the source of a `copy_` that replaces everything
    Blank()                         a value that is never read
    Empty(), Insert(sequence, x, place), At(sequence, place), Stack(sequence), Cat(sequence)
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic.facts import Scope
from onnx_fix._torch.capture.symbolic.trace import current

DOMAIN = "onnx_fix"
FREE = -1
CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class Spec:
    """The type of a mark's result. A size of FREE gets a new symbol."""

    dtype: torch.dtype = torch.bool
    sizes: Sequence[Any] = ()
    device: torch.device = CPU
    # The tensor stands for a sequence, which PyTorch has no type for.
    is_sequence: bool = False

    @staticmethod
    def of(tensor: torch.Tensor) -> Spec:
        return Spec(tensor.dtype, tensor.shape, tensor.device)


TRUTH = Spec()


def is_free(size: Any) -> bool:
    return isinstance(size, int) and size == FREE


torch.library.define(
    f"{DOMAIN}::mark",
    "(Tensor[] inputs, str kind, int serial, int axis, SymInt[] sizes, ScalarType type, "
    "Device place) -> Tensor",
)
torch.library.define(f"{DOMAIN}::enter", "(Tensor token, int scope) -> Tensor")
MARK, ENTER = torch.ops.onnx_fix.mark.default, torch.ops.onnx_fix.enter.default
torch.fx.node.has_side_effect(ENTER)


def marked(
    inputs: Any, kind: str, serial: int, axis: int, sizes: Any, dtype: Any, device: Any
) -> torch.Tensor:
    fresh = torch.library.get_ctx().new_dynamic_size
    # A size is read from the tensor that had it first, which may be inside a branch.
    own = [fresh() if is_free(size) else private.twin_of(size) for size in sizes]
    return torch.empty(own, dtype=dtype, device=device)


def entered(token: torch.Tensor, scope: int) -> torch.Tensor:
    """The exporter traces the graph again, and each node must then meet the same facts."""
    facts = current().facts
    facts.scope = facts.scopes[scope]
    return torch.empty_like(token)


torch.library.register_fake(MARK, marked)
torch.library.register_fake(ENTER, entered)


def mark(
    kind: str,
    inputs: Sequence[torch.Tensor],
    spec: Spec = TRUTH,
    axis: int = 0,
    serial: int = -1,
    *,
    reads: Sequence[torch.Tensor] | None = None,
) -> torch.Tensor:
    """`reads` are the tensors whose elements it passes on, if those are not its inputs."""
    trace = current()
    serial = next(trace.serials) if serial < 0 else serial
    result: torch.Tensor = MARK(
        [trace.token, *inputs], kind, serial, axis, list(spec.sizes), spec.dtype, spec.device
    )
    trace.aliases.copy_staleness(result, inputs if reads is None else reads)
    return result


def blank(spec: Spec) -> torch.Tensor:
    return mark("Empty" if spec.is_sequence else "Blank", [], spec)


def copy_of(tensor: torch.Tensor) -> torch.Tensor:
    return mark("Copy", [tensor], Spec.of(tensor))


def enter(scope: Scope) -> None:
    ENTER(current().token, scope.number)
