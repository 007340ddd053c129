"""Steers inputs to the other side of each condition that the capture froze.

A condition is harmless if it cannot turn, or if the module refuses the inputs that turn it or the
file is right on them. One that might turn, but that no input could be found for, is an error.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Optional

import sympy

from onnx_fix._report import Finding
from onnx_fix._torch.capture.guards import Guard, evaluate
from onnx_fix._torch.capture.reads import Reads, Site, distinct_reads, trace_reads
from onnx_fix._torch.compare.meter import StoppedError
from onnx_fix._torch.compare.plan import Plan
from onnx_fix._torch.compare.reference import Case, Skipped
from onnx_fix._torch.compare.sizes import Size, Sizes
from onnx_fix._torch.findings import finding_of
from onnx_fix._torch.inputs import Inputs
from onnx_fix._torch.progress import show_progress
from onnx_fix._torch.source import Place, is_library

# The most for one run that evidence asks for, and for all the traces that look for such an input.
STEERED_WORK, SEARCH_WORK = 1 << 30, 1 << 28
# A condition that turns only beyond this guards against the overflow of an index.
LARGEST_SIZE = 1 << 30
# So many neighbours of the example are tried, for conditions on remainders.
NEIGHBOURS = 16
# The sizes of a trace, and the gap of each read at one site.
Gaps = tuple[Sizes, list[Optional[float]]]
SIZE, VALUE = "a size", "a value"


@dataclass(eq=False)
class Frozen:
    """What became of one condition."""

    place: Place
    subject: str
    # The cases that take the other side.
    cases: list[Case] = field(default_factory=list)
    is_refused: bool = False
    # There is, or may be, an input that takes the other side, and it was not run.
    is_open: bool = False

    def note(self, result: Case | Skipped) -> None:
        if isinstance(result, Case):
            self.cases.append(result)
        self.is_refused |= result is Skipped.REFUSED
        self.is_open |= result is Skipped.UNTRIED

    @property
    def is_shown(self) -> bool:
        """Whether the search can stop. At a size of 0 or 1, the file may be right by accident."""
        return any(not case.is_degenerate for case in self.cases)

    @property
    def is_unaccounted(self) -> bool:
        # Any condition on values turns when there are none.
        cases = [c for c in self.cases if self.subject == SIZE or not c.inputs.has_empty_tensor()]
        if any(case.telling_outputs() for case in cases):
            return False
        return self.is_open or bool(cases)

    def finding(self) -> Finding:
        return finding_of(
            "capture-frozen",
            "error",
            f"the capture froze what this line reads from {self.subject}, and the file could not "
            "be compared on an input for which that is different",
            "pass such an input in samples=, or declare with Dim(min=, max=) that it cannot occur"
            if self.subject == SIZE
            else "pass such an input in samples=",
            self.place.source(),
        )


class Steering:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.reference, self.sizes = plan, plan.reference, plan.sizes
        self.limit = max(STEERED_WORK, 8 * self.reference.example.work)

    def attempt(self, group: Iterable[Inputs | Skipped]) -> Case | Skipped:
        if self.plan.is_capped:
            return Skipped.UNTRIED
        return self.reference.first_accepted(group, self.limit)

    def comparable_cases(self) -> list[Case]:
        places = self.reference.example.inputs.places
        return [case for case in self.reference.cases[1:] if case.inputs.places == places]

    @staticmethod
    def smallest(size: Size, place: Place) -> int:
        """A library handles empty tensors for its own reasons. The user's code expects them."""
        return size.clamp(1 if is_library(place.file) else 0)


