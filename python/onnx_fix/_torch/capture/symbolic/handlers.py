"""`try`. A graph cannot raise, so a handler that runs for only some inputs is reported."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import sympy
import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic.regions import choose, truth
from onnx_fix._torch.capture.symbolic.trace import TRACE, UnsupportedError, current

# The cases multiply with each.
MOST_SYMBOLS = 4


@contextlib.contextmanager
def catching(kinds: Callable[[], Any]) -> Iterator[None]:
    handlers = trace.handlers if (trace := TRACE.get()) else []
    handlers.append(kinds)
    try:
        yield
    finally:
        handlers.remove(kinds)


@contextlib.contextmanager
def suppressing(*kinds: type[BaseException]) -> Iterator[None]:
    with contextlib.suppress(*kinds), catching(lambda: kinds):
        yield


def always_holds(formula: Any) -> bool:
    """Tries each value of a symbol that has few, such as a number that was a truth value."""
    trace = current()
    for symbol in sorted(formula.free_symbols, key=str)[:MOST_SYMBOLS]:
        is_bit = symbol.is_integer and trace.facts.bounds(symbol) == (0, 1)
        if is_bit or symbol in trace.few_values:
            _, values = trace.few_values.get(symbol, (None, [0, 1]))
            formula = sympy.And(*(formula.subs(symbol, k) for k in values))
    return trace.facts.decide(formula) is True


def refuse_unless(condition: Any, what: str, step: str) -> None:
    """The trace goes on as if the condition held, and the other side counts as left out."""

    def refuse() -> None:
        raise UnsupportedError(what, step)

    if not (isinstance(condition, torch.SymBool) and always_holds(private.formula(condition))):
        choose(condition, lambda: None, refuse)


def raises_unless(kind: type[Exception], condition: Callable[[], Any]) -> None:
    """Says when Python itself raises. Without a handler, such an input has no result to match."""
    if (trace := TRACE.get()) is None or not trace.catches(kind):
        return
    if (holds := truth(condition())) is False:
        raise kind
    refuse_unless(
        holds,
        f"may raise {kind.__name__}, which a handler catches",
        "test for that case with an `if`",
    )
