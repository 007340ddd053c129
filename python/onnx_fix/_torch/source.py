"""Lines of Python: whose they are, and what the statement on them does."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import linecache
import operator
import os
import re
import sysconfig
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch

from onnx_fix._report import SourceLine

TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
OWN_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
STANDARD_FOLDER = sysconfig.get_path("stdlib") + os.sep
# A Python conversion of a tensor or a symbolic size passes through these files of PyTorch.
CONVERTERS = tuple(
    TORCH_FOLDER + name.replace("/", os.sep)
    for name in ("__init__.py", "_tensor.py", "overrides.py", "fx/experimental/sym_node.py")
)
REMARKS = re.compile(r"print|warn.*|info|debug|error|_?assert.*|.*_check|_check_.*")
COMPARISONS = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def is_library(file: str) -> bool:
    folders = (TORCH_FOLDER, OWN_FOLDER, STANDARD_FOLDER, "<frozen")
    return file.startswith(folders) or f"-packages{os.sep}" in file


def is_standard(file: str) -> bool:
    return file.startswith((STANDARD_FOLDER, "<frozen")) and f"-packages{os.sep}" not in file


@dataclass(frozen=True)
class Place:
    file: str
    line: int

    def source(self) -> SourceLine:
        return SourceLine(self.file, self.line, linecache.getline(self.file, self.line).strip())

    def only_checks(self) -> bool:
        """Whether all that depends on the line is an exception, a warning or a line in a log."""
        statement = statement_at(self)
        if not isinstance(statement, ast.If):
            return statement is not None and is_remark(statement)
        sides = (statement.body, statement.orelse)
        # The example ran, so it did not take a side that raises.
        return any(map(always_raises, sides)) or is_remark(statement)


def converting_frame(*passing: str) -> FrameType | None:
    """The frame that is turning a tensor or a size into a Python value, unless it is PyTorch's."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith((OWN_FOLDER, *CONVERTERS, *passing)):
        frame = frame.f_back
    if frame is None or frame.f_code.co_filename.endswith("contextlib.py"):
        return None
    file = frame.f_code.co_filename
    # PyTorch also generates code, which checks its own guards again.
    is_generated = file.startswith("<") and "__name__" not in frame.f_globals
    is_exporter = file.startswith((TORCH_FOLDER, "<eval_with_key>")) or "onnxscript" in file
    return None if is_exporter or is_generated else frame


def always_raises(block: list[ast.stmt]) -> bool:
    leaves = (ast.Return, ast.Break, ast.Continue)
    return (
        bool(block)
        and isinstance(block[-1], ast.Raise)
        and not any(isinstance(node, leaves) for part in block for node in ast.walk(part))
    )


def is_remark(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.If):
        sides = (statement.body, statement.orelse)
        return all(always_raises(side) or all(map(is_remark, side)) for side in sides)
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        function = statement.value.func
        return bool(REMARKS.fullmatch(getattr(function, "attr", getattr(function, "id", ""))))
    return isinstance(statement, (ast.Assert, ast.Raise, ast.Pass))


@functools.lru_cache(maxsize=16)
def statements_in(text: str) -> list[ast.stmt]:
    """An outer statement comes before those in it."""
    try:
        return [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.stmt)]
    except SyntaxError:
        return []


def statements_around(place: Place) -> list[ast.stmt]:
    statements = statements_in("".join(linecache.getlines(place.file)))
    return [s for s in statements if s.lineno <= place.line <= (s.end_lineno or 0)]


def statement_at(place: Place) -> ast.stmt | None:
    """The innermost statement on the line, or the `if` that shares the line with its body."""
    found = None
    for statement in statements_around(place):
        # A lambda inside a call of print() or in an assertion is not a part of it.
        if any(is_lambda_at(node, place.line) for node in own_expressions(statement)):
            return None
        if isinstance(statement, (ast.If, ast.While)) and place.line <= (
            statement.test.end_lineno or 0
        ):
            return statement
        found = statement
    return found


def own_expressions(statement: ast.stmt) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(statement):
        if isinstance(child, ast.expr):
            yield from ast.walk(child)


def is_lambda_at(node: ast.AST, line: int) -> bool:
    return isinstance(node, ast.Lambda) and node.lineno <= line <= (node.end_lineno or 0)


def number_in(node: ast.expr, frame: FrameType) -> Any:
    """The value of a literal, a variable or an attribute. Nothing is called."""
    if isinstance(node, ast.Name):
        return frame.f_locals.get(node.id, frame.f_globals.get(node.id))
    if isinstance(node, ast.Attribute):
        return inspect.getattr_static(number_in(node.value, frame), node.attr, None)
    with contextlib.suppress(ValueError, TypeError):
        return ast.literal_eval(node)
    return None


def later_comparisons(frame: FrameType) -> list[tuple[Callable[[float], bool], float]]:
    """The tests that Python makes of the number that this line reads, each with its threshold.

    They are the comparisons on the line, and those of the variables that the line assigns.
    """
    place = Place(frame.f_code.co_filename, frame.f_lineno)
    around = statements_around(place)
    if not around:
        return []
    scope = next((s for s in reversed(around) if isinstance(s, ast.FunctionDef)), around[-1])
    assigned = {
        node.id
        for node in own_expressions(around[-1])
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }

    def is_read(node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return node.id in assigned and node.lineno >= place.line
        return isinstance(node, ast.Call) and node.lineno == place.line

    def against(test: Any, limit: float, is_left: bool) -> Callable[[float], bool]:
        return lambda value: bool(test(value, limit) if is_left else test(limit, value))

    found = []
    for node in ast.walk(scope):
        if not isinstance(node, ast.Compare) or Place(place.file, node.lineno).only_checks():
            continue
        for left, kind, right in zip([node.left, *node.comparators], node.ops, node.comparators):
            for read, other in ((left, right), (right, left)):
                limit: Any = number_in(other, frame) if is_read(read) else None
                if type(limit) in (int, float) and (test := COMPARISONS.get(type(kind))):
                    found.append((against(test, limit, read is left), limit))
    return found
