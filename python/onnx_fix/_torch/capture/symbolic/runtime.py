"""All that rewritten code calls. Without a trace, each does what Python does."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy
import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic import arrays, subscripts
from onnx_fix._torch.capture.symbolic.account import Site
from onnx_fix._torch.capture.symbolic.arrays import with_astype
from onnx_fix._torch.capture.symbolic.calls import callee
from onnx_fix._torch.capture.symbolic.handlers import catching, raises_unless
from onnx_fix._torch.capture.symbolic.loops import emit, flat_map, forever, turns
from onnx_fix._torch.capture.symbolic.regions import (
    WITNESS,
    branch,
    choose,
    negated,
    tested,
    truth,
)
from onnx_fix._torch.capture.symbolic.sequences import as_run, elements, unpacked, whole
from onnx_fix._torch.capture.symbolic.subscripts import indexed
from onnx_fix._torch.capture.symbolic.texts import Unknown, formatted, spelled
from onnx_fix._torch.capture.symbolic.trace import TRACE
from onnx_fix._torch.capture.symbolic.values import NUMBERS, SYMBOLS, Run, for_each

__all__ = [
    "binary", "both", "branch", "callee", "catching", "chained", "choose", "compare", "either",
    "elements", "emit", "flat_map", "forever", "formatted", "indexed", "negated", "spelled",
    "truth", "turns", "unpacked", "with_astype",
]  # fmt: skip

COMPARISONS: dict[str, Any] = {
    "Eq": operator.eq, "NotEq": operator.ne, "Lt": operator.lt, "LtE": operator.le,
    "Gt": operator.gt, "GtE": operator.ge, "Is": operator.is_, "IsNot": operator.is_not,
    "In": lambda a, b: a in b, "NotIn": lambda a, b: a not in b,
}  # fmt: skip


def both(a: Any, b: Callable[[], Any], site: Site | None = None) -> Any:
    return choose(a, b, lambda: False if isinstance(a, torch.SymBool) else a, site)


def either(a: Any, b: Callable[[], Any], site: Site | None = None) -> Any:
    return choose(a, lambda: True if isinstance(a, torch.SymBool) else a, b, site)


def operands(a: Any, b: Any) -> list[Any]:
    """NumPy would read a symbolic operand, so its own becomes symbolic too."""
    pair = [x.item() if isinstance(x, numpy.generic) else x for x in (a, b)]
    if not any(isinstance(x, (torch.Tensor, private.Array, *SYMBOLS)) for x in pair):
        return [a, b]
    if not any(isinstance(x, (numpy.ndarray, private.Array)) for x in pair):
        return pair
    pair = list(map(arrays.as_array, pair))
    return list(map(arrays.unwrapped, pair)) if torch.is_tensor(a) or torch.is_tensor(b) else pair


def computed(name: str, a: Any, b: Any) -> Any:
    if (
        name in ("__mul__", "__imul__")
        and isinstance(a, (list, tuple))
        and isinstance(b, torch.SymInt)
    ):
        run = as_run(list(a))
        at = (lambda _: a[0]) if run.most == 1 else (lambda k: run.at(k % run.length))
        return type(a)([Run(torch.sym_max(b, 0) * run.length, at)])
    if name == "__mod__" and isinstance(a, str) and arrays.is_symbolic(b):
        is_plain = isinstance(b, torch.SymInt) and ("%d" in a or "%s" in a)
        return a.replace("%d", "%s") % spelled(b) if is_plain else f"{a}{Unknown()}"
    if not name.endswith(("and__", "or__")):
        a, b = (whole(x) if isinstance(x, torch.SymBool) else x for x in (a, b))
    if name.endswith(("div__", "mod__")) and isinstance(a, NUMBERS) and isinstance(b, SYMBOLS):
        raises_unless(ZeroDivisionError, lambda: b != 0)
    return getattr(operator, name)(*operands(a, b))


def binary(name: str, a: Any, b: Any) -> Any:
    if TRACE.get() is None:
        return getattr(operator, name)(a, b)
    return for_each(functools.partial(computed, name), a, b)


def compared(name: str, a: Any, b: Any) -> Any:
    if name in ("In", "NotIn"):
        found = subscripts.contains(b, a)
        return found if name == "In" else negated(truth(found))
    if name in ("Eq", "NotEq") and any(isinstance(x, (tuple, list, str)) for x in (a, b)):
        is_equal = subscripts.equal(a, b)
        if isinstance(is_equal, (bool, torch.SymBool)):
            return is_equal if name == "Eq" else negated(is_equal)
    if (
        isinstance(a, torch.SymBool)
        and isinstance(b, bool)
        and name in ("Is", "IsNot", "Eq", "NotEq")
    ):
        return a if b == (name in ("Is", "Eq")) else negated(a)
    return tested(COMPARISONS[name], *((a, b) if name.startswith("Is") else operands(a, b)))


def compare(name: str, a: Any, b: Any) -> Any:
    if TRACE.get() is None:
        if witness := WITNESS.get():
            witness.compares(a, b)
        return COMPARISONS[name](a, b)
    return for_each(functools.partial(compared, name), a, b)


def chained(a: Any, link: tuple[str, Any], *rest: tuple[str, Any]) -> Any:
    """`a < b < c`."""
    b = link[1]()
    result = compare(link[0], a, b)
    return both(result, lambda: chained(b, *rest)) if rest else result
