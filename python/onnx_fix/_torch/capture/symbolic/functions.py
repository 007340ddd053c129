"""Gives functions their rewritten code for a while. That keeps closures and line numbers."""

from __future__ import annotations

import ast
import contextlib
import contextvars
import copy
import dis
import functools
import gc
import linecache
import os
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

from onnx_fix._torch.capture.symbolic.rewriter import rewrite
from onnx_fix._torch.capture.symbolic.syntax import RUNTIME, NotRewritableError
from onnx_fix._torch.source import OWN_FOLDER, TORCH_FOLDER, is_standard

# Of this package, only the code that stands in for PyTorch's is rewritten.
STAND_INS = tuple(
    os.path.join(OWN_FOLDER, "_torch", name) for name in ("operators" + os.sep, "scripted.py")
)
LEFT_ALONE = ("numpy", "sympy", "scipy", "onnx", "onnxscript", "packaging", "typing_extensions")
# These depend on what else the file imports.
UNSTEADY_OPCODES = ("PUSH_NULL", "PRECALL", "EXTENDED_ARG", "NOP")


@functools.lru_cache(maxsize=32)
def definitions_in(source: str) -> dict[tuple[str, int], list[tuple[Any, str]]]:
    """The functions by name and first line, each with the name of the class around it."""
    found: dict[tuple[str, int], list[tuple[Any, str]]] = {}
    pending: list[tuple[Any, str]] = [(ast.parse(source), "_")]
    while pending:
        node, owner = pending.pop()
        if isinstance(node, (ast.FunctionDef, ast.Lambda)):
            line = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            found.setdefault((getattr(node, "name", "<lambda>"), line), []).append((node, owner))
        owner = node.name if isinstance(node, ast.ClassDef) else owner
        pending += [(child, owner) for child in ast.iter_child_nodes(node)]
    return found


def source_of(file: str) -> str:
    command = getattr(sys, "orig_argv", [])
    if file == "<string>" and "-c" in command:
        return str(command[command.index("-c") + 1])
    return "".join(linecache.getlines(file))