class GuardSteering(Steering):
    """A guard is a formula, so the sizes that break it are found without running anything."""

    def run(self, guards: list[Guard]) -> list[Frozen]:
        return [self.steer(guard) for guard in guards]

    def steer(self, guard: Guard) -> Frozen:
        if not guard.symbols:
            return Frozen(guard.place, VALUE, is_open=True)
        frozen = Frozen(guard.place, SIZE)
        frozen.cases = [
            c for c in self.comparable_cases() if not guard.holds(guard.values(c.inputs))
        ]
        if frozen.is_shown:
            return frozen
        breaking = (
            sizes for sizes in self.candidates(guard) if not guard.holds(self.values(guard, sizes))
        )
        if proposals := list(itertools.islice(breaking, 6)):
            frozen.note(self.attempt(self.plan.resizer.inputs(proposals)))
        constants = constants_in(guard.condition)
        numbers = self.plan.deriver.lone_numbers(
            lambda _: (c + d for c in constants for d in (1, 0, -1))
        )
        if group := [x for x in numbers if not guard.holds(guard.values(x))]:
            frozen.note(self.attempt(group))
        return frozen

    def values(self, guard: Guard, sizes: Sizes) -> dict[Any, int]:
        shapes = self.sizes.shapes(sizes)
        return guard.values(self.reference.example.inputs) | {
            symbol: shapes[leaf][axis]
            for symbol, (leaf, axis) in guard.symbols.items()
            if leaf in shapes and axis is not None
        }

    def candidates(self, guard: Guard) -> Iterator[Sizes]:
        axes = set(guard.symbols.values())
        involved = list(
            {s: None for a in self.sizes.axes if (a.leaf, a.axis) in axes for s in a.terms}
        )
        groups = [[size] for size in involved] + [involved] * (len(involved) > 1)
        constants = constants_in(guard.condition)
        for group in groups:
            n = group[0].example
            multiples = [(n // c + 1) * c + d for c in constants if c > 1 for d in (0, -1, 1)]
            near = [*range(n + 1, n + NEIGHBOURS), *self.crossings(guard, group), *multiples]
            for value in (*near, *range(min(n, NEIGHBOURS), 0, -1), 0):
                if self.smallest(group[0], guard.place) <= value <= LARGEST_SIZE:
                    yield dict.fromkeys(group, value)

    def crossings(self, guard: Guard, group: list[Size]) -> Iterator[int]:
        """By bisection, the sizes at which a comparison in the guard changes its sign."""
        for relation in guard.condition.atoms(sympy.core.relational.Relational):

            def sign(value: int, relation: Any = relation) -> Any:
                values = self.values(guard, dict.fromkeys(group, value))
                gap = evaluate(relation.lhs - relation.rhs, values)
                return gap if gap is None else sympy.sign(gap)

            for far in (LARGEST_SIZE, 1):
                near = group[0].example
                usual = sign(near)
                if sign(far) == usual:
                    continue
                while abs(far - near) > 1:
                    middle = (near + far) // 2
                    near, far = (middle, far) if sign(middle) == usual else (near, middle)
                step = far - near
                yield from (far, far + step, *(far + step * -(far * step) % m for m in (8, 32)))
                yield from (far * 2,) if step > 0 else (far // 2,)


def constants_in(condition: Any) -> list[int]:
    return sorted({abs(int(n)) for n in condition.atoms(sympy.Integer)})


class TraceSteering(Steering):
    """A trace keeps no formula, so it is made again on other inputs to see which reads change."""

    def run(self) -> list[Frozen]:
        example = self.reference.example
        self.usual = self.trace(example.inputs, None)
        self.wanted = distinct_reads(self.usual)
        self.frozen = {
            site: Frozen(site.place, VALUE if self.is_data(site) else SIZE) for site in self.usual
        }
        self.traces: list[tuple[Inputs, Reads]] = [(example.inputs, self.usual)]
        self.spent = 0
        for k, case in enumerate(self.comparable_cases()):
            is_resized = case.inputs.shapes() != example.inputs.shapes()
            waiting = [site for site in self.usual if not self.frozen[site].is_shown]
            may_turn = (is_resized and waiting) or any(map(self.is_data, waiting))
            if may_turn and (k < 2 or not case.inputs.is_derived or self.spent < SEARCH_WORK):
                self.observe(case.inputs, case)
        self.spent = 0
        for site, frozen in self.frozen.items():
            if not frozen.is_shown:
                self.steer(site, frozen)
        for site, frozen in self.frozen.items():
            if frozen.is_shown and not isinstance(self.usual[site][0].value, bool):
                self.explore(site)
        return list(self.frozen.values())

    def trace(self, inputs: Inputs, wanted: Counter[Site] | None, *, runs: bool = True) -> Reads:
        """`runs` says that the module takes the input, so that the trace should get to its end."""
        eager = self.reference.eager
        # The quick way may fail: the tracer refuses a tensor with a gradient that is new to it.
        for sizes_only in (True, False) if runs else (False,):
            with eager.calling():
                reads, is_complete = trace_reads(
                    eager.module, inputs, wanted, sizes_only=sizes_only
                )
            if is_complete:
                break
        return reads

    def is_data(self, site: Site) -> bool:
        return any(read.origin.is_data for read in self.usual[site])

    def observe(self, inputs: Inputs, result: Case | Skipped) -> set[Site]:
        """Traces an input that is known to be safe, and credits it to the reads that it changes."""
        show_progress("looking for inputs that turn the conditions of the trace")
        return self.credit(inputs, self.trace(inputs, self.wanted), result)

    def turned(self, reads: Reads) -> set[Site]:
        return {
            site
            for site, usual in self.usual.items()
            if any(a.value != b.value for a, b in zip(usual, reads.get(site, ())))
        }

    def credit(self, inputs: Inputs, reads: Reads, result: Case | Skipped) -> set[Site]:
        self.spent += result.work if isinstance(result, Case) else self.reference.example.work
        self.traces.append((inputs, reads))
        turned = self.turned(reads)
        for site in turned:
            self.frozen[site].note(result)
        return turned

    def probe(self, inputs: Inputs) -> bool:
        """Adds the input to the cases if it turns a read that none has. False if it cannot run."""
        eager = self.reference.eager
        if any(inputs.equals(earlier) for earlier, _ in self.traces):
            return True
        if self.spent > self.limit:
            return False
        try:
            # A trace holds on to all its tensors, so a plain run first shows that it is bearable.
            with eager.metering(self.limit, foresees=self.reference.is_large(inputs)) as meter:
                runs = False
                with contextlib.suppress(Exception):
                    eager.run(inputs, meter)
                    runs = True
                reads = self.trace(inputs, self.wanted, runs=runs)
        except StoppedError:
            return False
        self.spent += meter.work
        is_new = any(not self.frozen[site].is_shown for site in self.turned(reads))
        if is_new:
            self.credit(inputs, reads, self.attempt([inputs]))
        else:
            self.traces.append((inputs, reads))
        return True

    def constants(self, site: Site) -> list[float]:
        found = {c: None for read in self.usual[site] for c in read.origin.constants}
        return sorted(filter(math.isfinite, found), key=lambda c: abs(c) in (0, 1, 2))[:6]

    def explore(self, site: Site) -> None:
        """A number can change with no effect, and still decide a branch further on."""
        constants, spent_before = self.constants(site), self.reference.spent
        lengths = [int(c) + 1 for c in constants if NEIGHBOURS < c < LARGEST_SIZE]
        groups: Iterable[Iterable[Inputs | Skipped]] = (
            ([inputs] for inputs in itertools.islice(self.plan.deriver.around(constants), 16))
            if self.is_data(site)
            else (
                self.plan.resizer.inputs(self.sizes.alone(size, n), SEARCH_WORK)
                for n, size in itertools.product(lengths, self.sizes.free)
            )
        )
        for group in groups:
            if self.reference.spent - spent_before + self.reference.example.work < SEARCH_WORK:
                self.attempt(group)

    def steer(self, site: Site, frozen: Frozen) -> None:
        constants = self.constants(site)
        # Each round aims with what the one before has shown.
        rounds = (self.sizes_for(site, constants) for _ in range(3))
        for proposal in itertools.chain.from_iterable(rounds):
            for inputs in itertools.islice(self.plan.resizer.inputs([proposal]), 1):
                if frozen.is_shown:
                    return
                if isinstance(inputs, Skipped) or not self.probe(inputs):
                    frozen.is_open |= not frozen.is_refused
        is_data = self.is_data(site)
        for inputs in self.plan.deriver.around(constants) if is_data else ():
            if frozen.is_shown or self.spent > SEARCH_WORK:
                break
            self.probe(inputs)
        frozen.is_open |= is_data and not frozen.is_refused

    def sizes_for(self, site: Site, constants: list[float]) -> Iterator[Sizes]:
        """The sizes at which the read might change, judging by how it has moved so far."""
        (usual, first), *others = [
            (self.sizes.of(inputs), [read.origin.gap for read in reads[site][: self.wanted[site]]])
            for inputs, reads in self.traces
            if site in reads and (inputs.is_derived or inputs is self.reference.example.inputs)
        ]
        others.reverse()
        others.sort(key=lambda other: sum(other[0][s] != usual[s] for s in usual))
        for size in usual:
            changed = [(sizes, gaps) for sizes, gaps in others if sizes[size] != usual[size]]
            moved = next(((sizes, gaps) for sizes, gaps in changed if gaps != first), None)
            if moved:
                yield from self.estimates(site, (usual, first), moved)
            else:
                # A division by a large number hides that the read follows this size.
                largest = max(sizes[size] for sizes, _ in ((usual, first), *changed))
                # The threshold of a comparison that does not move is no such number.
                limits = {
                    read.origin.constants[:1]
                    for read in self.usual[site]
                    if changed and read.origin.gap is not None
                }
                for c in (int(abs(c)) for c in constants if (c,) not in limits):
                    if max(largest, NEIGHBOURS) <= c < min(size.most, LARGEST_SIZE):
                        yield from ({size: c + 1}, {size: c})
            if moved or None in first or not changed:
                twins = self.sizes.twins(size, aligned=True)
                yield dict.fromkeys(twins, self.smallest(size, site.place))

    def estimates(self, site: Site, one: Gaps, other: Gaps) -> Iterator[Sizes]:
        """Where a straight line through two traces has a comparison change its sign."""
        (usual, first), (sizes, gaps) = one, other
        steps = {size: sizes[size] - n for size, n in usual.items() if sizes[size] != n}
        pairs = [(a, b) for a, b in zip(first, gaps) if a is not None and b is not None and a != b]
        crossing = min((a / (a - b) for a, b in pairs), key=abs, default=math.nan)
        if not math.isfinite(crossing):
            return
        unit = math.copysign(1 / max(map(abs, steps.values())), crossing)
        # A whole number of steps keeps any multiples that the module needs.
        whole = math.copysign(math.floor(abs(crossing)) + 1, crossing)
        for along in (crossing + unit, crossing, whole, 1.5 * whole):
            proposal = {size: usual[size] + round(along * step) for size, step in steps.items()}
            if 0 < max(proposal.values()) <= LARGEST_SIZE:
                yield {s: max(n, self.smallest(s, site.place)) for s, n in proposal.items()}
