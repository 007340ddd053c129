"""Hands the module's results to the binary as test data, and reports where the file differs."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from onnx_fix._api import FilePath
from onnx_fix._report import Coverage, Error, Finding, Report, Verification
from onnx_fix._torch.blame import Blame, finding_of
from onnx_fix._torch.eager import Eager, preserved
from onnx_fix._torch.inputs import Inputs, with_traced_defaults
from onnx_fix._torch.interface import Binding, File, NotComparableError
from onnx_fix._torch.judge import Judge
from onnx_fix._torch.progress import show_progress
from onnx_fix._torch.reference import Case, Reference
from onnx_fix._torch.sensitivity import measure_sensitivity
from onnx_fix._torch.sizes import DynamicSizes


@dataclass(frozen=True)
class Settings:
    samples: Iterable[Any]
    max_inputs: int | None
    save_failure: FilePath | None
    rtol: float | None = None
    atol: float | None = None
    dynamic_shapes: Any = None
    input_names: Sequence[str] = ()
    # Flags that say which runtime to load, and how to read the model.
    flags: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.max_inputs is not None and self.max_inputs < 0:
            raise ValueError(f"max_inputs is {self.max_inputs}; it must be 0 or more")
        object.__setattr__(self, "samples", list(self.samples))


@dataclass(frozen=True)
class Outcome:
    findings: tuple[Finding, ...]
    verification: Verification | None = None
    # The captured program is right where the file is wrong, so exporting it differently may help.
    blames_translation: bool = False
    # Sizes just outside each range that the exporter recorded were tried.
    has_left_ranges: bool = False
    inputs_compared: int = 0

    def coverage(self, of_rules: Coverage) -> Coverage:
        """Adds the comparison to what the rules covered, in place of the advice to make one."""
        if self.verification is None:
            return of_rules
        count = self.inputs_compared
        compared = (
            f"the module's results on {count} input{'s' * (count > 1)} "
            f"in {self.verification.runtime}"
        )
        elsewhere = [
            gap for gap in of_rules.not_checked if gap.startswith("whether the model runs in")
        ]
        return Coverage(
            (*of_rules.checked, compared),
            ("its results on other inputs", *elsewhere),
            "pass real inputs as samples=, to reach branches that depend on values",
        )


def not_compared(reason: object, severity: Any = "error", hint: str | None = None) -> Finding:
    message = f"the file was not compared with the module: {str(reason).rstrip('.')}"
    return finding_of("module-not-compared", severity, message, hint)


class Comparison:
    def __init__(self, eager: Eager, example: Inputs, file: File, settings: Settings) -> None:
        self.settings = settings
        complete = (
            (lambda x: x)
            if file.is_from_dynamo
            else (lambda x: with_traced_defaults(x, eager.module))
        )
        example = complete(example)
        self.samples = [
            complete(Inputs.of(sample, None, f"sample {k}"))
            for k, sample in enumerate(settings.samples)
        ]
        self.reference = Reference(eager, example)
        self.binding = Binding(
            file, eager.module, example, self.reference.used_leaves, settings.input_names
        )
        self.sizes = DynamicSizes(self.binding, example, settings.dynamic_shapes)

    def run(self, scratch: Path, program: Any) -> Outcome:
        reference, settings = self.reference, self.settings
        judge = Judge(
            self.binding,
            reference.random_outputs,
            scratch,
            settings.rtol,
            settings.atol,
            settings.flags,
        )
        cases = list(reference.cases(self.samples, self.sizes, settings.max_inputs))
        show_progress(f"running the file on {len(cases)} inputs")
        suspects = judge.differing(cases)
        faults, doubts = self.classify(judge, suspects)
        blame = Blame(reference, judge, self.sizes, program)
        findings = []
        if faults or doubts:
            show_progress("looking for where the file differs")
            shown = (faults or doubts)[0]
            finding = blame.explain(shown, len(faults or doubts), len(cases), settings.save_failure)
            findings.append(finding if faults else replace(finding, severity="warning"))
        if has_state := reference.depends_on_earlier_calls():
            findings.append(blame.explain_state())
        findings += self.randomness()
        details = [f"compared with the module on {len(cases)} input{'s' * (len(cases) > 1)}"]
        if reference.refused:
            details.append(f"derived inputs that the module refuses: {reference.refused}")
        if excused := len(suspects) - len(faults) - len(doubts):
            details.append(
                f"inputs that differ only by rounding, ties or NaN in the module: {excused}"
            )
        verification = Verification(
            judge.runtime, tuple(details), passed=not faults and not has_state
        )
        has_left_ranges = reference.has_tried_all and self.sizes.can_leave_ranges
        blames_translation = bool(faults) and blame.is_translation
        return Outcome(
            tuple(findings), verification, blames_translation, has_left_ranges, len(cases)
        )

    def classify(self, judge: Judge, suspects: list[Case]) -> tuple[list[Case], list[Case]]:
        """Drops the cases that rounding explains, and splits the rest into faults and doubts.

        A doubt is a difference on an input that the user is unlikely to feed.
        """
        if not suspects:
            return [], []
        reference = self.reference
        example = reference.example
        usual = example.sensitivity = measure_sensitivity(
            reference.eager, example.inputs, example.outputs
        )
        faults: list[Case] = []
        doubts: list[Case] = []
        # One fault is enough, so a costly module is measured on one input at a time.
        for group in [suspects] if reference.is_cheap else [[case] for case in suspects]:
            show_progress("measuring the module's own sensitivity")
            for case in group:
                case.sensitivity = case.sensitivity or measure_sensitivity(
                    reference.eager, case.inputs, case.outputs
                )
            for case in judge.differing(group):
                inputs, seen = case.inputs, case.sensitivity or usual
                if inputs.is_derived and seen.saw_nan and not usual.saw_nan:
                    continue
                is_resized = inputs.is_derived and inputs.shapes() != example.inputs.shapes()
                is_degenerate = is_resized and seen.saw_empty and not usual.saw_empty
                (doubts if inputs.is_speculative or is_degenerate else faults).append(case)
            if faults:
                return faults + [case for case in suspects if case.sensitivity is None], doubts
        return faults, doubts

    def randomness(self) -> list[Finding]:
        keys = self.binding.output_keys(len(self.reference.example.outputs)) or []
        names = [key for k, key in enumerate(keys) if k in self.reference.random_outputs]
        if not names:
            return []
        message = f"the module is random, so these outputs were not compared: {', '.join(names)}"
        hint = "if it is not meant to be, call model.eval() before the export"
        return [finding_of("module-not-compared", "warning", message, hint)]


def compare_with_module(
    eager: Eager, example: Inputs, file: File, settings: Settings, program: Any = None
) -> Outcome:
    """`program` is the ExportedProgram that the file was translated from, if it is at hand."""
    if settings.max_inputs == 0:
        return Outcome((not_compared("max_inputs is 0", "note"),))
    try:
        with tempfile.TemporaryDirectory(prefix="onnx-fix-") as scratch:
            return Comparison(eager, example, file, settings).run(Path(scratch), program)
    except (NotComparableError, Error) as error:
        return Outcome((not_compared(error),))
    finally:
        show_progress("")


def compare_file(
    model: Any, args: Any, kwargs: Mapping[str, Any] | None, path: Path, settings: Settings
) -> Report:
    from onnx_fix._api import check

    # This raises the binary's own error if the file cannot be read as a model.
    check(path, ignore="*", extra_args=["--isolated", "--follow-data-links"])
    file = File(path)
    with preserved(model) as state:
        # The TorchScript exporter switches a module to eval mode, and the other one does not.
        eager = Eager(model, state, in_eval_mode=not file.is_from_dynamo)
        outcome = compare_with_module(eager, Inputs.of(args, kwargs, "the example"), file, settings)
    coverage = outcome.coverage(Coverage(not_checked=("whether its results match the module's",)))
    return Report(
        path, None, False, outcome.findings, None, (), outcome.verification, coverage=coverage
    )
