"""Loops. Python runs one for as long as it knows whether to, and a Loop node runs the rest."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic import layouts, sequences
from onnx_fix._torch.capture.symbolic.account import Kind, Site
from onnx_fix._torch.capture.symbolic.heap import Elements, Storage
from onnx_fix._torch.capture.symbolic.marks import Spec, copy_of, mark
from onnx_fix._torch.capture.symbolic.merging import lost
from onnx_fix._torch.capture.symbolic.regions import (
    WITNESS,
    Region,
    State,
    all_of,
    any_of,
    branch,
    negated,
    specs_of,
    truth,
)
from onnx_fix._torch.capture.symbolic.trace import TRACE, UnsupportedError, current
from onnx_fix._torch.capture.symbolic.values import Run, as_tensor, for_each, known, read

# A fixed range that is no longer than this is unrolled, since some runtimes have no Loop.
LONGEST_UNROLLED = 16
# An iterator that yields more than this after a symbolic `break` may never end.
MOST_GUARDED_TURNS = 512
# The body is traced again until its variables have settled in kind and size.
MOST_PASSES = 8
ENDLESS = torch.iinfo(torch.int64).max
END = object()


@dataclass
class Turn:
    """One run of a loop's body, which is entered as a context."""

    item: Callable[[], Any]
    context: Any

    @property
    def is_symbolic(self) -> bool:
        return bool(self.context.is_symbolic)

    def __enter__(self) -> None:
        self.context.__enter__()

    def __exit__(self, *exception: Any) -> Any:
        return self.context.__exit__(*exception)


def forever() -> Iterator[None]:
    return itertools.repeat(None)


def turns(items: Any, roots: Any, stops: Any = list, site: Site | None = None) -> Iterator[Turn]:
    """`roots` lead to all that the body uses. `stops` is a lambda that lists its flags."""
    iterator, guarded = iter(sequences.elements(items)), 0
    while (going := negated(any_of(stops()))) is not False:
        rest = None if going is True else sequences.counted_rest(iterator, LONGEST_UNROLLED)
        if rest is not None:
            iterator = iter([rest])
        if (element := next(iterator, END)) is END:
            return
        if (witness := WITNESS.get()) and site:
            witness.see(site, True)
        if (guarded := guarded + (going is not True)) > MOST_GUARDED_TURNS:
            raise UnsupportedError(
                "leaves a loop over an iterator at a time that depends on the input",
                "write it as a `while` loop, or as a loop over a range",
            )
        if type(element) is Run:
            yield from turns_of_run(element, roots, stops, site)
        else:
            yield from guarded_turn(going, lambda: element, roots, site)


def guarded_turn(test: Any, item: Any, roots: Any, site: Site | None) -> Iterator[Turn]:
    guard = branch(test, [roots, item], None if isinstance(test, bool) else site)
    if guard.enters(True):
        yield Turn(item, guard)
    if guard.enters(False):
        with guard:
            pass


def turns_of_run(run: Run, roots: Any, stops: Any, site: Site | None) -> Iterator[Turn]:
    length = for_each(known, run.length)
    is_short = isinstance(length, int) and length <= LONGEST_UNROLLED
    if not is_short and run.most is None:
        yield from Loop(run, Region([roots, stops], site), stops).passes()
        return
    for k in range(length if is_short else run.most or 0):
        test = all_of([negated(any_of(stops())), k < length])
        yield from guarded_turn(test, functools.partial(run.at, k), roots, site)


