"""Key caches: the names of their ports, their axes, and the Python state that stands for a size.

All that is known of transformers is here, and is found by the names of attributes. Of any other
cache, one call shows which axes grow and which numbers count the tokens.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.containers.objects import Route, dotted, numbers_of, rebuilt, tensors_of

PAST, PRESENT = "past_key_values", "present"
SIDES = {"self_attention_cache": "decoder", "cross_attention_cache": "encoder"}
FIELDS = {"keys": "key", "values": "value"}
COUNTERS = ("cumulative_length", "cumulative_length_int")
# These have the batch on their first axis, and no other axis that changes.
STATES = ("conv_states", "recurrent_states")
NO_WINDOW = 1 << 40


def layers_of(cache: Any) -> Iterator[tuple[Route, Any]]:
    sides: list[tuple[Route, Any]] = [
        ((side,), getattr(cache, side)) for side in SIDES if hasattr(cache, side)
    ]
    for route, part in sides or [((), cache)]:
        for k, layer in enumerate(part.layers if is_layered(part) else ()):
            yield (*route, "layers", k), layer


def is_layered(cache: Any) -> bool:
    """Whether it is built as the caches of transformers are."""
    inner = getattr(cache, "self_attention_cache", cache)
    return hasattr(inner, "get_mask_sizes") and isinstance(getattr(inner, "layers", None), list)


def is_crossing(route: Route) -> bool:
    return route[0] == "cross_attention_cache"


def is_growing(layer: Any) -> bool:
    return torch.is_tensor(getattr(layer, "keys", None)) and not hasattr(layer, "max_cache_len")


def is_sliding(layer: Any) -> bool:
    return is_growing(layer) and hasattr(layer, "sliding_window")


def port_routes(cache: Any) -> dict[str, Route]:
    """The tensors that are ports, by the part of the name that follows the prefix."""
    # A TorchScript trace makes a tensor of a sliding layer's count.
    counts = {(*route, COUNTERS[0]) for route, layer in layers_of(cache) if is_sliding(layer)}
    found = {}
    for route in tensors_of(cache):
        if route[-1] == "_sliding_window_tensor" or route in counts:
            continue
        words = [FIELDS.get(word, word) for word in route if word != "layers"]  # type: ignore[arg-type]
        if words[0] in SIDES:
            words[:2] = words[1], SIDES[str(words[0])]
        found[dotted(tuple(words))] = route
    return found


def tokens_seen(cache: Any) -> int:
    """Of a cache of transformers."""
    own = (layer for route, layer in layers_of(cache) if not is_crossing(route))
    return max((int(x.get_seq_length()) for x in own if hasattr(x, "get_seq_length")), default=0)


def is_unfilled(cache: Any) -> bool:
    if is_layered(cache):
        return tokens_seen(cache) == 0
    return all(x.numel() == 0 for x in tensors_of(cache).values())


def without_windows(cache: Any) -> Any:
    """A copy whose sliding layers keep every token. The mask still hides those they dropped."""
    cache = rebuilt(cache, {})
    for _, layer in layers_of(cache):
        if is_sliding(layer):
            dropped = (0, 0, layer.get_seq_length() - layer.keys.shape[-2], 0)
            layer.keys = torch.nn.functional.pad(layer.keys, dropped)
            layer.values = torch.nn.functional.pad(layer.values, dropped)
            layer.sliding_window = NO_WINDOW
    return cache


@dataclass
class Layout:
    """What the axes and the numbers of the example's cache stand for."""

    # The number of tokens that it has seen.
    length: int = 0
    # The axis that is as long as that, and the most that it keeps if it is a sliding window.
    growing: dict[Route, tuple[int, int | None]] = field(default_factory=dict)
    # The axis that is as long as the encoder's output, or is empty before the first step.
    crossing: dict[Route, int] = field(default_factory=dict)
    # The tensors of which only the first axis changes besides. Any axis of another may.
    batched: set[Route] = field(default_factory=set)
    # The Python numbers that equal the length.
    counters: list[Route] = field(default_factory=list)

    @staticmethod
    def of_layers(cache: Any) -> Layout:
        layout = Layout(tokens_seen(cache))
        for route, layer in layers_of(cache):
            window = getattr(layer, "sliding_window", NO_WINDOW)
            for name in FIELDS if is_growing(layer) else ():
                axis = getattr(layer, name).dim() - 2
                if is_crossing(route):
                    layout.crossing[(*route, name)] = axis
                elif axis > 0:
                    layout.growing[(*route, name)] = (
                        axis,
                        None if window == NO_WINDOW else window - 1,
                    )
            for inner in tensors_of(layer):
                if inner[0] in (*FIELDS, *STATES):
                    layout.batched.add((*route, *inner))
            counters = (name for name in COUNTERS if isinstance(getattr(layer, name, None), int))
            layout.counters += [(*route, name) for name in counters if not is_crossing(route)]
        return layout

    @staticmethod
    def of_step(before: Any, after: Any) -> Layout:
        """`after` is the cache one call later."""
        later = tensors_of(after)
        grown = {
            (route, axis): (old, new)
            for route, x in tensors_of(before).items()
            if route in later and later[route].dim() == x.dim()
            for axis, (old, new) in enumerate(zip(x.shape, later[route].shape))
            if new > old
        }
        if not grown:
            return Layout()
        step = max(grown.values())
        numbers = numbers_of(after)
        return Layout(
            step[0],
            growing={route: (axis, None) for (route, axis), s in grown.items() if s == step},
            counters=[r for r, n in numbers_of(before).items() if (n, numbers.get(r)) == step],
        )

    @property
    def whole(self) -> list[tuple[Route, int]]:
        """The axes that have the full length."""
        return [(route, axis) for route, (axis, most) in self.growing.items() if most is None]

    def is_empty(self, tensors: Mapping[Route, torch.Tensor]) -> bool:
        """It is all zeros, and has no tokens."""
        has_tokens = any(tensors[route].numel() for route in (*self.growing, *self.crossing))
        return not has_tokens and not any(x.any() for x in tensors.values())

    def equate(self, tensors: Mapping[Route, torch.Tensor]) -> None:
        """Tells a capture which sizes are one, so that it need not learn that in every layer."""
        first: dict[Any, Any] = {}
        kinds = {**self.growing, **{r: (axis, "encoder") for r, axis in self.crossing.items()}}
        for route, (axis, kind) in kinds.items():
            size = tensors[route].shape[axis]
            private.assume_equal(size, first.setdefault(kind, size))
        for route in (route for route in tensors if route in self.batched):
            if tensors[route].dim() > 1:
                size = tensors[route].shape[0]
                private.assume_equal(size, first.setdefault("batch", size))


