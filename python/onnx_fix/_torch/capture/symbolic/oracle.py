"""Answers the questions about sizes that reach PyTorch, and notes each answer that may be wrong."""

from __future__ import annotations

import os
from collections.abc import Callable
from itertools import islice
from typing import Any

import sympy
from torch.fx.experimental import symbolic_shapes

from onnx_fix._torch.capture.symbolic.account import Kind
from onnx_fix._torch.capture.symbolic.functions import ACTIVE
from onnx_fix._torch.capture.symbolic.trace import (
    TRACE,
    RestartError,
    Trace,
    UnsupportedError,
    callers,
)
from onnx_fix._torch.source import OWN_FOLDER, TORCH_FOLDER, converting_frame, is_standard

# These files of PyTorch only pass a call on.
PLUMBING = tuple(
    TORCH_FOLDER + name for name in ("_", "overrides.py", f"fx{os.sep}", f"utils{os.sep}_")
)


class FewValuesError(UnsupportedError):
    """PyTorch needs a plain number, and it can be given each of the few that there are."""

    def __init__(self, number: Any, values: list[int]) -> None:
        super().__init__("needs a plain number where the module computes one")
        self.tests = [number == value for value in values]


def decide(condition: Any, usual: Callable[[], Any]) -> Any:
    trace = TRACE.get()
    return usual() if trace is None else trace.facts.decide(condition)


def require(condition: Any, usual: Callable[[], Any]) -> Any:
    """The module raises unless the condition holds."""
    if (trace := TRACE.get()) is None:
        return usual()
    facts = trace.facts
    if (verdict := facts.decide(condition)) is not None:
        return verdict or not trace.is_running
    at_example = facts.at_example(condition)
    # Only what holds for every input may be learnt for the whole trace.
    if trace.is_running and facts.scope is facts.top and at_example is sympy.true:
        return usual()
    if facts.scope is not facts.top or at_example is not sympy.false:
        facts.assume(condition)
    return True


def answer(expression: Any, fallback: bool | None, usual: Callable[[], Any]) -> Any:
    if (trace := TRACE.get()) is None or not expression.free_symbols:
        return usual()
    facts, is_test = trace.facts, not isinstance(expression, sympy.Expr)
    value = facts.decide(expression) if is_test else facts.value_of(expression)
    if value is not None or fallback is not None:
        return sympy.sympify(fallback if value is None else value)
    if not trace.is_running:
        return facts.typical(expression)
    if is_test and is_pytorchs(trace) and not expression.free_symbols & trace.truths:
        value = facts.typical(expression)
        trace.note(Kind.GUESS, condition=expression if value else sympy.Not(expression))
        return value
    return frozen(trace, expression, is_test=is_test)


def is_pytorchs(trace: Trace) -> bool:
    """Whether PyTorch asks for its own reasons. For `2 ** n` it asks if `n` is negative."""
    return (
        trace.operators > 0
        or converting_frame(symbolic_shapes.__file__) is None
        or any(f.f_code.co_name in ("__pow__", "__rpow__") for f, _ in islice(callers(), 12))
    )


def frozen(trace: Trace, expression: Any, *, is_test: bool) -> Any:
    """Python needs a plain value. Rewriting the function that asks may spare it that."""
    passing = (OWN_FOLDER, *PLUMBING)
    codes = (frame.f_code for frame, _ in callers())
    asker = next(
        c for c in codes if not (c.co_filename.startswith(passing) or is_standard(c.co_filename))
    )
    functions = ACTIVE.get()
    if functions and not trace.operators and functions.uncover(asker):
        raise RestartError
    for symbol in expression.free_symbols & trace.few_values.keys():
        if trace.facts.value_of(symbol) is None:
            raise FewValuesError(*trace.few_values[symbol])
    if trace.facts.at_example(expression).free_symbols:
        if functions and not functions.is_rewritten(asker) and asker.co_filename.startswith("<"):
            raise UnsupportedError(
                "decides on a tensor's value, and its source cannot be read",
                "put the module in a .py file",
            )
        raise UnsupportedError("needs a plain Python value that depends on a tensor's elements")
    value = trace.facts.typical(expression) if not is_test else trace.facts.at_example(expression)
    condition = (
        (expression if value else sympy.Not(expression))
        if is_test
        else sympy.Eq(expression, value, evaluate=False)
    )
    trace.note(Kind.FROZEN, condition=condition)
    return value
