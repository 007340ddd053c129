"""The state of the symbolic trace that is running."""

from __future__ import annotations

import contextvars
import inspect
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any

import sympy
import torch

from onnx_fix._torch.capture.guards import GuardRecorder
from onnx_fix._torch.capture.symbolic.account import Entry, Kind, Site
from onnx_fix._torch.capture.symbolic.aliases import Aliases
from onnx_fix._torch.capture.symbolic.facts import Facts
from onnx_fix._torch.inputs import Inputs
from onnx_fix._torch.source import OWN_FOLDER, TORCH_FOLDER, Place, is_standard

if TYPE_CHECKING:
    from onnx_fix._torch.capture.symbolic.regions import Region

# The functions that the module's code runs under, and the packages that the exporter runs.
OUTERMOST = ("traced_forward", "export_symbolically")
TOOLS = re.compile(r"-packages[/\\](onnx|sympy|numpy)")
OUTSIDE = "move that part out of the module, and run it before or after the file"


class UnsupportedError(BaseException):
    """The module does what a graph cannot. It is no Exception, lest the module swallow it."""

    def __init__(self, what: str, step: str = OUTSIDE, place: Place | None = None) -> None:
        super().__init__(what)
        self.what, self.step, self.place = what, step, place or users_place(callers())


class RestartError(BaseException):
    """The trace has to be made again, with more code rewritten or an operator avoided."""


def callers() -> Iterator[tuple[FrameType, int]]:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        yield frame, frame.f_lineno


def users_place(frames: Iterable[tuple[FrameType, int]]) -> Place | None:
    """The first line in the module's code, which may be a library's, or else in a layer's."""
    layer = None
    for frame, line in frames:
        file = frame.f_code.co_filename
        if file.startswith(OWN_FOLDER) and frame.f_code.co_name in OUTERMOST:
            return layer
        if file.startswith(TORCH_FOLDER):
            layer = Place(file, line) if frame.f_code.co_name == "forward" else layer
        elif not (
            file.startswith((OWN_FOLDER, "<eval_with_key>"))
            or is_standard(file)
            or TOOLS.search(file)
        ):
            return Place(file, line)
    return None


class Trace:
    def __init__(self, environment: Any, example: Inputs, samples: Sequence[Inputs]) -> None:
        self.facts, self.aliases = Facts(environment), Aliases()
        self.recorder = GuardRecorder(example)
        self.samples = [sample for sample in samples if sample.places == example.places]
        self.entries: list[Entry] = []
        self.serials = itertools.count()
        # Every mark reads it, so that PyTorch takes none for a constant.
        self.token = torch.empty(())
        # The symbolic branches and loops that are open, the outermost first.
        self.regions: list[Region] = []
        # Each gives the exceptions that an open `try` catches.
        self.handlers: list[Callable[[], Any]] = []
        # The symbols that stand for truth values. They are never guessed.
        self.truths: set[Any] = set()
        # For a symbol that has only a few values: its SymInt, and those values.
        self.few_values: dict[Any, tuple[Any, list[int]]] = {}
        # For a size that broadcasting gave, the sizes that it came from.
        self.broadcast_from: dict[Any, set[Any]] = {}
        # The numbers that were formatted into text.
        self.spelled: list[Any] = []
        # What is called in place of a function, by the id of that function.
        self.stand_ins: dict[int, Any] = {}
        # Whether the module is still running, and the depth of operators that are being traced.
        self.is_running, self.operators = True, 0

    def catches(self, kind: type[BaseException]) -> bool:
        return any(issubclass(kind, kinds()) for kinds in self.handlers)

    def refuse_stale(self, tensors: Iterable[torch.Tensor]) -> None:
        if any(map(self.aliases.is_stale, tensors)):
            raise UnsupportedError(
                "reads a tensor that another name has changed in place for some inputs only",
                "write `x = x + y` in place of `x += y`, or clone the tensor first",
            )

    def holds_for_given_inputs(self, condition: Any) -> bool:
        """False too if it depends on a tensor's elements."""
        guard = self.recorder.guard(Place("", 0), condition, self.facts.environment)
        return self.facts.at_example(condition) is sympy.true and (
            guard is None or all(guard.holds(guard.values(sample)) for sample in self.samples)
        )

    def note(
        self,
        kind: Kind,
        text: str = "",
        *,
        site: Site | None = None,
        place: Place | None = None,
        condition: Any = None,
        **details: Any,
    ) -> None:
        place = place or place_of(site) or users_place(callers())
        if place is None:
            return
        guard = None
        if condition is not None:
            guard = self.recorder.guard(place, condition, self.facts.environment)
        self.entries.append(Entry(kind, place, text, site, guard=guard, **details))


def place_of(site: Site | None) -> Place | None:
    return Place(*site[:2]) if site and not site[0].startswith(OWN_FOLDER) else None


# Other threads may run rewritten functions too, and see no trace.
TRACE: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("trace", default=None)


def current() -> Trace:
    trace = TRACE.get()
    assert trace is not None
    return trace