def straighten(cache: Any) -> None:
    """Replaces the methods that branch on the cache's length by formulas that hold at any.

    Only the capture gets such a cache. The file is compared with the library's own.
    """
    for route, layer in layers_of(cache):
        if not is_growing(layer) or layer.keys.dim() < 3:
            continue
        if is_crossing(route):
            layer.update = partial(fill_once, layer)
            cache.is_updated[route[-1]] = False
        if is_sliding(layer):
            layer.get_mask_sizes = partial(window_sizes, layer)
        else:
            layer.get_seq_length = partial(stored_length, layer)


def stored_length(layer: Any) -> Any:
    return layer.keys.shape[-2]


def window_sizes(layer: Any, query: Any) -> tuple[Any, Any]:
    """The number of keys, and the position of the first."""
    count = query.shape[0] if torch.is_tensor(query) and query.dim() else query
    return stored_length(layer) + count, layer.cumulative_length - stored_length(layer)


def fill_once(layer: Any, keys: Any, values: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
    """Gives the encoder's stored keys and values, or the new ones if there are none."""
    layer.keys = torch.cat([layer.keys, keys], -2).narrow(-2, 0, keys.shape[-2])
    layer.values = torch.cat([layer.values, values], -2).narrow(-2, 0, values.shape[-2])
    return layer.keys, layer.values
