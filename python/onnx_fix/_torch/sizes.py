"""Other sizes for the axes that the file declares dynamic."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.utils import _pytree as pytree

from onnx_fix._torch.inputs import Inputs
from onnx_fix._torch.interface import Binding, declared_shape, metadata

Sizes = dict[str, int]
# Shapes by the place of the leaf.
Shapes = dict[int, tuple[int, ...]]
# A recorded range that ends beyond this is too costly to leave.
LARGEST_TRIED_BOUND = 1 << 12


@dataclass
class Axis:
    leaf: int
    axis: int
    name: str
    size: int


def declared_ranges(
    dynamic_shapes: Any, example: Inputs, module: Any
) -> dict[Any, tuple[int, Any]]:
    """The bounds that the user gave: by a size's name, and by leaf and axis.

    The ranges that the exporter records cannot stand in for these, since a frozen branch on a size
    narrows them too, and that is a fault to find.
    """

    def is_axes(entry: Any) -> bool:
        if not isinstance(entry, (dict, list, tuple)):
            return False
        items = entry.values() if isinstance(entry, dict) else entry
        return any(not isinstance(item, (dict, list, tuple, type(None))) for item in items)

    named = example.named_leaves(module)
    in_order = list(named.values())
    ranges: dict[Any, tuple[int, Any]] = {}
    entries = pytree.tree_flatten_with_path(dynamic_shapes, is_leaf=is_axes)[0]
    for number, (path, axes) in enumerate(entries):
        if isinstance(dynamic_shapes, dict):
            leaf = named.get("_".join(re.findall(r"\w+", pytree.keystr(path))).lower())
        else:
            leaf = in_order[number] if len(entries) == len(in_order) else None
        for axis, dim in axes.items() if isinstance(axes, dict) else enumerate(axes or ()):
            least, most = getattr(dim, "min", None), getattr(dim, "max", None)
            bounds = (int(least or 1), int(most) if isinstance(most, int) else math.inf)
            if root := getattr(dim, "root", None):
                ranges[root.__name__] = (int(root.min or 1), math.inf)
            ranges[getattr(dim, "__name__", (leaf, axis))] = ranges[leaf, axis] = bounds
    return ranges


def parse_size(text: str) -> Any:
    """Names such as "past + length" or "2*s0" are formulas. Any other text is one symbol."""
    symbols = {word: sympy.Symbol(word) for word in re.findall(r"[A-Za-z_]\w*", text)}
    # SymPy evaluates the text, so it may hold only sums and products of names and numbers.
    if re.fullmatch(r"\w+( ?[-+*] ?\w+)+", text, re.ASCII):
        try:
            return sympy.parse_expr(text, symbols)
        except (SyntaxError, TypeError, ValueError):
            pass
    return sympy.Symbol(text)


class DynamicSizes:
    """The dynamic sizes that can be chosen freely, and the shapes that follow from them."""

    def __init__(self, binding: Binding, example: Inputs, dynamic_shapes: Any) -> None:
        self.example = example
        self.axes = []
        for port in binding.file.inputs:
            leaf = binding.places[port.name]
            if torch.is_tensor(tensor := example.leaves[leaf]):
                for axis, (dim, size) in enumerate(zip(declared_shape(port) or (), tensor.shape)):
                    if isinstance(dim, str):
                        self.axes.append(Axis(leaf, axis, dim, size))
        self.ranges = declared_ranges(dynamic_shapes, example, binding.module)
        self.free: Sizes = {}
        self.formulas: dict[str, Any] = {}
        self.find_free_sizes()
        recorded = metadata(
            binding.file.graph, "pkg.torch.export.ExportedProgram.range_constraints"
        )
        self.recorded_bounds = sorted(
            {
                int(n)
                for pair in re.findall(r"VR\[(\w+), (\w+)\]", recorded)
                for n in pair
                if n.isdigit()
            }
        )

    @property
    def can_leave_ranges(self) -> bool:
        return all(bound <= LARGEST_TRIED_BOUND for bound in self.recorded_bounds)

    def find_free_sizes(self) -> None:
        parsed = {axis.name: parse_size(axis.name) for axis in self.axes}
        for axis in self.axes:
            if parsed[axis.name].is_Symbol:
                self.free.setdefault(axis.name, axis.size)
        for axis in self.axes:
            formula = parsed[axis.name]
            if formula.is_Symbol:
                continue
            unknown = [s for s in formula.free_symbols if s.name not in self.free]
            # Keep to the user's "2*half", but not to the exporter's "4*s0", which may be a fault.
            if len(unknown) == 1 and unknown[0].name in self.ranges:
                solutions = sympy.solve(formula.subs(self.known(self.free)) - axis.size, unknown[0])
                self.free.update({unknown.pop().name: int(x) for x in solutions[:1]})
            if not unknown and formula.subs(self.known(self.free)) == axis.size:
                self.formulas[axis.name] = formula
            else:
                self.free.setdefault(axis.name, axis.size)
        # A mask that is as long as a cache and the new tokens together stays so.
        for a, b, total in itertools.permutations(self.distinct_axes()[:12], 3):
            is_sum = a.size + b.size == total.size and len({a.leaf, b.leaf, total.leaf}) == 3
            is_mask = not self.example.leaves[total.leaf].is_floating_point() and total.axis > 0
            if (
                is_sum
                and is_mask
                and a.axis > 0 < b.axis
                and {a.name, b.name, total.name} <= self.free.keys()
            ):
                del self.free[total.name]
                self.formulas[total.name] = sympy.Symbol(a.name) + sympy.Symbol(b.name)

    def distinct_axes(self) -> list[Axis]:
        return [next(a for a in self.axes if a.name == name) for name in self.free]

    @staticmethod
    def known(sizes: Sizes) -> dict[Any, int]:
        return {sympy.Symbol(name): size for name, size in sizes.items()}

    def bounds(self, name: str) -> tuple[int, Any]:
        keys = [name, *((a.leaf, a.axis) for a in self.axes if a.name == name)]
        given = [self.ranges[key] for key in keys if key in self.ranges] or [(1, math.inf)]
        return max(least for least, _ in given), min(most for _, most in given)

    def shapes(self, sizes: Sizes) -> Shapes | None:
        """With each size moved into its range. None if a formula then leaves its own."""
        values = {
            n: min(max(size, self.bounds(n)[0]), self.bounds(n)[1]) for n, size in sizes.items()
        }
        for name, formula in self.formulas.items():
            values[name] = int(formula.subs(self.known(values)))
            if not self.bounds(name)[0] <= values[name] <= self.bounds(name)[1]:
                return None
        shapes = {a.leaf: list(self.example.leaves[a.leaf].shape) for a in self.axes}
        for axis in self.axes:
            # Axes that differ in the example cannot be one size, whatever they are called.
            is_misnamed = self.free.get(axis.name, axis.size) != axis.size
            offset = axis.size - self.free[axis.name] if is_misnamed else 0
            shapes[axis.leaf][axis.axis] = max(values[axis.name] + offset, 1)
        return {leaf: tuple(shape) for leaf, shape in shapes.items()}

    def tied(self, sizes: Sizes) -> Sizes:
        """Sizes that are equal in the example are made equal again."""
        first: dict[int, int] = {}
        return {name: first.setdefault(self.free[name], size) for name, size in sizes.items()}

    def aligned_with(self, name: str) -> list[str]:
        """The size, and those that equal it on the same axis of the example's other inputs.

        They become 1 together. A module may broadcast a mask of one row without being meant to.
        """
        places = {(a.axis, a.size) for a in self.axes if a.name == name}
        others = [a.name for a in self.axes if (a.axis, a.size) in places and a.name in self.free]
        return [name, *others]

    def proposals(self, *, is_cheap: bool) -> Iterator[list[Sizes]]:
        """Sizes to try, the likeliest to show a fault first.

        Each list holds one proposal, and then its fallbacks in case the module refuses it.
        """
        free = self.free
        if not free:
            return
        leading = {a.name for a in self.axes if a.axis == 0}

        def together(change: Any) -> list[Sizes]:
            sizes = {name: change(size, k) for k, (name, size) in enumerate(free.items())}
            only_leading = {name: sizes[name] if name in leading else free[name] for name in free}
            return [sizes, self.tied(sizes), only_leading]

        def alone(name: str, *choices: int) -> list[Sizes]:
            twins = [other for other in free if free[other] == free[name]]
            return [
                {**free, **dict.fromkeys(names, n)}
                for n in choices
                for names in (self.aligned_with(name) if n == 1 else [name], twins)
            ]

        yield together(lambda size, k: size + 1 + 2 * k)
        yield together(lambda size, k: 1)
        yield together(lambda size, k: size * (2 + (k % 2 if is_cheap else 0)))
        yield together(lambda size, k: max(size // 2 - k % 2, 2))
        for name, size in free.items():
            yield alone(name, size + 1, size + 2, size * 2)
            yield alone(name, 1, 2, 3)
        if not is_cheap:
            return
        yield together(lambda size, k: size + 2 + 4 * k)
        for name, size in free.items():
            yield alone(name, max(size * 4, 70) + 1, size * 12, size * 3 + 1)
        # Just beyond a range that the exporter recorded, the module may take another branch.
        for bound, (name, size) in itertools.product(self.recorded_bounds, free.items()):
            if 2 < bound <= LARGEST_TRIED_BOUND:
                yield alone(name, bound + 1 if bound >= size else bound - 1)
        for name, size in free.items():
            for choices in ((size - 1,), (2,), (3,), (size + 2,), (size * 2,), (size * 100, 600)):
                yield alone(name, *choices)
