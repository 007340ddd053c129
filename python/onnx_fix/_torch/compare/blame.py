"""Says where the file first differs from the module, and which step of the export is at fault."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from onnx_fix._npz import write_npz
from onnx_fix._report import Finding
from onnx_fix._torch.capture.program import Capture
from onnx_fix._torch.compare.calls import Call, CallWatcher
from onnx_fix._torch.compare.judge import Judge
from onnx_fix._torch.compare.reference import Case, Reference
from onnx_fix._torch.compare.sensitivity import distance, is_near
from onnx_fix._torch.compare.sizes import DynamicSizes
from onnx_fix._torch.compare.steering import Frozen
from onnx_fix._torch.file import File, metadata, module_of
from onnx_fix._torch.findings import counted, finding_of
from onnx_fix._torch.inputs import Inputs
from onnx_fix._torch.request import Settings
from onnx_fix._torch.source import is_library

CAPTURE_HINT = (
    "the capture freezes a size or a value that Python reads, as in int(), len(), .item() or an "
    "if; compute it with tensors, use torch.cond, or declare only the sizes that you need"
)
TRANSLATION_HINT = "write that call in another way, or try the other exporter or another opset"
LIBRARY_HINT = (
    "that line is a library's, so export with an example like this input, or keep such inputs out "
    "of the declared range"
)


def is_within_allowance(got: list[torch.Tensor] | None, case: Case) -> bool:
    if got is None or len(got) != len(case.outputs):
        return False
    allowances = case.sensitivity.allowances if case.sensitivity else {}
    return all(
        k in case.random
        or is_near(a, b)
        or (
            a.shape == b.shape and k in allowances and bool((distance(a, b) <= allowances[k]).all())
        )
        for k, (a, b) in enumerate(zip(got, case.outputs))
    )


class Blame:
    def __init__(
        self, reference: Reference, judge: Judge, sizes: DynamicSizes, program: Any, file: File
    ) -> None:
        self.reference, self.judge, self.sizes, self.program = reference, judge, sizes, program
        self.eager, self.file = reference.eager, file
        self.is_translation = False

    def explain(
        self,
        case: Case,
        count: int,
        total: int,
        frozen: list[Frozen],
        settings: Settings,
        *,
        is_plain: bool,
    ) -> Finding:
        """Only a plain capture can be run beside the module."""
        data = self.judge.test_data(case)
        symptom, finding = self.symptom(case, data)
        sentences = [
            f"the file differs from the module on {count} of {counted(total, 'input')}",
            f"On {self.describe(case.inputs)}, {symptom}",
        ]
        finding = replace(finding, rule="module-differs", message=". ".join(sentences), hint=None)
        # The difference stands even if its cause cannot be found.
        turned = [f for f in frozen if case in f.cases]
        if is_plain:
            with contextlib.suppress(Exception):
                finding = self.with_cause(finding, case, data, turned)
        elif turned:
            message = f"{finding.message}. The file lacks what this line does for such an input"
            finding = replace(
                finding, message=message, source=turned[0].place.source(), op=None, node=None
            )
        if settings.save_failure is None:
            repeat = 'save_failure="failure.npz" saves this input as test data'
        else:
            write_npz(Path(settings.save_failure), data)
            repeat = f"`onnx-fix check MODEL --test-data {settings.save_failure}` repeats this"
        return replace(finding, hint="; ".join(filter(None, (finding.hint, repeat))))

    def with_cause(
        self, finding: Finding, case: Case, data: dict[str, Any], turned: list[Frozen]
    ) -> Finding:
        departure = finding.departure
        if departure and not departure.runtime.startswith("ONNX Runtime"):
            return finding
        if self.judge.binding.misfit(case.inputs):
            if not turned:
                return finding
            message = f"{finding.message}. The capture froze what this line reads from a size"
            return replace(
                finding, message=message, hint=CAPTURE_HINT, source=turned[0].place.source()
            )
        capture, values = self.capture(), {}  # type: ignore[var-annotated]
        message, places = finding.message, []
        if is_within_allowance(capture.outputs(case.inputs, values), case):
            self.is_translation = True
            message += (
                ". PyTorch captured the module correctly, so the translation to ONNX is at fault"
            )
            hint = TRANSLATION_HINT
            finding, module = self.locate_translation(case, data, values, finding)
        else:
            example = self.reference.example
            if case is not example and capture.outputs(example.inputs) is None:
                # It does not even run on what it was captured from, so it was run wrongly.
                return finding
            call = capture.first_lost_call(case.inputs)
            if case is example and call is None:
                return finding
            message += ". The program that PyTorch captured differs too, so the capture is at fault"
            source, module = (call.source(), call.module) if call else (None, None)
            if turned:
                # Of several conditions, the last one before the lost call is the likeliest.
                before = (
                    f
                    for f in turned
                    if source and f.place.file == source.file and f.place.line <= source.line
                )
                source = max(before, key=lambda f: f.place.line, default=turned[0]).place.source()
                message += f". It froze what this line reads from {turned[0].subject}"
            if source:
                finding = replace(finding, op=None, node=None, scope=None)
                finding = replace(finding, source=source, innermost_source=None)
            places += [f"the call of {call.function.strip('_')}"] if call else []
            hint = LIBRARY_HINT if source and is_library(source.file) else CAPTURE_HINT
        places += [f"the submodule {self.describe_module(module)}"] if module else []
        message += f". The first difference is in {', in '.join(places)}" if places else ""
        return replace(
            finding, rule="module-differs", message=message, hint=hint, module=module or None
        )

    def symptom(self, case: Case, data: dict[str, Any]) -> tuple[str, Finding]:
        blank = finding_of("module-differs", "error", "")
        if misfit := self.judge.binding.misfit(case.inputs):
            return misfit, blank
        faults = self.judge.run(self.file.path, [data]).faults
        if not faults:
            count = len(self.file.graph.output)
            if count == len(case.outputs):
                return "its results vary from run to run", blank
            return f"the module returns {len(case.outputs)} tensors and the file {count}", blank
        departure = faults[0].departure
        if departure is None:
            return faults[0].message, faults[0]
        runtime, detail = departure.runtime, departure.detail.rstrip(".")
        if departure.kind == "does-not-load":
            return f"the file does not load in {runtime}: {detail}", faults[0]
        if departure.kind == "fails":
            return f"the file does not run in {runtime}: {detail}", faults[0]
        return f'in {runtime} the file\'s "{departure.value}" {detail}', faults[0]

    def capture(self) -> Capture:
        example = self.reference.example.inputs
        if self.program is None and self.file.is_from_dynamo:
            self.program = Capture.exported_again(self.eager, example, self.sizes)
        return Capture(self.eager, example, self.program)

    def locate_translation(
        self, case: Case, data: dict[str, Any], values: dict[Any, Any], finding: Finding
    ) -> tuple[Finding, str | None]:
        """Gives the binary the inner values that are known, and it names the first that differs."""
        calls: dict[str, Call] = {}
        inner = self.values_of_nodes(values) if values else self.values_of_modules(case, calls)
        if inner:
            expected = dict(data)
            for name, value in inner.items():
                if name not in data:
                    expected[name] = value
                    if value.is_floating_point() and value.numel():
                        # Rounding errors in a large value are not a difference.
                        expected[f"{name}:allowance"] = (
                            value.double().abs().nan_to_num(0, 0).mean() * 1e-3
                        )
            finding = next(iter(self.judge.run(self.file.path, [expected]).faults), finding)
        node = self.file.node_named(finding.node)
        if node is None:
            return finding, None
        module = module_of(node)
        if finding.source is None and module in calls:
            finding = replace(finding, source=calls[module].source())
        return finding, module

    def values_of_nodes(self, values: dict[Any, Any]) -> dict[str, torch.Tensor]:
        """The program's values, by their names in the file. Each is named after its call."""
        computed = {node.name: value for node, value in values.items() if torch.is_tensor(value)}
        return {
            name: computed[name]
            for node in self.file.graph.node
            for name in node.output
            if name in computed
            and metadata(node, "pkg.torch.onnx.fx_node").startswith(f"%{name} ")
            and not metadata(node, "pkg.onnxscript.rewriter.rule_name")
        }

    def values_of_modules(self, case: Case, calls: dict[str, Call]) -> dict[str, torch.Tensor]:
        """The same for a trace, where a submodule's result is the output of its last node."""
        results: dict[str, Any] = {}
        order: list[str] = []

        def see(call: Call, args: Any, kwargs: Any, result: Any) -> None:
            if call.module not in order[-1:]:
                order.append(call.module)
            calls[call.module] = call
            results[call.module] = result.clone() if torch.is_tensor(result) else None

        self.eager.run(case.inputs, watcher=CallWatcher(self.eager.module, see))
        nodes = defaultdict(list)
        for node in self.file.graph.node:
            nodes[module_of(node)].append(node)
        inner = {}
        for module, following in zip(order, [*order[1:], ""]):
            # A batch norm that has no nodes was folded into the convolution before it.
            is_folded = (
                following and calls[following].function == "batch_norm" and not nodes[following]
            )
            if module and order.count(module) == 1 and nodes[module] and not is_folded:
                last = nodes[module][-1]
                if (
                    len(last.output) == 1
                    and results[module] is not None
                    and last.op_type != "Constant"
                ):
                    inner[last.output[0]] = results[module]
        return inner

    def describe(self, inputs: Inputs) -> str:
        feeds = self.judge.binding.feeds(inputs)
        shapes = [f"{name} {list(array.shape)}" for name, array in feeds.items()]
        listed = ", ".join(shapes[:4] + ["…"] * (len(shapes) > 4))
        return f"{'an input with ' if inputs.is_derived else ''}{inputs.label} ({listed})"

    def describe_module(self, name: str) -> str:
        module = self.eager.module
        parts = dict(module.named_modules()) if isinstance(module, torch.nn.Module) else {}
        return f'"{name}" ({type(parts[name]).__name__})' if name in parts else f'"{name}"'
