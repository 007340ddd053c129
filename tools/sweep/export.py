"""Exports samples to case folders: model.onnx, with PyTorch's inputs and outputs beside it."""

import contextlib
import copy
import functools
import io
import json
import logging
import time
import warnings
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import onnx
import torch
from samples import Sample
from torch.onnx._internal.exporter import _decomp, _registration
from torch.utils import _pytree as pytree


class UnusableError(Exception):
    """The sample has no one right answer that NumPy can hold."""


class Caller(torch.nn.Module):
    """Takes a sample's tensors as inputs, and holds its other arguments."""

    def __init__(self, sample: Sample) -> None:
        super().__init__()
        is_module = isinstance(sample.function, torch.nn.Module)
        self.function = copy.deepcopy(sample.function) if is_module else sample.function
        leaves, self.structure = pytree.tree_flatten((sample.args, sample.kwargs))
        self.slots = [k for k, leaf in enumerate(leaves) if torch.is_tensor(leaf)]
        self.leaves = [None if torch.is_tensor(leaf) else leaf for leaf in leaves]

    def forward(self, *x: torch.Tensor) -> Any:
        leaves = list(self.leaves)
        for slot, value in zip(self.slots, x, strict=True):
            leaves[slot] = value
        args, kwargs = pytree.tree_unflatten(leaves, self.structure)
        return self.function(*args, **kwargs)


def cache_exporter_tables() -> None:
    """The exporter builds both anew for each model, which is most of the time a small one takes."""
    registry = _registration.ONNXRegistry
    registry.from_torchlib = staticmethod(functools.cache(registry.from_torchlib))
    build_table = functools.cache(_decomp.create_onnx_friendly_decomposition_table)
    _decomp.create_onnx_friendly_decomposition_table = lambda ops: dict(build_table(frozenset(ops)))


def fresh_inputs(sample: Sample) -> tuple[torch.Tensor, ...]:
    return tuple(t.detach().clone(memory_format=torch.contiguous_format) for t in sample.tensors())


def run_eagerly(sample: Sample) -> list[torch.Tensor]:
    with torch.no_grad():
        outputs = pytree.tree_leaves(Caller(sample).eval()(*fresh_inputs(sample)))
    if not outputs or not all(torch.is_tensor(output) for output in outputs):
        raise UnusableError("returns something other than tensors")
    if any(t.is_complex() or t.layout != torch.strided for t in [*outputs, *sample.tensors()]):
        raise UnusableError("complex or sparse")
    return list(outputs)


def is_random(node: torch.fx.Node) -> bool:
    if torch.Tag.nondeterministic_seeded not in getattr(node.target, "tags", ()):
        return False
    # Attention and recurrent layers have the tag for their dropout, which may be off.
    names = [argument.name for argument in node.target._schema.arguments]
    given = {**dict(zip(names, node.args, strict=False)), **node.kwargs}
    return all(given.get(switch) for switch in ("train", "dropout_p") if switch in names)


def export_case(sample: Sample, folder: Path) -> None:
    outputs, inputs = run_eagerly(sample), fresh_inputs(sample)
    shapes = (tuple([torch.export.Dim.AUTO] * t.dim() for t in inputs),)
    program = torch.onnx.export(
        Caller(sample).eval(),
        inputs,
        input_names=[f"x{k}" for k in range(len(inputs))],
        dynamic_shapes=shapes if sample.dynamic else None,
        opset_version=sample.opset,
        dynamo=True,
        verbose=False,
    )
    if any(is_random(node) for node in program.exported_program.graph.nodes):
        raise UnusableError("random")
    model = program.model_proto
    data = folder / "test_data_set_0"
    data.mkdir()
    for stem, values, tensors in (
        ("input", model.graph.input, fresh_inputs(sample)),
        ("output", model.graph.output, outputs),
    ):
        for k, (value, tensor) in enumerate(zip(values, tensors, strict=True)):
            proto = onnx.numpy_helper.from_array(tensor.detach().numpy(), value.name)
            onnx.save_tensor(proto, data / f"{stem}_{k}.pb")
    onnx.save(model, folder / "model.onnx")
    about = {
        "call": sample.describe(),
        "dtype": sample.name.split("-")[-2],
        "exporter": f"torch {version('torch')}, onnxscript {version('onnxscript')}",
    }
    (folder / "case.json").write_text(json.dumps(about))


def export_all(samples: Iterable[Sample], root: Path, cpu_seconds: float) -> None:
    """Skips what an earlier run tried, so it can be resumed, even after a crash."""
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    for sample in samples:
        if time.process_time() > cpu_seconds:
            return
        folder = root / sample.name
        if folder.exists():
            continue
        folder.mkdir(parents=True)
        try:
            with contextlib.redirect_stderr(io.StringIO()), contextlib.redirect_stdout(None):
                export_case(sample, folder)
        except Exception as error:  # PyTorch raises every type there is
            (folder / "skipped.txt").write_text(f"{error!r}\n{error.__cause__!r}\n")
