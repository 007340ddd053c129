"""One step of a generation after another: the call that follows a call."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.compare.meter import Meter
from onnx_fix._torch.containers import caches
from onnx_fix._torch.containers.arguments import Sequence, key_cache_place, objects_in, taken_apart
from onnx_fix._torch.containers.boundary import key_cache_in
from onnx_fix._torch.containers.caches import Layout
from onnx_fix._torch.containers.objects import copied
from onnx_fix._torch.inputs import Inputs
from onnx_fix._torch.snapshot import Snapshot, preserved


def following(module: Any, call: Inputs, sequence: Sequence, snapshot: Snapshot) -> Inputs:
    """The same tokens again, with the objects as the call leaves them and with longer masks.

    Both calls have their objects whole.
    """
    leaves = [copied(x) for x in call.leaves]
    args, kwargs = call.rebuilt(leaves)
    with torch.no_grad(), Meter(snapshot):
        result = private.call_unwrapped(module, args, kwargs)
    leaves = [leaves[k] if k in objects_in(call) else x for k, x in enumerate(call.leaves)]
    place, returned = key_cache_place(call), key_cache_in(result)
    if place is not None and returned:
        leaves[place] = copied(returned[1])
    for name in sequence.masks:
        mask, count = call.named(name), call.named(str(sequence.tokens)).shape[1]
        # Padding among the new tokens comes again with them.
        leaves[call.places[name]] = torch.cat([mask, mask[..., -count:]], -1)
    return replace(call, leaves=tuple(leaves))


def probe(module: Any, call: Inputs, sequence: Sequence) -> Inputs:
    """If the module refuses the call, the exporter will say why."""
    with contextlib.suppress(Exception), preserved(module) as snapshot:
        return following(module, call, sequence, snapshot)
    return call


def plain_call(module: Any, call: Inputs) -> Inputs:
    """Takes the objects apart, and works out what the sizes of a key cache stand for."""
    place = key_cache_place(call)
    if place is None:
        return taken_apart(module, call)
    if caches.is_unfilled(call.leaves[place]):
        # It has no tensors yet from which the ports could be made.
        call = probe(module, call, Sequence.of(call, 0))
    cache = call.leaves[place]
    if caches.is_layered(cache):
        layout = Layout.of_layers(cache)
    else:
        layout = Layout.of_step(cache, probe(module, call, Sequence()).leaves[place])
    sequence = Sequence.of(call, layout.length)
    if layout.growing and not layout.whole and not sequence.masks:
        # Nothing else would tell the file how many tokens have left the window.
        cache = caches.without_windows(cache)
        call = replace(call, leaves=(*call.leaves[:place], cache, *call.leaves[place + 1 :]))
        layout = Layout.of_layers(cache)
    plain = taken_apart(module, call)
    return replace(plain, objects=replace(plain.objects, layout=layout, sequence=sequence))
