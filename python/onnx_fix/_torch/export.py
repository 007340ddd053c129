"""Exports a module, repairs the file, and compares the two."""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

import torch

from onnx_fix._api import FilePath, check, fix
from onnx_fix._options import as_flags
from onnx_fix._report import Coverage, Error, Report
from onnx_fix._torch.capture.plain import Captured, export_plainly
from onnx_fix._torch.capture.pools import assumed_output_sizes
from onnx_fix._torch.capture.symbolic import export_symbolically
from onnx_fix._torch.capture.symbolic.account import Kind
from onnx_fix._torch.capture.symbolic.trace import UnsupportedError
from onnx_fix._torch.compare.comparison import Comparison, Outcome, failed_outcome
from onnx_fix._torch.compare.eager import Eager
from onnx_fix._torch.compare.meter import Meter
from onnx_fix._torch.compare.reference import Reference
from onnx_fix._torch.containers.ports import name_ports
from onnx_fix._torch.destination import publish, workspace
from onnx_fix._torch.file import File
from onnx_fix._torch.findings import ExportError, not_compared
from onnx_fix._torch.isolation import Caution, isolated
from onnx_fix._torch.progress import show_progress
from onnx_fix._torch.repair import Repair, Repairer, Trial, unrefuted
from onnx_fix._torch.request import Request, Settings
from onnx_fix._torch.result import Exported, drop_weights
from onnx_fix._torch.snapshot import Snapshot, preserved
from onnx_fix._torch.widen import widened

FIX_OPTIONS = frozenset(inspect.getfullargspec(fix).kwonlyargs)
RUNTIME_FLAGS = ("--onnxruntime-library=", "--verify-timeout=")
NO_INPUTS = Outcome((not_compared("max_inputs is 0", "note"),))


@dataclass(frozen=True)
class Attempt:
    repair: Repair
    outcome: Outcome

    @property
    def lacks_opset(self) -> bool:
        return any(f.rule == "opset-mismatch" for f in self.repair.report.errors)

    def noting(self, notice: str) -> Attempt:
        report = replace(self.repair.report, notices=(*self.repair.report.notices, notice))
        return Attempt(Repair(self.repair.path, report), self.outcome)


