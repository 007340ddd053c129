"""Inputs like the example, on which a faulty export differs from the module."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import torch

from onnx_fix._torch.inputs import Inputs
from onnx_fix._torch.sizes import DynamicSizes, Shapes

# A derived tensor may have this many elements, or eight times the example's.
MOST_ELEMENTS = 1 << 17


def is_real(x: torch.Tensor) -> bool:
    return bool((x.is_floating_point() and x.element_size() > 1) or x.is_complex())


def is_integer(x: torch.Tensor) -> bool:
    return x.dtype in (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def may_be_indices(x: torch.Tensor) -> bool:
    """Whether negating it could give indices that count from the end. A mask is left alone."""
    return is_integer(x) and x.dtype != torch.uint8 and bool((x > 1).any())


def stretched(x: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    """Repeats or drops elements evenly, so that what was sorted or in range stays so."""
    if x.numel() == 0:
        return x.new_zeros(shape)
    for axis, size in enumerate(shape):
        x = x.index_select(axis, torch.arange(size) * x.shape[axis] // size)
    return x


def with_zero_rows(x: torch.Tensor) -> torch.Tensor:
    """Zeroes the last position along each axis but the last."""
    if not (is_real(x) or x.dtype == torch.bool) or x.numel() == 0 or x.dim() == 0:
        return x
    x = x.clone()
    for axis in range(max(x.dim() - 1, 1)):
        if x.shape[axis] > 1:
            x.select(axis, -1).zero_()
    if x.dim() > 2:
        x[0, :, ..., 0] = 0
    return x


class Deriver:
    def __init__(self, example: Inputs) -> None:
        self.example = example
        self.generator = torch.Generator().manual_seed(0)

    def other_reals(self, x: torch.Tensor, *, keeps_sign: bool = True) -> torch.Tensor:
        """Random numbers on the example's scale, or on a scale of 1 if it is all zeros."""
        if not is_real(x) or x.numel() == 0:
            return x
        noise = torch.randn(x.shape, generator=self.generator)
        if x.is_complex():
            return x.flip(list(range(x.dim()))) + noise.to(x.dtype)
        finite = x.double()[x.isfinite()]
        # An additive mask holds only 0 and a huge negative number.
        if finite.numel() < x.numel() or finite.abs().max() >= torch.finfo(x.dtype).max / 2:
            return x
        least, most = finite.min().item(), finite.max().item()
        if keeps_sign and least < most and least * most >= 0:
            return (least + (most - least) * torch.rand(x.shape, generator=self.generator)).to(
                x.dtype
            )
        if keeps_sign and least == most != 0:
            return (most * (0.5 + torch.rand(x.shape, generator=self.generator) / 2)).to(x.dtype)
        return (noise * (finite.square().mean().sqrt().item() or 1)).to(x.dtype)

    def other_integers(self, x: torch.Tensor) -> torch.Tensor:
        """Random integers in the example's range, with repeats."""
        if not (is_integer(x) or x.dtype == torch.bool) or x.numel() == 0:
            return x
        least, most = int(x.min()), int(x.max())
        if x.dtype == torch.bool or (least in (0, 1) and most == 1 and x.dim() > 1):
            # A mask keeps its first column, so that no row is masked entirely.
            drawn = torch.randint(2, x.shape, generator=self.generator).to(x.dtype)
            if x.dim() > 0 and x.shape[-1] > 1:
                drawn[..., 0] = x[..., 0]
            return drawn
        drawn = torch.randint(least, most + (most < 2**63 - 1), x.shape, generator=self.generator)
        drawn = drawn.to(x.dtype)
        if x.dim() == 1 and len(x) > 2 and bool((x[1:] >= x[:-1]).all()):
            # Offsets and segments must stay sorted, and keep their start.
            drawn = drawn.sort().values
            drawn[0] = x[0]
        return drawn

    def resized(self, shapes: Shapes) -> Iterator[Inputs]:
        """The example at these shapes, then with smaller integers in case they are indices."""
        leaves = self.example.leaves
        if any(math.prod(s) > max(MOST_ELEMENTS, 8 * leaves[k].numel()) for k, s in shapes.items()):
            return
        inputs = self.example.derive(
            "other sizes",
            lambda k, x: self.other_reals(stretched(x, shapes[k])) if k in shapes else x,
        )
        yield inputs
        shrunk = [
            new for k, s in shapes.items() for new, old in zip(s, leaves[k].shape) if new < old
        ]
        if shrunk:
            yield inputs.derive(
                "other sizes", lambda _, x: x.clamp(max=min(shrunk) - 1) if is_integer(x) else x
            )

    def other_values(self) -> Iterator[Inputs]:
        derive = self.example.derive
        yield derive("other values", lambda _, x: self.other_integers(self.other_reals(x)))
        yield derive("zero rows", lambda _, x: with_zero_rows(x))
        yield derive("other signs", lambda _, x: -x if is_real(x) else x)
        yield derive("mixed signs", lambda _, x: self.other_reals(x, keeps_sign=False))
        yield derive("other integers", lambda _, x: self.other_integers(x))
        yield derive("zeros", lambda _, x: torch.zeros_like(x) if is_real(x) else x)
        yield derive("positive numbers", lambda _, x: x.abs().to(x.dtype) if is_real(x) else x)
        yield derive("negative numbers", lambda _, x: -x.abs().to(x.dtype) if is_real(x) else x)
        yield derive("inverted masks", lambda _, x: ~x if x.dtype == torch.bool else x)
        for _ in range(3):
            yield derive("other values", lambda _, x: self.other_integers(self.other_reals(x)))
        # Change one input at a time too. A fault may show only where two inputs differ, or the
        # module may refuse a change to one of them.
        for place in range(len(self.example.leaves))[:8]:
            for label, change in (("other signs", torch.neg), ("zeros", torch.zeros_like)):
                yield derive(
                    f"{label} in one input",
                    lambda k, x, p=place, f=change: f(x) if k == p and is_real(x) else x,  # type: ignore[misc]
                )
        negative = derive("negative integers", lambda _, x: -x if may_be_indices(x) else x)
        yield replace(negative, is_speculative=True)


def derived_inputs(
    example: Inputs, sizes: DynamicSizes, *, is_cheap: bool
) -> Iterator[Iterator[Inputs]]:
    """Sizes and values take turns. Of each group, the first input that the module takes is used."""
    deriver = Deriver(example)
    seen: list[Shapes | None] = [None, sizes.shapes(sizes.free)]

    def resized(proposals: list[dict[str, int]]) -> Iterator[Inputs]:
        for shapes in map(sizes.shapes, proposals):
            if shapes is not None and shapes not in seen:
                seen.append(shapes)
                yield from deriver.resized(shapes)

    by_size = map(resized, sizes.proposals(is_cheap=is_cheap))
    by_value = (iter([inputs]) for inputs in deriver.other_values())
    for pair in itertools.zip_longest(by_size, by_value):
        yield from (group for group in pair if group is not None)
