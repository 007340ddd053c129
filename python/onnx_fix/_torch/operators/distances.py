"""Distances between all pairs of points, and the CTC loss."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from onnx_fix._torch.operators.indexing import triu_indices
from onnx_fix._torch.operators.registry import aten, decomposition, turns
from onnx_fix._torch.operators.support import flat, is_fixed, place, positions

# Up to this many coordinates, differences are as cheap as a matrix product.
FEW = 4
NO_MATRIX_PRODUCT = 2


@decomposition(aten.cdist)
def cdist(a: Tensor, b: Tensor, p: float = 2.0, compute_mode: int | None = None) -> Tensor:
    """It never holds more than the distances, where broadcasting would hold every difference."""
    width = a.shape[-1]
    if p == 2 and compute_mode != NO_MATRIX_PRODUCT and not (is_fixed(width) and width <= FEW):
        # The squares cancel for close points, and float64 leaves enough of them.
        x, y = a.double(), b.double().mT
        squares = (x * x).sum(-1, keepdim=True) + (y * y).sum(-2, keepdim=True) - 2 * (x @ y)
        return torch.where(squares < 0, 0, squares).sqrt().to(a.dtype)
    total = a.new_zeros(*a.shape[:-1], 1) + b.new_zeros(*b.shape[:-2], 1, b.shape[-2])
    for step in turns(width):
        k = place(step, a)
        gap = (a.index_select(-1, k) - b.index_select(-1, k).mT).abs()
        if p == math.inf:
            total = torch.where(gap > total, gap, total)
        else:
            total = total + (gap.sign() if p == 0 else gap if p == 1 else gap**p)
    return total if p in (0, 1, math.inf) else total ** (1 / p)


@decomposition(aten.pdist)
def pdist(x: Tensor, p: float = 2.0) -> Tensor:
    count = x.shape[0]
    pairs = triu_indices(count, count, 1, device=x.device)
    return flat(cdist(x, x, p)).index_select(0, pairs[0] * count + pairs[1])


def log_sum(terms: Tensor) -> Tensor:
    """`logsumexp` over the first axis, which is also right where every term is -inf."""
    top = terms.amax(0)
    top = torch.where(top == -math.inf, 0, top)
    return (terms - top).exp().sum(0).log() + top


@decomposition(aten.ctc_loss)
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: int = 1,
    zero_infinity: bool = False,
) -> Tensor:
    """The forward algorithm. The states are the labels, with a blank before and after each."""
    x = log_probs if log_probs.dim() == 3 else log_probs.unsqueeze(1)
    frames, lengths = (
        flat(torch.as_tensor(given, device=x.device)).long()[:, None]
        for given in (input_lengths, target_lengths)
    )
    is_padded = targets.dim() == 2
    longest = targets.shape[1] if is_padded else lengths.max().item()
    starts = (
        positions(x.shape[1], x)[:, None] * longest if is_padded else lengths.cumsum(0) - lengths
    )
    states = positions(2 * longest + 1, x)
    is_label = (states % 2 == 1) & (states < 2 * lengths)
    alphabet = torch.cat([flat(targets).long(), place(blank, x)])
    labels = alphabet[torch.where(is_label, starts + states // 2, targets.numel())]
    one_back, two_back = (states - 1).clamp(min=0), (states - 2).clamp(min=0)
    may_skip = (states >= 2) & (labels != labels.index_select(1, two_back))
    alpha = torch.where(states == 0, x.new_zeros(labels.shape), -math.inf)
    for step in turns(x.shape[0]):
        t = place(step, x)
        moved = torch.where(states >= 1, alpha.index_select(1, one_back), -math.inf)
        skipped = torch.where(may_skip, alpha.index_select(1, two_back), -math.inf)
        emitted = x.index_select(0, t).squeeze(0).gather(1, labels)
        alpha = torch.where(
            t < frames, log_sum(torch.stack([alpha, moved, skipped])) + emitted, alpha
        )
    is_final = (states == 2 * lengths) | (states == 2 * lengths - 1)
    losses = -log_sum(torch.where(is_final, alpha, -math.inf).mT)
    losses = torch.where(losses == math.inf, 0, losses) if zero_infinity else losses
    # ATen numbers the reductions: none, mean, sum.
    if reduction == 0:
        return losses if log_probs.dim() == 3 else losses.squeeze(0)
    return (losses / flat(lengths).clamp(min=1)).mean() if reduction == 1 else losses.sum()
