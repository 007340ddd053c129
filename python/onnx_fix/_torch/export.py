"""Exports a module, repairs the file, and compares the two."""

from __future__ import annotations

import inspect
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import torch

from onnx_fix._api import FilePath, fix
from onnx_fix._options import as_flags
from onnx_fix._report import Error, Report
from onnx_fix._torch.comparison import Outcome, Settings, compare_with_module
from onnx_fix._torch.eager import Eager, preserved
from onnx_fix._torch.inputs import Inputs
from onnx_fix._torch.interface import File
from onnx_fix._torch.pools import assumed_output_sizes
from onnx_fix._torch.progress import show_progress

FIX_OPTIONS = frozenset(inspect.getfullargspec(fix).kwonlyargs)
EXPORT_PARAMETERS = inspect.signature(torch.onnx.export).parameters


class Export:
    def __init__(self, model: Any, args: Any, settings: Settings, options: dict[str, Any]) -> None:
        self.fix_options = {name: value for name, value in options.items() if name in FIX_OPTIONS}
        self.options = {name: value for name, value in options.items() if name not in FIX_OPTIONS}
        kwargs = self.options.pop("kwargs", None)
        self.model = self.module = model
        self.is_program = isinstance(model, torch.export.ExportedProgram)
        if self.is_program:
            self.module = model.module()
            args, kwargs = (args, kwargs) if args or kwargs else model.example_inputs
        self.example = Inputs.of(args, kwargs, "the example")
        self.uses_dynamo = self.is_program or bool(self.option("dynamo"))
        extra_args = options.get("extra_args", ())
        self.settings = replace(
            settings,
            rtol=options.get("rtol"),
            atol=options.get("atol"),
            dynamic_shapes=options.get("dynamic_shapes"),
            input_names=options.get("input_names") or (),
            flags=[
                a
                for a in extra_args
                if a.startswith(("--onnxruntime-library=", "--verify-timeout="))
            ],
        )
        if not options.get("verify"):
            self.fix_options.update(rtol=None, atol=None)
            self.fix_options["extra_args"] = [a for a in extra_args if a not in self.settings.flags]

    def option(self, name: str) -> Any:
        return self.options.get(name, EXPORT_PARAMETERS[name].default)

    def write(self, eager: Eager, path: Path, *, rewrites: bool) -> Any:
        """Returns the ExportedProgram, if there is one."""
        args, kwargs = self.example.arguments()
        try:
            if not self.uses_dynamo:
                torch.onnx.export(self.model, args, path, kwargs=kwargs, **self.options)
                return None
            options = {**self.options, "optimize": False}
            program = torch.onnx.export(self.model, args, kwargs=kwargs, **options)
        finally:
            eager.state.restore()
        if self.option("optimize"):
            from onnx_fix._torch.optimize import optimize

            names = self.settings.input_names, self.option("output_names") or ()
            optimize(program.model, *names, rewrites=rewrites)
        program.save(
            path,
            include_initializers=self.option("export_params"),
            keep_initializers_as_inputs=self.option("keep_initializers_as_inputs"),
            external_data=self.option("external_data"),
        )
        return program.exported_program

    def attempt(self, eager: Eager, path: Path, *, rewrites: bool) -> tuple[Report, Outcome]:
        path.parent.mkdir()
        program = self.write(eager, path, rewrites=rewrites)
        show_progress("repairing the file")
        # The user's own assumptions come last, so that they override these.
        known = as_flags(
            assume=assumed_output_sizes(eager, self.example, File(path))
            if self.uses_dynamo
            else None
        )
        given = as_flags(assume=self.fix_options.get("assume"))
        options = {**self.fix_options, "assume": ()}
        options["extra_args"] = [*known, *given, *options.get("extra_args", ())]
        report = fix(path, path, **options)
        file = File(path)
        file.is_from_dynamo = self.uses_dynamo
        return report, compare_with_module(eager, self.example, file, self.settings, program)

    def run(self, scratch: Path, name: str) -> tuple[Path, Report]:
        """Returns the folder that holds the model and its data, and the report."""
        in_eval_mode = (
            not self.uses_dynamo and self.option("training") == torch.onnx.TrainingMode.EVAL
        )
        with preserved(self.module) as state:
            eager = Eager(self.module, state, in_eval_mode=in_eval_mode)
            folder = scratch / "optimized"
            report, outcome = self.attempt(eager, folder / name, rewrites=True)
            # Any of the optimizer's rules may be the cause.
            if outcome.blames_translation and self.uses_dynamo and self.option("optimize"):
                plain_report, plain = self.attempt(eager, scratch / "plain" / name, rewrites=False)
                if plain.verification and plain.verification.passed:
                    notice = "the exporter's optimizer changed results, so it was left out"
                    report = replace(plain_report, notices=(*plain_report.notices, notice))
                    folder, outcome = scratch / "plain", plain
        is_compared = outcome.verification is not None
        fails_on_warnings = (
            report.fail_on == "warning" or self.fix_options.get("fail_on") == "warning"
        )
        # That note only advises a comparison outside the recorded ranges.
        answered = "size-range-narrow" if outcome.has_left_ranges else None
        return folder, replace(
            report,
            findings=(*(f for f in report.findings if f.rule != answered), *outcome.findings),
            verification=outcome.verification or report.verification,
            unchecked=None if is_compared else report.unchecked,
            fail_on="warning" if fails_on_warnings else "error",
            coverage=outcome.coverage(report.coverage),
        )


def export_and_compare(
    model: Any, args: Any, f: FilePath | IO[bytes], settings: Settings, options: dict[str, Any]
) -> Report:
    """Works in a temporary folder, and replaces the destination only at the end."""
    if not isinstance(f, (str, os.PathLike)):
        export = Export(model, args, settings, {**options, "external_data": False})
        with tempfile.TemporaryDirectory(prefix="onnx-fix-") as scratch:
            folder, report = export.run(Path(scratch), "model.onnx")
            if len(list(folder.iterdir())) > 1:
                raise Error("the model needs external data, so export it to a path")
            f.write((folder / "model.onnx").read_bytes())
        return replace(report, path=Path(f"<{type(f).__name__}>"), output=None)

    destination = Path(f).resolve()
    if destination.is_dir() or not destination.parent.is_dir():
        cause = "it is a folder" if destination.is_dir() else "its folder does not exist"
        raise Error(f"{f}: cannot be written: {cause}.")
    export = Export(model, args, settings, options)
    with tempfile.TemporaryDirectory(prefix=".onnx-fix-", dir=destination.parent) as scratch:
        try:
            folder, report = export.run(Path(scratch), destination.name)
        finally:
            show_progress("")
        for file in sorted(folder.iterdir(), key=lambda file: file.name == destination.name):
            target = destination.parent / file.name
            if target.exists():
                file.chmod(target.stat().st_mode)
            file.replace(target)
    return replace(report, path=Path(f), output=Path(f))
