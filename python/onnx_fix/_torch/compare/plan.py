"""Which inputs are derived from the example, in which order, and how many."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import torch

from onnx_fix._torch.compare.reference import Case, Reference, Resizer, Skipped
from onnx_fix._torch.compare.sizes import Size
from onnx_fix._torch.containers.generation import generation_inputs
from onnx_fix._torch.inputs import Inputs

# Unless the user says otherwise, inputs are added until their runs have done this much work.
WORK_BUDGET = 1 << 29
FEWEST_INPUTS, MOST_INPUTS = 3, 80
# The most for one run at the end of a range or of a table, where no evidence points.
EDGE_WORK = 1 << 26


def table_lengths(module: Any) -> list[int]:
    """The sizes of the tensors that code may slice by a length, which a layer's weights are not."""
    tables = []
    for part in module.modules() if isinstance(module, torch.nn.Module) else ():
        if isinstance(part, torch.nn.Embedding):
            tables.append(part.weight[:, :0])
        elif not type(part).__module__.startswith("torch.nn."):
            held = (*part.parameters(False), *part.buffers(False), *vars(part).values())
            tables += [x for x in held if torch.is_tensor(x) and x.dim() > 0]
    return sorted({max(x.shape) for x in tables}, reverse=True)[:4]


class Plan:
    def __init__(self, reference: Reference, resizer: Resizer, most_inputs: int | None) -> None:
        self.reference, self.resizer, self.most_inputs = reference, resizer, most_inputs
        self.sizes, self.deriver = resizer.sizes, resizer.deriver
        self.given = len(reference.cases)
        # One run may cost this much. It ends a loop that never converges.
        self.limit = 64 * reference.example.work + EDGE_WORK
        # The sizes that were never changed, though the module might have taken that.
        self.unvaried: list[Size] = []

    @property
    def is_capped(self) -> bool:
        return self.most_inputs is not None and len(self.reference.cases) >= self.most_inputs

    def is_spent(self, spent_before: int) -> bool:
        if self.most_inputs is not None:
            return self.is_capped
        count = len(self.reference.cases) - self.given + 1
        is_dear = self.reference.spent - spent_before >= WORK_BUDGET
        return count >= MOST_INPUTS or (count >= FEWEST_INPUTS and is_dear)

    def groups(self) -> Iterator[tuple[Iterable[Inputs | Skipped], int]]:
        """Of each group, the first input that the module takes is used."""
        sizes, resized, limit = self.sizes, self.resizer.inputs, self.limit
        first = sizes.first_proposals()
        # A costly module gets few inputs, so the first two change sizes and values at once.
        for k, proposals in enumerate(itertools.islice(first, 2)):
            yield resized(proposals, limit, redraws=k == 0), limit
        by_size = (resized(p, limit) for p in itertools.chain(first, sizes.later_proposals()))
        by_value = ([inputs] for inputs in self.values())
        edge_limit = max(EDGE_WORK, 2 * self.reference.example.work)
        edges = sizes.edges(table_lengths(self.reference.eager.module))
        at_edges = itertools.chain(self.resizer.empty(), (resized(p, edge_limit) for p in edges))
        for turn, (a, b) in enumerate(itertools.zip_longest(by_value, by_size)):
            yield from ((group, limit) for group in (a, b) if group is not None)
            if turn > 5 and (edge := next(at_edges, None)) is not None:
                yield edge, edge_limit
        yield from ((edge, edge_limit) for edge in at_edges)

    def values(self) -> Iterator[Inputs]:
        values = self.deriver.other_values()
        yield from itertools.islice(values, 3)
        if self.reference.survey.tested:
            # Runtimes differ in which operators pass a NaN on to a later test.
            is_unlikely = not self.reference.tests_an_input_for_nan
            yield from (replace(x, is_unlikely=is_unlikely) for x in self.deriver.not_finite())
        yield from values

    def run(self) -> None:
        reference = self.reference
        for group in generation_inputs(self.resizer, self.limit):
            if not self.is_capped:
                reference.first_accepted(group, self.limit)
        self.given = len(reference.cases)
        spent_before = reference.spent - reference.example.work
        for group, limit in self.groups():
            if self.is_spent(spent_before):
                break
            reference.first_accepted(group, limit)
        # Whatever it costs, every dynamic size is changed once.
        for size in self.sizes.free:
            derived = (case.inputs for case in reference.cases if case.inputs.is_derived)
            if all(self.sizes.of(x).get(size, -1) == size.example for x in derived):
                group = self.resizer.inputs(self.sizes.changes_of(size), self.limit)
                result: Case | Skipped = Skipped.UNTRIED
                if not self.is_capped:
                    result = reference.first_accepted(group, self.limit)
                self.unvaried += [size] if result is Skipped.UNTRIED else []
