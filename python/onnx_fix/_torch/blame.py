"""Says where the file first differs from the module, and which step of the export is at fault."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from onnx_fix._api import FilePath
from onnx_fix._npz import write_npz
from onnx_fix._report import Finding
from onnx_fix._torch.calls import Call, CallWatcher
from onnx_fix._torch.capture import Capture
from onnx_fix._torch.inputs import Inputs
from onnx_fix._torch.interface import metadata, module_of
from onnx_fix._torch.judge import Judge
from onnx_fix._torch.reference import Case, Reference, is_near
from onnx_fix._torch.sensitivity import distance
from onnx_fix._torch.sizes import DynamicSizes

CAPTURE_HINT = (
    "the capture freezes a size or a value that Python reads, as in int(), len(), .item() or an "
    "if; compute it with tensors, use torch.cond, or declare only the sizes that you need"
)
TRANSLATION_HINT = "write that call in another way, or try the other exporter or another opset"


def finding_of(rule: str, severity: Any, message: str, hint: str | None) -> Finding:
    return Finding(
        rule,
        severity,
        message,
        fixed=False,
        fixable=False,
        changes_results=False,
        evidence="runtime",
        hint=hint,
        scope=None,
        op=None,
        node=None,
        source=None,
    )


def is_within_allowance(got: list[torch.Tensor] | None, case: Case, skipped: set[int]) -> bool:
    if got is None or len(got) != len(case.outputs):
        return False
    allowances = case.sensitivity.allowances if case.sensitivity else [None] * len(got)
    return all(
        k in skipped
        or is_near(a, b)
        or (
            a.shape == b.shape
            and allowance is not None
            and bool((distance(a, b) <= allowance).all())
        )
        for k, (a, b, allowance) in enumerate(zip(got, case.outputs, allowances))
    )


class Blame:
    def __init__(
        self, reference: Reference, judge: Judge, sizes: DynamicSizes, program: Any
    ) -> None:
        self.reference, self.judge, self.sizes, self.program = reference, judge, sizes, program
        self.eager, self.file = reference.eager, judge.binding.file
        self.is_translation = False

    def explain(self, case: Case, count: int, total: int, save_failure: FilePath | None) -> Finding:
        data = self.judge.test_data(case)
        symptom, finding = self.symptom(case, data)
        module, step, places, hints = None, "", [], []
        if capture := self.capture():
            values: dict[Any, Any] = {}
            captured = capture.outputs(case.inputs, values)
            if is_within_allowance(captured, case, self.reference.random_outputs):
                self.is_translation = True
                step = (
                    "PyTorch captured the module correctly, so the translation to ONNX is at fault"
                )
                hints.append(TRANSLATION_HINT)
                finding, module = self.locate_translation(case, data, values, finding)
            else:
                step = "The program that PyTorch captured differs too, so the capture is at fault"
                hints.append(CAPTURE_HINT)
                if call := capture.first_lost_call(case.inputs):
                    finding = replace(finding, op=None, node=None, scope=None)
                    finding = replace(finding, source=call.source(), innermost_source=None)
                    module = call.module
                    places.append(f"the call of {call.function.strip('_')}")
        if save_failure is None:
            hints.append('save_failure="failure.npz" saves this input as test data')
        else:
            write_npz(Path(save_failure), data)
            hints.append(f"`onnx-fix check MODEL --test-data {save_failure}` repeats this")
        if module:
            places.append(f"the submodule {self.describe_module(module)}")
        sentences = [
            f"the file differs from the module on {count} of {total} input{'s' * (total > 1)}",
            f"On {self.describe(case.inputs)}, {symptom}",
            step,
            f"The first difference is in {', in '.join(places)}" if places else "",
        ]
        message = ". ".join(filter(None, sentences))
        hint = "; ".join(hints)
        return replace(
            finding, rule="module-differs", message=message, hint=hint, module=module or None
        )

    def explain_state(self) -> Finding:
        return finding_of(
            "module-differs",
            "error",
            "the module gives other results on a second call with the example, and the file "
            "keeps no state between calls. The capture is at fault",
            "make the state an input and an output of the module",
        )

    def symptom(self, case: Case, data: dict[str, Any]) -> tuple[str, Finding]:
        blank = finding_of("module-differs", "error", "", None)
        _, findings = self.judge.run([data])
        if not findings:
            count = len(self.file.graph.output)
            return f"the module returns {len(case.outputs)} tensors and the file {count}", blank
        # The binary speaks of "the model" and of test data, which this user has not seen.
        text = re.sub(r" is not what .*?\.npz expects\. It ", " ", findings[0].message, count=1)
        text = re.sub(r"^the model (does not \w+)( on .*?\.npz)?", r"the file \1", text)
        text = re.sub(r", beyond --rtol.*|\. It is the first value.*", "", text)
        return text.replace('"', "the file's \"", 1) if text[0] == '"' else text, findings[0]

    def capture(self) -> Capture | None:
        """None if the module cannot be captured again. The fault is then reported without it."""
        example = self.reference.example.inputs
        with contextlib.suppress(Exception):
            if self.program is None and self.file.is_from_dynamo:
                self.program = Capture.exported_again(self.eager, example, self.sizes)
            return Capture(self.eager, example, self.program)
        return None

    def locate_translation(
        self, case: Case, data: dict[str, Any], values: dict[Any, Any], finding: Finding
    ) -> tuple[Finding, str | None]:
        """Gives the binary the inner values that are known, and it names the first that differs."""
        calls: dict[str, Call] = {}
        inner = self.values_of_nodes(values) if values else self.values_of_modules(case, calls)
        if inner and finding.rule == "result-differs":
            expected = dict(data)
            for name, value in inner.items():
                if name not in data:
                    expected[name] = value
                    if value.is_floating_point() and value.numel():
                        # Rounding errors in a large value are not a difference.
                        expected[f"{name}:allowance"] = (
                            value.double().abs().nan_to_num(0, 0).mean() * 1e-3
                        )
            finding = next(iter(self.judge.run([expected])[1]), finding)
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
