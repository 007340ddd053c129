"""The exporter's options for a call whose objects were taken apart."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from onnx_fix._torch.containers.arguments import Template, port_places
from onnx_fix._torch.containers.objects import Route, children_of, is_object, rebuilt, tensors_of
from onnx_fix._torch.inputs import Inputs, parameters_of

AUTO = torch.export.Dim.AUTO
STANDARD_MODULES = ("builtins", "collections")
PAST_LENGTH, TOTAL_LENGTH = "past_sequence_length", "total_sequence_length"
ENCODER_LENGTH = "past_encoder_sequence_length"


def entry_for(entry: Any, value: Any, key: Any) -> Any:
    """The part of an entry of `dynamic_shapes` that is for one child of the value."""
    if isinstance(entry, (list, tuple)):
        # As for a registered dataclass, a list may go by the fields that hold tensors.
        children = children_of(value)
        holding = [k for k, x in children.items() if tensors_of(x)]
        keys = holding if is_object(value) and len(entry) == len(holding) else children
        return dict(zip(keys, entry)).get(key)
    return (entry if isinstance(entry, Mapping) else children_of(entry)).get(key)


def entry_at(entry: Any, value: Any, route: Route) -> Any:
    for key in route:
        entry, value = entry_for(entry, value, key), children_of(value)[key]
    return entry


def as_dict(axes: Any) -> dict[int, Any]:
    return dict(axes if isinstance(axes, Mapping) else enumerate(axes or ()))


def cache_axes(example: Inputs) -> dict[int, dict[int, str | None]]:
    """The axes that a key cache makes dynamic, by the place of the leaf. Some have a name."""
    objects, places = example.objects, port_places(example)
    if objects is None or objects.layout is None:
        return {}
    layout, template = objects.layout, objects.key_cache
    found: dict[int, dict[int, str | None]] = {}
    for port, route in template.routes.items():
        rank = example.leaves[places[port]].dim()
        known = min(rank, 1) if route in layout.batched else rank
        axes = found[places[port]] = dict.fromkeys(range(known))
        if route in layout.crossing:
            axes[layout.crossing[route]] = ENCODER_LENGTH
        elif route in layout.growing:
            axis, most = layout.growing[route]
            axes[axis] = PAST_LENGTH if most is None else f"past_window_{most + 1}_length"
    for name in objects.sequence.masks:
        found[example.places[name]] = {example.named(name).dim() - 1: TOTAL_LENGTH}
    return found


def window_of(example: Inputs, place: int) -> int | None:
    """The most tokens that this tensor of the key cache keeps."""
    port = next(port for port, k in port_places(example).items() if k == place)
    most: int | None = example.objects.layout.growing[example.objects.key_cache.routes[port]][1]
    return most


def with_objects(example: Inputs, module: Any, shapes: Any) -> dict[str, Any]:
    """`dynamic_shapes` by parameter, where an object's entry is by port and may be left out."""
    added, place = cache_axes(example), 0

    def of_ports(template: Template, entry: Any) -> dict[str, Any]:
        return {
            port: entry[port]
            if isinstance(entry, Mapping) and port in entry
            else entry_at(entry, template.original, route)
            for port, route in template.routes.items()
        }

    def translate(value: Any, entry: Any) -> Any:
        nonlocal place
        if template := example.objects.template_of(value):
            entry = of_ports(template, entry)
        if children := children_of(value):
            entries = {k: translate(x, entry_for(entry, value, k)) for k, x in children.items()}
            # The exporter wants a list for a class that a library has registered.
            is_standard = isinstance(value, tuple) or type(value).__module__ in STANDARD_MODULES
            parts: dict[Route, Any] = {(key,): part for key, part in entries.items()}
            return rebuilt(value, parts) if is_standard else list(entries.values())
        if not torch.is_tensor(value):
            place += not isinstance(value, (dict, list, tuple))
            return entry
        axes = {axis % value.dim(): dim for axis, dim in as_dict(entry).items()}
        # A range or a relation that the user gave a mask is for a call without a cache.
        axes.update(dict.fromkeys(added.get(place, ()), AUTO))
        place += 1
        return axes

    parameters = parameters_of(module, *example.rebuilt(example.leaves))
    keys = [k if isinstance(k, str) else n for n, parts in parameters.items() for k, _, _ in parts]
    by_name = shapes if isinstance(shapes, Mapping) else dict(zip(parameters, shapes or ()))
    flat = shapes if isinstance(shapes, Mapping) else dict(zip(keys, shapes or ()))
    # The exporter refuses a key that names nothing.
    result = {k: v for k, v in by_name.items() if k not in keys and k not in parameters}
    for name, parts in parameters.items():
        entries = {}
        for key, value, place in parts:  # noqa: B007  `translate` counts on from it.
            entry = by_name.get(name)
            if isinstance(key, str):
                entry = entry[key] if isinstance(entry, Mapping) and key in entry else flat.get(key)
            elif key is not None and entry is not None:
                entry = entry[key]
            entries[key] = translate(value, entry)
        is_variadic = all(isinstance(key, int) for key in entries)
        result[name] = entries.get(None, tuple(entries.values()) if is_variadic else entries)
    return result


def input_names(example: Inputs, given: Any) -> list[str]:
    """A name for every input, in the order of the signature."""
    ports = {place: port for port, place in port_places(example).items()}
    kinds = (torch.Tensor, int, float)
    names = [
        ports.get(k, n) for n, k in example.places.items() if isinstance(example.leaves[k], kinds)
    ]
    return [*(given or ()), *names[len(given or ()) :]]


def by_place(example: Inputs, names: list[str]) -> dict[str, int]:
    kinds = (torch.Tensor, int, float)
    return dict(
        zip(names, (k for k in example.places.values() if isinstance(example.leaves[k], kinds)))
    )


def with_cache_axes(example: Inputs, names: list[str], dynamic_axes: Any) -> dict[str, Any]:
    """`dynamic_axes`, with those of a key cache."""
    result, added = dict(dynamic_axes or {}), cache_axes(example)
    for name, place in by_place(example, names).items():
        if place in added:
            given = result.get(name) or {}
            axes = given if isinstance(given, Mapping) else {a: f"{name}_{a}" for a in given}
            ours = {
                axis: size or f"{name}_dynamic_axes_{axis}" for axis, size in added[place].items()
            }
            result[name] = {**ours, **axes}
    return result


def as_dynamic_shapes(example: Inputs, module: Any, names: list[str], dynamic_axes: Any) -> Any:
    """The exporter's own conversion of `dynamic_axes` takes neither nested inputs nor gaps."""
    entries: list[Any] = [None] * len(example.leaves)
    for name, place in by_place(example, names).items():
        axes = dynamic_axes.get(name) or {}
        unnamed = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        entries[place] = (dict(axes) if isinstance(axes, Mapping) else unnamed) or None
    args, kwargs = example.rebuilt(entries)
    parameters = parameters_of(module, args, kwargs)
    return {
        name: parts[0][1]
        if parts[0][0] is None
        else tuple(x for _, x, _ in parts)
        if isinstance(parts[0][0], int)
        else {key: x for key, x, _ in parts}
        for name, parts in parameters.items()
    }
