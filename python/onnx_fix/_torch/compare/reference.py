"""The inputs of a comparison, each with what the module returns for it."""

from __future__ import annotations

import contextlib
import enum
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import torch

from onnx_fix._torch.compare.derive import Deriver
from onnx_fix._torch.compare.eager import Eager
from onnx_fix._torch.compare.meter import WORK_OF_A_CALL, Meter, StoppedError
from onnx_fix._torch.compare.sensitivity import Sensitivity, is_near
from onnx_fix._torch.compare.sizes import DynamicSizes, Sizes
from onnx_fix._torch.containers.arguments import with_length
from onnx_fix._torch.findings import NotComparableError, brief
from onnx_fix._torch.inputs import Inputs
from onnx_fix._torch.progress import show_progress

MOST_INPUT_ELEMENTS = 1 << 25
# A run that takes this much work is not repeated without a reason.
COSTLY_WORK = 1 << 26
# The most for the runs that look for what a first call sets up.
SET_UP_WORK = 1 << 28


class Skipped(enum.Enum):
    # The module raises on the input, or its result is no longer finite.
    REFUSED = enum.auto()
    # Running it would have cost too much, or have risked the process.
    UNTRIED = enum.auto()


@dataclass(eq=False)
class Case:
    inputs: Inputs
    outputs: list[torch.Tensor]
    work: int
    # The outputs that change with PyTorch's seed, and those whose shape does.
    random: set[int] = field(default_factory=set)
    shapeless: set[int] = field(default_factory=set)
    sensitivity: Sensitivity | None = None
    # An axis has shrunk to 0 or 1.
    is_degenerate: bool = False

    def telling_outputs(self) -> set[int]:
        """Those on which a wrong file could differ."""
        vague = self.sensitivity.vague if self.sensitivity else set()
        return {
            k
            for k, x in enumerate(self.outputs)
            if k not in self.random | vague
            and not (x.numel() and x.element_size() > 1 and x.isnan().all())
        }


def is_finite(outputs: list[torch.Tensor]) -> list[bool]:
    return [x.element_size() < 2 or bool(x.isfinite().all()) for x in outputs]


def differs(outputs: list[torch.Tensor], case: Case) -> bool:
    return len(outputs) != len(case.outputs) or not all(map(is_near, outputs, case.outputs))


@contextlib.contextmanager
def given_input(inputs: Inputs) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise NotComparableError(f"on {inputs.label} the module raises {brief(error)}") from error


