"""Gathers the module's results once, and then says of any file whether it gives them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from onnx_fix._report import Coverage, Finding, Report, Verification
from onnx_fix._torch.capture.plain import Captured
from onnx_fix._torch.compare.binding import Binding
from onnx_fix._torch.compare.blame import Blame
from onnx_fix._torch.compare.declared import stray_keys
from onnx_fix._torch.compare.derive import Deriver
from onnx_fix._torch.compare.judge import Judge, Run
from onnx_fix._torch.compare.plan import Plan
from onnx_fix._torch.compare.reference import Case, Reference, Resizer, Skipped
from onnx_fix._torch.compare.sensitivity import STAGES, Sensitivity
from onnx_fix._torch.compare.sides import SideSteering
from onnx_fix._torch.compare.sizes import DynamicSizes
from onnx_fix._torch.compare.steering import STEERED_WORK, Frozen, GuardSteering, TraceSteering
from onnx_fix._torch.file import File
from onnx_fix._torch.findings import (
    NotComparableError,
    Severity,
    brief,
    counted,
    finding_of,
    not_compared,
)
from onnx_fix._torch.progress import show_progress
from onnx_fix._torch.request import Request, Settings

# Below this much work, all the suspects are measured at once.
CHEAP_WORK = 1 << 26
# What tells a derived input from the example. The other fields may not survive pickling.
SUSPECT_FIELDS = ("leaves", "label", "is_derived", "is_unlikely", "may_fail")


@dataclass
class Verdict:
    """How one file fared. A doubt is a difference on an input that the user may never feed."""

    run: Run
    faults: list[Case] = field(default_factory=list)
    doubts: list[Case] = field(default_factory=list)
    excused: int = 0


@dataclass(frozen=True)
class Outcome:
    findings: tuple[Finding, ...]
    verification: Verification | None = None
    coverage: Coverage = field(default_factory=Coverage)
    # The captured program is right where the file is wrong, so exporting it differently may help.
    blames_translation: bool = False
    # The file matched, with every dynamic size changed or found unchangeable.
    refutes_guesses: bool = False
    # Another capture may help. `suspects` are the fields of inputs that the file gets wrong.
    needs_capture: bool = False
    suspects: tuple[dict[str, Any], ...] = ()
    # The share of the inputs that it gets wrong, and whether the example is among them.
    wrong_share: float = 0
    fails_example: bool = False
    # The module's first call sets something up, and later calls use that.
    needs_first_call: bool = False

    @property
    def passed(self) -> bool:
        return bool(self.verification and self.verification.passed)

    def added_to(self, report: Report) -> Report:
        findings = (*report.findings, *self.findings)
        if self.verification is None:
            return replace(report, findings=findings)
        checked = (*report.coverage.checked, *self.coverage.checked)
        return replace(
            report,
            findings=findings,
            verification=self.verification,
            unchecked=None,
            coverage=replace(self.coverage, checked=checked),
        )


class Comparison:
    def __init__(
        self,
        request: Request,
        settings: Settings,
        reference: Reference,
        captured: Captured,
        path: Path,
        scratch: Path,
        suspects: Sequence[dict[str, Any]] = (),
    ) -> None:
        """`path` is the captured file or a repair of it. Any other that is judged has its ports.

        `suspects` are the fields of inputs on which an earlier file was wrong.
        """
        self.request, self.settings = request, settings
        self.reference, self.captured = reference, captured
        file = File(path)
        self.binding = Binding(file, request, reference.used_leaves)
        self.judge = Judge(self.binding, scratch, settings.flags)
        self.sizes = DynamicSizes(
            request, self.binding, file if path == captured.path else File(captured.path)
        )
        self.plan = self.make_plan()
        self.plan.run()
        for fields in suspects:
            reference.attempt(replace(request.example, **fields), STEERED_WORK)
        self.sides = SideSteering(self.plan, captured.account) if captured.account else None
        self.frozen: list[Frozen] = (
            self.sides.steer_all()
            if self.sides
            else GuardSteering(self.plan).run(captured.guards)
            if request.uses_dynamo
            else TraceSteering(self.plan).run()
        )
        self.is_set_up = reference.is_set_up_by_example()
        self.has_state = self.is_set_up or reference.depends_on_earlier_calls()
        self.cases = [case for case in reference.cases if self.sizes.fits_pins(case.inputs)]

    def make_plan(self) -> Plan:
        reference, sizes = self.reference, self.sizes
        numbers, most = self.binding.number_places(), self.settings.max_inputs
        for sample in self.request.samples[: None if most is None else most - 1]:
            reference.add_given(sample)
        base = self.request.example
        if not sizes.fits_pins(base):
            pinned = reference.first_accepted(Deriver(base).resized(sizes.shapes({})), 1 << 40)
            if isinstance(pinned, Skipped):
                raise NotComparableError("the module does not run at the sizes that were pinned")
            base = pinned.inputs
        return Plan(reference, Resizer(reference, sizes, Deriver(base, numbers)), most)

    def verdict(self, path: Path) -> Verdict:
        """Drops the differences that rounding explains, and splits the rest."""
        show_progress(f"running the file on {counted(len(self.cases), 'input')}")
        suspects, run = self.judge.differing(path, self.cases)
        if (custom := self.binding.file.custom_operators) and set(run.outcomes) == {"fails"}:
            raise NotComparableError(f"the runtime lacks its custom operators: {', '.join(custom)}")
        verdict = Verdict(run)
        waiting = sorted(suspects, key=lambda case: case.inputs.is_unlikely or case.inputs.may_fail)
        # One fault is enough, so the costly cases are not measured once there is one.
        while waiting and not verdict.faults:
            group = [case for case in waiting if case.work < CHEAP_WORK] or waiting[:1]
            waiting = [case for case in waiting if case not in group]
            self.classify(path, {case: suspects[case] for case in group}, verdict)
        verdict.faults += [case for case in waiting if not case.inputs.is_unlikely]
        return verdict

    def measured(self, case: Case, stage: int) -> Sensitivity:
        case.sensitivity = case.sensitivity or Sensitivity(case.inputs, case.outputs)
        case.sensitivity.measure(self.reference.eager, stage)
        return case.sensitivity

    def classify(self, path: Path, suspects: dict[Case, str], verdict: Verdict) -> None:
        show_progress("measuring the module's own sensitivity")
        failing = [case for case, outcome in suspects.items() if outcome == "fails"]
        differing = [case for case in suspects if case not in failing]
        for stage in range(len(STAGES)):
            if differing:
                for case in differing:
                    self.measured(case, stage)
                differing = list(self.judge.differing(path, differing)[0])
        verdict.excused += len(suspects) - len(failing) - len(differing)
        for case in (case for case in suspects if case in failing or case in differing):
            # Once there is a fault, another failure is not worth a run of the module.
            is_examined = case in differing or not verdict.faults
            weight = self.weigh(case, fails=case in failing, is_examined=is_examined)
            verdict.excused += weight is None
            if weight is not None:
                (verdict.faults if weight == "error" else verdict.doubts).append(case)

    def weigh(self, case: Case, *, fails: bool, is_examined: bool) -> Severity | None:
        """How much a difference on this input matters. None if the module has no result."""
        inputs, example = case.inputs, self.reference.example
        if not inputs.is_derived or any(case in frozen.cases for frozen in self.frozen):
            return "error"
        if is_examined:
            seen, usual = self.measured(case, 0), self.measured(example, 0)
            if seen.makes_nan and not usual.makes_nan:
                return None
            # The sizes are so small that something inside the module has no elements left.
            is_resized = inputs.shapes() != example.inputs.shapes()
            is_whole = not inputs.has_empty_tensor()
            if is_resized and is_whole and seen.saw_empty and not usual.saw_empty:
                return "warning"
        return "warning" if inputs.is_unlikely or (inputs.may_fail and fails) else "error"

    def outcome(self, path: Path, verdict: Verdict, *, explains: bool = True) -> Outcome:
        """Without `explains`, it spends no time on finding the cause of a difference."""
        findings = list(stray_keys(self.request, self.binding))
        blame = Blame(self.reference, self.judge, self.sizes, self.captured.program, File(path))
        if differing := verdict.faults or verdict.doubts:
            show_progress("looking for where the file differs")
            shown = min(differing, key=lambda case: case.inputs.is_derived)
            is_shown = explains or not verdict.faults
            finding = (
                blame.explain(
                    shown,
                    len(differing),
                    len(self.cases),
                    self.frozen,
                    self.settings,
                    is_plain=not self.sides,
                )
                if is_shown
                else finding_of("module-differs", "error", "the file differs from the module")
            )
            findings.append(finding if verdict.faults else replace(finding, severity="warning"))
        unaccounted = {f.place: f for f in self.frozen if f.is_unaccounted}
        findings += [frozen.finding() for frozen in unaccounted.values()]
        findings += [
            *self.forgotten(),
            *self.uncompared(),
            *(self.sides.findings() if self.sides else ()),
        ]
        passed = not any(f.severity == "error" and not f.fixed for f in findings)
        runtime = verdict.run.report.verification.runtime  # type: ignore[union-attr]
        return Outcome(
            tuple(findings),
            Verification(runtime, tuple(self.details(verdict)), passed=passed),
            self.coverage(runtime, verdict.run.report.coverage),
            blames_translation=bool(verdict.faults) and blame.is_translation,
            needs_capture=bool(verdict.faults or unaccounted),
            suspects=tuple(
                {name: getattr(c.inputs, name) for name in SUSPECT_FIELDS}
                for c in verdict.faults
                if c.inputs.is_derived and c.inputs.structure == self.request.example.structure
            )[:8],
            wrong_share=len(verdict.faults) / len(self.cases),
            fails_example=self.reference.example in verdict.faults,
            needs_first_call=self.is_set_up,
            refutes_guesses=passed
            and not differing
            and not self.plan.unvaried
            and not self.plan.is_capped,
        )

    def forgotten(self) -> Iterator[Finding]:
        if self.has_state:
            yield finding_of(
                "module-differs",
                "error",
                "the module gives other results on a second call"
                f"{'' if self.is_set_up else ' with the example'}, and the file keeps no state "
                "between calls",
                "make the state an input and an output of the module",
            )
        if self.reference.freezes_a_draw:
            yield finding_of(
                "module-differs",
                "error",
                "the module's results depend on a random number from Python or NumPy, and the file "
                "holds the one that was drawn during the export",
                "draw it with PyTorch, or make it an input of the module",
            )

    def uncompared(self) -> Iterator[Finding]:
        example = self.reference.example
        keys = self.binding.output_keys(len(example.outputs)) or []
        compared = set().union(*(case.telling_outputs() for case in self.cases))
        missed = [k for k in range(len(keys)) if k not in compared]
        if not missed:
            return
        if any(k in example.random for k in missed):
            cause, hint = (
                "the module is random",
                "if it is not meant to be, call model.eval() first",
            )
        else:
            cause = "the module returns only NaN, or results that rounding decides"
            hint = "pass real inputs as the example or in samples="
        names = ", ".join(keys[k] for k in missed)
        message = f"{cause}, so these outputs were not compared: {names}"
        yield finding_of("module-not-compared", "warning" if compared else "error", message, hint)

    def details(self, verdict: Verdict) -> Iterator[str]:
        yield f"compared with the module on {counted(len(self.cases), 'input')}"
        counts = {
            "derived inputs that the module refuses": self.reference.count(Skipped.REFUSED),
            "derived inputs that were too costly or unsafe to run": self.reference.count(
                Skipped.UNTRIED
            ),
            "inputs that differ only by rounding, ties or NaN in the module": verdict.excused,
            "inputs on which an output is random": sum(bool(case.random) for case in self.cases),
            "conditions that the capture froze": len({frozen.place for frozen in self.frozen}),
        }
        yield from (f"{what}: {count}" for what, count in counts.items() if count)

    def coverage(self, runtime: str, of_run: Coverage) -> Coverage:
        gaps = ["its results on other inputs"]
        if self.plan.unvaried:
            gaps.append("other sizes of some dynamic axes")
        gaps += [gap for gap in of_run.not_checked if gap.startswith("whether the model runs in")]
        return Coverage(
            (f"the module's results on {counted(len(self.cases), 'input')} in {runtime}",),
            tuple(gaps),
            "pass real inputs as samples=, to reach branches that depend on values",
        )


def failed_outcome(error: Exception) -> Outcome:
    """Whatever went wrong, it is no evidence against the file."""
    if type(error).__module__.startswith("onnx_fix"):
        return Outcome((not_compared(error),))
    return Outcome((not_compared(f"the comparison failed with {brief(error)}"),))
