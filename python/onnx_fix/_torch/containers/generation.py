"""The inputs that a generation feeds, on which a file with a key cache is compared."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

import torch

from onnx_fix._torch.compare.reference import Reference, Resizer, Skipped
from onnx_fix._torch.compare.sizes import Sizes
from onnx_fix._torch.containers.arguments import objects_in, taken_apart, with_length
from onnx_fix._torch.containers.objects import numbers_of
from onnx_fix._torch.containers.steps import following
from onnx_fix._torch.inputs import Inputs

LONG_CACHE = 70


def next_step(reference: Reference) -> Iterator[Inputs]:
    """The objects as the example's call leaves them, with all their Python state.

    So a number that the call changes, and that the file holds frozen, shows as a difference.
    """
    example, eager = reference.example.inputs, reference.eager
    call = Inputs.of(eager.module, *example.assembled(example.arguments()), "")
    with contextlib.suppress(Exception):  # The module needs gradients, or cannot be watched.
        with eager.calling():
            later = following(eager.module, call, example.objects.sequence, eager.snapshot)
        is_changed = any(
            numbers_of(x) != numbers_of(later.leaves[k]) for k, x in objects_in(call).items()
        )
        inputs = taken_apart(
            eager.module, replace(later, label="the state that the example leaves")
        )
        if example.objects.key_cache or is_changed:
            yield replace(inputs, is_derived=inputs.places == example.places)


def padded_on_the_left(inputs: Inputs) -> Inputs:
    """In the first row, so that its first queries have no key to attend to."""
    masks = {inputs.places[name] for name in inputs.objects.sequence.masks}

    def pad(place: int, mask: torch.Tensor) -> torch.Tensor:
        if place in masks and mask.dim() == 2:
            mask = mask.clone()
            mask[0, : mask.shape[1] // 2] = 0
        return mask

    return inputs.derive(f"{inputs.label} and padding on the left", pad)


def generation_inputs(resizer: Resizer, limit: float) -> Iterator[Iterable[Inputs | Skipped]]:
    """Groups, of each of which the first input that the module takes is used."""
    example, sizes = resizer.deriver.example, resizer.sizes
    if example.objects is None:
        return
    yield next_step(resizer.reference)
    if example.objects.layout is None:
        return

    def labelled(label: str, *proposals: Sizes) -> Iterator[Inputs | Skipped]:
        for x in resizer.inputs(proposals, limit):
            yield replace(x, label=label) if isinstance(x, Inputs) else x

    past, tokens = sizes.past, sizes.tokens
    one_token, prompt = ({tokens: n} if tokens else {} for n in (1, 6))
    if past is None:
        yield [replace(with_length(example, 0), label="an empty cache")]
        yield labelled("one token", one_token)
        return
    empty = dict.fromkeys(sizes.of_cache_alone, 0)
    yield labelled("an empty cache", empty, {past: 0})
    yield labelled("an empty cache and one token", {**empty, **one_token}, {past: 0, **one_token})
    prompts = labelled("an empty cache", {**empty, **prompt}, {past: 0, **prompt})
    yield (padded_on_the_left(x) if isinstance(x, Inputs) else x for x in prompts)
    yield [padded_on_the_left(example)]
    windows = {a.most for a in sizes.axes if a.most is not None}
    for length in sorted({LONG_CACHE, *(window + 3 for window in windows)}):
        shorter = {past: 2 * past.example + 1, **one_token}
        yield labelled("a long cache and one token", {past: length, **one_token}, shorter)