class Loop:
    is_symbolic = True

    def __init__(self, run: Run, region: Region, stops: Any) -> None:
        self.run, self.region, self.stops = run, region, stops
        self.states = [State(region.scope)]
        self.layouts: dict[Any, layouts.Layout] = {}
        self.unsettled: set[Any] = set()

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: Any, error: Any, tb: Any) -> None:
        if isinstance(error, (Exception, UnsupportedError)):
            private.drop_failed_nodes()
            self.region.leave()

    def passes(self) -> Iterator[Turn]:
        region, trace = self.region, current()
        going, entries, has_stale = negated(any_of(self.stops())), len(trace.entries), False
        for number in range(MOST_PASSES):
            del trace.entries[entries:]
            first, stale = region.pack(self.layouts, self.states[0]), len(trace.aliases.stale)
            begun, serial = region.begin(going)
            turn, carried = self.open(begun, first)
            yield Turn(functools.partial(self.run.at, turn), self)
            again = as_tensor(negated(any_of(self.stops())))
            try:
                self.states.append(region.state(*self.layouts))
            finally:
                region.leave()
            # A tensor that one turn makes stale may be read at the start of the next.
            is_newly_stale = len(trace.aliases.stale) > stale and not has_stale
            has_stale |= is_newly_stale
            if not self.widen(gives_up=number >= MOST_PASSES // 2) and not is_newly_stale:
                self.close(begun, again, first, carried)
                trace.note(Kind.LOOP, site=region.site, mark=serial)
                return
        raise UnsupportedError("has a loop whose variables keep changing their kind")

    def open(self, begun: torch.Tensor, first: list[torch.Tensor]) -> tuple[Any, list[Any]]:
        turn = read(mark("Turn", [begun], Spec(torch.int64)), 0)
        is_within = True if self.run.length is None else truth(turn < self.run.length)
        self.region.enter(*([] if isinstance(is_within, bool) else [is_within]))
        specs = specs_of(self.layouts)
        carried = [mark("Carried", [begun, x], spec) for x, spec in zip(first, specs)]
        # The body may write to a variable in place, and End has to name the mark as it was.
        self.region.unpack(self.layouts, list(map(copy_of, carried)))
        for flag in getattr(self.stops, "__closure__", None) or ():
            flag.cell_contents = False
        return turn, carried

    def widen(self, *, gives_up: bool) -> bool:
        """Makes the layouts hold every state so far. Returns whether any had to change."""
        merger, old = self.region.merger(), self.layouts
        slots = {slot: None for state in self.states for slot in state.values}
        new = {slot: merger.merge(self.region.samples(slot, self.states)) for slot in slots}
        changed = {s for s in new if s not in old or old[s].signature() != new[s].signature()}
        changed -= self.unsettled
        if gives_up:
            self.unsettled |= {slot for slot in changed if type(slot) is not Storage}
        what = "a value that has another kind in each turn of a loop"
        new |= {slot: lost(what, is_contents=type(slot) is Elements) for slot in self.unsettled}
        # The new ones know every tensor that a variable may be.
        self.layouts = new
        return bool(changed)

    def close(self, begun: Any, again: Any, first: list[Any], carried: list[Any]) -> None:
        following = self.region.pack(self.layouts, self.states[-1])
        count = as_tensor(ENDLESS if self.run.length is None else self.run.length)
        pairs = itertools.chain.from_iterable(zip(carried, following))
        ended = mark("End", [begun, count, again, *pairs], reads=())
        results = [
            mark("Result", [ended, x], spec, reads=ends)
            for x, spec, *ends in zip(carried, specs_of(self.layouts), first, following)
        ]
        self.region.unpack(self.layouts, results)


def each(items: Any, visit: Callable[[Any], Any], site: Site | None = None) -> None:
    for turn in turns(items, visit, site=site):
        with turn:
            visit(turn.item())


def collected(found: list[Any], items: list[Any], like: layouts.Sequence) -> list[Any]:
    """Appends the items one at a time, so that the graph holds them in one sequence."""
    each(items, lambda item: found.__setitem__(slice(None), [like.stored([*found, item])]))
    return found


def flat_map(items: Any, function: Callable[[Any], Any], site: Site | None = None) -> Iterator[Any]:
    """A comprehension. `function` gives what one item adds."""
    for element in sequences.elements(items):
        if (witness := WITNESS.get()) and site:
            witness.see(site, True)
        if type(element) is Run:
            found: list[Any] = []
            each([element], lambda x: found.extend(sequences.elements(function(x))), site)  # noqa: B023
            yield from found
        else:
            yield from sequences.elements(function(element))


def emit(pending: list[Any], values: Iterable[Any], regions: list[Any]) -> Iterable[Any]:
    """What a generator yields now. Inside a symbolic region, it waits until that is joined."""
    if TRACE.get() is None:
        return values
    if any(region.is_symbolic for region in regions):
        pending.extend(sequences.elements(values))
        return ()
    ready, pending[:] = list(pending), []
    return itertools.chain(ready, sequences.elements(values))


def reduced(function: Callable[[Any, Any], Any], items: Any, first: Any) -> Any:
    total = [first]
    each(items, lambda item: total.__setitem__(0, function(total[0], item)))
    return total[0]
