"""Calls from rewritten code. Each goes to more of it, or to a stand-in, or is made plain."""

from __future__ import annotations

import functools
import inspect
from typing import Any

import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic import arrays, iterators
from onnx_fix._torch.capture.symbolic.functions import ACTIVE
from onnx_fix._torch.capture.symbolic.oracle import FewValuesError
from onnx_fix._torch.capture.symbolic.regions import switch
from onnx_fix._torch.capture.symbolic.trace import TRACE, UnsupportedError, current
from onnx_fix._torch.capture.symbolic.values import Choice, for_each, has_run

# These look at the frame that calls them.
IN_PLACE = (super, locals, globals, vars, dir, eval, exec, private.get_frame, inspect.currentframe)
CACHED = type(functools.lru_cache()(print))


def callee(function: Any) -> Any:
    """What rewritten code calls in place of this function."""
    if (functions := ACTIVE.get()) is None or type(function) is Choice:
        return function
    if (trace := TRACE.get()) is None:
        functions.convert(function)
        return function
    if isinstance(function, CACHED):
        # Symbolic arguments have no hash, and a traced result must not stay in the cache.
        return callee(function.__wrapped__)
    if any(function is x for x in IN_PLACE):
        return function
    owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
    is_method = owner is not None and not inspect.ismodule(owner) and isinstance(name, str)
    key = (
        getattr(torch.Tensor if torch.is_tensor(owner) else type(owner), name, function)
        if is_method
        else function
    )
    stand_in = trace.stand_ins.get(id(key))
    if stand_in is not None:
        functions.convert(stand_in)
        stand_in = functools.partial(stand_in, owner) if key is not function else stand_in
    elif arrays.is_numpys(function) and not is_method:
        stand_in = functools.partial(arrays.called, function)
    elif type(owner) is private.Array:
        stand_in = functools.partial(arrays.method_called, function)
    elif has_run(owner) and name == "remove":
        raise UnsupportedError(f"calls {name} on a list whose length depends on the input")
    elif iterators.is_blind(function):
        stand_in = functools.partial(iterators.without_runs, function)
    elif isinstance(owner, torch.nn.Module) and name == "to":
        stand_in = functools.partial(already_there, owner)
    elif functions.convert(function):
        return function
    return functools.partial(call_plainly, function, stand_in)


def already_there(module: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
    """`to` raises under the exporter, even if it changes nothing."""
    tensors = (x for x in (*module.parameters(), *module.buffers()) if x.is_floating_point())
    return module if all(x.to(*args, **kwargs) is x for x in tensors) else NotImplemented


def call_plainly(function: Any, stand_in: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Code that is not rewritten gets no Choice, and PyTorch gets no symbolic truth value."""
    is_layer = isinstance(function, torch.nn.Module)
    is_torchs = is_layer or str(getattr(function, "__module__", "")).startswith("torch")
    takes_bools = is_torchs and not str(getattr(function, "__name__", "")).startswith(
        ("_check", "_assert", "sym_", "cond")
    )
    given = [*args, *kwargs.values()]

    def again(k: int, value: Any) -> Any:
        new = [*given[:k], value, *given[k + 1 :]]
        return call_plainly(
            function, stand_in, *new[: len(args)], **dict(zip(kwargs, new[len(args) :]))
        )

    for k, x in enumerate(given):
        use = functools.partial(again, k)
        if type(x) is Choice:
            return for_each(use, x)
        if takes_bools and isinstance(x, torch.SymBool):
            return switch([(x, True), (True, False)], use)
        if is_torchs and type(x) in (list, tuple) and any(type(item) is Choice for item in x):
            return for_each(lambda *items: use(type(x)(items)), *x)  # noqa: B023
        if (
            is_torchs
            and stand_in is None
            and type(x) is private.Array
            and x.ndim == 0
            and "_numpy" not in str(function.__module__)
        ):
            return use(x.tensor.item())
        if inspect.isroutine(x) and (functions := ACTIVE.get()):
            functions.convert(x)
    try:
        result = NotImplemented if stand_in is None else stand_in(*args, **kwargs)
        return function(*args, **kwargs) if result is NotImplemented else result
    except FewValuesError as error:
        private.drop_failed_nodes()
        tests = error.tests

    def given_that(test: Any) -> Any:
        current().facts.assume(private.formula(test))
        return call_plainly(function, stand_in, *args, **kwargs)

    return switch([(test, test) for test in tests], given_that)
