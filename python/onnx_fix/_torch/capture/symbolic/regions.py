"""Branches. Both sides run in line, each from the same state, and what they changed is joined."""

from __future__ import annotations

import contextvars
import opcode
import operator
import re
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import TracebackType
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic.account import Kind, Site
from onnx_fix._torch.capture.symbolic.facts import Scope
from onnx_fix._torch.capture.symbolic.heap import Heap, Storage
from onnx_fix._torch.capture.symbolic.layouts import Layout, Source
from onnx_fix._torch.capture.symbolic.marks import Spec, copy_of, enter, mark
from onnx_fix._torch.capture.symbolic.merging import Merger, Sample
from onnx_fix._torch.capture.symbolic.trace import (
    TRACE,
    UnsupportedError,
    callers,
    current,
    users_place,
)
from onnx_fix._torch.capture.symbolic.values import (
    SYMBOLS,
    Choice,
    as_tensor,
    for_each,
    has_run,
    known,
    least,
    read,
)
from onnx_fix._torch.findings import brief
from onnx_fix._torch.source import OWN_FOLDER, TORCH_FOLDER, is_library

# A recursion whose depth depends on the input is followed this far.
DEEPEST_RECURSION = 6
SYMBOLIC_TYPES = re.compile(r"\b(Sym(Int|Float|Bool)|Run|Choice)\b|symbolic|unbacked")
# In an eager run of rewritten code, this is told the result of each test.
WITNESS: contextvars.ContextVar[Any] = contextvars.ContextVar("witness", default=None)


def truth(value: Any) -> Any:
    """A bool if it is known, and otherwise a SymBool."""
    if type(value) is bool or TRACE.get() is None:
        return bool(value)
    if type(value) is Choice:
        return known(for_each(truth, value))
    if isinstance(value, private.Array):
        value = value.tensor
    if isinstance(value, torch.Tensor):
        value = value.item()
    elif has_run(value):
        from onnx_fix._torch.capture.symbolic.sequences import length_of

        return truth(length_of(value))
    if not isinstance(value, SYMBOLS):
        return bool(value)
    return known(value) if isinstance(value, torch.SymBool) else tested(operator.ne, value, 0)


def tested(test: Any, a: Any, b: Any) -> Any:
    """SymPy takes a size to be positive, but the user's own code may well ask about 0."""
    result = known(test(a, b))
    if (
        isinstance(result, bool)
        and any(map(may_be_zero, (a, b)))
        and {0, 1} & {x for x in (a, b) if type(x) is int}
    ):
        place = users_place(callers())
        if place and not is_library(place.file):
            return known(test(*(read(as_tensor(x), 0) if may_be_zero(x) else x for x in (a, b))))
    return result


def may_be_zero(size: Any) -> bool:
    return isinstance(size, torch.SymInt) and private.formula(size).is_positive and least(size) == 0


def negated(condition: Any) -> Any:
    return not condition if isinstance(condition, bool) else torch.sym_not(condition)


@dataclass
class State:
    """Where a side of a branch, or a turn of a loop, ended."""

    scope: Scope
    values: dict[Any, Any] = field(default_factory=dict)

    def of(self, slot: Any) -> Any:
        return self.values[slot] if slot in self.values else slot.before()


