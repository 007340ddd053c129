"""Inputs like the example, on which a faulty export differs from the module."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import torch

from onnx_fix._torch.compare.sizes import Shapes
from onnx_fix._torch.inputs import Inputs, is_number, is_plain_tensor

Change = Callable[[torch.Tensor], torch.Tensor]
INTEGERS = (torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


def is_real(x: torch.Tensor) -> bool:
    return bool((x.is_floating_point() and x.element_size() > 1) or x.is_complex())


def is_mask(x: torch.Tensor) -> bool:
    if x.dtype == torch.bool:
        return True
    return x.dtype in INTEGERS and x.dim() > 1 and x.numel() > 0 and 0 <= x.min() <= x.max() == 1


def is_additive_mask(x: torch.Tensor) -> bool:
    """It holds only 0 and a huge negative number."""
    if not x.is_floating_point() or x.element_size() < 2:
        return False
    masked = x <= -1e4
    return bool(masked.any() and (masked | (x == 0)).all())


def first_corner(x: torch.Tensor) -> int | None:
    """The column at which the corners (x1, y1, x2, y2) begin, if the rows are boxes."""
    if x.dim() not in (2, 3) or x.numel() == 0 or x.is_complex() or not 4 <= x.shape[-1] <= 6:
        return None
    for k in reversed(range(min(x.shape[-1] - 3, 2))):
        low, high = x[..., k : k + 2], x[..., k + 2 : k + 4]
        # A few random numbers are often in this order, but they are not pixels.
        if bool(((low >= 0) & (low < high)).all()) and (high.max() > 2 or low.numel() > 6):
            return k
    return None


def index_columns(x: torch.Tensor) -> torch.Tensor | None:
    """Which columns of a table of floats hold indices or labels, if only some do."""
    if not x.is_floating_point() or x.dim() != 2 or not 1 < x.shape[1] <= 8 or len(x) == 0:
        return None
    whole = ((x == x.round()) & (x >= 0)).all(0)
    if (corner := first_corner(x)) is not None:
        whole[corner : corner + 4] = False
    return whole if whole.any() and not whole.all() else None


def stretched(x: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    """Repeats or drops elements evenly, so that what was sorted or in range stays so."""
    if x.numel() == 0:
        return x.new_zeros(shape)
    for axis, size in enumerate(shape):
        x = x.index_select(axis, torch.arange(size) * x.shape[axis] // max(size, 1))
    return x


def with_zero_rows(x: torch.Tensor) -> torch.Tensor:
    """Zeroes the last position along each axis but the last."""
    if x.numel() == 0 or x.dim() == 0:
        return x
    x = x.clone()
    for axis in range(max(x.dim() - 1, 1)):
        if x.shape[axis] > 1:
            x.select(axis, -1).zero_()
    if x.dim() > 2:
        x[0, :, ..., 0] = 0
    return x


def filled_with(x: torch.Tensor, value: float) -> torch.Tensor:
    return torch.full(x.shape, value, dtype=torch.double, device="cpu").to(x.dtype)


def with_last(x: torch.Tensor, value: float) -> torch.Tensor:
    """Sets the last element of every row."""
    if x.dim() == 0:
        return filled_with(x, value)
    return torch.cat([x[..., :-1], filled_with(x[..., -1:], value)], -1)


def scaled_to(x: torch.Tensor, value: float) -> torch.Tensor:
    return x * (value / (x.abs().max().item() or 1))


def moved_by(x: torch.Tensor, value: float) -> torch.Tensor:
    return x.abs() + value


def at_most(x: torch.Tensor, value: int) -> torch.Tensor:
    return x.clamp(max=min(value, torch.iinfo(x.dtype).max))


class Deriver:
    """Changes values, and keeps what the example shows of masks, indices and boxes."""

    def __init__(self, example: Inputs, numbers: Iterable[int] = ()) -> None:
        """`numbers` are the places of the Python numbers that are inputs of the file."""
        self.example, self.numbers = example, list(numbers)
        self.generator = torch.Generator().manual_seed(0)
        tensors = {k: x.detach().cpu() for k, x in enumerate(example.leaves) if is_plain_tensor(x)}
        numeric = {k: x for k, x in tensors.items() if is_real(x) or x.dtype in INTEGERS}
        self.corners = {k: c for k, x in numeric.items() if (c := first_corner(x)) is not None}
        self.columns = {k: c for k, x in numeric.items() if (c := index_columns(x)) is not None}
        self.masks = {k for k, x in tensors.items() if is_mask(x)}
        self.reals = {
            k for k, x in numeric.items() if is_real(x) and not is_additive_mask(x)
        } - self.corners.keys()
        self.integers = {k for k, x in numeric.items() if not is_real(x)}
        self.integers -= {*self.masks, *self.corners}

    def uniform(self, shape: Iterable[int]) -> torch.Tensor:
        return torch.rand(tuple(shape), generator=self.generator, device="cpu")

    def changed(
        self, label: str, change: Change, places: set[int], base: Inputs | None = None
    ) -> Inputs:
        def apply(k: int, x: torch.Tensor) -> torch.Tensor:
            if k not in places or x.numel() == 0:
                return x
            new = change(x).to(x.dtype)
            keeps_columns = k in self.columns and x.shape[1] == len(self.columns[k])
            return x.where(self.columns[k], new) if keeps_columns else new

        return (base or self.example).derive(label, apply)

    def other_reals(self, x: torch.Tensor, *, keeps_sign: bool = True) -> torch.Tensor:
        """Random numbers on the example's scale, or on a scale of 1 if it is all zeros."""
        noise = torch.randn(x.shape, generator=self.generator, device="cpu")
        if x.is_complex():
            return x.flip(list(range(x.dim()))) + noise.to(x.dtype)
        finite = x.double().nan_to_num(0, 0, 0)
        least, most = finite.min().item(), finite.max().item()
        if keeps_sign and least < most and least * most >= 0:
            return least + (most - least) * self.uniform(x.shape).double()
        if keeps_sign and least == most != 0:
            return most * (0.5 + self.uniform(x.shape).double() / 2)
        return noise.double() * (finite.square().mean().sqrt().item() or 1)

    def other_mask(self, x: torch.Tensor) -> torch.Tensor:
        """It keeps its first column, so that no row is masked entirely."""
        drawn = (self.uniform(x.shape) < 0.5).to(x.dtype)
        if x.dim() > 0 and x.shape[-1] > 1:
            drawn[..., 0] = x[..., 0]
        return drawn

    def other_integers(self, x: torch.Tensor) -> torch.Tensor:
        """Random integers in the example's range, with repeats."""
        wide = x.long()
        least, most = wide.min(), wide.max()
        # In a short list of coordinates, each has a range of its own.
        if x.dim() == 2 and 1 < x.shape[1] <= 5 and len(x) > 1:
            least, most = wide.amin(0, keepdim=True), wide.amax(0, keepdim=True)
        elif x.dim() == 2 and len(x) <= 3:
            least, most = wide.amin(1, keepdim=True), wide.amax(1, keepdim=True)
        span = most.double() - least.double() + 1
        drawn = (least + (self.uniform(x.shape) * span).long()).clamp(least, most)
        if x.dim() == 1 and len(x) > 2 and bool((x[1:] >= x[:-1]).all()):
            # Offsets and segments must stay sorted, and keep their ends.
            drawn = drawn.sort().values
            drawn[0], drawn[-1] = x[0], x[-1]
        return drawn

    def other_boxes(self, k: int, x: torch.Tensor) -> torch.Tensor:
        """Each box moves towards the origin, so it stays in the image and its corners in order."""
        corners = slice(self.corners[k], self.corners[k] + 4)
        moved = x.clone()
        moved[..., corners] = x[..., corners] * (0.6 + 0.4 * self.uniform((*x.shape[:-1], 1)))
        return moved

    def redrawn(self, label: str, base: Inputs | None = None, *, integers: bool = True) -> Inputs:
        inputs = self.changed(label, self.other_reals, self.reals, base)
        inputs = inputs.derive(
            label, lambda k, x: self.other_boxes(k, x) if k in self.corners else x
        )
        if not integers:
            return inputs
        inputs = self.changed(label, self.other_mask, self.masks, inputs)
        return self.changed(label, self.other_integers, self.integers, inputs)

    def resized(self, shapes: Shapes, *, redraws: bool = False) -> Iterator[Inputs]:
        """The example at these shapes, then with smaller integers in case they are indices.

        With `redraws`, the first try has other integers and masks too.
        """
        old = self.example.leaves
        shrunk = [
            (a, n) for k, s in shapes.items() for a, n in enumerate(s) if 0 < n < old[k].shape[a]
        ]
        batch = min((n for axis, n in shrunk if axis == 0), default=None)

        def resize(k: int, x: torch.Tensor) -> torch.Tensor:
            x = stretched(x, shapes[k]) if k in shapes else x
            # An operator that takes an index in a table of floats is unlikely to check it.
            if batch and (self.corners.get(k) or (k in self.columns and self.columns[k][0])):
                x = torch.cat([x[..., :1].clamp(max=batch - 1), x[..., 1:]], -1)
            return x

        inputs = self.example.derive("other sizes", resize)
        if redraws:
            yield self.redrawn("other sizes", inputs)
        inputs = self.redrawn("other sizes", inputs, integers=False)
        yield inputs
        for most in sorted({n - d for _, n in shrunk for d in (0, 1)}, reverse=True)[-3:]:
            yield self.changed("other sizes", partial(at_most, value=most), self.integers, inputs)

    def lone_numbers(self, choices: Callable[[float], Iterable[float]]) -> Iterator[Inputs]:
        """Other values of each Python number, and of each tensor of one integer."""
        for k, leaf in enumerate(self.example.leaves):
            if k in self.numbers or (k in self.integers and leaf.numel() == 1):
                value = leaf if is_number(leaf) else leaf.item()
                for choice in [not value] if isinstance(value, bool) else choices(value):
                    new = type(value)(choice)
                    if not is_number(leaf):
                        new = torch.tensor(new).to(leaf).reshape(leaf.shape)
                    yield self.example.with_leaf("another number", k, new)

    def other_values(self) -> Iterator[Inputs]:
        reals, changed = self.reals, self.changed
        truths = {k for k in self.masks if self.example.leaves[k].dtype == torch.bool}
        yield self.redrawn("other values")
        yield changed("zero rows", with_zero_rows, reals | truths)
        yield changed("other signs", torch.neg, reals)
        yield from self.lone_numbers(lambda n: (n + 1, n - 1 if n > 1 else n + 2))
        yield changed("mixed signs", lambda x: self.other_reals(x, keeps_sign=False), reals)
        # Half precision overflows on such values in any runtime, but not in the same place.
        is_half = any(self.example.leaves[k].element_size() == 2 for k in reals)
        yield replace(changed("larger values", lambda x: x * 300, reals), is_unlikely=is_half)
        yield replace(changed("smaller values", lambda x: x / 1000, reals), is_unlikely=is_half)
        yield changed("other integers", self.other_integers, self.integers)
        yield changed("zeros", torch.zeros_like, reals)
        yield changed("positive numbers", torch.abs, reals)
        yield changed("negative numbers", lambda x: -x.abs(), reals)
        yield changed("inverted masks", torch.logical_not, truths)
        yield changed("full masks", torch.ones_like, self.masks)
        yield from self.lone_numbers(lambda n: (2 * n + 1, n / 2 if n > 1 else 3))
        for inputs in self.lone_numbers(lambda n: (0,)):
            yield replace(inputs, may_fail=True)
        for _ in range(3):
            yield self.redrawn("other values")
        # Change one input at a time too. A fault may show only where two inputs differ, or the
        # module may refuse a change to one of them.
        for k in sorted(reals)[:8]:
            yield changed("other signs in one input", torch.neg, {k})
            yield changed("zeros in one input", torch.zeros_like, {k})
        signed = {k for k in self.integers if self.example.leaves[k].dtype != torch.uint8}
        yield replace(changed("negative integers", torch.neg, signed), is_unlikely=True)

    def not_finite(self) -> Iterator[Inputs]:
        for label, value in (("NaN", math.nan), ("infinity", math.inf)):
            yield self.changed(label, partial(with_last, value=value), self.reals)

    def around(self, thresholds: Iterable[float]) -> Iterator[Inputs]:
        """Values that may turn a condition in which these numbers occur."""
        changed, label = self.changed, "values chosen for a frozen condition"
        thresholds = [c for c in thresholds if abs(c) < 2**31]
        values = [c + step for c in thresholds for step in (0, 1, -1)]
        yield from self.lone_numbers(lambda _: values)
        for scale in (*(2 * abs(c) for c in thresholds if c), 1e3, 1e6, 1e-6, 0):
            for change, sign in itertools.product((scaled_to, moved_by), (1, -1)):
                yield changed(label, partial(change, value=sign * scale), self.reals)
        for value, change in itertools.product(values, (with_last, filled_with)):
            for places in (self.integers, self.reals):
                yield changed(label, partial(change, value=value), places)
        yield changed(label, torch.ones_like, self.masks)
        yield changed(label, torch.zeros_like, self.masks)
        yield from self.not_finite()
