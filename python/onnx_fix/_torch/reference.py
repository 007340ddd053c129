"""The inputs of a comparison, each with what the module returns for it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from onnx_fix._torch.calls import Call, CallWatcher, tensors_in
from onnx_fix._torch.derive import derived_inputs
from onnx_fix._torch.eager import Eager
from onnx_fix._torch.inputs import Inputs
from onnx_fix._torch.interface import NotComparableError
from onnx_fix._torch.progress import show_progress
from onnx_fix._torch.sensitivity import Sensitivity, distance
from onnx_fix._torch.sizes import DynamicSizes

# Unless the user says otherwise, the runs of a comparison together read and write about this many
# elements. Counting elements, and not seconds, gives the same inputs on every machine.
WORK_BUDGET = 1 << 30
FEWEST_INPUTS, MOST_INPUTS = 5, 64


@dataclass(eq=False)
class Case:
    inputs: Inputs
    outputs: list[torch.Tensor]
    sensitivity: Sensitivity | None = None


def are_identical(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and (torch.equal(a, b) or not distance(a, b).any())


def is_finite(outputs: list[torch.Tensor]) -> list[bool]:
    return [x.element_size() < 2 or bool(x.isfinite().all()) for x in outputs]


class Reference:
    """Runs the module. The example shows what a run costs, and whether the module is random."""

    def __init__(self, eager: Eager, example: Inputs) -> None:
        self.eager = eager
        self.work = 0
        self.used_leaves: set[int] = set()
        self.refused = 0
        # Whether `cases` went through every derived input, with none left out for its cost.
        self.has_tried_all = False
        try:
            self.example = Case(example, eager.run(example))
        except Exception as error:
            raise NotComparableError(f"the module raises {error!r} on the example") from error
        self.survey()
        self.is_cheap = self.work * MOST_INPUTS * 16 < WORK_BUDGET
        self.random_outputs = self.find_random_outputs()

    def survey(self) -> None:
        """Counts the elements that the module touches, and notes which inputs it reads."""
        args, kwargs = self.example.inputs.arguments()
        places = [k for k, x in enumerate(self.example.inputs.leaves) if torch.is_tensor(x)]
        place_of = {id(x): place for x, place in zip(tensors_in((args, kwargs)), places)}

        def see(call: Call, args: Any, kwargs: Any, result: Any) -> None:
            read = tensors_in((args, kwargs))
            self.used_leaves.update(place_of[id(x)] for x in read if id(x) in place_of)
            self.work += sum(x.numel() for x in read + tensors_in(result))

        with self.eager.calling(), CallWatcher(self.eager.module, see):
            self.eager.module(*args, **kwargs)

    def find_random_outputs(self) -> set[int]:
        """A cheap module gets many seeds, since a random index or truth value may well repeat."""
        outputs = self.example.outputs
        found = set()
        for seed in range(1, 9 if self.is_cheap else 2):
            again = self.eager.run(self.example.inputs, seed=seed)
            found |= {k for k, pair in enumerate(zip(outputs, again)) if not are_identical(*pair)}
        if not found:
            return found
        # A parallel sum varies even with the same seed. That is rounding, and not randomness.
        same_seed = self.eager.run(self.example.inputs)
        return {
            k
            for k in found
            if are_identical(outputs[k], same_seed[k]) or not is_near(outputs[k], same_seed[k])
        }

    def depends_on_earlier_calls(self) -> bool:
        """Whether a call leaves something behind that changes the next one's result."""
        first = self.example
        if not self.eager.has_state:
            return False
        try:
            outputs = self.eager.run(first.inputs, after=first.inputs)
        except Exception:  # The module is not meant to be called twice.
            return False
        pairs = [
            p for k, p in enumerate(zip(first.outputs, outputs)) if k not in self.random_outputs
        ]
        return not all(is_near(*pair) for pair in pairs)

    def cases(
        self, samples: Iterable[Inputs], sizes: DynamicSizes, limit: int | None
    ) -> Iterator[Case]:
        given = [self.example]
        for sample in itertools.islice(samples, None if limit is None else limit - 1):
            try:
                given.append(Case(sample, self.eager.run(sample)))
            except Exception as error:
                raise NotComparableError(
                    f"the module raises {error!r} on {sample.label}"
                ) from error
        yield from given
        if limit is None:
            affordable = min(max(WORK_BUDGET // max(self.work, 1), FEWEST_INPUTS), MOST_INPUTS)
            limit = len(given) - 1 + affordable
        tried = [case.inputs for case in given]
        count = len(given)
        for group in derived_inputs(self.example.inputs, sizes, is_cheap=self.is_cheap):
            if count >= limit:
                return
            show_progress(f"running the module on input {count + 1} of at most {limit}")
            if case := self.first_accepted(group, tried):
                count += 1
                yield case
        self.has_tried_all = self.is_cheap

    def first_accepted(self, group: Iterator[Inputs], tried: list[Inputs]) -> Case | None:
        for inputs in group:
            if any(map(inputs.equals, tried)):
                continue
            tried.append(inputs)
            try:
                outputs = self.eager.run(inputs)
            except Exception:  # A module refuses an input with any type of error.
                self.refused += 1
                continue
            # A new NaN or infinity means that the input is outside the module's domain.
            if all(
                now or not was
                for now, was in zip(is_finite(outputs), is_finite(self.example.outputs))
            ):
                return Case(inputs, outputs)
            self.refused += 1
        return None


def is_near(a: torch.Tensor, b: torch.Tensor) -> bool:
    if a.shape != b.shape or not a.is_floating_point():
        return are_identical(a, b)
    tolerance = max(torch.finfo(a.dtype).eps * 8, 2e-4)
    return bool(torch.allclose(a.double(), b.double(), tolerance, tolerance, equal_nan=True))
