"""Builds Python syntax from templates."""

from __future__ import annotations

import ast
import copy
import functools
from collections.abc import Iterable, Iterator
from typing import Any

# Rewritten code holds the runtime as a constant, which takes this one's place after compiling.
RUNTIME = "\0runtime"
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


class NotRewritableError(Exception):
    """The function stays as it is."""


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Leaves out what is inside the functions and classes that these nodes define."""
    for node in nodes:
        yield node
        if not isinstance(node, SCOPES):
            yield from own_nodes(ast.iter_child_nodes(node))


class Filler(ast.NodeTransformer):
    def __init__(self, holes: dict[str, Any]) -> None:
        self.holes = holes

    def visit_Expr(self, node: ast.Expr) -> Any:
        hole = self.holes.get(getattr(node.value, "id", ""))
        if isinstance(hole, list):
            return hole or ast.copy_location(ast.Pass(), node)
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> Any:
        if node.id == "RT":
            return ast.copy_location(ast.Constant(RUNTIME), node)
        return self.holes.get(node.id, node)


parsed = functools.lru_cache(maxsize=256)(ast.parse)


def statements(template: str, at: Any, **holes: Any) -> list[Any]:
    """A name in `holes` stands for an expression, or for a list of statements."""
    tree = copy.deepcopy(parsed(template))
    for node in ast.walk(tree):
        node.lineno = node.end_lineno = at.lineno  # type: ignore[attr-defined]
        node.col_offset = node.end_col_offset = at.col_offset  # type: ignore[attr-defined]
    return list(Filler(holes).visit(tree).body)


def expression(template: str, at: Any, **holes: Any) -> Any:
    return statements(template, at, **holes)[0].value
