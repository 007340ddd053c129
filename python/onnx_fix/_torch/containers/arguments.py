"""The objects among the arguments of a call, each replaced by a dict from ports to tensors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.containers import caches
from onnx_fix._torch.containers.caches import Layout
from onnx_fix._torch.containers.objects import (
    Route,
    dotted,
    is_cache,
    is_object,
    rebuilt,
    tensors_of,
)
from onnx_fix._torch.inputs import Call, Inputs, is_plain_tensor, parameters_of
from onnx_fix._torch.private import pytree

# The parameters that take the new tokens, by the conventions of transformers.
TOKENS = ("decoder_input_ids", "decoder_inputs_embeds", "input_ids", "inputs_embeds")


@dataclass(frozen=True)
class Sequence:
    """The names of the leaves that a key cache's length is tied to."""

    # The new tokens are on its second axis.
    tokens: str | None = None
    # Their last axis is as long as the cache and the new tokens together.
    masks: tuple[str, ...] = ()

    @staticmethod
    def of(call: Inputs, length: int) -> Sequence:
        """The call still has its objects, so their tensors are not among the leaves."""
        leaves = {name: call.leaves[place] for name, place in call.places.items()}
        shapes = {n: x.shape for n, x in leaves.items() if is_plain_tensor(x) and x.dim() > 1}
        tokens = next((name for name in (*TOKENS, *shapes) if name in shapes), None)
        if tokens is None:
            return Sequence()
        masks = (
            name
            for name, shape in shapes.items()
            if name.startswith("decoder") == tokens.startswith("decoder")
            and "mask" in name
            and not name.startswith("encoder")
            and shape[-1] == length + shapes[tokens][1]
        )
        return Sequence(tokens, tuple(masks))

    def past_length(self, call: Inputs) -> Any:
        """None if no mask tells it."""
        if not (self.tokens and self.masks) or {self.tokens, self.masks[0]} - call.places.keys():
            return None
        return call.named(self.masks[0]).shape[-1] - call.named(self.tokens).shape[1]


@dataclass(frozen=True, eq=False)
class Template:
    """One object, and where the tensor of each port goes in it."""

    original: Any
    routes: Mapping[str, Route]
    # The key of its dict. An object without tensors has this alone, with None.
    name: str
    is_key_cache: bool = False

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(self.routes) or (self.name,)

    def plain(self) -> dict[str, Any]:
        tensors = tensors_of(self.original)
        return {port: tensors[route] for port, route in self.routes.items()} or {self.name: None}


@dataclass(frozen=True, eq=False)
class Objects:
    """Puts the objects of one call together again."""

    module: Any
    templates: tuple[Template, ...]
    # With these, the Python state of the key cache follows the sizes of the tensors.
    layout: Layout | None = None
    sequence: Sequence = Sequence()

    @property
    def key_cache(self) -> Template | None:
        return next((t for t in self.templates if t.is_key_cache), None)

    def template_of(self, value: Any) -> Template | None:
        keys = tuple(value) if type(value) is dict else None
        return next((t for t in self.templates if t.keys == keys), None)

    def assembled(self, call: Call, *, for_capture: bool = False) -> Call:
        def assemble(value: Any) -> Any:
            template = self.template_of(value)
            if template is None:
                return value
            tensors = {route: value[port] for port, route in template.routes.items()}
            if template.is_key_cache and self.layout:
                return self.cache(template, self.layout, tensors, call, for_capture=for_capture)
            return rebuilt(template.original, tensors)

        if not any(map(self.template_of, pytree.tree_leaves(call, is_leaf=self.template_of))):
            return call
        return pytree.tree_map(assemble, call, is_leaf=self.template_of)  # type: ignore[no-any-return]

    def cache(
        self,
        template: Template,
        layout: Layout,
        tensors: dict[Route, Any],
        call: Call,
        *,
        for_capture: bool,
    ) -> Any:
        lengths = [tensors[route].shape[axis] for route, axis in layout.whole[:1]]
        by_mask = self.sequence.past_length(Inputs.of(self.module, *call, ""))
        lengths += [] if by_mask is None else [by_mask]
        if for_capture:
            layout.equate(tensors)
            if len(lengths) > 1:
                private.assume_equal(*lengths)
            # A state that is updated in place would be a changed input.
            tensors = {route: x.clone() for route, x in tensors.items()}
        # In a TorchScript trace a length is a tensor, which `+=` would change for all.
        counters = {route: lengths[0] + 0 for route in layout.counters if lengths}
        cache = rebuilt(template.original, {**tensors, **counters})
        if for_capture:
            caches.straighten(cache)
        elif caches.is_layered(cache) and not any(lengths) and layout.is_empty(tensors):
            # The file must take zeros as the module takes a cache that is new.
            cache.reset()
        return cache


def objects_in(call: Inputs) -> dict[int, Any]:
    """By their places among the leaves."""
    return {k: x for k, x in enumerate(call.leaves) if is_object(x)}


def key_cache_place(call: Inputs) -> int | None:
    found = [k for k, x in objects_in(call).items() if is_cache(x)]
    return min(found, key=lambda k: not caches.is_layered(call.leaves[k]), default=None)


def taken_apart(module: Any, call: Inputs) -> Inputs:
    """The same call with a dict in the place of each object."""
    names = {place: name for name, place in call.places.items()}
    templates = {}
    for place, value in objects_in(call).items():
        if is_key_cache := place == key_cache_place(call):
            routes = {f"{caches.PAST}.{n}": r for n, r in caches.port_routes(value).items()}
        else:
            routes = {dotted((names[place], *route)): route for route in tensors_of(value)}
        templates[place] = Template(value, routes, names[place], is_key_cache)
    if not templates:
        return call
    leaves = (templates[k].plain() if k in templates else x for k, x in enumerate(call.leaves))
    args, kwargs = call.rebuilt(leaves)
    # The exporter gives out the names of axes by position, so the keywords must be in the order of
    # `dynamic_shapes`, which is the signature's.
    order = [*parameters_of(module, args, kwargs), *kwargs]
    plain = Inputs.of(module, args, {k: kwargs[k] for k in order if k in kwargs}, call.label)
    return replace(plain, objects=Objects(module, tuple(templates.values())))


def port_places(call: Inputs) -> dict[str, int]:
    """The place of each port that belongs to an object."""
    templates = call.objects.templates if call.objects else ()
    ports = {port for template in templates for port in template.routes}
    paths = pytree.tree_flatten_with_path(call.rebuilt(call.leaves))[0] if ports else ()
    keys = (getattr(path[-1], "key", "") for path, _ in paths)
    return {
        key: k for k, key in enumerate(keys) if key in ports and torch.is_tensor(call.leaves[k])
    }


def with_length(call: Inputs, length: int) -> Inputs:
    """Sets the tensors of the key cache that count its tokens. An empty cache is all zeros."""
    template, places = call.objects.key_cache, port_places(call)
    own = {places[port] for port in template.routes}

    def settle(place: int, x: torch.Tensor) -> torch.Tensor:
        is_count = x.dim() == 0 and x.dtype == torch.int64 and x == call.objects.layout.length
        return torch.full_like(x, length) if place in own and (is_count or not length) else x

    return call.derive(call.label, settle)
