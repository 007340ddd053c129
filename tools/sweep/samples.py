"""The calls that the sweep exports: a few of each operator in PyTorch's test database (OpInfo)."""

import itertools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils import _pytree as pytree

# How many samples of each operator to take, in turn. An interrupted sweep still covers them evenly.
ROUNDS = (torch.float32, torch.float32, torch.float16, torch.int64, torch.float32, torch.float32)
# Operators whose results are not defined, or that do not run on the CPU.
UNDEFINED = ("empty", "resize", "jiterator")
MAX_SAMPLES_READ = 200
MAX_ELEMENTS = 20_000


@dataclass
class Sample:
    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    # Export with every dimension dynamic.
    dynamic: bool = False
    # None is the exporter's default.
    opset: int | None = None

    def tensors(self) -> list[torch.Tensor]:
        return [v for v in pytree.tree_leaves((self.args, self.kwargs)) if torch.is_tensor(v)]

    def describe(self, *, shapes: bool = True) -> str:
        def show(tensor: torch.Tensor) -> str:
            return f"Tensor{list(tensor.shape)}" if shapes else "Tensor"

        return repr(pytree.tree_map_only(torch.Tensor, show, (self.args, self.kwargs)))


def name_of(operator: Any) -> str:
    return str(operator.full_name.removeprefix("nn.functional."))


def samples_of(operator: Any, dtype: torch.dtype) -> Iterator[Sample]:
    if dtype not in operator.supported_dtypes("cpu"):
        return
    stem = f"{name_of(operator)}-{str(dtype).removeprefix('torch.')}"
    torch.manual_seed(0)
    for number, s in enumerate(operator.sample_inputs("cpu", dtype)):
        yield Sample(f"{stem}-{number}", operator.op, (s.input, *s.args), s.kwargs)


def varied(operator: Any, dtype: torch.dtype) -> Iterator[Sample]:
    """An operator's samples in a seeded order, those with arguments not yet seen first."""
    read = itertools.islice(samples_of(operator, dtype), MAX_SAMPLES_READ)
    samples = [s for s in read if sum(t.numel() for t in s.tensors()) <= MAX_ELEMENTS]
    random.Random(name_of(operator) + str(dtype).removeprefix("torch.")).shuffle(samples)
    novel = {s.describe(shapes=False): s for s in samples}
    yield from novel.values()
    yield from (s for s in samples if novel[s.describe(shapes=False)] is not s)


def database() -> list[Any]:
    # Importing it takes seconds, and the probes do not need it.
    from torch.testing._internal import common_methods_invocations as invocations

    # Some entries seed the generator around their call, which an export cannot trace.
    invocations.wrapper_set_seed = lambda function, *args, **kwargs: function(*args, **kwargs)
    return [op for op in invocations.op_db if not any(word in op.name for word in UNDEFINED)]


def opinfo_samples() -> Iterator[Sample]:
    operators = database()
    queues = {(op.full_name, dtype): varied(op, dtype) for op in operators for dtype in set(ROUNDS)}
    for dtype, operator in itertools.product(ROUNDS, operators):
        try:
            sample = next(queues[operator.full_name, dtype], None)
        except Exception as error:  # some generators need SciPy or a GPU
            print(f"{operator.full_name}: no samples: {error!r}")
            continue
        if sample:
            yield sample