def inner_codes(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def compiled(function: Any, owner: str, like: CodeType) -> CodeType:
    """Compiles it inside a class and a function, which give it the same names as it had."""
    free = [name for name in like.co_freevars if name != "__class__"]
    declaration = "pass" if owner in free else f"global {owner}"
    module: Any = ast.parse(f"def scope({', '.join(free)}):\n {declaration}\n class {owner}: pass")
    body = ast.Expr(function) if isinstance(function, ast.Lambda) else function
    module.body[0].body[1].body = [body]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        code = compile(ast.fix_missing_locations(module), like.co_filename, "exec")
    # Code of its defaults and decorators comes before its own.
    for _ in range(3):
        code = inner_codes(code)[-1]
    return code


def fingerprint(code: CodeType) -> list[Any]:
    """It tells lambdas on one line apart, and shows an edit of the file since its import."""
    steps = []
    for step in dis.get_instructions(code):
        if step.opname not in UNSTEADY_OPCODES:
            value = (
                None if step.opcode in dis.hasjrel or step.opcode in dis.hasjabs else step.argval
            )
            if isinstance(value, CodeType):
                value = fingerprint(value)
            elif isinstance(value, str):
                # Before Python 3.11, an inner function's qualified name is a constant.
                value = value.rpartition("<locals>")[2]
            steps.append((step.opname.replace("METHOD", "ATTR"), value))
    return [code.co_varnames, code.co_freevars, steps]


def holding(code: CodeType, runtime: ModuleType) -> CodeType:
    def constant(value: Any) -> Any:
        if isinstance(value, CodeType):
            return holding(value, runtime)
        return runtime if isinstance(value, str) and value == RUNTIME else value

    return code.replace(co_consts=tuple(map(constant, code.co_consts)))


@functools.lru_cache(maxsize=4096)
def rewritten(code: CodeType, file: str, runtime: ModuleType) -> CodeType | None:
    """None without its source. Equal code may come from two files, so `file` is part of the key."""
    with contextlib.suppress(SyntaxError, NotRewritableError, RecursionError):
        found = definitions_in(source_of(file)).get((code.co_name, code.co_firstlineno), ())
        for function, owner in found:
            if fingerprint(compiled(function, owner, code)) == fingerprint(code):
                function = copy.deepcopy(function)
                rewrite(function, file)
                new = holding(compiled(function, owner, code), runtime)
                return new if new.co_freevars == code.co_freevars else None
    return None


def is_left_alone(function: FunctionType) -> bool:
    file = function.__code__.co_filename
    if file.startswith((OWN_FOLDER, TORCH_FOLDER)):
        return not file.startswith(STAND_INS)
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    return package in LEFT_ALONE or is_standard(file)


class Functions:
    """The functions that have been rewritten so far."""

    def __init__(self, runtime: ModuleType) -> None:
        self.runtime = runtime
        self.originals: dict[FunctionType, CodeType] = {}
        # Functions that are called in ways that rewritten code does not see, such as properties.
        self.hidden: list[FunctionType] = []

    def is_rewritten(self, code: CodeType) -> bool:
        return any(constant is self.runtime for constant in code.co_consts)

    def new_code(self, code: CodeType) -> CodeType | None:
        return None if self.is_rewritten(code) else rewritten(code, code.co_filename, self.runtime)

    def swap(self, function: FunctionType) -> None:
        if function not in self.originals:
            self.originals[function] = function.__code__
            function.__code__ = self.new_code(function.__code__) or function.__code__

    def convert(self, callee: Any) -> bool:
        """Rewrites what a call of it will run. Returns whether that is now rewritten code."""
        if isinstance(callee, torch.nn.Module):
            return self.convert(type(callee).__call__) | self.convert(callee.forward)
        if isinstance(callee, functools.partial):
            return self.convert(callee.func)
        if isinstance(callee, type):
            self.convert(getattr(callee, "__post_init__", None))
            return self.convert(callee.__init__)  # type: ignore[misc]
        owner = getattr(callee, "__self__", None)
        if isinstance(owner, type) and issubclass(owner, torch.autograd.Function):
            self.convert(owner.forward)  # type: ignore[attr-defined]
        function = getattr(callee, "__func__", callee)
        if not isinstance(function, FunctionType):
            method = type(callee).__call__
            return isinstance(method, FunctionType) and self.convert(method)
        if not is_left_alone(function):
            self.swap(function)
        wrapped = getattr(function, "__wrapped__", None)
        return (bool(wrapped) and self.convert(wrapped)) or self.is_rewritten(function.__code__)

    def uncover(self, code: CodeType) -> bool:
        """From the next run on, functions with this code are rewritten. False if they cannot be."""
        if self.new_code(code) is None:
            return False
        found = [f for f in gc.get_referrers(code) if isinstance(f, FunctionType)]
        is_new = all(f.__code__ is not code for f in self.hidden)
        self.hidden += found
        return is_new and bool(found)

    @contextlib.contextmanager
    def swapped(self, module: Any) -> Iterator[None]:
        def convert_part(part: torch.nn.Module, args: Any) -> None:
            if ACTIVE.get() is self:
                self.convert(part)

        token = ACTIVE.set(self)
        # PyTorch's own containers call their parts too.
        hook = torch.nn.modules.module.register_module_forward_pre_hook(convert_part)
        try:
            self.convert(module)
            for function in self.hidden:
                self.swap(function)
            yield
        finally:
            for function, code in self.originals.items():
                function.__code__ = code
            self.originals.clear()
            hook.remove()
            ACTIVE.reset(token)


ACTIVE: contextvars.ContextVar[Functions | None] = contextvars.ContextVar("functions", default=None)
