"""Which tensors may share their elements.

After `y = x if c else 2 * x`, a write to `y` changes `x` on one side only. The graph has two
separate values there, so the other one goes stale, and must not be read again.
"""

from __future__ import annotations

from collections.abc import Iterable

import torch

from onnx_fix._torch import private


class Aliases:
    def __init__(self) -> None:
        # The storages in the order in which they were made. Holding them keeps their ids unique.
        self.births: dict[int, tuple[int, object]] = {}
        # For a storage that stands for others, those storages and itself.
        self.sources: dict[int, frozenset[int]] = {}
        self.stale: set[int] = set()

    @property
    def clock(self) -> int:
        return len(self.births)

    def note_birth(self, tensor: torch.Tensor, operands: Iterable[torch.Tensor]) -> None:
        storage = private.storage_id(tensor)
        if storage not in self.births and storage not in map(private.storage_id, operands):
            # A factory function returns a copy of a tensor that anything else holds.
            held = tensor.untyped_storage() if tensor.layout == torch.strided else tensor
            self.births[storage] = self.clock, held

    def is_older(self, tensor: torch.Tensor, clock: int) -> bool:
        """Weights and inputs have no birth."""
        return self.births.get(private.storage_id(tensor), (-1,))[0] < clock

    def link(self, tensor: torch.Tensor, sources: Iterable[torch.Tensor]) -> None:
        own, storages = private.storage_id(tensor), set(map(private.storage_id, sources))
        self.sources[own] = frozenset([own]).union(*(self.sources.get(s, [s]) for s in storages))

    def copy_staleness(self, tensor: torch.Tensor, sources: Iterable[torch.Tensor]) -> None:
        if any(map(self.is_stale, sources)):
            self.stale.add(private.storage_id(tensor))

    def note_write(self, tensor: torch.Tensor) -> None:
        own = private.storage_id(tensor)
        shared = self.sources.get(own, frozenset([own]))
        others = (storage for storage, sources in self.sources.items() if sources & shared)
        self.stale |= {*shared, *others} - {own}

    def is_stale(self, tensor: torch.Tensor) -> bool:
        return bool(self.stale) and private.storage_id(tensor) in self.stale
