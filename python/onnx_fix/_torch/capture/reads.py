"""What Python reads out of tensors during a TorchScript trace. The trace keeps each as a constant.

These are the places of the TracerWarnings, together with what each value depends on. In a trace a
size is a tensor too, so one mechanism sees conditions on sizes and on values.
"""

from __future__ import annotations

import contextlib
import io
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from onnx_fix._torch import private
from onnx_fix._torch.inputs import Inputs, is_number, is_plain_tensor, tensors_in
from onnx_fix._torch.source import Place, converting_frame, later_comparisons

TRUTHS = frozenset(["bool", "is_nonzero", "equal", "allclose", "contains"])
NUMBERS = frozenset(["int", "float", "index", "complex", "item", "tolist", "numpy", "array"])
# These copy the tensors in a list into a new constant.
CONSTRUCTORS = frozenset(["tensor", "as_tensor", "new_tensor"])
COMPARISONS = frozenset(["lt", "le", "gt", "ge", "eq", "ne"])
SIZES = frozenset(["shape", "size", "numel"])
MOST_REMEMBERED = 16


@dataclass(frozen=True)
class Origin:
    """What a tensor was computed from."""

    # Whether it depends on the elements of an input, and not only on sizes.
    is_data: bool = False
    # The Python numbers that went into it, the latest first. One may be a threshold.
    constants: tuple[float, ...] = ()
    # The difference between the two sides of the last comparison of single numbers.
    gap: float | None = None


@dataclass(frozen=True)
class Site:
    place: Place
    # Several reads on one line are told apart by their instruction, and then by the comparison.
    offset: int
    test: int | None = None


@dataclass(frozen=True)
class Read:
    value: Any
    origin: Origin


Reads = dict[Site, list[Read]]


class ReadWatcher(TorchFunctionMode):
    def __init__(
        self, inputs: list[torch.Tensor], wanted: Counter[Site] | None, *, sizes_only: bool
    ) -> None:
        """The trace ends once each site has been read as often as `wanted` says."""
        super().__init__()
        self.wanted, self.sizes_only = wanted, sizes_only
        self.reads: Reads = defaultdict(list)
        self.origins = WeakIdKeyDictionary()
        self.is_check: dict[Place, bool] = {}
        for tensor in inputs:
            self.origins[tensor] = Origin(is_data=True)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(func, "__name__", "")
        name = func.__self__.__name__ if name == "__get__" else name.strip("_")
        is_recorded = not self.sizes_only or name in SIZES or name == "len"
        with contextlib.nullcontext() if is_recorded else private.untraced():
            result = func(*args, **(kwargs or {}))
        operands = list(tensors_in((args, kwargs)))
        origin = self.origin_of(name, args, operands)
        # Without its underscores `float(x)` has the name of `x.float()`. A traced len is a tensor.
        if name == "len" or (name in TRUTHS | NUMBERS and not torch.is_tensor(result)):
            self.note(name, result, origin)
            if self.wanted and all(len(self.reads.get(s, ())) >= n for s, n in self.wanted.items()):
                raise TraceEndedError
        elif name in CONSTRUCTORS and (copied := list(tensors_in(lists_in(args)))):
            self.note(name, [x.tolist() for x in copied], self.origin_of(name, (), copied))
        for tensor in tensors_in(args[0] if name == "setitem" else result):
            self.origins[tensor] = origin
        return result

    def origin_of(self, name: str, args: Any, operands: list[torch.Tensor]) -> Origin:
        if name in SIZES or name == "len":
            return Origin()
        if name.endswith("_like") or name.startswith("new_"):
            operands = operands[1:]
        elif name in ("to", "type_as", "expand_as", "view_as"):
            operands = operands[:1]
        known = [self.origins[x] for x in operands if x in self.origins]
        constants = [x for x in args if is_number(x)]
        gap = next((origin.gap for origin in known if origin.gap is not None), None)
        if name in COMPARISONS and len(args) == 2:
            sides = [single_number(x) for x in args]
            # A threshold may also be a tensor, which no input has gone into.
            held = [
                side for x, side in zip(args, sides) if torch.is_tensor(x) and x not in self.origins
            ]
            constants += [side for side in held if side is not None]
            gap = None if sides[0] is None or sides[1] is None else sides[0] - sides[1]
        constants += [c for origin in known for c in origin.constants]
        latest = tuple(dict.fromkeys(constants))[:MOST_REMEMBERED]
        return Origin(any(origin.is_data for origin in known), latest, gap)

    def note(self, name: str, value: Any, origin: Origin) -> None:
        frame = converting_frame()
        if frame is None:
            return
        place = Place(frame.f_code.co_filename, frame.f_lineno)
        if place not in self.is_check:
            self.is_check[place] = place.only_checks()
        if self.is_check[place]:
            return
        site = Site(place, frame.f_lasti)
        if name in TRUTHS or isinstance(value, bool):
            self.reads[site].append(Read(bool(value), origin))
            return
        number = single_number(value)
        digest = value.tobytes() if hasattr(value, "tobytes") else repr(value)
        # What Python does with it is out of sight, but the numbers in the function are a hint.
        literals = tuple(filter(is_number, frame.f_code.co_consts))
        hinted = Origin(origin.is_data, (*origin.constants, *literals))
        self.reads[site].append(Read(hash(digest), hinted))
        if number is None:
            return
        # The number may change and leave the result alone, until it crosses a threshold.
        tests = later_comparisons(frame)
        if name == "len":
            tests.append((bool, 0))
        for k, (test, limit) in enumerate(tests):
            tested = Origin(origin.is_data, (limit, *origin.constants), number - limit)
            self.reads[replace(site, test=k)].append(Read(test(number), tested))


