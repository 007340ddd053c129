"""Repairs the captured file, and lets the module overrule the rules."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from onnx_fix._api import fix
from onnx_fix._options import as_flags, as_list
from onnx_fix._report import Error, Finding, Report
from onnx_fix._torch.compare.comparison import Comparison, Verdict
from onnx_fix._torch.file import File, declared_shape
from onnx_fix._torch.findings import finding_of
from onnx_fix._torch.progress import show_progress

# These rules say that the file is wrong at other sizes, which the comparison has measured.
SIZE_RULES = frozenset(
    [
        "adaptive-pool-frozen",
        "loop-length-frozen",
        "padding-never-removed",
        "size-frozen",
        "size-range-narrow",
    ]
)
# With one of these, a file that the binary cannot process is not what the user asked for.
DEMANDS = ("assume", "dim", "extra_args", "opset", "shape", "test_data", "verify")


@dataclass(frozen=True)
class Repair:
    """A model in a folder of its own, and the report of how it was made."""

    path: Path
    report: Report

    def applied_rules(self) -> list[str]:
        """Those that change results come first."""
        fixed = sorted(
            (f for f in self.report.findings if f.fixed), key=lambda f: not f.changes_results
        )
        return list(dict.fromkeys(f.rule for f in fixed))


class Repairer:
    def __init__(
        self, exported: Path, options: Mapping[str, Any], assumed: Sequence[str] = ()
    ) -> None:
        """`options` are those of `fix`. The user's own assumptions override `assumed`."""
        self.exported, self.options, self.assumed = exported, options, assumed

    def new_path(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.exported.parent.parent), self.exported.name)

    def repair(self, *, without: Sequence[str] = (), **more: Any) -> Repair:
        show_progress("repairing the file")
        options = {**self.options, **more}
        assumptions = as_flags(assume=self.assumed) + as_flags(assume=options.pop("assume", None))
        options["extra_args"] = [*assumptions, *options.get("extra_args", ())]
        options["ignore"] = [*as_list(options.get("ignore") or ()), *without]
        path = self.new_path()
        # The comparison reads the recorded lines, so they are stripped later.
        return Repair(path, fix(self.exported, path, **{**options, "strip_source": False}))

    def first_repair(self) -> Repair:
        try:
            return self.repair()
        except Error as error:
            cause = str(error).removeprefix(f"{self.exported}: ")
            is_misuse = cause == str(error)
            if is_misuse or any(self.options.get(name) for name in DEMANDS):
                raise Error(cause) from None
        path = self.new_path()
        shutil.copytree(self.exported.parent, path.parent, dirs_exist_ok=True)
        finding = finding_of(
            "model-not-repaired", "warning", f"no rule was applied: {cause.rstrip('.')}"
        )
        return Repair(path, Report(path, path, False, (finding,), None, (), None))


class Trial:
    """Tries other repairs where the first differs from the module, and keeps the best."""

    def __init__(self, repairer: Repairer, comparison: Comparison, repair: Repair) -> None:
        self.repairer, self.comparison = repairer, comparison
        self.best, self.verdict = repair, comparison.verdict(repair.path)
        self.undone: list[str] = []
        self.first = repair

    def run(self, runner: Any) -> tuple[Repair, Verdict]:
        if self.verdict.faults or self.verdict.doubts:
            self.undo_harm()
        if self.verdict.faults:
            self.try_guesses()
        if self.verdict.faults and runner is not None:
            self.mend_for(runner)
        # The comparison does not show that the file is valid, or that a target takes it.
        standing = (
            ("specification", "runtime") if self.comparison.settings.target else ("specification",)
        )
        unrepaired = (
            replace(f, fixed=False, fixable=False)
            for f in self.first.report.findings
            if f.rule in self.undone and f.evidence in standing and f.severity == "error"
        )
        findings = (*self.best.report.findings, *unrepaired)
        return Repair(self.best.path, replace(self.best.report, findings=findings)), self.verdict

    def consider(self, notice: str, *, must_match: bool = False, **options: Any) -> bool:
        """Takes the repair if it is right on more inputs and wrong on no new one."""
        try:
            repair = self.repairer.repair(**{"without": self.undone, **options})
        except Error:
            return False
        if interface_of(repair.path) != interface_of(self.best.path):
            return False
        verdict = self.comparison.verdict(repair.path)
        if not is_better(verdict, self.verdict) or (must_match and verdict.faults):
            return False
        notices = (*dict.fromkeys((*repair.report.notices, *self.best.report.notices)), notice)
        self.best, self.verdict = (
            Repair(repair.path, replace(repair.report, notices=notices)),
            verdict,
        )
        return True

    def undo_harm(self) -> None:
        rules = self.best.applied_rules()
        if not rules:
            return
        # Pinned sizes are only in the repair, but the file as exported takes them too.
        exported = self.comparison.verdict(self.repairer.exported)
        for suspects in (*([rule] for rule in rules), rules):
            if not wrong_cases(self.verdict) - wrong_cases(exported):
                return
            notice = f"{', '.join(suspects)} made the file differ from the module, and was undone"
            if self.consider(notice, without=[*self.undone, *suspects]):
                self.undone += suspects

    def try_guesses(self) -> None:
        """A guess that the module confirms on every input is no longer one."""
        left = (f for f in self.best.report.findings if not f.fixed and f.evidence == "guess")
        rules = list(dict.fromkeys(f.rule for f in left))
        if rules and self.repairer.options.get("unsafe_fixes") is None:
            notice = f"the module confirmed the unsafe repair by {', '.join(rules)}"
            self.consider(notice, must_match=True, unsafe_fixes=rules)

    def mend_for(self, runner: Any) -> None:
        judge = self.comparison.judge
        with tempfile.TemporaryDirectory(dir=judge.scratch) as folder:
            judge.write(Path(folder), [judge.test_data(case) for case in self.comparison.cases])
            notice = "nodes that the runner gets wrong were rewritten"
            self.consider(notice, runner=runner, test_data=folder)


def interface_of(path: Path) -> object:
    """The opset and the sizes, which the user may have asked for and no other repair may lose."""
    file = File(path)
    return file.opset, [declared_shape(port) for port in file.inputs]


def wrong_cases(verdict: Verdict) -> set[Any]:
    return {*verdict.faults, *verdict.doubts}


def is_better(new: Verdict, old: Verdict) -> bool:
    if set(new.faults) != set(old.faults):
        return set(new.faults) < set(old.faults)
    return set(new.doubts) < set(old.doubts)


def unrefuted(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Of a file that matched the module: all but the predictions that it would not."""
    for f in findings:
        if f.fixed or not (
            f.rule in SIZE_RULES or (f.evidence == "guess" and f.severity == "error")
        ):
            yield f