class Region:
    """A part of the program that is traced, undone, and perhaps traced again."""

    site: Site | None
    clock: int

    def __init__(self, roots: Any, site: Site | None) -> None:
        self.trace = trace = current()
        if site and sum(region.site == site for region in trace.regions) >= DEEPEST_RECURSION:
            raise UnsupportedError(
                "calls itself to a depth that depends on the input", "write it as a loop"
            )
        self.site, self.heap = site, Heap([roots])
        self.scope, self.depth = trace.facts.scope, len(trace.regions)
        self.symbols, self.clock = trace.facts.symbols(), trace.aliases.clock
        # The tensors from outside that it has ever written, and those of this run.
        self.storages: dict[int, Storage] = {}
        self.written: set[int] = set()

    def begin(self, test: Any) -> tuple[torch.Tensor, int]:
        serial = next(self.trace.serials)
        return mark("Begin", [as_tensor(test)], serial=serial), serial

    def enter(self, *conditions: Any) -> None:
        self.trace.regions.append(self)
        enter(self.trace.facts.new_scope())
        for condition in conditions:
            self.trace.facts.assume(private.formula(condition))

    def before_write(self, tensor: torch.Tensor) -> None:
        if self.trace.aliases.is_older(tensor, self.clock):
            whole = private.base_of(tensor)
            if id(whole) not in self.storages:
                self.storages[id(whole)] = Storage(id(whole), whole, copy_of(whole))
            self.written.add(id(whole))

    def state(self, *also: Any) -> State:
        """`also` are slots to read even if they hold the same object as before."""
        slots = [slot for slot in (*also, *self.heap.changed_slots()) if type(slot) is not Storage]
        values = {slot: slot.read() for slot in slots}
        written = (storage for key, storage in self.storages.items() if key in self.written)
        values |= {storage: copy_of(storage.tensor) for storage in written}
        return State(self.trace.facts.scope, values)

    def leave(self) -> None:
        del self.trace.regions[self.depth :]
        enter(self.scope)
        self.heap.restore()
        self.rewind(State(self.scope), self.written)
        self.written = set()

    def rewind(self, state: State, keys: Any) -> None:
        for key, storage in self.storages.items():
            if key in keys:
                assign(storage, state.of(storage))

    def merger(self, **options: Any) -> Merger:
        return Merger(self.heap.holds, self.symbols, self.clock, **options)

    @staticmethod
    def samples(slot: Any, states: Sequence[State]) -> list[Sample]:
        return [Sample(k, state.scope, state.of(slot)) for k, state in enumerate(states)]

    def pack(self, layouts: dict[Any, Layout], state: State) -> list[torch.Tensor]:
        """A variable may hold a view of a tensor that was written, so that is as it was then."""
        self.rewind(state, self.storages)
        with self.trace.facts.inside(state.scope):
            tensors = [x for slot, layout in layouts.items() for x in layout.pack(state.of(slot))]
        self.rewind(State(self.scope), self.storages)
        return tensors

    def unpack(self, layouts: dict[Any, Layout], tensors: list[torch.Tensor]) -> None:
        source = Source(iter(tensors))
        for slot, layout in layouts.items():
            value = layout.unpack(source)
            if type(slot) is Storage:
                assign(slot, value)
            else:
                slot.write(value)


def assign(storage: Storage, value: torch.Tensor) -> None:
    """It counts as a write for the open regions, but makes nothing stale."""
    aliases = current().aliases
    stale, aliases.stale = aliases.stale, set()
    try:
        storage.tensor.copy_(mark("Assign", [value], Spec.of(storage.tensor)))
    finally:
        aliases.stale = stale


def specs_of(layouts: dict[Any, Layout]) -> list[Spec]:
    return [spec for layout in layouts.values() for spec in layout.specs()]


@dataclass(frozen=True)
class Decided:
    """A branch whose test is known."""

    side: bool
    is_symbolic = False

    def enters(self, side: bool) -> bool:
        return side is self.side

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: Any) -> None:
        pass


DECIDED = {side: Decided(side) for side in (True, False)}


def branch(test: Any, roots: Any, site: Site | None = None, raising: bool | None = None) -> Any:
    """`roots` lead to all that the sides use. `raising` is the side that ends in a `raise`."""
    condition = truth(test)
    if isinstance(condition, bool):
        if (witness := WITNESS.get()) and site:
            witness.see(site, condition)
        return DECIDED[condition]
    if raising is not None and not current().handlers:
        check(negated(condition) if raising else condition, site)
        return DECIDED[not raising]
    return Branch(condition, roots, site, raising)


def check(condition: Any, site: Site | None = None) -> None:
    """The module raises unless the condition holds, so the trace goes on as if it did."""
    if isinstance(condition, torch.SymBool):
        current().note(Kind.CHECK, site=site)
        private.expect(condition)
    elif not condition:
        raise ValueError("a check of the input fails")