def lists_in(args: Any) -> list[Any]:
    return [x for x in args if isinstance(x, (list, tuple))]


def single_number(value: Any) -> float | None:
    if is_plain_tensor(value) and not value.is_complex() and all(n == 1 for n in value.shape):
        value = value.item()
    return float(value) if is_number(value) else None


class TraceEndedError(Exception):
    """Leaves the exporter before it translates anything."""


class Watched(torch.nn.Module):
    def __init__(
        self, module: Any, inputs: Inputs, wanted: Counter[Site] | None, *, sizes_only: bool
    ) -> None:
        super().__init__()
        self.module, self.inputs, self.wanted = module, inputs, wanted
        self.sizes_only = sizes_only
        self.reads: Reads = {}
        self.training = getattr(module, "training", False)

    def forward(self, *given: torch.Tensor) -> None:
        traced = iter(given)
        leaves = [next(traced) if is_traced(x) else x for x in self.inputs.leaves]
        args, kwargs = self.inputs.rebuilt(leaves)
        # A Python number that the file lacks is a setting, and is meant to be frozen.
        pairs = zip(leaves, self.inputs.leaves)
        tensors = [x for x, leaf in pairs if torch.is_tensor(leaf)]
        watcher = ReadWatcher(tensors, self.wanted, sizes_only=self.sizes_only)
        self.reads = watcher.reads
        with watcher:
            self.module(*args, **kwargs)
        raise TraceEndedError


def is_traced(leaf: Any) -> bool:
    return torch.is_tensor(leaf) or is_number(leaf)


def distinct_reads(reads: Reads) -> Counter[Site]:
    """For each site, the number of reads after which a loop only repeats its sizes."""
    return Counter(
        {
            site: len(found)
            if any(read.origin.is_data for read in found)
            else max(map(found.index, found)) + 1
            for site, found in reads.items()
        }
    )


def trace_reads(
    module: Any, inputs: Inputs, wanted: Counter[Site] | None, *, sizes_only: bool
) -> tuple[Reads, bool]:
    """The reads of one trace, as far as it gets, and whether it got to its end.

    It is an export, since code may ask if it is being exported. Most of its cost is the recording
    of a graph that nobody reads, so with `sizes_only` the tracer sees only the calls for sizes.
    """
    watched = Watched(module, inputs, wanted, sizes_only=sizes_only)
    given = tuple(torch.as_tensor(x).detach().clone() for x in inputs.leaves if is_traced(x))
    preserve = torch.onnx.TrainingMode.PRESERVE
    is_complete = False
    try:
        torch.onnx.export(watched, given, io.BytesIO(), dynamo=False, training=preserve)
    except Exception as error:
        is_complete = isinstance(error, TraceEndedError)
    return dict(watched.reads), is_complete
