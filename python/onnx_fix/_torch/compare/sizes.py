"""Other sizes for the dynamic axes."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from onnx_fix._torch.compare.binding import Binding
from onnx_fix._torch.compare.declared import Declared, declared_axes
from onnx_fix._torch.containers.shapes import (
    ENCODER_LENGTH,
    PAST_LENGTH,
    TOTAL_LENGTH,
    cache_axes,
    window_of,
)
from onnx_fix._torch.file import File, declared_shape, metadata
from onnx_fix._torch.inputs import Inputs, is_plain_tensor
from onnx_fix._torch.request import Request

# The names that exporters make up say nothing of what the user wants.
GENERATED_NAME = re.compile(r"|.*\b[su]\d+\b.*|.*_dynamic_axes_\d+|unk__\d+")


@dataclass(eq=False)
class Size:
    """A number that can be chosen freely, and that one or more axes follow."""

    name: str | None
    example: int
    least: int | None = None
    most: float = math.inf

    def clamp(self, value: int) -> int:
        """A size with no declared range is 0 only if that is asked for exactly."""
        least = self.least if self.least is not None else 0
        return int(min(max(value, least, 1 if value else 0), self.most))


@dataclass
class Axis:
    leaf: int
    axis: int
    # The axis is `factor * sum(terms) + offset` long.
    terms: list[Size]
    factor: int = 1
    offset: int = 0
    # A sliding window keeps no more than this.
    most: int | None = None

    @property
    def is_derived(self) -> bool:
        return (self.factor, self.offset) != (1, 0)


Sizes = dict[Size, int]
# Shapes by the place of the leaf.
Shapes = dict[int, tuple[int, ...]]


def file_axes(file: File, binding: Binding) -> dict[tuple[int, int], int | str]:
    leaves = binding.example.leaves
    return {
        (leaf, axis): dim
        for port in file.inputs
        if (leaf := binding.places.get(port.name)) is not None and is_plain_tensor(leaves[leaf])
        for axis, dim in enumerate((declared_shape(port) or ())[: leaves[leaf].dim()])
    }


class DynamicSizes:
    """The sizes that can be chosen freely, and the shapes that follow from them."""

    def __init__(self, request: Request, binding: Binding, exported: File) -> None:
        """`exported` is the file before its repair, which may have pinned sizes."""
        self.example, self.samples = request.example, request.samples
        before, now = file_axes(exported, binding), file_axes(binding.file, binding)
        self.pinned = {
            key: dim
            for key, dim in now.items()
            if isinstance(dim, int) and dim != before.get(key, dim)
        }
        declared = declared_axes(request, binding)
        wanted = {key: d for key, d in declared.items() if not d.is_optional}
        for key, dim in now.items():
            if isinstance(dim, str):
                name = None if GENERATED_NAME.fullmatch(dim) else dim
                wanted[key] = declared.get(key, Declared(name))
        tied = {
            (k, a): n for k, axes in cache_axes(self.example).items() for a, n in axes.items() if n
        }
        self.axes: list[Axis] = []
        # Named axes come first, so that the others can follow them.
        for key in sorted(wanted, key=lambda key: (wanted[key].name is None, key)):
            if key not in self.pinned and key not in tied:
                self.add(*key, wanted[key])
        self.find_sums()
        self.tie_cache({key: name for key, name in tied.items() if key not in self.pinned})
        self.free: Sizes = {size: size.example for axis in self.axes for size in axis.terms}
        recorded = metadata(exported.graph, "pkg.torch.export.ExportedProgram.range_constraints")
        ends = itertools.chain(*re.findall(r"VR\[(\w+), (\w+)\]", recorded))
        self.recorded_bounds = sorted({int(n) for n in ends if n.isdigit() and int(n) > 2})

    def lengths(self, leaf: int, axis: int) -> list[int | None]:
        """In the example and in each sample."""
        name = next(name for name, place in self.example.places.items() if place == leaf)
        given = [
            x.leaves[x.places[name]] for x in (self.example, *self.samples) if name in x.places
        ]
        return [x.shape[axis] if is_plain_tensor(x) and axis < x.dim() else None for x in given]

    def add(self, leaf: int, axis: int, declared: Declared) -> None:
        """Axes that are equal in the example stay equal, unless a name or a sample parts them.

        That holds between inputs. An image is not taken to be square.
        """
        lengths = self.lengths(leaf, axis)
        value = (self.example.leaves[leaf].shape[axis] - declared.offset) // declared.factor
        peers = [a for a in self.axes if a.terms[0].example == value]
        if declared.name is not None:
            peers = [a for a in peers if a.terms[0].name == declared.name]
        else:
            peers = [a for a in peers if a.leaf != leaf and not a.is_derived]
        if (declared.factor, declared.offset) == (1, 0):
            peers = [a for a in peers if a.is_derived or self.lengths(a.leaf, a.axis) == lengths]
        rank = self.example.leaves[leaf].dim()
        peers.sort(
            key=lambda a: (
                a.axis != axis,
                self.example.leaves[a.leaf].dim() - a.axis != rank - axis,
            )
        )
        size = peers[0].terms[0] if peers else Size(declared.name, value)
        if declared.least is not None:
            size.least = max(size.least or 0, declared.least)
        size.most = min(size.most, declared.most)
        self.axes.append(Axis(leaf, axis, [size], declared.factor, declared.offset))

    def find_sums(self) -> None:
        """A mask that is as long as a cache and the new tokens together stays so."""
        first = {a.terms[0]: a for a in reversed(self.axes) if a.axis > 0 and a.factor == 1}
        for total, axis in list(first.items()):
            is_mask = not self.example.leaves[axis.leaf].is_floating_point() or axis.axis > 2
            if not is_mask and "+" not in (total.name or ""):
                continue
            for a, b in itertools.combinations(first, 2):
                leaves = {first[a].leaf, first[b].leaf, axis.leaf}
                if a.example + b.example == total.example and len(leaves) == 3:
                    for follower in self.axes:
                        follower.terms = [a, b] if follower.terms == [total] else follower.terms
                    del first[total]
                    break

    def tie_cache(self, tied: dict[tuple[int, int], str]) -> None:
        """The layers of a key cache and its masks follow one length, whatever the file declares."""
        example, objects = self.example, self.example.objects
        place = example.places.get(objects.sequence.tokens) if objects else None
        # The number of new tokens, and of those that the cache has seen.
        self.tokens = next((a.terms[0] for a in self.axes if (a.leaf, a.axis) == (place, 1)), None)
        self.past: Size | None = None
        # An encoder's keys are as long as its input, if that can be told, or else as they were.
        self.crossing: dict[tuple[int, int], Size | None] = {}
        others = [a for a in self.axes if a.axis == 1 and a.leaf != place and not a.is_derived]
        for (leaf, axis), name in tied.items():
            self.past = past = self.past or Size(PAST_LENGTH, objects.layout.length, least=0)
            length = example.leaves[leaf].shape[axis]
            if name == ENCODER_LENGTH:
                equal = (a.terms[0] for a in others if a.terms[0].example == length)
                self.crossing[leaf, axis] = next(equal, None)
            elif name != TOTAL_LENGTH:
                self.axes.append(Axis(leaf, axis, [past], most=window_of(example, leaf)))
            elif self.tokens:
                self.axes.append(Axis(leaf, axis, [past, self.tokens]))
            else:
                self.axes.append(Axis(leaf, axis, [past], offset=length - past.example))

    @property
    def of_cache_alone(self) -> list[Size]:
        """The sizes that are 0 in an empty cache."""
        own = cache_axes(self.example)
        shared = {s for a in self.axes if a.leaf not in own or a.axis == 0 for s in a.terms}
        return [size for size in self.free if size not in shared]

    def shapes(self, sizes: Sizes) -> Shapes:
        """With each size moved into its range."""
        leaves = {a.leaf for a in self.axes} | {leaf for leaf, _ in self.pinned}
        shapes = {leaf: list(self.example.leaves[leaf].shape) for leaf in leaves}
        for (leaf, axis), length in self.pinned.items():
            shapes[leaf][axis] = length
        for a in self.axes:
            total = sum(size.clamp(sizes.get(size, size.example)) for size in a.terms)
            length = max(a.factor * total + a.offset, 0)
            shapes[a.leaf][a.axis] = length if a.most is None else min(length, a.most)
        for (leaf, axis), source in self.crossing.items():
            shape = shapes.setdefault(leaf, list(self.example.leaves[leaf].shape))
            if self.past and sizes.get(self.past) == 0:
                shape[axis] = 0
            elif source:
                shape[axis] = source.clamp(sizes.get(source, source.example))
        return {leaf: tuple(shape) for leaf, shape in shapes.items()}

    def fits_pins(self, inputs: Inputs) -> bool:
        """A sample is always compared, since the user says that it must work."""
        if not inputs.is_derived and inputs is not self.example:
            return True
        return all(inputs.leaves[k].shape[axis] == n for (k, axis), n in self.pinned.items())

    def of(self, inputs: Inputs) -> Sizes:
        """The sizes of a derived input."""
        found: Sizes = {}
        for a in sorted(self.axes, key=lambda a: (a.most is not None, len(a.terms))):
            rest = sum(found.get(size, size.example) for size in a.terms[1:])
            length = inputs.leaves[a.leaf].shape[a.axis]
            found.setdefault(a.terms[0], (length - a.offset) // a.factor - rest)
        return found

    def twins(self, size: Size, *, aligned: bool = False) -> list[Size]:
        """The sizes that equal this one in the example; if `aligned`, on the same axis."""
        axes = {a.axis for a in self.axes if size in a.terms}
        near = {a.terms[0] for a in self.axes if a.axis in axes}
        return [
            s
            for s in self.free
            if s is size or (s.example == size.example and (s in near or not aligned))
        ]

    def alone(self, size: Size, *choices: int) -> list[Sizes]:
        """One size changes, or else those that equal it change too.

        Aligned sizes become 1 or 0 together, since a module may broadcast without being meant to.
        """
        return [
            dict.fromkeys(changed, n)
            for n in choices
            for changed in (self.twins(size, aligned=True) if n < 2 else [size], self.twins(size))
        ]

    def together(self, *changes: Callable[[int, int], int]) -> list[Sizes]:
        """Every size changes, by a function of its value and its number."""
        proposals = []
        for change in changes:
            sizes = {size: max(change(size.example, k), 1) for k, size in enumerate(self.free)}
            proposals += [sizes, {size: sizes[self.twins(size)[0]] for size in sizes}]
        leading = {a.terms[0] for a in self.axes if a.axis == 0}
        return [*proposals, {size: n for size, n in proposals[0].items() if size in leading}]

    def first_proposals(self) -> Iterator[list[Sizes]]:
        """Sizes to try, the likeliest to show a fault first.

        Each list holds one proposal, and then its fallbacks in case the module refuses it.
        """
        if not self.free:
            return
        yield self.together(
            lambda n, k: n + 1 + 2 * k,
            lambda n, k: n + (8 * k if n > 8 else 1),
            lambda n, k: n + (32 * k if n > 8 else 1),
        )
        # An image of one pixel would be refused, and the batch of 1 would be lost with it.
        yield self.together(
            lambda n, k: 1 if n < 32 else n * 3 // 4 - k, lambda n, k: 1 if n < 32 else n // 2
        )
        yield self.together(lambda n, k: n * 2)
        yield self.together(lambda n, k: max(n // 2 - k % 2, 2))

    def changes_of(self, size: Size) -> list[Sizes]:
        n = size.example
        return self.alone(size, n + 1, n + 2, n + 8, n * 2, max(n - 1, 1), max(n // 2, 1))

    def later_proposals(self) -> Iterator[list[Sizes]]:
        for size in self.free:
            yield self.changes_of(size)
            yield self.alone(size, 1, 2, 3)
        if self.free:
            yield self.together(lambda n, k: 1)
            yield self.together(lambda n, k: n + 2 + 4 * k)
            yield self.together(lambda n, k: n * (2 + k % 2))
        for size, n in self.free.items():
            yield self.alone(size, max(n * 4, 70) + 1, n * 12, n * 3 + 1)
        for size, n in self.free.items():
            for choice in (max(n - 1, 1), 2, 3, n + 2, n * 2):
                yield self.alone(size, choice)

    def edges(self, tables: list[int]) -> Iterator[list[Sizes]]:
        """The ends of the ranges, and the lengths at which one of the module's tables runs out."""
        for size, n in self.free.items():
            if size.least:
                yield self.alone(size, size.least)
            if size.most < math.inf:
                yield self.alone(size, int(size.most), int(size.most) - 1)
            # Just beyond a range that the exporter recorded, the module may take another branch.
            for bound in self.recorded_bounds:
                yield self.alone(size, bound + 1 if bound >= n else bound - 1)
        inner = {a.terms[0] for a in self.axes if a.axis > 0} or set(self.free)
        for length, (size, n) in itertools.product(tables, self.free.items()):
            if length >= n and size in inner:
                yield self.alone(size, length + 1, length)
        for size, n in self.free.items():
            yield self.alone(size, n * 100, 600)