def is_genuine(error: BaseException) -> bool:
    """Whether the module's code raises it in PyTorch too: by a `raise`, or by using a None."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or not isinstance(error, Exception):
        return False
    code = last.tb_frame.f_code
    if isinstance(error, (TypeError, AttributeError)) and str(error).startswith("'NoneType' obj"):
        return not code.co_filename.startswith(TORCH_FOLDER)
    is_raise = code.co_code[last.tb_lasti] == opcode.opmap["RAISE_VARARGS"]
    return is_raise and not code.co_filename.startswith((TORCH_FOLDER, OWN_FOLDER))


def may_be_ours(error: BaseException) -> bool:
    """Whether it may have been raised only because sizes and values are symbolic."""
    is_plain = type(error).__module__ == "builtins" and isinstance(error, Exception)
    is_inner = isinstance(error, (RecursionError, NotImplementedError, AssertionError))
    is_symbolic = bool(SYMBOLIC_TYPES.search(str(error))) and "'NoneType'" not in str(error)
    return not is_plain or is_inner or is_symbolic


def explained(error: BaseException) -> UnsupportedError:
    if isinstance(error, UnsupportedError):
        return error
    place = users_place(reversed(list(traceback.walk_tb(error.__traceback__))))
    what = f"raises, when sizes and values are symbolic, {brief(error)}"
    explanation = UnsupportedError(what, place=place)
    explanation.__cause__ = error
    return explanation


class Branch:
    is_symbolic = True

    def __init__(self, condition: Any, roots: Any, site: Site | None, raising: bool | None) -> None:
        self.conditions, self.raising = {True: condition, False: negated(condition)}, raising
        self.region = Region(roots, site)
        self.begun, self.serial = self.region.begin(condition)
        self.ends: dict[bool, State | BaseException] = {}
        self.side, self.is_pure = True, True

    def enters(self, side: bool) -> bool:
        self.side = side
        return True

    def __enter__(self) -> None:
        trace = self.region.trace
        self.region.enter(self.conditions[self.side])
        self.entries, self.clock = len(trace.entries), trace.aliases.clock

    def __exit__(self, kind: Any, error: BaseException | None, tb: TracebackType | None) -> bool:
        if not isinstance(error, (type(None), Exception, UnsupportedError)):
            return False
        trace = self.region.trace
        self.is_pure &= trace.aliases.clock == self.clock
        try:
            self.ends[self.side] = error or self.region.state()
        except UnsupportedError as refusal:
            self.ends[self.side] = error = refusal
        if error is not None:
            private.drop_failed_nodes()
            del trace.entries[self.entries :]
        self.region.leave()
        if len(self.ends) == 2:
            self.close()
        return True

    def close(self) -> None:
        errors = {side: end for side, end in self.ends.items() if isinstance(end, BaseException)}
        states = [end for end in self.ends.values() if isinstance(end, State)]
        if not states:
            faults = (error for side, error in errors.items() if not self.is_check(side, error))
            raise next(faults, errors[True])
        if not errors:
            self.join(states)
            return
        ((side, error),) = errors.items()
        self.leave_out(side, error)
        self.region.rewind(states[0], self.region.storages)
        for slot, value in states[0].values.items():
            if type(slot) is not Storage:
                slot.write(value)

    def is_check(self, side: bool, error: BaseException) -> bool:
        """Whether the module itself would raise on this side, and end."""
        if self.region.trace.catches(type(error)):
            return False
        # An option of a Choice is a real value, so what it raises here it raises in PyTorch too.
        is_option = self.region.site is None and not may_be_ours(error)
        return side is self.raising or is_option or is_genuine(error)

    def leave_out(self, side: bool, error: BaseException) -> None:
        trace, site, other = self.region.trace, self.region.site, self.conditions[not side]
        if self.is_check(side, error):
            check(other, site)
            return
        reason, condition = explained(error), private.formula(other)
        place, text = reason.place, f"{reason.what}\n{reason.step}"
        trace.note(Kind.UNTRACED, text, site=site, place=place, side=side, condition=condition)
        trace.facts.assume(condition)

    def join(self, states: list[State]) -> None:
        region = self.region
        merger = region.merger(conditions=list(self.conditions.values()), is_pure=self.is_pure)
        slots = {**states[0].values, **states[1].values}
        layouts = {slot: merger.merge(region.samples(slot, states)) for slot in slots}
        sides = [region.pack(layouts, state) for state in states]
        parts = zip(*sides, specs_of(layouts))
        region.unpack(layouts, [mark("Join", [self.begun, a, b], spec) for a, b, spec in parts])
        condition = private.formula(self.conditions[True])
        region.trace.note(Kind.BRANCH, site=region.site, mark=self.serial, condition=condition)


def choose(
    test: Any, then: Callable[[], Any], orelse: Callable[[], Any], site: Site | None = None
) -> Any:
    result: Any
    chosen = branch(test, lambda: [result, then, orelse], site)
    for side, compute in ((True, then), (False, orelse)):
        if chosen.enters(side):
            with chosen:
                result = compute()
    return result


def switch(options: Sequence[tuple[Any, Any]], use: Callable[[Any], Any]) -> Any:
    """Uses the first option whose condition holds, or else the last."""
    if len(options) == 1:
        return use(options[0][1])
    # Halving keeps the Ifs shallow, and runtimes limit their depth.
    half = len(options) // 2
    test = any_of([condition for condition, _ in options[:half]])
    return choose(test, lambda: switch(options[:half], use), lambda: switch(options[half:], use))


def any_of(conditions: Sequence[Any]) -> Any:
    result: Any = False
    for condition in map(truth, conditions):
        if condition is True:
            return True
        if condition is not False:
            result = condition if result is False else result | condition
    return result


def all_of(conditions: Sequence[Any]) -> Any:
    return negated(any_of([negated(truth(condition)) for condition in conditions]))
