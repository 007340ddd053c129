"""Everything that a module reaches, saved so that it can be put back after a call."""

from __future__ import annotations

import collections
import contextlib
import functools
import operator
import random
import sys
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy
import torch

from onnx_fix._torch.source import STANDARD_FOLDER, is_library

# Beyond this, a tensor is copied only when an operator is about to write to it.
MOST_COPIED_BYTES = 1 << 27
ABSENT = object()
ATOMS = (type(None), bool, int, float, complex, str, bytes)
# Subclasses may forbid changes, so the methods of these bases make them.
MAPPINGS = (collections.OrderedDict, dict)
COLLECTIONS = {list: "extend", collections.deque: "extend", set: "update"}
# Other objects of the standard library, such as loggers and queues, belong to the whole process.
PLAIN_STANDARD_MODULES = ("types", "argparse", "collections")
COMPILER_PACKAGES = ("torch._", "torch.fx", "torch.export", "torch.jit", "torch.distributed")


def are_same(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


def have_same_items(a: dict[Any, Any], b: dict[Any, Any]) -> bool:
    return are_same([*a, *a.values()], [*b, *b.values()])


@dataclass(eq=False)
class Kept:
    """One thing that can change, and what it was."""

    read: Callable[[], Any]
    write: Callable[[Any], Any]
    equal: Callable[[Any, Any], Any]
    # The type of what is read, or None for a variable.
    kind: type | None
    saved: Any

    def has_changed(self) -> bool:
        return not self.equal(self.read(), self.saved)

    def restore(self) -> bool:
        if is_changed := self.has_changed():
            self.write(self.saved)
        return is_changed


def file_of(kind: type) -> str | None:
    """None for a built-in class. A notebook's classes have no file, and get the empty name."""
    if kind.__module__ in sys.builtin_module_names:
        return None
    return getattr(sys.modules.get(kind.__module__), "__file__", None) or ""


def is_process_wide(kind: type) -> bool:
    if issubclass(kind, torch.nn.Module) or kind.__module__ in PLAIN_STANDARD_MODULES:
        return False
    file = file_of(kind)
    is_standard = file is None or (file.startswith(STANDARD_FOLDER) and "-packages" not in file)
    return is_standard or kind.__module__.startswith(COMPILER_PACKAGES)


def names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from names_in(constant)


class SavedTensor:
    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor, self.alias = tensor, tensor.data
        self.copy: torch.Tensor | None = None

    def save_elements(self) -> None:
        if self.copy is None:
            self.copy = self.alias.clone()

    def restore(self) -> bool:
        is_moved = self.tensor.dtype != self.alias.dtype or not self.tensor.is_set_to(self.alias)
        if is_moved:
            self.tensor.data = self.alias
        if self.copy is None or torch.equal(self.alias, self.copy):
            return is_moved
        # NaN is unequal to itself, and elements that share memory cannot be written.
        if not ((self.alias == self.alias) | (self.copy == self.copy))[
            self.alias != self.copy
        ].any():
            return is_moved
        with torch.inference_mode(self.alias.is_inference()):
            self.alias.copy_(self.copy)
        return True


class Snapshot:
    """Follows containers, attributes and closures, and the classes and globals of the user's code.

    Only what has changed is written back, so every object keeps its identity.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        self.kept: list[Kept] = []
        self.tensors: list[SavedTensor] = []
        self.generators: list[torch.Generator] = []
        self.devices: set[torch.device] = set()
        self.variables: set[tuple[int, str]] = set()
        self.seen: dict[int, Any] = {}
        pending = list(roots)
        while pending:
            value = pending.pop()
            if type(value) not in ATOMS and id(value) not in self.seen:
                self.seen[id(value)] = value
                pending.extend(self.save(value))
        self.uncopied = collections.defaultdict(list)
        room = MOST_COPIED_BYTES
        for saved in sorted(self.tensors, key=lambda saved: saved.alias.nbytes):
            room -= saved.alias.nbytes
            if room >= 0:
                saved.save_elements()
            else:
                self.uncopied[saved.alias.untyped_storage().data_ptr()].append(saved)

    def restore(self) -> bool:
        """Returns whether anything had changed."""
        return sum([x.restore() for x in self.kept] + [x.restore() for x in self.tensors]) > 0

    def before_write(self, tensor: torch.Tensor) -> None:
        if self.uncopied and tensor.layout == torch.strided:
            for saved in self.uncopied.pop(tensor.untyped_storage().data_ptr(), ()):
                saved.save_elements()

    def keep(
        self,
        read: Callable[[], Any],
        write: Callable[[Any], Any],
        equal: Any = operator.is_,
        kind: type | None = None,
    ) -> Any:
        saved = read()
        kind = None if equal is operator.is_ else kind or type(saved)
        self.kept.append(Kept(read, write, equal, kind, saved))
        return saved

    def save(self, value: Any) -> Iterator[Any]:
        """Saves one object, and yields those that it holds."""
        # A proxy may claim another __class__, so isinstance is not asked.
        kind = type(value)
        if issubclass(kind, torch.Tensor):
            self.save_tensor(value)
        elif issubclass(kind, numpy.ndarray):
            if value.flags.writeable and value.nbytes <= MOST_COPIED_BYTES:
                write = functools.partial(numpy.copyto, value)
                self.keep(value.copy, write, lambda a, b: a.tobytes() == b.tobytes())
        elif issubclass(kind, type):
            yield from self.save_class(value)
        elif kind is types.FunctionType:
            yield from self.save_function(value)
        elif kind is types.MethodType:
            yield from (value.__self__, value.__func__)
        elif kind in (staticmethod, classmethod):
            yield value.__func__
        elif kind is functools.partial:
            yield from (value.func, value.args, value.keywords)
        elif kind is types.CellType:
            yield self.keep_attribute(value, "cell_contents")
        elif not self.save_generator(value):
            yield from self.save_elements(value)
            yield from self.save_attributes(value)

    def save_tensor(self, tensor: torch.Tensor) -> None:
        self.devices.add(tensor.device)
        is_dense = type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_nested
        if (
            is_dense
            and tensor.layout == torch.strided
            and not (tensor.is_meta or tensor.is_quantized)
        ):
            self.tensors.append(SavedTensor(tensor))

    def save_generator(self, value: Any) -> bool:
        kind = type(value)
        if issubclass(kind, torch.Generator):
            self.generators.append(value)
            self.keep(value.get_state, value.set_state, torch.equal)
        elif kind is random.Random:
            self.keep(value.getstate, value.setstate, operator.eq)
        elif kind is numpy.random.RandomState:
            self.keep(value.get_state, value.set_state, lambda a, b: repr(a) == repr(b))
        elif kind is numpy.random.Generator:
            bits = value.bit_generator
            write = functools.partial(setattr, bits, "state")
            self.keep(lambda: bits.state, write, lambda a, b: repr(a) == repr(b), kind)
        else:
            return False
        return True

    def save_elements(self, value: Any) -> Iterable[Any]:
        kind = type(value)
        base: Any = next((b for b in (*MAPPINGS, *COLLECTIONS) if issubclass(kind, b)), None)
        if base is None:
            return value if issubclass(kind, (tuple, frozenset)) else ()

        def read() -> Any:
            return dict(base.items(value)) if base in MAPPINGS else list(base.__iter__(value))

        def write(saved: Any) -> None:
            base.clear(value)
            if base in MAPPINGS:
                for key, item in saved.items():
                    base.__setitem__(value, key, item)
            else:
                getattr(base, COLLECTIONS[base])(value, saved)

        if base in MAPPINGS:
            items = self.keep(read, write, have_same_items)
            return [*items, *items.values()]
        return list(self.keep(read, write, are_same, base))

    def save_attributes(self, value: Any) -> Iterator[Any]:
        kind = type(value)
        # A lazy module becomes another class in its first call, which cannot be undone.
        is_lazy = issubclass(kind, torch.nn.modules.lazy.LazyModuleMixin)
        if is_process_wide(kind) or is_lazy or issubclass(kind, types.ModuleType):
            return
        yield kind
        with contextlib.suppress(AttributeError):
            yield object.__getattribute__(value, "__dict__")
        for base in kind.__mro__:
            for name, member in vars(base).items() if "__slots__" in vars(base) else ():
                if isinstance(member, types.MemberDescriptorType):
                    yield self.keep_attribute(value, name)
        if issubclass(kind, torch.jit.ScriptModule):
            yield from (*value.parameters(), *value.buffers(), *value.children())
            if hasattr(value, "training"):
                self.keep(lambda: value.training, functools.partial(setattr, value, "training"))

    def keep_attribute(self, holder: Any, name: str) -> Any:
        def read() -> Any:
            with contextlib.suppress(AttributeError, ValueError):  # It is unset.
                return object.__getattribute__(holder, name)
            return ABSENT

        def write(saved: Any) -> None:
            if saved is ABSENT:
                object.__delattr__(holder, name)
            else:
                object.__setattr__(holder, name, saved)

        return self.keep(read, write)

    def save_class(self, kind: type) -> Iterator[Any]:
        file = file_of(kind)
        if file is None or is_library(file):
            return

        def read() -> dict[str, Any]:
            return {name: x for name, x in vars(kind).items() if not name.startswith("__")}

        def write(saved: dict[str, Any]) -> None:
            for name in read().keys() - saved.keys():
                delattr(kind, name)
            for name, value in saved.items():
                if vars(kind).get(name, ABSENT) is not value:
                    setattr(kind, name, value)

        yield from self.keep(read, write, have_same_items).values()
        yield from (vars(kind).get("__call__"), *kind.__bases__)

    def save_function(self, function: types.FunctionType) -> Iterator[Any]:
        yield getattr(function, "__wrapped__", None)
        if is_library(function.__code__.co_filename):
            return
        yield from (vars(function), function.__defaults__, function.__kwdefaults__)
        yield from function.__closure__ or ()
        names = [name for name in names_in(function.__code__) if not name.startswith("__")]
        for name in names:
            value = self.keep_variable(function.__globals__, name)
            yield value
            # `settings.count += 1` changes a variable of another of the user's files.
            file = vars(value).get("__file__") if type(value) is types.ModuleType else None
            if file and not is_library(file):
                yield from (self.keep_variable(vars(value), n) for n in names if n in vars(value))

    def keep_variable(self, scope: dict[str, Any], name: str) -> Any:
        def write(saved: Any) -> None:
            if saved is ABSENT:
                del scope[name]
            else:
                scope[name] = saved

        if (id(scope), name) not in self.variables:
            self.variables.add((id(scope), name))
            self.keep(lambda: scope.get(name, ABSENT), write)
        return scope.get(name)


@contextlib.contextmanager
def preserved(*roots: Any) -> Iterator[Snapshot]:
    """Afterwards the roots, all that they reach and the global random generators are as before."""
    snapshot = Snapshot(roots)
    python_seed, numpy_seed = random.getstate(), numpy.random.get_state()
    gpus = [device.index for device in snapshot.devices if device.type == "cuda"]
    try:
        with torch.random.fork_rng(devices=gpus, device_type="cuda"):
            yield snapshot
    finally:
        snapshot.restore()
        random.setstate(python_seed)
        numpy.random.set_state(numpy_seed)