class Export:
    def __init__(self, request: Request, settings: Settings, options: dict[str, Any]) -> None:
        """`options` are those of `fix`."""
        self.request, self.options = request, dict(options)
        self.suspects: tuple[dict[str, Any], ...] = ()
        # A runner would make `fix` verify on generated inputs, and the module's are better.
        self.runner = self.options.pop("runner", None)
        tolerances = {name: options.get(name) for name in ("rtol", "atol", "min_snr")}
        extra_args = options.get("extra_args", ())
        runtime = [flag for flag in extra_args if flag.startswith(RUNTIME_FLAGS)]
        self.settings = replace(
            settings, flags=[*as_flags(runner=self.runner, **tolerances), *runtime]
        )
        # The comparison is the verification, unless the user has inputs for one of the binary's.
        has_inputs = options.get("test_data") is not None or options.get("input_shapes")
        if not has_inputs and settings.max_inputs != 0:
            self.options["verify"] = False
        if not self.options.get("verify"):
            self.options = {k: v for k, v in self.options.items() if k not in tolerances}
            self.options["extra_args"] = [flag for flag in extra_args if flag not in runtime]

    def run(self, scratch: Path, name: str, *, keep_source: bool) -> Repair:
        request = self.request
        with request.prepared() as snapshot:
            if snapshot.uncopied and not request.uses_dynamo:
                # A trace really runs the module, so learn first which large tensors that changes.
                with contextlib.suppress(Exception):
                    Eager(request, snapshot, Caution.SCREENED).run(request.example, Meter(snapshot))
            captured, attempt = self.best_attempt(snapshot, scratch, name)
            if attempt.outcome.needs_first_call:
                with contextlib.suppress(Exception):  # The first file still stands.
                    captured, attempt = self.after_first_call(snapshot, scratch / "warm", name)
        path, report = attempt.repair.path, attempt.repair.report
        if not keep_source:
            report = strip_source(path, report)
        if captured.lent_weights:
            drop_weights(path, captured.lent_weights)
        if attempt.outcome.refutes_guesses:
            report = replace(report, findings=tuple(unrefuted(report.findings)))
        fails_on_warnings = "warning" in (report.fail_on, self.options.get("fail_on"))
        report = replace(report, fail_on="warning" if fails_on_warnings else "error")
        return Repair(path, attempt.outcome.added_to(report))

    def after_first_call(
        self, snapshot: Snapshot, scratch: Path, name: str
    ) -> tuple[Captured, Attempt]:
        """The file then holds what the example has set up, as the module does."""
        request = self.request
        eager = Eager(request, snapshot, Caution.SCREENED)
        with torch.no_grad():
            eager.call(request.example, eager.write_watcher())
        scratch.mkdir()
        with preserved(request.module, request.example, request.samples) as later:
            captured, attempt = self.best_attempt(later, scratch, name)
        notice = "the module keeps what its first call sets up, and the file holds the example's"
        return captured, attempt.noting(notice)

    def best_attempt(
        self, snapshot: Snapshot, scratch: Path, name: str
    ) -> tuple[Captured, Attempt]:
        """The plain export if it is right, or else the symbolic one, or else the better of them."""
        try:
            captured, first = self.first_attempt(snapshot, scratch, name)
        except Error:
            raise
        except Exception as error:
            return self.only_attempt(snapshot, scratch / "symbolic" / name, error)
        if not first.outcome.needs_capture or first.outcome.needs_first_call:
            return captured, first
        second = None
        if self.can_rewrite:
            self.suspects = first.outcome.suspects
            with contextlib.suppress(Exception, UnsupportedError):  # The first file still stands.
                second = self.attempt(snapshot, scratch / "symbolic" / name, export_symbolically)
        # A file at another opset may not load where the user needs it.
        lacks_opset = bool(second and second[1].lacks_opset)
        second = None if lacks_opset else second
        if second and not second[1].outcome.needs_capture and second[1].outcome.verification:
            return second
        first = self.examined(snapshot, captured, explains=True)
        if lacks_opset:
            first = first.noting("a second trace could be used with a later opset_version")
        if first.outcome.blames_translation and (
            plain := self.unoptimized(snapshot, scratch / "plain" / name)
        ):
            return plain
        if (
            second
            and second[1].outcome.verification
            and second[1].outcome.wrong_share < first.outcome.wrong_share
        ):
            return second
        return captured, first

    @property
    def can_rewrite(self) -> bool:
        model = self.request.model
        return isinstance(model, torch.nn.Module) and not isinstance(model, torch.jit.ScriptModule)

    def only_attempt(
        self, snapshot: Snapshot, path: Path, raised: Exception
    ) -> tuple[Captured, Attempt]:
        """The plain export has raised."""
        try:
            if not self.can_rewrite:
                raise raised
            self.request = widened(self.request, snapshot) or self.request
            captured, attempt = self.attempt(snapshot, path, export_symbolically)
            if attempt.outcome.fails_example:
                for entry in captured.account.of(Kind.UNTRACED):
                    what, _, step = entry.text.partition("\n")
                    raise UnsupportedError(what, step, entry.place)
        except UnsupportedError as refusal:
            if not self.runs(snapshot):
                raise raised from raised.__cause__
            raise ExportError.of(refusal.place, refusal.what, refusal.step) from raised
        except Error:
            raise
        except Exception:
            raise raised from raised.__cause__
        return captured, attempt

    def runs(self, snapshot: Snapshot) -> bool:
        with contextlib.suppress(Exception):
            return bool(
                Eager(self.request, snapshot, Caution.SCREENED).first_run(self.request.example)
            )
        return False

    def unoptimized(self, snapshot: Snapshot, path: Path) -> tuple[Captured, Attempt] | None:
        """Any of the optimizer's rules may be the cause of a difference."""
        if self.request.uses_dynamo and self.request.option("optimize"):
            with contextlib.suppress(Exception):
                captured, plain = self.attempt(
                    snapshot, path, functools.partial(export_plainly, rewrites=False)
                )
                if plain.outcome.passed:
                    notice = "the exporter's optimizer changed results, so it was left out"
                    return captured, plain.noting(notice)
        return None

    def first_attempt(
        self, snapshot: Snapshot, scratch: Path, name: str
    ) -> tuple[Captured, Attempt]:
        """If the example's sizes of 1 are at fault, a wider example takes its place."""
        try:
            first = self.attempt(snapshot, scratch / "optimized" / name, export_plainly)
        except Error:
            raise
        except Exception:
            if wider := self.wider_attempt(snapshot, scratch / "wider" / name, must_match=False):
                return wider
            raise
        findings = first[1].outcome.findings
        if any(f.rule == "module-differs" and f.severity == "error" for f in findings):
            return self.wider_attempt(snapshot, scratch / "wider" / name, must_match=True) or first
        return first

    def wider_attempt(
        self, snapshot: Snapshot, path: Path, *, must_match: bool
    ) -> tuple[Captured, Attempt] | None:
        request = self.request
        if wider := widened(request, snapshot):
            self.request = wider
            with contextlib.suppress(Exception):
                captured, attempt = self.attempt(snapshot, path, export_plainly)
                if not must_match or attempt.outcome.passed:
                    return captured, attempt
        self.request = request
        return None

    def attempt(
        self, snapshot: Snapshot, path: Path, capture: Callable[[Request, Snapshot, Path], Captured]
    ) -> tuple[Captured, Attempt]:
        path.parent.mkdir()
        show_progress("capturing the module")
        # A capture that fails prints its partial graphs, though the next may well succeed.
        with contextlib.redirect_stderr(io.StringIO()) as printed:
            captured = capture(self.request, snapshot, path)
        if not captured.account:
            print(printed.getvalue(), end="", file=sys.stderr)
        name_ports(self.request, path)
        # The cause of a difference is not looked for while another capture may remove it.
        return captured, self.examined(snapshot, captured, explains=bool(captured.account))

    def examined(self, snapshot: Snapshot, captured: Captured, *, explains: bool) -> Attempt:
        path, options = captured.path, dict(self.options)
        wanted = self.request.option("opset_version")
        # PyTorch keeps its own opset, with only a line in a log, when its converter gives up.
        if wanted and not options.get("opset") and File(path).opset != wanted:
            options["opset"] = wanted
        try:
            return isolated(
                functools.partial(self.examine, snapshot, captured, options, explains), snapshot
            )
        except Error:
            raise
        except Exception as error:
            return Attempt(Repairer(path, options).first_repair(), failed_outcome(error))

    def examine(
        self,
        snapshot: Snapshot,
        captured: Captured,
        options: dict[str, Any],
        explains: bool,
        caution: Caution,
    ) -> Attempt:
        """Everything that runs the module. It raises Error only if there is no file to write."""
        request = self.request
        reference = Reference(Eager(request, snapshot, caution), request.example)
        assumed = (
            []
            if captured.account
            else assumed_output_sizes(request, reference, File(captured.path))
        )
        repairer = Repairer(captured.path, options, assumed)
        repair = repairer.first_repair()
        if self.settings.max_inputs == 0:
            return Attempt(repair, NO_INPUTS)
        target = repair.report.target or options.get("target")
        settings = replace(
            self.settings,
            flags=[*self.settings.flags, *as_flags(target=target)],
            target=target,
        )
        try:
            scratch = captured.path.parent.parent
            comparison = Comparison(
                request, settings, reference, captured, repair.path, scratch, self.suspects
            )
            repair, verdict = Trial(repairer, comparison, repair).run(self.runner)
            return Attempt(repair, comparison.outcome(repair.path, verdict, explains=explains))
        except Exception as error:
            return Attempt(repair, failed_outcome(error))