class Reference:
    """Runs the module, and keeps the cases."""

    def __init__(self, eager: Eager, example: Inputs) -> None:
        self.eager = eager
        self.cases: list[Case] = []
        self.tried: list[tuple[Inputs, Case | Skipped]] = []
        self.spent = 0
        # Whether a result depends on a draw of `random` or NumPy, which a capture freezes.
        self.freezes_a_draw = False
        # Whether the example gives other results right after a call with these inputs.
        self.changes_example: dict[Inputs, bool] = {}
        with given_input(example):
            outputs, self.survey = eager.first_run(example)
        self.example = self.add(Case(example, outputs, self.survey.work))
        places = {id(x): k for k, x in enumerate(self.survey.inputs) if torch.is_tensor(x)}
        self.used_leaves = {k for key, k in places.items() if key in self.survey.read}
        self.tests_an_input_for_nan = bool(places.keys() & self.survey.tested)

    def count(self, outcome: Skipped) -> int:
        return sum(result is outcome for _, result in self.tried)

    def add_given(self, inputs: Inputs) -> Case:
        meter = Meter(self.eager.snapshot)
        with given_input(inputs):
            outputs = self.eager.run(inputs, meter)
        return self.add(Case(inputs, outputs, meter.work))

    def add(self, case: Case) -> Case:
        drew_tensors, drew_numbers = self.eager.drew_tensors, self.eager.drew_numbers
        # A random index or truth value may well repeat, so a cheap module gets many seeds.
        seeds = range(1, 9 if case.work < 1 << 22 else 2)
        for seed in seeds if drew_tensors else ():
            again = self.eager.run(case.inputs, seeds=(seed, 0))
            for k, (a, b) in enumerate(zip(case.outputs, again)):
                case.random |= set() if is_near(a, b, tolerance=0) else {k}
                case.shapeless |= set() if a.shape == b.shape else {k}
            if len(case.random) == len(case.outputs) and seed > 1:
                break
        if drew_numbers and not self.cases:
            runs = (self.eager.run(case.inputs, seeds=(0, seed)) for seed in seeds)
            self.freezes_a_draw = any(not all(map(is_near, case.outputs, run)) for run in runs)
        self.cases.append(case)
        self.tried.append((case.inputs, case))
        self.spent += case.work
        return case

    def is_large(self, inputs: Inputs) -> bool:
        return inputs.elements() > 16 * self.example.inputs.elements()

    def attempt(self, inputs: Inputs, limit: float) -> Case | Skipped:
        """Runs a made-up input, unless that has been done."""
        for earlier, result in self.tried:
            if result is not Skipped.UNTRIED and inputs.equals(earlier):
                return result
        show_progress(f"running the module on input {len(self.cases) + 1}")
        meter = None
        try:
            with self.eager.metering(limit, foresees=self.is_large(inputs)) as meter:
                case = Case(inputs, self.run_as_history(inputs, meter), meter.work)
            axes = zip(sum(inputs.shapes(), ()), sum(self.example.inputs.shapes(), ()))
            case.is_degenerate = any(new < min(old, 2) for new, old in axes)
            # A new NaN or infinity means that the input is outside the module's domain.
            pairs = zip(is_finite(case.outputs), is_finite(self.example.outputs))
            if all(now or not was for now, was in pairs):
                return self.add(case)
            result = Skipped.REFUSED
        except (StoppedError, MemoryError):
            result = Skipped.UNTRIED
        except Exception:  # A module refuses an input with any type of error.
            result = Skipped.REFUSED
        self.spent += meter.work if meter else 0
        self.tried.append((inputs, result))
        return result

    def run_as_history(self, inputs: Inputs, meter: Meter) -> list[torch.Tensor]:
        """A run that `depends_on_earlier_calls` would repeat is followed by the example at once."""
        eager, example = self.eager, self.example.inputs
        is_first_alike = inputs.shapes() == example.shapes() and all(
            case.inputs.shapes() != example.shapes() for case in self.cases[1:]
        )
        if not (eager.has_state and is_first_alike):
            return eager.run(inputs, meter)
        with eager.calling():
            seeded = eager.random_states()
            outputs = eager.call(inputs, meter)
            # Seeding again would hide that this call drew numbers.
            if eager.random_states() == seeded:
                with contextlib.suppress(Exception):
                    again = eager.call(example, eager.write_watcher())
                    self.changes_example[inputs] = differs(again, self.example)
        return outputs

    def first_accepted(self, group: Iterable[Inputs | Skipped], limit: float) -> Case | Skipped:
        """The inputs after the first are fallbacks, in case the module refuses it."""
        outcome, too_many = Skipped.REFUSED, math.inf
        for inputs in group:
            if isinstance(inputs, Skipped):
                outcome = inputs
            elif inputs.elements() < too_many:
                result = self.attempt(inputs, limit)
                if isinstance(result, Case):
                    return result
                if result is Skipped.UNTRIED:
                    outcome, too_many = result, inputs.elements()
        return outcome

    def is_set_up_by_example(self) -> bool:
        """Whether a first call leaves something that serves the example too, but changes others.

        A detector so keeps the strides that it infers from its first image.
        """
        example, spent = self.example, 0

        def differs_later(case: Case) -> bool:
            with contextlib.suppress(Exception):  # The module is not meant to be called twice.
                watcher = self.eager.write_watcher()
                outputs = self.eager.run(case.inputs, watcher, after=[example.inputs])
                return differs(outputs, case)
            return False

        for case in self.cases[1:] if self.eager.has_state else ():
            is_resized = case.inputs.shapes() != example.inputs.shapes()
            if is_resized and not case.random and spent + case.work + example.work < SET_UP_WORK:
                spent += case.work + example.work
                if differs_later(case):
                    return not differs_later(example)
        return False

    def depends_on_earlier_calls(self) -> bool:
        """Whether a call leaves something behind that changes a later one's result.

        The last run also shows state that is out of the snapshot's reach, as in an iterator.
        """
        first = self.example
        if not self.eager.has_state and first.work > COSTLY_WORK:
            return False
        others = sorted(
            self.cases[1:], key=lambda case: case.inputs.shapes() != first.inputs.shapes()
        )
        histories = [[first.inputs], *([case.inputs] for case in others[:2])]
        if first.work > COSTLY_WORK:
            histories = histories[1:2] or histories
        for history in histories if self.eager.has_state else [[]]:
            if history and history[0] in self.changes_example:
                if self.changes_example[history[0]]:
                    return True
                continue
            try:
                outputs = self.eager.run(first.inputs, self.eager.write_watcher(), after=history)
            except Exception:  # The module is not meant to be called twice.
                continue
            if differs(outputs, first):
                return True
        return False


class Resizer:
    """Turns proposed sizes into inputs."""

    def __init__(self, reference: Reference, sizes: DynamicSizes, deriver: Deriver) -> None:
        self.reference, self.sizes, self.deriver = reference, sizes, deriver
        self.made: dict[object, list[Inputs]] = {}

    def inputs(
        self, proposals: Iterable[Sizes], limit: float = math.inf, *, redraws: bool = False
    ) -> Iterator[Inputs | Skipped]:
        """Sizes that would probably cost more than `limit` are not worth starting on."""
        usual = self.sizes.shapes({})
        survey = self.reference.survey
        for shapes in map(self.sizes.shapes, proposals):
            if shapes == usual:
                continue
            elements, before = (sum(map(math.prod, s.values())) for s in (shapes, usual))
            # Most work grows at least as fast as the inputs.
            least_work = (survey.work - survey.calls * WORK_OF_A_CALL) * elements / max(before, 1)
            if elements > max(MOST_INPUT_ELEMENTS, 8 * before) or least_work > 2 * limit:
                yield Skipped.UNTRIED
                continue
            key = tuple(sorted(shapes.items()))
            if key not in self.made:
                self.made[key] = list(self.deriver.resized(shapes, redraws=redraws))
                if past := self.sizes.past:
                    self.made[key] = [
                        with_length(x, self.sizes.of(x)[past]) for x in self.made[key]
                    ]
            yield from self.made[key]

    def empty(self) -> Iterator[list[Inputs]]:
        """Size 0, wherever the user's range has it."""
        for size in self.sizes.free:
            if size.least == 0:
                group = self.inputs(self.sizes.alone(size, 0))
                yield [replace(x, may_fail=True) for x in group if isinstance(x, Inputs)]
