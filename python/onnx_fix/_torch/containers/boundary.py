"""Makes a module take and return plain containers for a while, whoever calls it."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.containers import caches
from onnx_fix._torch.containers.arguments import Objects
from onnx_fix._torch.containers.objects import (
    Route,
    dotted,
    is_cache,
    is_object,
    leaves_of,
    numbers_of,
    tensors_of,
)
from onnx_fix._torch.private import pytree

NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)


@dataclass
class Boundary:
    """What the last call showed."""

    # For each output. None leaves it the exporter's name.
    output_names: list[str | None] = field(default_factory=list)


def takes_objects(model: Any) -> bool:
    """A program that was captured earlier has none left."""
    return isinstance(model, torch.nn.Module) and not isinstance(model, torch.jit.ScriptModule)


def key_cache_in(value: Any) -> tuple[Route, Any] | None:
    found = [(route, x) for route, x in leaves_of(value, is_cache) if is_cache(x)]
    return min(found, key=lambda pair: not caches.is_layered(pair[1]), default=None)


def is_public(route: Route) -> bool:
    return not any(str(key).startswith("_") for key in route)


def outputs_of(
    result: Any, given_cache: Any, numbers: Collection[Route]
) -> Iterator[tuple[Route, Any]]:
    """A key cache that the module only updates in place is returned too.

    `numbers` are the routes of its Python numbers, which a TorchScript trace may make tensors.
    """
    returned = key_cache_in(result)
    parts = list(leaves_of(result, is_object))
    if returned is None and given_cache is not None:
        returned = ((caches.PRESENT,), given_cache)
        parts.append(returned)
    for route, part in parts:
        for inner, x in leaves_of(part, is_cache):
            if returned and x is returned[1]:
                tensors = tensors_of(x)
                ports = ((n, r) for n, r in caches.port_routes(x).items() if r not in numbers)
                yield from (((caches.PRESENT, name), tensors[route]) for name, route in ports)
            elif is_cache(x):
                yield from (((*route, *inner, *r), t) for r, t in tensors_of(x).items())
            elif torch.is_tensor(x) or (isinstance(x, NUMBERS) and is_public(inner)):
                yield (*route, *inner), x


def names_for(routes: list[Route]) -> list[str | None]:
    """The positions before the first field are left out, unless they tell two outputs apart."""

    def from_first_field(route: Route) -> Route:
        return next((route[k:] for k, key in enumerate(route) if isinstance(key, str)), ())

    counts = Counter(map(from_first_field, routes))
    return [
        dotted(short if counts[short] == 1 else route) if short else None
        for route, short in zip(routes, map(from_first_field, routes))
    ]


def as_tensor(x: Any) -> torch.Tensor:
    if torch.is_tensor(x):
        return x
    is_whole = isinstance(x, (int, torch.SymInt))
    kind = torch.bool if isinstance(x, (bool, torch.SymBool)) else torch.int64 if is_whole else None
    return torch.scalar_tensor(x, dtype=kind)


@contextlib.contextmanager
def plain_calls(module: Any, objects: Objects | None, boundary: Boundary) -> Iterator[None]:
    """Each dict that stands for an object is put together, and a result with objects is flattened.

    That happens outside the module's hooks, which so see what they always do.
    """
    depth, key_cache = 0, objects.key_cache if objects else None
    numbers = numbers_of(key_cache.original) if key_cache else {}

    def around(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        nonlocal depth
        if depth or torch.compiler.is_dynamo_compiling():
            return call(*args, **kwargs)
        if objects:
            args, kwargs = objects.assembled((args, kwargs), for_capture=True)
        given = key_cache_in((args, kwargs)) if key_cache else None
        depth += 1
        try:
            result = call(*args, **kwargs)
        finally:
            depth -= 1
        outputs = list(outputs_of(result, given and given[1], numbers))
        boundary.output_names = names_for([route for route, _ in outputs])
        if given or any(map(is_object, pytree.tree_leaves(result, is_leaf=is_object))):
            return tuple(as_tensor(x) for _, x in outputs)
        return result

    if not takes_objects(module):
        yield
        return
    with private.wrapping_calls(module, around):
        yield