def strip_source(path: Path, report: Report) -> Report:
    try:
        fix(path, path, ignore="*", strip_source=True, extra_args=["--isolated"])
    except Error:
        notice = "the paths and source lines that PyTorch recorded could not be removed"
        return replace(report, notices=(*report.notices, notice))
    return report


def export_and_compare(
    model: Any,
    args: Any,
    f: FilePath | IO[bytes] | None,
    settings: Settings,
    options: dict[str, Any],
    *,
    keep_source: bool,
) -> Exported:
    """Works in a temporary folder, and replaces the destination only at the end."""
    destination = Path(f) if isinstance(f, (str, os.PathLike)) else None
    for_torch = {name: value for name, value in options.items() if name not in FIX_OPTIONS}
    for_fix = {name: value for name, value in options.items() if name in FIX_OPTIONS}
    if destination is None:
        for_torch["external_data"] = False
    with workspace(destination) as scratch:
        export = Export(Request.read(model, args, for_torch, settings.samples), settings, for_fix)
        try:
            name = destination.name if destination else "model.onnx"
            result = export.run(scratch, name, keep_source=keep_source)
        finally:
            show_progress("")
        if destination is not None:
            notices = (*result.report.notices, *publish(result.path, destination))
            report = replace(result.report, path=destination, output=destination, notices=notices)
            return Exported.of(report, destination.absolute())
        if f is not None and not isinstance(f, (str, os.PathLike)):
            if len(list(result.path.parent.iterdir())) > 1:
                raise Error("the model needs external data, so export it to a path")
            with result.path.open("rb") as file:
                shutil.copyfileobj(file, f)
        label = "<model>" if f is None else f"<{type(f).__name__}>"
        return Exported.holding(replace(result.report, path=Path(label), output=None), result.path)


def compare_file(
    model: Any, args: Any, path: Path, settings: Settings, options: dict[str, Any]
) -> Report:
    """`options` say how the file was exported."""
    # This raises the binary's own error if the file cannot be read as a model, or the target.
    check(
        path, ignore="*", target=settings.target, extra_args=["--isolated", "--follow-data-links"]
    )
    options = {**options, "dynamo": File(path).is_from_dynamo}
    request = Request.read(model, args, options, settings.samples)

    def examine(caution: Caution) -> Outcome:
        reference = Reference(Eager(request, snapshot, caution), request.example)
        comparison = Comparison(request, settings, reference, Captured(path), path, Path(scratch))
        return comparison.outcome(path, comparison.verdict(path))

    with request.prepared() as snapshot, tempfile.TemporaryDirectory(prefix="onnx-fix-") as scratch:
        try:
            outcome = NO_INPUTS if settings.max_inputs == 0 else isolated(examine, snapshot)
        except Exception as error:
            outcome = failed_outcome(error)
        finally:
            show_progress("")
    coverage = Coverage(not_checked=("whether its results match the module's",))
    return outcome.added_to(Report(path, None, False, (), None, (), None, coverage=coverage))
