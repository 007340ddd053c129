"""Rewrites one function, so that whatever Python would decide goes through `runtime`.

The code stays in line, and does what the original does as long as nothing is symbolic. A branch or
a loop also hands over a lambda that names its variables. That makes them cells, which the runtime
can read and write.
"""

from __future__ import annotations

import ast
import itertools
from typing import Any

from onnx_fix._torch.capture.symbolic.jumps import without_jumps
from onnx_fix._torch.capture.symbolic.syntax import (
    RUNTIME,
    NotRewritableError,
    expression,
    own_nodes,
    statements,
)
from onnx_fix._torch.source import always_raises

YIELDS = (ast.Yield, ast.YieldFrom)
# The names of Python's operators in the module `operator`.
BINARY = {
    "Add": "add", "Sub": "sub", "Mult": "mul", "Div": "truediv", "FloorDiv": "floordiv",
    "Mod": "mod", "Pow": "pow", "MatMult": "matmul", "LShift": "lshift", "RShift": "rshift",
    "BitAnd": "and", "BitOr": "or", "BitXor": "xor",
}  # fmt: skip


def rewrite(function: Any, file: str) -> None:
    """Changes the body of a `def` or a lambda in place."""
    parameters = [*function.args.posonlyargs, *function.args.args]
    rewriter = Rewriter(file, parameters[0].arg if parameters else None)
    if isinstance(function, ast.Lambda):
        function.body = rewriter.visit(function.body)
        return
    is_generator = any(isinstance(node, YIELDS) for node in own_nodes(function.body))
    prologue = statements("rt_pending = []", function) if is_generator else []
    function.body = prologue + rewriter.block(without_jumps(function.body))


def naming(nodes: list[Any], at: Any) -> Any:
    names = {n.id for node in nodes for n in ast.walk(node) if isinstance(n, ast.Name)}
    names = {name for name in names if not name.startswith(("rt_branch", "rt_turn"))}
    return expression(f"lambda: [{', '.join(sorted(names))}]", at)


def can_defer(node: ast.AST) -> bool:
    """Whether the expression means the same inside a lambda."""
    return not any(
        isinstance(n, ast.NamedExpr) or getattr(n, "id", "") == "locals" for n in ast.walk(node)
    )


def test_of(pattern: Any, subject: str) -> Any:
    """None for a pattern that takes the subject apart, or names it."""
    kind = type(pattern).__name__
    if kind == "MatchValue":
        return expression(f"{subject} == VALUE", pattern, VALUE=pattern.value)
    if kind == "MatchSingleton":
        return expression(f"{subject} is {pattern.value}", pattern)
    if kind == "MatchOr":
        tests = [test_of(part, subject) for part in pattern.patterns]
        return None if None in tests else ast.copy_location(ast.BoolOp(ast.Or(), tests), pattern)
    return expression("True", pattern) if kind == "MatchAs" and pattern.name is None else None


