"""Recurrent layers and packed sequences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from onnxscript import opset18 as op
from torch import Tensor
from torch.nn.utils import rnn

from onnx_fix._torch.operators.primitives import primitive
from onnx_fix._torch.operators.registry import aten, decomposition, substitute, translation, turns
from onnx_fix._torch.operators.support import (
    along,
    flat,
    is_fixed,
    leading,
    place,
    positions,
    take_along,
)

Pair = tuple[Tensor, Tensor]
Triple = tuple[Tensor, Tensor, Tensor]

# Where PyTorch keeps each of ONNX's gates.
GATES = {"lstm": (0, 3, 1, 2), "gru": (1, 0, 2), "rnn_tanh": (0,), "rnn_relu": (0,)}


def cell(kind: str, from_input: Tensor, from_state: Tensor, h: Tensor, c: Tensor) -> Pair:
    if kind == "lstm":
        i, f, g, o = (from_input + from_state).chunk(4, -1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        return o.sigmoid() * c.tanh(), c
    if kind == "gru":
        (xr, xz, xn), (hr, hz, hn) = from_input.chunk(3, -1), from_state.chunk(3, -1)
        new = (xn + (xr + hr).sigmoid() * hn).tanh()
        return new + (xz + hz).sigmoid() * (h - new), c
    total = from_input + from_state
    return total.tanh() if kind == "rnn_tanh" else total.relu(), c


def stepped(
    kind: str, x: Tensor, lengths: Tensor | None, h: Tensor, c: Tensor, weights: Sequence[Tensor]
) -> Triple:
    """One layer, a time step in each turn. Its result has the axes time, direction and batch.

    `weights` are those of the input and the state, their biases, and maybe a projection, each
    stacked over the directions. A sequence keeps its state beyond its length, and gives zeros.
    """
    w_input, w_state, b_input, b_state = weights[:4]
    count, directions = x.shape[0], positions(h.shape[0], x)
    from_input = x.unsqueeze(1) @ w_input.mT + b_input.unsqueeze(1)
    outputs = []
    for step in turns(count):
        times = torch.where(directions == 0, place(step, x), place(count - 1 - step, x))
        from_state = h @ w_state.mT + b_state.unsqueeze(1)
        new_h, new_c = cell(kind, from_input[times, directions], from_state, h, c)
        new_h = new_h @ weights[4].mT if len(weights) > 4 else new_h
        if lengths is None:
            h, c = new_h, new_c
            outputs.append(h)
        else:
            is_live = (times[:, None] < lengths).unsqueeze(-1)
            h, c = torch.where(is_live, new_h, h), torch.where(is_live, new_c, c)
            outputs.append(torch.where(is_live, h, 0))
    y = torch.stack(outputs)
    y = torch.cat([y[:, :1], y[:, 1:].flip(0)], 1) if h.shape[0] == 2 else y
    return y, h.clone(), c.clone()


def shapes_of_layer(
    kind: str, x: Tensor, lengths: Any, h: Tensor, c: Tensor, weights: Any
) -> Triple:
    return x.new_empty(x.shape[0], *h.shape), h.new_empty(h.shape), c.new_empty(c.shape)


fused = primitive(
    "recurrent(str kind, Tensor x, Tensor? lengths, Tensor h, Tensor c, Tensor[] weights)"
    " -> (Tensor, Tensor, Tensor)",
    stepped,
    shapes_of_layer,
)


@translation(fused)
def recurrent_node(kind: str, x: Any, lengths: Any, h: Any, c: Any, weights: Any) -> Any:
    directions, _, size = weights[1].shape
    rows = [gate * size + k for gate in GATES[kind] for k in range(size)]
    order = op.Constant(value_ints=rows)
    w_input, w_state, b_input, b_state = (op.Gather(w, order, axis=1) for w in weights)
    inputs = (x, w_input, w_state, op.Concat(b_input, b_state, axis=1), lengths, h)
    options = {"hidden_size": size, "direction": "forward" if directions == 1 else "bidirectional"}
    if kind == "lstm":
        return op.LSTM(*inputs, c, **options)
    if kind == "gru":
        y, last = op.GRU(*inputs, linear_before_reset=1, **options)
    else:
        activation = "Tanh" if kind == "rnn_tanh" else "Relu"
        y, last = op.RNN(*inputs, activations=[activation] * directions, **options)
    return y, last, op.Identity(c)


def stack_of_layers(
    kind: str,
    x: Tensor,
    lengths: Tensor | None,
    state: Any,
    params: Sequence[Tensor],
    *options: Any,
) -> tuple[Tensor, ...]:
    """`x` has time first."""
    has_biases, layers, dropout, train, bidirectional = options
    h, c = state if kind == "lstm" else (state, state)
    directions = 2 if bidirectional else 1
    each = len(params) // (layers * directions)
    lasts = []
    for layer in range(layers):
        first = layer * directions
        own = params[first * each : (first + directions) * each]
        weights = [torch.stack(list(own[k::each])) for k in range(each)]
        if not has_biases:
            weights[2:2] = [x.new_zeros(weights[0].shape[:2])] * 2
        # ONNX's operators have no projection, and ONNX Runtime's have no float64.
        run = stepped if len(weights) > 4 or x.dtype == torch.float64 else fused
        x = F.dropout(x, dropout) if layer > 0 and train and dropout > 0 else x
        starts = h.narrow(0, first, directions), c.narrow(0, first, directions)
        y, *last = run(kind, x, lengths, *starts, weights)
        x = y.transpose(1, 2).reshape(y.shape[0], y.shape[2], directions * y.shape[3])
        lasts.append(last)
    h, c = torch.cat([last[0] for last in lasts]), torch.cat([last[1] for last in lasts])
    return (x, h, c) if kind == "lstm" else (x, h)


def layout_of(batch_sizes: Tensor, batch: int) -> Pair:
    """For each time and sequence: whether it is in the packed data, and in which row."""
    sequences = positions(batch, batch_sizes)
    rows = (batch_sizes.cumsum(0) - batch_sizes)[:, None] + sequences
    return sequences < batch_sizes[:, None], rows


def over_padded(kind: str) -> Callable[..., Any]:
    def run(x: Tensor, state: Any, params: Sequence[Tensor], *options: Any) -> Any:
        batch_first = options[-1]
        x = x.transpose(0, 1) if batch_first else x
        y, *last = stack_of_layers(kind, x, None, state, params, *options[:-1])
        return (y.transpose(0, 1) if batch_first else y, *last)

    return run


def over_packed(kind: str) -> Callable[..., Any]:
    def run(data: Tensor, batch_sizes: Tensor, state: Any, params: Any, *options: Any) -> Any:
        is_live, rows = layout_of(batch_sizes, (state[0] if kind == "lstm" else state).shape[1])
        x = take_along(data, 0, torch.where(is_live, rows, 0))
        y, *last = stack_of_layers(kind, x, is_live.long().sum(0).int(), state, params, *options)
        # The padding all goes to one spare row.
        count, cells = data.shape[0], positions(rows.numel(), rows)
        sources = rows.new_zeros(count + 1).scatter(
            0, flat(torch.where(is_live, rows, count)), cells
        )
        y = y.reshape(rows.numel(), y.shape[2])
        return (y.index_select(0, leading(sources, 0, count)), *last)

    return run


for name in GATES:
    decomposition(getattr(aten, name).input)(over_padded(name))
    decomposition(getattr(aten, name).data)(over_packed(name))


@decomposition("aten::_pack_padded_sequence")
def pack(x: Tensor, lengths: Tensor, batch_first: bool) -> Pair:
    x = x.transpose(0, 1) if batch_first else x
    is_live = positions(lengths.max().item(), lengths)[:, None] < lengths
    cells = is_live.nonzero()
    return x[cells[:, 0], cells[:, 1]], is_live.long().sum(1)


@decomposition("aten::_pad_packed_sequence")
def unpack(data: Tensor, batch_sizes: Tensor, batch_first: bool, padding: Any, total: int) -> Pair:
    if not is_fixed(total) or total > 0:
        batch_sizes = leading(torch.cat([batch_sizes, batch_sizes.new_zeros(total)]), 0, total)
    is_live, rows = layout_of(batch_sizes, batch_sizes.max().item())
    x = take_along(data, 0, torch.where(is_live, rows, 0))
    x = torch.where(along(is_live, 0, data.dim()), x, x.new_full((), padding))
    return x.transpose(0, 1) if batch_first else x, is_live.long().sum(0)


@substitute(rnn.pad_packed_sequence)
def pad_packed_sequence(
    sequence: Any, batch_first: bool = False, padding_value: float = 0.0, total_length: Any = None
) -> Pair:
    """PyTorch's hands the number of steps to an operator that takes only a fixed one."""
    total = 0 if total_length is None else total_length
    x, lengths = unpack(sequence.data, sequence.batch_sizes, batch_first, padding_value, total)
    order = sequence.unsorted_indices
    if order is None:
        return x, lengths
    return x.index_select(0 if batch_first else 1, order), lengths.index_select(0, order)
