"""Finds the operators that the plain export refuses, and puts all their samples through ours."""

import itertools
import json
import multiprocessing
import random
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import onnx_fix
import torch
from compare import TARGET, run_case
from export import Caller, fresh_inputs
from export_programs import quietly
from onnx_fix._torch.capture.symbolic import export_symbolically
from onnx_fix._torch.capture.symbolic.trace import UnsupportedError
from onnx_fix._torch.request import Request
from samples import Sample, database, name_of, samples_of, varied
from torch.utils import _pytree as pytree

# So many samples decide whether the plain export refuses an operator.
TRIED_PLAINLY = 4
TIMEOUT_SECONDS = 1200


class Many(torch.nn.Module):
    """Makes the calls of several samples. A complex result is returned as its two parts."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        super().__init__()
        self.calls = torch.nn.ModuleList(map(Caller, samples))
        self.bounds = [0, *itertools.accumulate(len(s.tensors()) for s in samples)]
        self.eval()

    def forward(self, *x: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = [c(*x[self.bounds[k] : self.bounds[k + 1]]) for k, c in enumerate(self.calls)]
        leaves = pytree.tree_leaves(results)
        return tuple(torch.view_as_real(y.resolve_conj()) if y.is_complex() else y for y in leaves)


def inputs_of(samples: Sequence[Sample]) -> tuple[torch.Tensor, ...]:
    return tuple(x for sample in samples for x in fresh_inputs(sample))


def is_usable(sample: Sample) -> bool:
    """It takes and gives dense tensors, and draws no random numbers."""
    state = torch.get_rng_state()
    if sample.kwargs.get("training"):
        return False  # It would draw them, if it had any elements.
    try:
        outputs = pytree.tree_leaves(Caller(sample)(*fresh_inputs(sample)))
    except Exception:  # PyTorch raises every type there is
        return False
    values = [*outputs, *sample.tensors()]
    is_dense = all(torch.is_tensor(v) and v.layout == torch.strided for v in values)
    return bool(outputs) and is_dense and state.equal(torch.get_rng_state())


def cause_of(error: BaseException) -> str:
    return cause_of(error.__cause__) if error.__cause__ else " ".join(repr(error).split())[:300]


def plain_refusal(operator: Any) -> str:
    usable = filter(is_usable, varied(operator, torch.float32))
    samples = list(itertools.islice(usable, TRIED_PLAINLY))
    try:
        if samples:
            torch.onnx.export(Many(samples), inputs_of(samples), dynamo=True, optimize=False)
    except Exception as error:
        return cause_of(error)
    return ""


def store(sample: Sample, model: Path, case: Path) -> None:
    data = case / "test_data_set_0"
    data.mkdir(exist_ok=True)
    for k, (port, x) in enumerate(zip(onnx.load(model).graph.input, fresh_inputs(sample))):
        proto = onnx.numpy_helper.from_array(x.numpy(), port.name)
        onnx.save_tensor(proto, data / f"input_{k}.pb")
    for k, y in enumerate(Many([sample])(*fresh_inputs(sample))):
        onnx.save_tensor(onnx.numpy_helper.from_array(y.numpy()), data / f"output_{k}.pb")
    (case / "case.json").write_text(json.dumps({"dtype": "float32"}))


def faults_of(samples: Sequence[Sample], axes: Sequence[Sequence[int]]) -> list[str]:
    """Exports the first sample by the second step, and says how the file fails on each."""
    shapes = (tuple(dict.fromkeys(each, torch.export.Dim.AUTO) for each in axes),)
    options = {"dynamo": True, "verbose": False, "dynamic_shapes": shapes if any(axes) else None}
    with tempfile.TemporaryDirectory() as scratch:
        model, faults = Path(scratch, "model.onnx"), []
        try:
            request = Request.read(Many(samples[:1]), fresh_inputs(samples[0]), options, ())
            with request.prepared() as snapshot:
                export_symbolically(request, snapshot, model)
            onnx_fix.fix(model, model, target=TARGET)
        except (Exception, UnsupportedError) as error:
            return [f"raises: {cause_of(error)}"] * len(samples)
        for sample in samples:
            store(sample, model, Path(scratch))
            state, detail = run_case(model, Path(scratch))
            faults.append("" if state == "right" else f"{state}: {' '.join(detail.split())[-300:]}")
        return faults


def groups_of(samples: Sequence[Sample]) -> list[list[Sample]]:
    """Those that differ only in their sizes and values, with the largest first."""
    groups: dict[str, list[Sample]] = {}
    for s in sorted(samples, key=lambda s: [-min(x.shape, default=0) for x in s.tensors()]):
        kinds = [(x.dim(), x.dtype) for x in s.tensors()]
        groups.setdefault(f"{s.describe(shapes=False)} {kinds}", []).append(s)
    return list(groups.values())


def first_fault(group: Sequence[Sample], notes: list[str]) -> str:
    """A group shares a file, whose axes are dynamic where its samples differ.

    A sample that the file does not serve, as when it broadcasts another axis, is exported again.
    """
    while group:
        sizes = [[x.shape for x in s.tensors()] for s in group]
        axes = [
            [k for k, size in enumerate(shape) if size > 1 and any(s[n][k] != size for s in sizes)]
            for n, shape in enumerate(sizes[0])
        ]
        faults = faults_of(group, axes)
        if faults[0] and any(axes):
            notes.append(f"{group[0].describe()} {faults[0]}")
            faults = faults_of(group, [])
        if faults[0]:
            return f"{group[0].name} {group[0].describe()} {faults[0]}"
        notes += [f"{s.describe()} {f}" for s, f in zip(group, faults) if f.startswith("wrong")]
        group = [sample for sample, fault in zip(group, faults) if fault]
    return ""


def measure(operator: Any, record: Path, most_groups: int | None) -> None:
    """Adds what the record lacks, and saves it after each step, since a runtime may abort."""
    known = json.loads(record.read_text()) if record.exists() else {}

    def note(**facts: Any) -> None:
        known.update(facts)
        record.write_text(json.dumps(known, indent=1))

    with quietly(), torch.no_grad():
        if "refusal" not in known:
            note(refusal=plain_refusal(operator))
        if not known["refusal"]:
            return
        samples = list(filter(is_usable, samples_of(operator, torch.float32)))
        groups = groups_of(samples)
        random.Random(0).shuffle(groups)
        note(samples=len(samples), groups=len(groups), right=known.get("right", 0))
        notes = known.get("notes", [])
        for group in groups[known["right"] : most_groups]:
            note(fault="the process died or hung")
            fault = first_fault(group, notes)
            note(fault=fault, notes=notes, right=known["right"] + (not fault))
            if fault:
                return


def measure_all(root: Path, patterns: Sequence[str], most_groups: int | None) -> bool:
    """Resumes an earlier run, and tries again what failed in it. False below two thirds."""
    root.mkdir(parents=True, exist_ok=True)
    operators = [op for op in database() if any(map(Path(name_of(op)).match, patterns))]
    with quietly():
        torch.onnx.export(torch.nn.ReLU().eval(), (torch.ones(2),), dynamo=True)
    counts: Counter[str] = Counter()
    for operator in operators:
        record = root / f"{name_of(operator)}.json"
        arguments = (operator, record, most_groups)
        child = multiprocessing.get_context("fork").Process(target=measure, args=arguments)
        child.start()
        child.join(TIMEOUT_SECONDS)
        child.kill()
        known = json.loads(record.read_text()) if record.exists() else {}
        if known.get("fault"):
            print(f"{name_of(operator)}: {known['fault']}", flush=True)
            counts["fail"] += 1
        elif known.get("refusal"):
            is_complete = known["right"] == known["groups"]
            counts["are right on all samples" if is_complete else "are right on those tried"] += 1
    refused = sum(counts.values())
    print(f"\nThe plain export refuses {refused} of {len(operators)} operators. Of those:")
    print(*(f"{count:5} {verdict}" for verdict, count in counts.items()), sep="\n")
    return 3 * counts["are right on all samples"] >= 2 * refused
