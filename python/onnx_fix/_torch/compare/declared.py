"""The axes that the user asked to be dynamic, from `dynamic_shapes` or `dynamic_axes`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from onnx_fix._report import Finding
from onnx_fix._torch.compare.binding import Binding
from onnx_fix._torch.file import declared_shape
from onnx_fix._torch.findings import finding_of
from onnx_fix._torch.inputs import is_plain_tensor, parameters_of
from onnx_fix._torch.private import pytree
from onnx_fix._torch.request import Request


@dataclass(frozen=True)
class Declared:
    """The axis has the size `factor * name + offset`. The bounds are those of the name."""

    name: str | None = None
    # None if the user gave no range.
    least: int | None = None
    most: float = math.inf
    factor: int = 1
    offset: int = 0
    # Dim.AUTO leaves the exporter free to make the axis static.
    is_optional: bool = False


Declarations = dict[tuple[int, int], Declared]


def read_dim(dim: Any) -> Declared | None:
    if isinstance(dim, str):
        return Declared(dim)
    kind = getattr(getattr(dim, "type", None), "name", "")
    if dim is None or isinstance(dim, int) or kind == "STATIC":
        return None
    root = getattr(dim, "root", dim)
    offset = int(dim.fn(0)) if root is not dim else 0
    return Declared(
        name=getattr(root, "__name__", None),
        least=root.min,
        most=root.max if isinstance(root.max, int) else math.inf,
        factor=int(dim.fn(1)) - offset if root is not dim else 1,
        offset=offset,
        is_optional=kind == "AUTO",
    )


def children_of(value: Any) -> list[Any]:
    return list(pytree.tree_leaves(value, is_leaf=lambda x: x is not value))


def entries_of(value: Any, shapes: Any) -> Iterator[Any]:
    """The entry of `shapes` for each leaf of `value`."""
    children = children_of(value)
    if children and children[0] is value:
        yield shapes
        return
    if isinstance(value, Mapping) and isinstance(shapes, Mapping):
        entries = [shapes.get(key) for key in value]
    else:
        entries = [] if shapes is None else children_of(shapes)
    for child, entry in zip(children, [*entries, *[None] * len(children)]):
        yield from entries_of(child, entry)


def from_dynamic_shapes(request: Request) -> Iterator[tuple[int, Any]]:
    """The place of each leaf, with its entry."""
    example, shapes = request.example, request.dynamic_shapes
    parameters = parameters_of(request.module, *example.rebuilt(example.leaves))
    by_name = shapes if isinstance(shapes, Mapping) else dict(zip(parameters, shapes))
    # Keywords that `**kwargs` takes may also stand beside the named parameters.
    keys = [k if isinstance(k, str) else n for n, parts in parameters.items() for k, _, _ in parts]
    flat = shapes if isinstance(shapes, Mapping) else dict(zip(keys, shapes))
    for name, parts in parameters.items():
        for key, value, first in parts:
            entry = by_name.get(name)
            if isinstance(key, str):
                entry = entry[key] if isinstance(entry, Mapping) and key in entry else flat.get(key)
            elif key is not None and entry is not None:
                entry = entry[key]
            yield from enumerate(entries_of(value, entry), first)


def from_dynamic_axes(request: Request, binding: Binding) -> Iterator[tuple[int, Any]]:
    places = {**binding.places_of_given_names, **binding.places}
    for name, axes in (request.option("dynamic_axes") or {}).items():
        if name in places and axes is not None:
            unnamed = torch.export.Dim.DYNAMIC
            yield places[name], axes if isinstance(axes, Mapping) else dict.fromkeys(axes, unnamed)


def declared_axes(request: Request, binding: Binding) -> Declarations:
    """By the place of the leaf, and the axis."""
    if isinstance(request.model, torch.export.ExportedProgram):
        return {}
    entries = (
        from_dynamic_shapes(request)
        if request.dynamic_shapes
        else from_dynamic_axes(request, binding)
    )
    found = {}
    for place, axes in entries:
        leaf = request.example.leaves[place]
        if axes is not None and is_plain_tensor(leaf):
            for axis, dim in axes.items() if isinstance(axes, Mapping) else enumerate(axes):
                if -leaf.dim() <= axis < leaf.dim() and (declared := read_dim(dim)):
                    found[place, axis % leaf.dim()] = declared
    return found


def stray_keys(request: Request, binding: Binding) -> Iterator[Finding]:
    """A key of `dynamic_axes` that names nothing is ignored by the exporter."""
    entries = {} if request.dynamic_shapes else request.option("dynamic_axes") or {}
    graph = binding.file.graph
    known = {port.name for port in (*graph.input, *graph.output)}
    known.update(request.option("input_names") or (), request.option("output_names") or ())
    for key in (key for key in entries if key not in known and entries[key]):
        # If no input could have been meant, the key is for an output, which needs none.
        static = [
            port.name
            for port in binding.file.inputs
            if port.name not in entries
            and len(shape := declared_shape(port) or ()) > max(entries[key])
            and all(isinstance(size, int) for size in shape)
        ]
        if static:
            yield finding_of(
                "dynamic-axes-unused",
                "error",
                f'dynamic_axes has the key "{key}", which names no input or output, and these '
                f"inputs have no dynamic axis: {', '.join(static)}",
                "give the keys of dynamic_axes in input_names and output_names too",
            )