class Rewriter(ast.NodeTransformer):
    def __init__(self, file: str, first_parameter: str | None) -> None:
        self.file, self.first_parameter = file, first_parameter
        self.numbers = itertools.count()
        # The variables that hold the branches and loops around the present statement.
        self.regions: list[str] = []

    def site(self, node: Any, kind: str) -> str:
        return repr((self.file, node.lineno, node.col_offset, kind))

    def block(self, block: list[Any], region: str | None = None) -> list[Any]:
        self.regions += [region] if region else []
        visited = [self.visit(node) for node in block]
        del self.regions[len(self.regions) - bool(region) :]
        return [node for part in visited for node in (part if isinstance(part, list) else [part])]

    def leave_alone(self, node: ast.AST) -> ast.AST:
        return node

    # An inner function is rewritten when it is called.
    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = leave_alone

    def visit_Match(self, node: Any) -> Any:
        """One whose patterns are plain values is a chain of `if`."""
        subject = f"rt_subject{next(self.numbers)}"
        chain: list[Any] = []
        tests = [test_of(case.pattern, subject) for case in node.cases]
        if None in tests:
            return self.generic_visit(node)
        for case, test in reversed(list(zip(node.cases, tests))):
            template = f"if TEST{' and GUARD' * bool(case.guard)}: BODY\nelse: REST"
            parts = {"TEST": test, "GUARD": case.guard, "BODY": case.body, "REST": chain}
            chain = statements(template, case.pattern, **parts)
        return self.block(statements(f"{subject} = VALUE", node, VALUE=node.subject) + chain)

    def visit_match_case(self, node: Any) -> Any:
        node.body = self.block(node.body)
        return node

    def test(self, node: Any) -> Any:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp) and all(map(can_defer, node.values[1:])):
            return self.short_circuit(node, [self.test(value) for value in node.values])
        return expression("RT.truth(VALUE)", node, VALUE=self.visit(node))

    def visit_If(self, node: Any) -> Any:
        name = f"rt_branch{next(self.numbers)}"
        site = self.site(node, "rest" if hasattr(node, "is_added") else "branch")
        raising = (
            True if always_raises(node.body) else False if always_raises(node.orelse) else None
        )
        flush = self.flush(node)
        sides = self.block(node.body, name), self.block(node.orelse, name)
        return flush(
            statements(
                f"{name} = RT.branch(TEST, NAMES, {site}, {raising})\n"
                f"if {name}.enters(True):\n with {name}: THEN\n"
                f"if {name}.enters(False):\n with {name}: ELSE",
                node,
                TEST=self.test(node.test),
                NAMES=naming([*sides[0], *sides[1]], node),
                THEN=sides[0],
                ELSE=sides[1],
            )
        )

    def visit_Assert(self, node: ast.Assert) -> Any:
        raising = "raise AssertionError" + ("(MESSAGE)" if node.msg else "")
        check = statements(f"if not TEST: {raising}", node, TEST=node.test, MESSAGE=node.msg)
        return self.block(check) if __debug__ else node

    def visit_For(self, node: Any) -> Any:
        name, flush = f"rt_turn{next(self.numbers)}", self.flush(node)
        assignment = statements(f"TARGET = {name}.item()", node, TARGET=node.target)
        body = self.block(assignment + node.body, name)
        stops = f"lambda: [{', '.join(node.stops)}]"
        return flush(
            statements(
                f"for {name} in RT.turns(ITEMS, NAMES, {stops}, {self.site(node, 'loop')}):\n"
                f" with {name}: BODY",
                node,
                ITEMS=self.visit(node.iter),
                NAMES=naming(body, node),
                BODY=body,
            )
        )

    def visit_Try(self, node: ast.Try) -> Any:
        """A `raise` that is caught here is more than a check of the input."""
        anything = ast.Name("BaseException", ast.Load())
        caught = [h.type or anything for h in node.handlers if not always_raises(h.body)]
        for handler in node.handlers:
            handler.body = self.block(handler.body)
        node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        node.finalbody = self.block(node.finalbody)
        if caught:
            kinds = ast.Tuple(caught, ast.Load())
            template = "with RT.catching(lambda: KINDS): BODY"
            node.body = statements(template, node, KINDS=kinds, BODY=node.body)
        return node

    def emit(self, node: Any, values: Any) -> list[Any]:
        template = f"yield from RT.emit(rt_pending, VALUES, [{', '.join(self.regions)}])"
        return statements(template, node, VALUES=values)

    def flush(self, node: Any) -> Any:
        """What a generator yields in a symbolic branch or loop is handed out after it."""
        has_yield = any(isinstance(n, YIELDS) for n in own_nodes([node]))
        after = self.emit(node, ast.Tuple([], ast.Load())) if has_yield else []
        return lambda rewritten: rewritten + after

    def visit_Expr(self, node: ast.Expr) -> Any:
        if not isinstance(node.value, YIELDS):
            return self.generic_visit(node)
        value = self.visit(node.value.value or ast.Constant(None))
        is_one = isinstance(node.value, ast.Yield)
        return self.emit(node, ast.Tuple([value], ast.Load()) if is_one else value)

    def visit_Yield(self, node: Any) -> Any:
        raise NotRewritableError

    visit_YieldFrom = visit_Await = visit_Yield

    def unpacked(self, target: Any, value: Any) -> Any:
        if not isinstance(target, (ast.Tuple, ast.List)):
            return value
        stars = [k for k, part in enumerate(target.elts) if isinstance(part, ast.Starred)]
        template = f"RT.unpacked(VALUE, {len(target.elts)}, {stars[0] if stars else None})"
        return expression(template, target, VALUE=value)

    def visit_Assign(self, node: ast.Assign) -> Any:
        self.generic_visit(node)
        if len(node.targets) == 1:
            node.value = self.unpacked(node.targets[0], node.value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        node.value = node.value and self.visit(node.value)
        return node

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        name, function = node.target.id, f"__i{BINARY[type(node.op).__name__]}__"
        return statements(f"{name} = RT.binary({function!r}, {name}, B)", node, B=node.value)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        function = f"__{BINARY[type(node.op).__name__]}__"
        return expression(f"RT.binary({function!r}, A, B)", node, A=node.left, B=node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return expression("RT.negated(A)", node, A=self.test(node.operand))
        return self.generic_visit(node)

    def short_circuit(self, node: ast.BoolOp, values: list[Any]) -> Any:
        function = "both" if isinstance(node.op, ast.And) else "either"
        result = values[-1]
        for value in reversed(values[:-1]):
            template = f"RT.{function}(A, lambda: B, {self.site(value, function)})"
            result = expression(template, node, A=value, B=result)
        return result

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        self.generic_visit(node)
        is_deferrable = all(map(can_defer, node.values[1:]))
        return self.short_circuit(node, node.values) if is_deferrable else node

    def conditional(self, node: Any, test: Any, then: Any, orelse: Any) -> Any:
        template = f"RT.choose(TEST, lambda: A, lambda: B, {self.site(node, 'branch')})"
        return expression(template, node, TEST=self.test(test), A=then, B=orelse)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        if not (can_defer(node.body) and can_defer(node.orelse)):
            return self.generic_visit(node)
        return self.conditional(node, node.test, self.visit(node.body), self.visit(node.orelse))

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        links = [(type(op).__name__, right) for op, right in zip(node.ops, node.comparators)]
        if len(links) == 1:
            return expression(
                f"RT.compare({links[0][0]!r}, A, B)", node, A=node.left, B=links[0][1]
            )
        if not can_defer(node):
            return node
        chain = expression("RT.chained(A)", node, A=node.left)
        chain.args += [expression(f"{name!r}, lambda: B", node, B=right) for name, right in links]
        return chain

    def flat_map(self, node: Any, element: Any) -> Any:
        result = ast.Tuple([self.visit(element)], ast.Load())
        for part in reversed(node.generators):
            for test in reversed(part.ifs):
                result = self.conditional(test, test, result, ast.Tuple([], ast.Load()))
            result = expression(
                "RT.flat_map(ITEMS, lambda rt_item: [RESULT for TARGET in (ITEM,)][0], "
                f"{self.site(part.iter, 'loop')})",
                node,
                ITEMS=self.visit(part.iter),
                RESULT=result,
                TARGET=part.target,
                ITEM=self.unpacked(part.target, expression("rt_item", node)),
            )
        return result

    def visit_GeneratorExp(self, node: Any) -> Any:
        if not can_defer(node) or any(part.is_async for part in node.generators):
            return node
        is_dict = isinstance(node, ast.DictComp)
        element = ast.Tuple([node.key, node.value], ast.Load()) if is_dict else node.elt
        forms = {ast.ListComp: "[*A]", ast.SetComp: "{*A}", ast.DictComp: "{}.__class__(A)"}
        return expression(forms.get(type(node), "A"), node, A=self.flat_map(node, element))

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        node.value = expression("RT.indexed(A)", node, A=node.value)
        return node

    def visit_Starred(self, node: ast.Starred) -> Any:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load):
            node.value = expression("RT.elements(A)", node, A=node.value)
        return node

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        node.value = self.visit(node.value)
        function = "formatted" if node.format_spec else "spelled"
        node.value = expression(f"RT.{function}(A)", node, A=node.value)
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        holder = getattr(node.func, "value", None)
        if getattr(holder, "value", None) == RUNTIME or getattr(holder, "id", "") in self.regions:
            return node
        if getattr(node.func, "id", "") == "super" and not node.args and self.first_parameter:
            # Without arguments it looks at its own frame, which may now be a lambda's.
            return expression(f"super(__class__, {self.first_parameter})", node)
        if isinstance(node.func, ast.Attribute) and node.func.attr == "astype":
            node.func.value = expression("RT.with_astype(A)", node, A=holder)
        node.func = expression("RT.callee(F)", node, F=node.func)
        return node
