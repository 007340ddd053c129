"""Turns `return`, `break` and `continue` into flags, and `while` into `for`.

A trace has to run both sides of a branch to their ends, so nothing may jump out of one.
"""

from __future__ import annotations

import ast
import copy
import itertools
from typing import Any

from onnx_fix._torch.capture.symbolic.syntax import (
    SCOPES,
    NotRewritableError,
    own_nodes,
    statements,
)

RETURNED = "rt_returned"
JUMPS = (ast.Return, ast.Break, ast.Continue)
Lowered = tuple[list[Any], set[str]]


def without_jumps(body: list[ast.stmt]) -> list[ast.stmt]:
    """Each loop gets `stops`, the flags that end it, and each added `if` gets `is_added`."""
    last = body[-1]
    if not any(isinstance(node, ast.Return) and node is not last for node in own_nodes(body)):
        return Lowering(lowers_returns=False).block(body, 0)[0]
    lowered, _ = Lowering(lowers_returns=True).block([*body, *statements("return", last)], 0)
    return statements(f"{RETURNED} = False\nBODY\nreturn rt_result", body[0], BODY=lowered)


def unless(flags: set[str], block: list[Any]) -> list[Any]:
    if not flags or not block:
        return block
    (guard,) = statements(f"if not ({' or '.join(sorted(flags))}): BODY", block[0], BODY=block)
    guard.is_added = True
    return [guard]


def always_jumps(block: list[ast.stmt]) -> bool:
    last = block[-1] if block else None
    if isinstance(last, ast.If):
        return always_jumps(last.body) and always_jumps(last.orelse)
    return isinstance(last, JUMPS)


class Lowering:
    """Each method returns statements, and the flags that they may set."""

    def __init__(self, *, lowers_returns: bool) -> None:
        self.lowers_returns = lowers_returns
        self.numbers = itertools.count(1)

    def block(self, block: list[Any], loop: int) -> Lowered:
        done: list[Any] = []
        for k, node in enumerate(block):
            rest = block[k + 1 :]
            if isinstance(node, ast.Return) and self.lowers_returns:
                value = node.value or ast.Constant(None)
                done += statements(f"rt_result = VALUE\n{RETURNED} = True", node, VALUE=value)
                return done, {RETURNED}
            if isinstance(node, (ast.Break, ast.Continue)):
                flag = f"rt_{type(node).__name__.lower()}{loop}"
                return done + statements(f"{flag} = True", node), {flag}
            # With the rest inside the other side, there is one branch and not two.
            if isinstance(node, ast.If) and always_jumps(node.body):
                node.orelse, rest = node.orelse + rest, []
            elif isinstance(node, ast.If) and always_jumps(node.orelse):
                node.body, rest = node.body + rest, []
            if isinstance(node, (ast.For, ast.While)):
                lowered, flags, orelse = self.loop(node)
                rest = orelse + rest
            else:
                lowered, flags = [node], self.compound(node, loop)
            done += lowered
            if flags or len(rest) != len(block) - k - 1:
                lowered, later = self.block(rest, loop)
                return done + unless(flags, lowered), flags | later
        return done, set()

    def compound(self, node: Any, loop: int) -> set[str]:
        if isinstance(node, SCOPES):
            return set()
        flags: dict[str, set[str]] = {"body": set(), "orelse": set(), "finalbody": set()}
        for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            for field, found in flags.items():
                if block := getattr(part, field, None):
                    lowered, inner = self.block(block, loop)
                    setattr(part, field, lowered)
                    found |= inner
        if flags["finalbody"]:
            raise NotRewritableError
        if hasattr(node, "handlers"):
            node.orelse = unless(flags["body"], node.orelse)
        return flags["body"] | flags["orelse"]

    def loop(self, node: Any) -> tuple[list[Any], set[str], list[Any]]:
        """Also returns its `else` clause, which is still to be lowered."""
        number = next(self.numbers)
        broke, skipped, ended = (f"rt_{word}{number}" for word in ("break", "continue", "ended"))
        body, flags = self.block(node.body, number)
        before = statements(f"{broke} = False", node) if broke in flags else []
        if skipped in flags:
            body = statements(f"{skipped} = False", node) + body
        stops = flags - {skipped}
        orelse = unless(stops & {broke}, node.orelse)
        if isinstance(node, ast.While):
            test = statements(f"{ended} = not TEST", node, TEST=node.test)
            before += test
            body += unless(stops, copy.deepcopy(test))
            stops.add(ended)
            (node,) = statements("for rt_turn in RT.forever(): pass", node)
        node.body, node.orelse, node.stops = body, [], sorted(stops)
        return [*before, node], flags & {RETURNED}, orelse
