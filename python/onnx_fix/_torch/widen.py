"""An example without dynamic axes of size 1, which a capture takes for special cases."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import replace

import torch

from onnx_fix._torch.compare.declared import Declared, from_dynamic_shapes, read_dim
from onnx_fix._torch.compare.derive import stretched
from onnx_fix._torch.compare.eager import Eager
from onnx_fix._torch.compare.meter import Meter, StoppedError
from onnx_fix._torch.containers.arguments import port_places
from onnx_fix._torch.inputs import is_plain_tensor
from onnx_fix._torch.isolation import Caution
from onnx_fix._torch.request import Request
from onnx_fix._torch.snapshot import Snapshot

# They differ, so that no batch is taken for a length.
BATCH, LENGTH = 2, 3


def single_axes(request: Request) -> dict[tuple[int, int], Declared]:
    """The dynamic axes that have size 1 in the example, by the place of the leaf."""
    found = {}
    for place, axes in from_dynamic_shapes(request):
        leaf = request.example.leaves[place]
        if axes is not None and is_plain_tensor(leaf):
            for axis, dim in axes.items() if isinstance(axes, Mapping) else enumerate(axes):
                declared = read_dim(dim)
                if declared and -leaf.dim() <= axis < leaf.dim() and leaf.shape[axis] == 1:
                    found[place, axis % leaf.dim()] = declared
    return found


def wider_shapes(request: Request) -> dict[int, list[int]]:
    example, objects = request.example, request.example.objects
    ports = port_places(example)
    cache = {ports[p] for p in objects.key_cache.routes} if objects and objects.layout else set()
    shapes = {k: list(x.shape) for k, x in enumerate(example.leaves) if is_plain_tensor(x)}
    named: dict[str | None, int] = {}
    for (place, axis), declared in single_axes(request).items():
        size = int(min(LENGTH if axis else BATCH, declared.most))
        if place not in cache and (declared.factor, declared.offset) == (1, 0):
            shapes[place][axis] = named.setdefault(declared.name, size) if declared.name else size
    if cache and objects.sequence.tokens:
        # The batch of a key cache, and the length of its masks, follow the new tokens.
        tokens = example.places[objects.sequence.tokens]
        (batch, count), usual = shapes[tokens][:2], example.leaves[tokens].shape
        for place in (k for k in cache if shapes[k][:1] == [usual[0]]):
            shapes[place][0] = batch
        for name in objects.sequence.masks:
            shapes[example.places[name]][-1] += count - usual[1]
    return {k: shape for k, shape in shapes.items() if shape != list(example.leaves[k].shape)}


def widened(request: Request, snapshot: Snapshot) -> Request | None:
    """The same request, whose example is now a sample. None if no axis can be widened."""
    if not request.dynamic_shapes or isinstance(request.model, torch.export.ExportedProgram):
        return None
    shapes = wider_shapes(request)
    if not shapes:
        return None
    wider = request.example.derive(
        "the example at larger sizes", lambda k, x: stretched(x, tuple(shapes.get(k, x.shape)))
    )
    try:
        Eager(request, snapshot, Caution.SCREENED).run(wider, Meter(snapshot, screens=True))
    except (Exception, StoppedError):  # The module refuses these sizes, or is not safe on them.
        return None
    other = copy.copy(request)
    other.example = replace(wider, is_derived=False)
    other.samples = [request.example, *request.samples]
    return other
