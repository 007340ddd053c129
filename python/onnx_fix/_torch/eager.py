"""Runs the user's module, and leaves it as it was."""

from __future__ import annotations

import contextlib
import copy
import random
import warnings
from collections.abc import Iterator
from typing import Any

import numpy
import torch
from torch.utils import _pytree as pytree

from onnx_fix._torch.inputs import Inputs

# Few modules change a parameter as they run, and a large one must not need twice its memory.
MOST_SAVED_PARAMETERS = 1 << 22


class ModuleState:
    """What a call can change: attributes, the containers among them, and tensors in place."""

    def __init__(self, module: Any) -> None:
        parts = list(module.modules()) if isinstance(module, torch.nn.Module) else []
        is_small = (
            sum(p.numel() for m in parts for p in m.parameters(False)) < MOST_SAVED_PARAMETERS
        )
        containers = [vars(part) for part in parts]
        tensors = []
        for part in parts:
            for value in vars(part).values():
                if isinstance(value, (dict, list)):
                    containers.append(value)
                elif torch.is_tensor(value):
                    tensors.append(value)
            tensors += part.buffers(recurse=False)
            if is_small or getattr(part, "max_norm", None) is not None:
                tensors += part.parameters(recurse=False)
        self.containers: list[tuple[Any, Any]] = [(c, copy.copy(c)) for c in containers]
        self.tensors = [(t, t.detach().clone()) for t in tensors if has_elements(t)]
        self.modes = [(part, part.training) for part in parts if hasattr(part, "training")]

    def has_changed(self) -> bool:
        def contents(container: Any) -> list[int]:
            return list(map(id, container.values() if isinstance(container, dict) else container))

        return any(contents(now) != contents(saved) for now, saved in self.containers) or any(
            not torch.equal(now, saved) for now, saved in self.tensors
        )

    def restore(self) -> None:
        for container, saved in self.containers:
            if isinstance(container, list):
                container[:] = saved
            else:
                container.clear()
                container.update(saved)
        for part, training in self.modes:
            part.training = training
        for tensor, saved in self.tensors:
            if tensor.shape != saved.shape:
                tensor.data = saved.clone()
            elif not torch.equal(tensor, saved):
                tensor.data.copy_(saved)


def has_elements(tensor: torch.Tensor) -> bool:
    is_lazy = torch.nn.parameter.is_lazy(tensor)
    return not is_lazy and not tensor.is_meta and tensor.layout == torch.strided


@contextlib.contextmanager
def preserved(module: Any) -> Iterator[ModuleState]:
    """Afterwards the module and every random generator are as before."""
    state = ModuleState(module)
    python_seed, numpy_seed = random.getstate(), numpy.random.get_state()
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    try:
        with torch.random.fork_rng(devices=gpus):
            yield state
    finally:
        state.restore()
        random.setstate(python_seed)
        numpy.random.set_state(numpy_seed)


def flat_outputs(result: Any) -> list[torch.Tensor]:
    """As the exporters see them: a number is a tensor, and anything else is dropped."""
    leaves = pytree.tree_leaves(result)
    return [torch.as_tensor(x) for x in leaves if isinstance(x, (torch.Tensor, int, float))]


class Eager:
    """The module as the reference. Every call starts from the same state."""

    def __init__(self, module: Any, state: ModuleState, *, in_eval_mode: bool) -> None:
        self.module, self.state, self.in_eval_mode = module, state, in_eval_mode
        # Whether any call has left the module changed.
        self.has_state = False

    @contextlib.contextmanager
    def calling(self, seed: int = 0) -> Iterator[None]:
        """What surrounds each call of the module, or of something that shares its tensors."""
        if self.in_eval_mode and isinstance(self.module, torch.nn.Module):
            self.module.eval()
        torch.default_generator.manual_seed(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(seed)
        random.seed(seed)
        numpy.random.seed(seed)
        try:
            with torch.no_grad(), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
            self.has_state = self.has_state or self.state.has_changed()
        finally:
            self.state.restore()

    def run(
        self, inputs: Inputs, *, seed: int = 0, watcher: Any = None, after: Inputs | None = None
    ) -> list[torch.Tensor]:
        """`watcher` is a context manager around the call. `after` is a call to make before it."""
        with self.calling(seed):
            if after is not None:
                args, kwargs = after.arguments()
                self.module(*args, **kwargs)
            args, kwargs = inputs.arguments()
            with watcher or contextlib.nullcontext():
                result = self.module(*args, **kwargs)
            # An output may be a buffer, which is about to be restored.
            return [x.detach().to("cpu", copy=True) for x in flat_outputs(result)]
