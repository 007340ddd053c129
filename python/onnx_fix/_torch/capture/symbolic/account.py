"""What a symbolic trace kept, dropped and assumed."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any

from onnx_fix._torch.capture.guards import Guard
from onnx_fix._torch.source import Place

# A branch or a loop in the source: its file, line and column, and its kind.
Site = tuple[str, int, int, str]


class Kind(enum.Enum):
    # These are now a part of the graph.
    BRANCH = enum.auto()
    LOOP = enum.auto()
    NUMBER = enum.auto()
    OPERATOR = enum.auto()
    # A side that only raises, and was left out.
    CHECK = enum.auto()
    # A side that could not be traced, and was left out.
    UNTRACED = enum.auto()
    # Python read a size, and got the example's.
    FROZEN = enum.auto()
    # PyTorch's own code asked about a size, and was answered as for a typical one.
    GUESS = enum.auto()


@dataclass(frozen=True)
class Entry:
    kind: Kind
    place: Place
    text: str = ""
    site: Site | None = None
    # For a side that was left out, the value of the test that leads to it.
    side: bool | None = None
    # The condition as a formula, if it depends on the sizes of inputs alone.
    guard: Guard | None = None
    # The number of the mark that begins a branch or a loop.
    mark: int | None = None


@dataclass
class Account:
    entries: list[Entry] = field(default_factory=list)
    # The `Functions` that rewrote the module, and can do so again.
    functions: Any = None

    def of(self, *kinds: Kind) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind in kinds]
