"""Matches the module's inputs and outputs to those of the file."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import Any

import onnx
import torch

from onnx_fix._npz import as_array
from onnx_fix._torch.file import File, declared_shape, metadata
from onnx_fix._torch.findings import NotComparableError
from onnx_fix._torch.inputs import Inputs, is_number
from onnx_fix._torch.request import Request

HALVES = {onnx.TensorProto.FLOAT16: torch.float16, onnx.TensorProto.BFLOAT16: torch.bfloat16}


class Binding:
    """Turns the module's inputs and outputs into test data for the file."""

    def __init__(self, file: File, request: Request, used: set[int]) -> None:
        """`used` has the places of the leaves that the module reads."""
        self.file, self.example = file, request.example
        named = {
            name: place
            for name, place in self.example.places.items()
            if isinstance(self.example.leaves[place], (torch.Tensor, int, float))
        }
        input_names = () if file.is_from_dynamo else request.option("input_names") or ()
        self.places_of_given_names = dict(zip(input_names, named.values()))
        # Without `export_params`, the TorchScript exporter makes the weights inputs.
        state = request.module.state_dict() if isinstance(request.module, torch.nn.Module) else {}
        self.weights = {
            port.name: state[port.name]
            for port in file.inputs
            if port.name in state and port.name not in (*named, *input_names)
        }
        ports = [port for port in file.inputs if port.name not in self.weights]
        names = match_inputs(ports, self.example, named, used, input_names)
        # By name, since a sample may give its keywords in another order.
        self.leaf_names = dict(zip((port.name for port in ports), names))
        self.places = {port: named[name] for port, name in self.leaf_names.items()}

    def number_places(self) -> list[int]:
        return [place for place in self.places.values() if is_number(self.example.leaves[place])]

    def feeds(self, inputs: Inputs) -> dict[str, Any]:
        feeds = {}
        for port in self.file.inputs:
            if port.name in self.weights:
                value = self.weights[port.name]
            elif (place := inputs.places.get(self.leaf_names[port.name])) is not None:
                value = inputs.leaves[place]
            else:
                raise NotComparableError(f'{inputs.label} has nothing for the input "{port.name}"')
            feeds[port.name] = array_for(port, value)
        return feeds

    def misfit(self, inputs: Inputs) -> str | None:
        """Why the file's declared shapes rule these inputs out, if they do."""
        feeds = self.feeds(inputs)
        for port in self.file.inputs:
            for axis, (dim, size) in enumerate(
                zip(declared_shape(port) or (), feeds[port.name].shape)
            ):
                if isinstance(dim, int) and dim != size:
                    return f'axis {axis} of the file\'s "{port.name}" is fixed at {dim}'
        return None

    def expected(self, key: str, value: torch.Tensor) -> torch.Tensor:
        """A file that was converted to half precision as a whole returns that too."""
        is_converted = any(
            port.type.tensor_type.elem_type in HALVES
            and getattr(self.example.leaves[self.places[port.name]], "dtype", None) == torch.float32
            for port in self.file.inputs
            if port.name in self.places
        )
        ports = (port for port in self.file.graph.output if port.name == key and is_converted)
        return next((narrowed(port, value) for port in ports), value)

    def output_keys(self, count: int) -> list[str] | None:
        """The test data's names for that many tensors. None if the file has another number."""
        ports = self.file.graph.output
        sequences = [port.name for port in ports if port.type.HasField("sequence_type")]
        if len(sequences) > 1:
            raise NotComparableError("it returns several sequences, whose lengths cannot be told")
        length = count - len(ports) + 1
        keys = []
        for port in ports:
            is_sequence = port.name in sequences
            keys += [f"{port.name}[{k}]" for k in range(length)] if is_sequence else [port.name]
        return keys if len(keys) == count else None


def narrowed(port: onnx.ValueInfoProto, value: torch.Tensor) -> torch.Tensor:
    half = HALVES.get(port.type.tensor_type.elem_type)
    return value.to(half) if half and value.dtype == torch.float32 else value


def array_for(port: onnx.ValueInfoProto, value: Any) -> Any:
    """A Python number takes the type that the exporter chose for it."""
    if torch.is_tensor(value):
        return as_array(narrowed(port, value))
    array = as_array(value).astype(
        onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
    )
    return array.reshape([1] * len(declared_shape(port) or ()))


def can_feed(port: onnx.ValueInfoProto, value: Any) -> bool:
    shape = declared_shape(port)
    if not torch.is_tensor(value):
        return shape in ([], [1], None)
    declared = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
    array = array_for(port, value)
    is_same_type = declared == array.dtype or array.dtype.kind == "V"
    return is_same_type and (shape is None or len(shape) == array.ndim)


def match_inputs(
    ports: list[onnx.ValueInfoProto],
    example: Inputs,
    named: dict[str, int],
    used: set[int],
    input_names: Sequence[str],
) -> list[str]:
    """The name of a leaf for each input. An exporter may rename inputs, and drop unread ones."""
    if not all(port.type.HasField("tensor_type") for port in ports):
        raise NotComparableError("it has an input that is not a tensor")
    names = list(named)
    given = dict(zip(input_names, names))
    hinted = []
    for port in ports:
        original = metadata(port, "pkg.torch.onnx.original_node_name") or port.name
        # TorchScript names an input "x.1" after its parameter, or "onnx::Add_1" after its place.
        place = re.fullmatch(r"onnx::\w+_(\d+)", original)
        by_place = names[int(place[1]) :][:1] if place else []
        by_name = re.sub(r"\.\d+$", "", original).lower()
        hinted.append(given.get(port.name) or (by_place or [by_name])[0])

    is_read = [name for name in names if named[name] in used]
    tensors = [name for name in names if torch.is_tensor(example.leaves[named[name]])]
    in_order = [
        *(choice for choice in (names, tensors, is_read) if len(choice) == len(ports)),
        *itertools.islice(itertools.combinations(names, len(ports)), 1000),
    ]
    agreement = lambda choice: sum(a == b for a, b in zip(choice, hinted))  # noqa: E731
    for choice in [hinted, *sorted(in_order, key=agreement, reverse=True)]:
        if len(set(choice) & set(named)) == len(ports) and all(
            can_feed(port, example.leaves[named[name]]) for port, name in zip(ports, choice)
        ):
            return list(choice)
    raise NotComparableError(
        f"its inputs ({', '.join(port.name for port in ports) or 'none'}) do not match the "
        f"example's ({', '.join(names) or 'none'}) in number, type or rank"
    )
