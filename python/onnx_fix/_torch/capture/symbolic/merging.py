"""Finds one layout for the values that a variable has on the sides of a branch, or in a loop."""

from __future__ import annotations

import enum
import types
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy
import sympy
import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic import layouts
from onnx_fix._torch.capture.symbolic.facts import Scope
from onnx_fix._torch.capture.symbolic.heap import Contents
from onnx_fix._torch.capture.symbolic.layouts import Layout, Same
from onnx_fix._torch.capture.symbolic.marks import FREE, Spec, blank
from onnx_fix._torch.capture.symbolic.objects import form_of, put_together, take_apart
from onnx_fix._torch.capture.symbolic.trace import current
from onnx_fix._torch.capture.symbolic.values import (
    NUMBERS,
    SYMBOLS,
    UNSET,
    Absent,
    Choice,
    Run,
    has_run,
    known,
    least,
    options_of,
    python_type,
    read,
)

ATOMS = (
    type(None), type(...), str, bytes, complex, range, enum.Enum, numpy.generic, numpy.dtype,
    torch.dtype, torch.device,
)  # fmt: skip
# These outlive any region, whether or not its variables lead to them.
LASTING = (Absent, type, types.ModuleType, torch.nn.Parameter)
SEQUENCES = (list, tuple, Contents)


@dataclass(frozen=True, eq=False)
class Sample:
    # The side of the branch, or the turn of the loop, that the value comes from.
    column: int
    scope: Scope
    value: Any


class LostError(Exception):
    """The values cannot be merged, which only matters if the result is used."""


def divides(formula: Any) -> bool:
    """`n > 0 and m % n == 0` must not be computed without its first half."""
    parts = formula.atoms(sympy.Function)
    return any(len(part.args) == 2 and not part.args[1].is_number for part in parts)


def lost(what: str, *, is_contents: bool = False) -> Same:
    value = Choice([], what)
    return Same(Contents([Run(value, lambda _: value)]) if is_contents else value, "lost")


