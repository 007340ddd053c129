"""Runs the user's module, and leaves it as it was."""

from __future__ import annotations

import contextlib
import ctypes
import random
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy
import torch

from onnx_fix._torch.compare.meter import Meter, StoppedError
from onnx_fix._torch.inputs import Inputs
from onnx_fix._torch.isolation import Caution
from onnx_fix._torch.private import pytree
from onnx_fix._torch.request import Request
from onnx_fix._torch.snapshot import Snapshot

# The meter ends a loop over tensors. This ends one that calls no operator.
SECONDS_PER_UNIT, LEAST_SECONDS = 1e-7, 20


def flat_outputs(result: Any) -> list[torch.Tensor]:
    """As the exporters see them: a number is a tensor, and anything else is dropped."""
    leaves = pytree.tree_leaves(result)
    return [torch.as_tensor(x) for x in leaves if isinstance(x, (torch.Tensor, int, float))]


def detached(x: torch.Tensor) -> torch.Tensor:
    """An output may be a buffer, which is about to be restored."""
    return (x.int_repr() if x.is_quantized else x.detach()).to("cpu", copy=True)


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raises StoppedError in this thread once the process has computed for that long."""
    runner, done = ctypes.c_ulong(threading.get_ident()), threading.Event()
    end = time.process_time() + seconds

    def watch() -> None:
        while (left := end - time.process_time()) > 0:
            if done.wait(left):
                return
        # A timer's signal would do, but Windows has none, and it reaches only the main thread.
        ctypes.pythonapi.PyThreadState_SetAsyncExc(runner, ctypes.py_object(StoppedError))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


class Eager:
    """The module as the reference. Every call starts from the same state."""

    def __init__(self, request: Request, snapshot: Snapshot, caution: Caution) -> None:
        self.module, self.training = request.module, request.training
        self.snapshot, self.caution = snapshot, caution
        # A few modules need gradients, and a few cannot run while their operators are watched.
        self.needs_grad, self.is_watchable = False, True
        # Whether any call has left the module changed.
        self.has_state = False
        # Whether the last call drew numbers from PyTorch, and from Python or NumPy.
        self.drew_tensors = self.drew_numbers = False
        self.generators = [torch.default_generator, *snapshot.generators] + [
            torch.cuda.default_generators[device.index]
            for device in snapshot.devices
            if device.type == "cuda"
        ]

    def seed(self, tensors: int, numbers: int) -> None:
        for generator in self.generators:
            generator.manual_seed(tensors)
        random.seed(numbers)
        numpy.random.seed(numbers)

    def random_states(self) -> tuple[Any, Any]:
        state: Any = numpy.random.get_state()
        tensors = [generator.get_state().numpy().tobytes() for generator in self.generators]
        return tensors, (random.getstate(), state[1].tobytes(), state[2])

    @contextlib.contextmanager
    def calling(self, seeds: tuple[int, int] = (0, 0)) -> Iterator[None]:
        """What surrounds each call of the module, or of something that shares its tensors."""
        try:
            if self.training is not None and isinstance(self.module, torch.nn.Module):
                self.module.train(self.training)
            self.seed(*seeds)
            before = self.random_states()
            # torch.cond and while_loop would compile their bodies for every input.
            uncompiled = torch.compiler.set_stance("force_eager")
            with uncompiled, torch.set_grad_enabled(self.needs_grad), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
            after = self.random_states()
            self.drew_tensors, self.drew_numbers = (a != b for a, b in zip(before, after))
        finally:
            self.has_state |= self.snapshot.restore()

    def run(
        self,
        inputs: Inputs,
        watcher: Any = None,
        *,
        seeds: tuple[int, int] = (0, 0),
        after: Sequence[Inputs] = (),
    ) -> list[torch.Tensor]:
        """`watcher` is a context manager around the call. `after` are calls to make before it."""
        with self.calling(seeds):
            for earlier in after:
                self.call(earlier, self.write_watcher())
                self.seed(*seeds)
            return self.call(inputs, watcher)

    def call(self, inputs: Inputs, watcher: Any) -> list[torch.Tensor]:
        """One call within `calling`. The module stays as the call leaves it."""
        args, kwargs = inputs.arguments()
        if isinstance(watcher, Meter):
            watcher.inputs = pytree.tree_leaves((args, kwargs))
        args, kwargs = inputs.assembled((args, kwargs))
        with self.watching(watcher):
            result = self.module(*args, **kwargs)
        return [detached(x) for x in flat_outputs(result)]

    def write_watcher(self) -> Meter | None:
        """A run whose work is not counted needs a meter only to save tensors before a write."""
        return Meter(self.snapshot) if self.snapshot.uncopied else None

    def watching(self, watcher: Any) -> Any:
        is_left_out = watcher is None or (isinstance(watcher, Meter) and not self.is_watchable)
        return contextlib.nullcontext() if is_left_out else watcher

    def first_run(self, example: Inputs) -> tuple[list[torch.Tensor], Meter]:
        """Finds out how the module can be run. If it cannot, the last exception is its own."""
        for way in ((False, True), (True, True), (False, False)):
            self.needs_grad, self.is_watchable = way
            meter = Meter(self.snapshot)
            try:
                return self.run(example, meter), meter
            except Exception as error:
                raised = error
        raise raised

    @contextlib.contextmanager
    def metering(self, limit: float, *, foresees: bool = False) -> Iterator[Meter]:
        """The meter to run a made-up input under. Raises StoppedError if it must not be run."""
        screens = self.caution is Caution.SCREENED
        if self.caution is Caution.GIVEN_ONLY or (screens and not self.is_watchable):
            raise StoppedError
        with time_limit(LEAST_SECONDS + limit * SECONDS_PER_UNIT):
            yield Meter(self.snapshot, limit, foresees=foresees, screens=screens)
