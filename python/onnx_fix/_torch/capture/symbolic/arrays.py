"""NumPy on sizes and on tensors. Its arrays are then tensors behind NumPy's interface."""

from __future__ import annotations

import inspect
from typing import Any

import numpy
import torch

from onnx_fix._torch import private
from onnx_fix._torch.capture.symbolic.account import Kind
from onnx_fix._torch.capture.symbolic.trace import UnsupportedError, current
from onnx_fix._torch.capture.symbolic.values import SYMBOLS, Run, as_tensor, known


def is_symbolic(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(is_symbolic, value))
    if isinstance(value, slice):
        return is_symbolic((value.start, value.stop, value.step))
    return isinstance(value, (torch.Tensor, private.Array, Run, *SYMBOLS))


def unwrapped(value: Any) -> Any:
    return value.tensor if isinstance(value, private.Array) else value


def as_array(value: Any) -> Any:
    if isinstance(value, numpy.ndarray):
        return private.Array(torch.tensor(value))
    if isinstance(value, numpy.generic):
        return value.item()
    if isinstance(value, (torch.Tensor, *SYMBOLS)):
        return private.Array(as_tensor(value))
    if isinstance(value, (list, tuple)) and is_symbolic(value):
        return type(value)(map(as_array, value))
    return value


def interpolated(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    points, knots, values = (private.numpy.asarray(v).tensor.double() for v in (x, xp, fp))
    upper = (points[..., None] >= knots[1:-1]).sum(-1) + 1
    share = (points - knots[upper - 1]) / (knots[upper] - knots[upper - 1])
    result = values[upper - 1] + share.clamp(0, 1) * (values[upper] - values[upper - 1])
    result = result if left is None else torch.where(points < knots[0], left, result)
    return private.Array(
        result if right is None else torch.where(points > knots[-1], right, result)
    )


def spaced(start: Any, stop: Any, num: Any = 50, endpoint: bool = True, dtype: Any = None) -> Any:
    first, last, count = (as_tensor(unwrapped(x)).double() for x in (start, stop, num))
    index = torch.arange(count.long().item()).double()
    values = index * ((last - first) / (count - int(endpoint)).clamp(min=1)) + first
    array = private.Array(torch.where((index > 0) & (index == count - 1) & endpoint, last, values))
    return array if dtype is None else array.astype(dtype)


def parameters_of(twin: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(twin).parameters.values())


def adapted(twin: Any, args: Any) -> list[Any]:
    """A symbolic number becomes an array, unless the function takes a count or a shape there."""
    parameters = parameters_of(twin)
    takes_sizes = [p.kind is not p.VAR_POSITIONAL and p.annotation is p.empty for p in parameters]
    takes_sizes += [False] * len(args)
    return [x if keeps and is_sizes(x) else as_array(x) for x, keeps in zip(args, takes_sizes)]


def is_sizes(value: Any) -> bool:
    return all(isinstance(x, (int, *SYMBOLS)) for x in private.pytree.tree_leaves(value))


def from_sizes(name: str, *args: Any, dtype: Any = None) -> Any:
    """`arange`, `zeros` and `ones`, whose arguments have to stay sizes."""
    sizes = [args[0]] if name != "arange" and isinstance(args[0], SYMBOLS) else args[0]
    if name != "arange":
        array = private.Array(getattr(torch, name)(sizes, dtype=torch.float64))
        dtype = args[1] if len(args) > 1 else dtype
    else:
        is_whole = all(isinstance(x, (int, torch.SymInt)) for x in args)
        array = private.Array(torch.arange(*args, dtype=torch.int64 if is_whole else torch.float64))
    return array if dtype is None else array.astype(dtype)


def is_numpys(function: Any) -> bool:
    module = getattr(function, "__module__", None)
    return isinstance(function, numpy.ufunc) or str(module).partition(".")[0] == "numpy"


def with_named_types(args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """PyTorch knows NumPy's types only by their names."""

    def named(x: Any) -> Any:
        is_scalar_type = isinstance(x, type) and issubclass(x, numpy.generic)
        return numpy.dtype(x).name if is_scalar_type or isinstance(x, numpy.dtype) else x

    return tuple(map(named, args)), {name: named(x) for name, x in kwargs.items()}


def method_called(method: Any, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = with_named_types(args, kwargs)
    return method(*args, **kwargs)


def called(function: Any, *args: Any, **kwargs: Any) -> Any:
    from onnx_fix._torch.capture.symbolic.numbers import tensor_of

    args = tuple(map(known, args))
    if not is_symbolic([args, list(kwargs.values())]):
        return function(*args, **kwargs)
    current().note(Kind.NUMBER, "NumPy")
    name = function.__name__
    args, kwargs = with_named_types(args, kwargs)
    if name in ("arange", "zeros", "ones"):
        return from_sizes(name, *args, **kwargs)
    twin: Any = {"interp": interpolated, "linspace": spaced}.get(name)
    if "linalg" in str(getattr(function, "__module__", "")):
        twin = getattr(private.numpy.linalg, name, None)
    if (twin := twin or getattr(private.numpy, name, None)) is None:
        raise UnsupportedError(f"calls NumPy's {name} on a tensor", "compute it with PyTorch")
    is_list = bool(args) and isinstance(args[0], (list, tuple))
    is_data = is_list and parameters_of(twin)[0].annotation in ("ArrayLike", "ArrayLikeOrScalar")
    if is_data or (is_list and name in ("array", "asarray")):
        args = (tensor_of(args[0], exact=True), *args[1:])
    has_arrays = any(map(has_axes, args))
    result = twin(*adapted(twin, args), **kwargs)
    is_number = isinstance(result, private.Array) and result.ndim == 0 and not has_arrays
    return result.tensor.item() if is_number else result


def with_astype(value: Any) -> Any:
    """One of NumPy's scalars is a plain symbolic number here, which lacks that method."""
    return as_array(value) if isinstance(value, SYMBOLS) else value


def has_axes(value: Any) -> bool:
    return isinstance(value, (private.Array, numpy.ndarray)) and value.ndim > 0