@dataclass
class Merger:
    # What existed before the region: objects, symbols, and the time for tensors.
    is_outer: Callable[[Any], bool]
    symbols: frozenset[Any]
    clock: int
    # Of a branch, the condition of each side.
    conditions: list[Any] | None = None
    # Whether a truth value from the sides may be computed outside them.
    is_pure: bool = False
    # The elements of a sequence are all stored, even if they are equal so far.
    is_storing: bool = False
    merged: dict[Hashable, Layout | None] = field(default_factory=dict)

    @staticmethod
    def for_elements() -> Merger:
        trace = current()
        return Merger(lambda _: False, trace.facts.symbols(), trace.aliases.clock)

    def merge(self, samples: list[Sample]) -> Layout:
        before = len(self.merged)
        try:
            return self.layout([sample for sample in samples if sample.value is not UNSET])
        except LostError as error:
            while len(self.merged) > before:
                self.merged.popitem()
            return lost(str(error), is_contents=type(samples[0].value) is Contents)

    def layout(self, samples: list[Sample]) -> Layout:
        if not samples:
            return Same(UNSET)
        first = samples[0].value
        if type(first) is Choice and self.is_unchanged(samples):
            return Same(first)
        options = []
        for sample in samples:
            with current().facts.inside(sample.scope):
                found = options_of(sample.value)
            if not found:
                raise LostError(sample.value.rt_loss)
            options += [replace(sample, value=value) for _, value in found]
        values = [option.value for option in options]
        is_growing = type(first) is Contents or self.conditions is None or any(map(has_run, values))

        def kind_of(value: Any) -> Hashable:
            return self.kind_of(value, is_growing=is_growing)

        groups: dict[Hashable, list[Sample]] = {}
        for option in options:
            groups.setdefault(kind_of(option.value), []).append(option)
        found_layouts = {kind: self.layout_of_kind(kind, group) for kind, group in groups.items()}
        if len(groups) == 1:
            return next(iter(found_layouts.values()))
        is_by_side = [option.column for option in options] == [0, 1]
        conditions = self.conditions if is_by_side and not self.is_storing else None
        return layouts.Union(found_layouts, kind_of, conditions, self.conditions is None)

    def kind_of(self, value: Any, *, is_growing: bool) -> Hashable:
        """Values of one kind share their tensors."""
        if isinstance(value, torch.Tensor):
            return "tensor", value.dtype, value.dim(), value.device
        if isinstance(value, NUMBERS):
            return "number", python_type(value)
        if isinstance(value, ATOMS):
            return "atom", type(value), value
        is_kept = self.is_outer(value) and not isinstance(value, (tuple, slice, private.Array))
        if is_kept or isinstance(value, LASTING):
            return "same", id(value)
        if is_growing and type(value) in SEQUENCES:
            return "sequence", type(value)
        form = form_of(value)
        return ("opaque", id(value)) if form is None else ("struct", form)

    def is_unchanged(self, samples: list[Sample]) -> bool:
        value = samples[0].value
        if self.is_storing or any(sample.value is not value for sample in samples):
            return False
        if isinstance(value, torch.Tensor):
            is_older = current().aliases.is_older(value, self.clock)
            return len({sample.column for sample in samples}) > 1 or (
                is_older and (self.is_outer(value) or isinstance(value, LASTING))
            )
        return self.is_outer(value)

    def layout_of_kind(self, kind: Any, samples: list[Sample]) -> Layout:
        first = samples[0].value
        if kind[0] in ("atom", "same") or self.is_unchanged(samples):
            return Same(first, kind if kind[0] == "atom" else None)
        if kind[0] == "opaque":
            if self.conditions is None and len(samples) == 1:
                raise LostError(f"a {type(first).__name__} from an earlier turn of a loop")
            return Same(first)
        if kind[0] == "number":
            return self.number(kind[1], samples)
        # Two variables that hold one object go on doing so.
        key = tuple((sample.column, id(sample.value)) for sample in samples)
        if key in self.merged and not isinstance(first, tuple):
            if (earlier := self.merged[key]) is None:
                raise LostError("an object that holds itself")
            return earlier if isinstance(earlier, Same) else layouts.Shared(earlier)
        self.merged[key] = None
        merged = self.tensor(samples) if kind[0] == "tensor" else self.container(samples)
        self.merged[key] = merged
        return merged

    def tensor(self, samples: list[Sample]) -> Layout:
        tensors = [sample.value for sample in samples]
        sizes = [self.size(samples, axis) for axis in range(tensors[0].dim())]
        return layouts.Tensor(Spec(tensors[0].dtype, sizes, tensors[0].device), tensors)

    def size(self, samples: list[Sample], axis: int) -> Any:
        """A size that holds for every sample and means something outside the region, or FREE."""
        sizes = [sample.value.shape[axis] for sample in samples]
        formulas = list(map(private.formula, sizes))
        for size, formula in zip(sizes, formulas):
            if formula.free_symbols <= self.symbols and all(
                other == formula or self.are_equal(other, formula, sample.scope)
                for other, sample in zip(formulas, samples)
            ):
                return size
        return FREE

    @staticmethod
    def are_equal(a: Any, b: Any, scope: Scope) -> bool:
        facts = current().facts
        with facts.inside(scope):
            return facts.value_of(a - b) == 0

    def number(self, kind: type, samples: list[Sample]) -> Layout:
        values, lows = [], []
        for sample in samples:
            with current().facts.inside(sample.scope):
                values.append(known(sample.value))
                lows.append(least(sample.value) if kind is int else -1)
        are_constants = not any(isinstance(value, SYMBOLS) for value in values)
        if are_constants and len(set(map(repr, values))) == 1 and not self.is_storing:
            return Same(values[0], repr(values[0]))
        is_branch = self.conditions is not None and not self.is_storing
        if kind is bool and is_branch and len(values) == 2 and all(map(self.is_portable, values)):
            return Same(self.formula_of(values))
        has_few = kind is int and is_branch and are_constants
        low = int(min(*lows, 1)) if min(lows) >= 0 else None
        return layouts.Number(kind, low, sorted(set(values)) if has_few else [])

    def is_portable(self, truth: Any) -> bool:
        if isinstance(truth, bool):
            return True
        formula = private.formula(truth)
        return self.is_pure and formula.free_symbols <= self.symbols and not divides(formula)

    def formula_of(self, values: list[Any]) -> Any:
        """`a and b` stays a formula, which says more than the result of an If."""
        assert self.conditions is not None
        for k, (value, other) in enumerate(zip(values, values[::-1])):
            own, opposite = self.conditions[k], self.conditions[1 - k]
            if value is True:
                return own if other is False else own | other
            if value is False and other is not True:
                return opposite & other
        if values[1] is True:
            return self.conditions[1]
        return (self.conditions[0] & values[0]) | (self.conditions[1] & values[1])

    def container(self, samples: list[Sample]) -> Layout:
        first = samples[0].value
        forms = {form_of(sample.value) for sample in samples}
        if len(forms) > 1 or any(has_run(sample.value) for sample in samples):
            return self.sequence(samples)
        parts = self.columns(samples, [take_apart(sample.value) for sample in samples])
        is_one = all(sample.value is first for sample in samples)
        if is_one and all(
            isinstance(part, Same) and part.value is item
            for part, item in zip(parts, take_apart(first))
        ):
            return Same(first, (forms.pop(), tuple(part.signature() for part in parts)))
        return layouts.Struct(forms.pop(), parts, take_apart, lambda new: put_together(first, new))

    def columns(self, samples: list[Sample], rows: list[list[Any]]) -> list[Layout]:
        return [
            self.merge([replace(sample, value=x) for sample, x in zip(samples, column)])
            for column in zip(*rows)
        ]

    def sequence(self, samples: list[Sample]) -> layouts.Sequence:
        """The head is as short as it can be with elements of one kind after it."""
        rows = [list(sample.value) for sample in samples]
        items = [[self.representative(x) for x in row] for row in rows]
        longest = min(next((k for k, x in enumerate(r) if type(x) is Run), len(r)) for r in rows)
        for length in range(longest + 1):
            tail = [replace(s, value=x) for s, row in zip(samples, items) for x in row[length:]]
            storing = replace(self, is_storing=True, is_outer=lambda _: False, merged=Unshared())
            element = storing.layout(tail)
            if not isinstance(element, layouts.Union):
                break
        if any(spec.is_sequence for spec in element.specs()):
            raise LostError("a list of lists whose lengths depend on the input")
        head = self.columns(samples, [row[:length] for row in rows])
        return layouts.Sequence(type(samples[0].value), head, element)

    @staticmethod
    def representative(item: Any) -> Any:
        return item.at(read(blank(Spec(torch.int64)), 0)) if type(item) is Run else item


class Unshared(dict):  # type: ignore[type-arg]
    """Elements of a sequence are built one at a time, so they can share nothing."""

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) and self[key] is None
