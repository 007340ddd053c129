"""Steers inputs to both sides of each branch of a symbolic trace, and says what the trace did."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sympy

from onnx_fix._report import Finding
from onnx_fix._torch.capture.guards import Guard
from onnx_fix._torch.capture.reads import single_number
from onnx_fix._torch.capture.symbolic.account import Account, Entry, Kind, Site
from onnx_fix._torch.capture.symbolic.regions import WITNESS
from onnx_fix._torch.compare.meter import StoppedError
from onnx_fix._torch.compare.plan import Plan
from onnx_fix._torch.compare.reference import Case, Skipped
from onnx_fix._torch.compare.sensitivity import is_near
from onnx_fix._torch.compare.steering import SEARCH_WORK, SIZE, VALUE, Frozen, GuardSteering
from onnx_fix._torch.findings import counted, finding_of
from onnx_fix._torch.inputs import Inputs, is_number
from onnx_fix._torch.source import Place

MOST_PROBES, MOST_GUESSES = 40, 8
Side = tuple[Site, bool]


class Witness:
    """What one eager run of the rewritten module decided."""

    def __init__(self, thresholds: dict[Site, dict[float, None]]) -> None:
        self.sides: set[Side] = set()
        self.thresholds = thresholds
        self.latest: list[float] = []

    def compares(self, a: Any, b: Any) -> None:
        plain: list[Any] = [float(x) for x in (b, a) if is_number(x)] or [single_number(b)]
        self.latest = [x for x in plain if x is not None and math.isfinite(x)]

    def see(self, site: Site, side: bool) -> None:
        self.sides.add((site, side))
        self.thresholds[site].update(dict.fromkeys(self.latest))


class SideSteering(GuardSteering):
    def __init__(self, plan: Plan, account: Account) -> None:
        super().__init__(plan)
        self.account = account
        self.reached: dict[Side, list[Case | Skipped]] = defaultdict(list)
        self.thresholds: dict[Site, dict[float, None]] = defaultdict(dict)
        self.rehearsed: set[Case] = set()
        self.is_faithful, self.spent = True, 0
        self.unreached: list[Entry] = []
        self.unchecked: list[Entry] = []

    def rehearse(self, inputs: Inputs) -> tuple[set[Side], Any]:
        """Runs the rewritten module eagerly. Its results are None if it has none."""
        eager, witness, outputs = self.reference.eager, Witness(self.thresholds), None
        token = WITNESS.set(witness)
        try:
            with contextlib.suppress(Exception, StoppedError), eager.metering(self.limit) as meter:
                self.spent += self.reference.example.work
                with self.account.functions.swapped(eager.module):
                    outputs = eager.run(inputs, meter)
        finally:
            WITNESS.reset(token)
        return witness.sides, outputs

    def rehearse_cases(self, cases: list[Case]) -> None:
        for case in cases:
            if case not in self.rehearsed:
                self.rehearsed.add(case)
                sides, outputs = self.rehearse(case.inputs)
                for side in sides:
                    self.reached[side].append(case)
                if outputs is not None and not case.random:
                    is_alike = len(outputs) == len(case.outputs)
                    self.is_faithful &= is_alike and all(map(is_near, outputs, case.outputs))

    def steer_all(self) -> list[Frozen]:
        """Returns what became of each thing that the trace froze or left out."""
        account, cases = self.account, self.reference.cases
        has_sides = bool(account.of(Kind.BRANCH, Kind.LOOP, Kind.UNTRACED))
        self.rehearse_cases(cases if has_sides else cases[:1])
        for entry in {(e.site, e.kind): e for e in account.of(Kind.BRANCH, Kind.LOOP)}.values():
            sides = (True, False) if entry.kind is Kind.BRANCH else (True,)
            if entry.site and not all([self.reach(entry, side) for side in sides]):  # noqa: C419
                self.unreached.append(entry)
        guesses = {e.guard.condition if e.guard else e.place: e for e in account.of(Kind.GUESS)}
        for k, entry in enumerate(guesses.values()):
            turned = self.steer(entry.guard) if entry.guard and k < MOST_GUESSES else None
            if turned is None or turned.is_unaccounted:
                self.unchecked.append(entry)
        read = {(e.place, e.guard and e.guard.condition): e for e in account.of(Kind.FROZEN)}
        frozen = [
            self.steer(e.guard) if e.guard else Frozen(e.place, SIZE, is_open=True)
            for e in read.values()
        ]
        return frozen + [
            self.left_out(e)
            for e in {(e.site, e.place): e for e in account.of(Kind.UNTRACED)}.values()
        ]

    def left_out(self, entry: Entry) -> Frozen:
        if entry.guard:
            return self.steer(entry.guard)
        frozen = Frozen(entry.place, VALUE)
        if entry.site and self.reach(entry, bool(entry.side)):
            for result in self.reached[entry.site, bool(entry.side)]:
                frozen.note(result)
        frozen.is_open |= not frozen.cases and not frozen.is_refused
        return frozen

    def reach(self, entry: Entry, side: bool) -> bool:
        """True too if no input that the module takes could go there."""
        assert entry.site is not None
        wanted = entry.site, side
        if self.reached[wanted]:
            return True
        if entry.guard:
            condition = entry.guard.condition
            turned = self.steer(
                Guard(entry.place, sympy.Not(condition) if side else condition, entry.guard.symbols)
            )
            self.rehearse_cases(turned.cases)
            return not turned.is_unaccounted
        for inputs in itertools.islice(self.probes(entry.site), MOST_PROBES):
            if self.spent > 4 * SEARCH_WORK:
                break
            if wanted in self.rehearse(inputs)[0]:
                result = self.attempt([inputs])
                self.reached[wanted].append(result)
                self.rehearse_cases([result] if isinstance(result, Case) else [])
                return result is not Skipped.UNTRIED
        return False

    def probes(self, site: Site) -> Iterator[Inputs]:
        thresholds = list(self.thresholds[site])[:3]
        lengths = [int(c) + 1 for c in thresholds if 1 < c < 1 << 20]
        for n, size in itertools.product(lengths, self.sizes.free):
            resized = self.plan.resizer.inputs([{size: n}], SEARCH_WORK)
            yield from (x for x in itertools.islice(resized, 1) if isinstance(x, Inputs))
        yield from self.plan.deriver.around(thresholds)

    def findings(self) -> Iterator[Finding]:
        account = self.account
        kept = {
            Kind.BRANCH: "kept the branch at {place} as an If",
            Kind.LOOP: "kept the loop at {place} as a Loop",
            Kind.NUMBER: "kept in the graph what {text} computes at {place}",
            Kind.OPERATOR: "computed {text} at {place} with other operators",
        }
        shown = (e for e in account.of(*kept) if not e.site or e.site[3] != "rest")
        for kind, place, text in dict.fromkeys((e.kind, e.place, e.text) for e in shown):
            message = kept[kind].format(place=named(place), text=text)
            finding = finding_of("capture-kept", "error", message, source=place.source())
            yield replace(finding, fixed=True, fixable=True, changes_results=True)
        assumed = (
            ("the file does not raise for the input checks at {}", account.of(Kind.CHECK), None),
            (
                "no compared input took one side of the tests at {}, though the file has it",
                self.unreached,
                "pass such an input in samples=",
            ),
            (
                "PyTorch was told that the sizes at {} are typical ones, and no others were tried",
                self.unchecked,
                None,
            ),
        )
        for message, entries, hint in assumed:
            if places := list(dict.fromkeys(entry.place for entry in entries)):
                listed = ", ".join(map(named, places[:8]))
                listed += (
                    f" and {counted(len(places) - 8, 'other line')}" if len(places) > 8 else ""
                )
                yield finding_of(
                    "capture-assumed", "note", message.format(listed), hint, places[0].source()
                )
        for place, text in dict.fromkeys((e.place, e.text) for e in account.of(Kind.UNTRACED)):
            what, _, step = text.partition("\n")
            message = (
                f"a side of a branch is not in the file, because the line at {named(place)} {what}"
            )
            yield finding_of("capture-assumed", "note", message, step, place.source())
        if not self.is_faithful:
            yield finding_of(
                "module-differs",
                "error",
                "the module gives other results once its Python is rewritten for the trace",
            )


def named(place: Place) -> str:
    return f"{os.path.basename(place.file)}:{place.line}"
