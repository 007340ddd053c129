"""Functions of a list of tensors, as loops, since the list's length may depend on the input."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from onnx_fix._torch.operators.registry import substitute


@substitute(torch.vstack, torch.row_stack)
def vstack(tensors: Any) -> Tensor:
    return torch.cat([torch.atleast_2d(x) for x in tensors])


@substitute(torch.hstack)
def hstack(tensors: Any) -> Tensor:
    return torch.cat([torch.atleast_1d(x) for x in tensors], int(tensors[0].dim() > 1))


@substitute(torch.dstack)
def dstack(tensors: Any) -> Tensor:
    return torch.cat([torch.atleast_3d(x) for x in tensors], 2)


@substitute(torch.column_stack)
def column_stack(tensors: Any) -> Tensor:
    return torch.cat([x if x.dim() > 1 else x.reshape(x.numel(), 1) for x in tensors], 1)


@substitute(torch.block_diag)
def block_diag(*tensors: Tensor) -> Tensor:
    blocks = [torch.atleast_2d(x) for x in tensors]
    width, start, rows = sum(x.shape[1] for x in blocks), 0, []
    for x in blocks:
        rows.append(F.pad(x, (start, width - start - x.shape[1])))
        start += x.shape[1]
    return torch.cat(rows)


@substitute(torch.nn.utils.rnn.pad_sequence)
def pad_sequence(
    sequences: Any, batch_first: bool = False, padding_value: float = 0, padding_side: str = "right"
) -> Tensor:
    longest, rows = max(x.shape[0] for x in sequences), []
    for x in sequences:
        padding = x.new_full((longest - x.shape[0], *x.shape[1:]), padding_value)
        rows.append(torch.cat([x, padding] if padding_side == "right" else [padding, x]))
    return torch.stack(rows, 0 if batch_first else 1)
