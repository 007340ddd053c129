"""What is known of sizes and numbers, in the part of the program that is being traced.

PyTorch keeps whatever it learns for the whole trace. A fact such as `n == 6` holds only on one side
of a branch, so those are kept here, in scopes.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections import ChainMap
from collections.abc import Iterator
from typing import Any

import sympy

from onnx_fix._torch import private

Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)
# The value of a size or a number of which nothing is known, when PyTorch insists on one.
TYPICAL_SIZE, TYPICAL_FLOAT = 64, 0.5
# Where each relation holds, in terms of its left side minus its right side.
GAPS = {
    "==": (0, 0),
    ">=": (0, math.inf),
    ">": (1, math.inf),
    "<=": (-math.inf, 0),
    "<": (-math.inf, -1),
}


class Scope:
    def __init__(self, number: int, parent: Scope | None) -> None:
        self.number = number
        self.bounds: ChainMap[Any, Bounds] = parent.bounds.new_child() if parent else ChainMap()
        self.truths: ChainMap[Any, bool] = parent.truths.new_child() if parent else ChainMap()


@functools.lru_cache(maxsize=4096)
def linear(expression: Any) -> tuple[int, Any, int]:
    """Splits it into `factor * term + offset`, with the same term for `n - 5` and `12 - 2 * n`."""
    offset, rest = expression.as_coeff_Add()
    factor, term = rest.as_content_primitive()
    if not (offset.is_Integer and factor.is_Integer):
        return 1, expression, 0
    sign = -1 if term.could_extract_minus_sign() else 1
    return sign * int(factor), sign * term, int(offset)


def gap_of(condition: Any) -> Any:
    """None unless it compares integers."""
    if not condition.is_Relational:
        return None
    are_whole = all(isinstance(side, sympy.Expr) and side.is_integer for side in condition.args)
    return condition.lhs - condition.rhs if are_whole else None


def intersection(a: Bounds, b: Bounds) -> Bounds:
    return max(a[0], b[0]), min(a[1], b[1])


def rounded(value: float, direction: Any) -> float:
    return direction(value) if math.isfinite(value) else value


class Facts:
    def __init__(self, environment: Any) -> None:
        self.environment = environment
        self.top = self.scope = Scope(0, None)
        self.scopes = [self.top]
        self.verdicts: dict[Any, Any] = {}

    def new_scope(self) -> Scope:
        self.scopes.append(Scope(len(self.scopes), self.scope))
        return self.scopes[-1]

    @contextlib.contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    def symbols(self) -> frozenset[Any]:
        return frozenset(private.symbols_in(self.environment))

    def bounds_of_symbol(self, symbol: Any) -> Bounds:
        known = self.scope.bounds.get(symbol, UNBOUNDED)
        return intersection(private.bounds_of_symbol(self.environment, symbol), known)

    def bounds(self, expression: Any) -> Bounds:
        """Of an integer."""
        if expression.is_number:
            return int(expression), int(expression)
        factor, term, offset = linear(expression)
        ranges = tuple((symbol, self.bounds_of_symbol(symbol)) for symbol in term.free_symbols)
        ends = intersection(private.bounds(term, ranges), self.scope.bounds.get(term, UNBOUNDED))
        low, high = sorted(factor * end + offset for end in ends)
        return low, high

    def settled(self, condition: Any) -> Any:
        """PyTorch's own cache is emptied by each new symbol, and it is slow to work this out."""
        ranges = (private.bounds_of_symbol(self.environment, s) for s in condition.free_symbols)
        key = condition, *ranges, private.count_of_guards(self.environment)
        if key not in self.verdicts:
            self.verdicts[key] = private.settled(self.environment, condition)
        return self.verdicts[key]

    def decide(self, condition: Any) -> bool | None:
        """None if it may be either."""
        if (settled := self.settled(condition)) is not None:
            return bool(settled)
        if (known := self.scope.truths.get(condition)) is not None:
            return known
        if isinstance(condition, (sympy.And, sympy.Or)):
            parts, decisive = set(map(self.decide, condition.args)), isinstance(condition, sympy.Or)
            return decisive if decisive in parts else None if None in parts else not decisive
        if isinstance(condition, (sympy.Not, sympy.Ne)):
            opposite = self.decide(sympy.Not(condition))
            return None if opposite is None else not opposite
        if (gap := gap_of(condition)) is None:
            return None
        bounds, wanted = self.bounds(gap), GAPS[condition.rel_op]
        low, high = intersection(bounds, wanted)
        return False if low > high else True if (low, high) == bounds else None

    def assume(self, condition: Any) -> None:
        """For the rest of the present scope."""
        self.scope.truths[condition], self.scope.truths[sympy.Not(condition)] = True, False
        if isinstance(condition, sympy.Not) and isinstance(condition.args[0], sympy.Or):
            condition = sympy.And(*map(sympy.Not, condition.args[0].args))
        for part in condition.args if isinstance(condition, sympy.And) else ():
            self.assume(part)
        if (gap := gap_of(condition)) is None or gap.is_number:
            return
        low, high = self.bounds(gap)
        wanted = GAPS.get(condition.rel_op) or (low + (low == 0), high - (high == 0))
        factor, term, offset = linear(gap)
        low, high = sorted((end - offset) / factor for end in wanted)
        self.narrow(term, (rounded(low, math.ceil), rounded(high, math.floor)))

    def narrow(self, term: Any, bounds: Bounds) -> None:
        low, high = intersection(self.bounds(term), bounds)
        if low > high:
            return
        self.scope.bounds[term] = low, high
        # A tensor that has elements has no size of 0.
        for factor in term.args if term.is_Mul and low > 0 else ():
            if not factor.is_number and self.bounds(factor)[0] == 0:
                self.narrow(linear(factor)[1], (1, math.inf))

    def value_of(self, expression: Any) -> int | None:
        """The only value that it can have here, if it has only one."""
        low, high = self.bounds(expression) if expression.is_integer else UNBOUNDED
        return int(low) if low == high else None

    def at_example(self, expression: Any) -> Any:
        """It keeps the symbols that depend on the elements of a tensor."""
        return expression.xreplace(private.example_values(self.environment))

    def typical(self, expression: Any) -> Any:
        """Its value at the example, or as near to it as the facts allow."""
        examples = private.example_values(self.environment)
        # A question about 0 or 1 is about a special case, even if the example happens to be one.
        is_special = expression.is_Relational and bool({0, 1} & set(expression.args))

        def value(symbol: Any) -> Any:
            if not symbol.is_integer:
                return sympy.Float(TYPICAL_FLOAT)
            low, high = self.bounds_of_symbol(symbol)
            usual = max(examples.get(symbol, TYPICAL_SIZE), 2 * is_special)
            return sympy.Integer(min(usual if usual >= low else low + TYPICAL_SIZE, high))

        return expression.xreplace({symbol: value(symbol) for symbol in expression.free_symbols})
