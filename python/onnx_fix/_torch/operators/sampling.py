"""Sampling at given points: grids, and torchvision's operators."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from onnxscript import INT32
from onnxscript import opset18 as op
from torch import Tensor

from onnx_fix._torch.operators.registry import aten, decomposition, substitute, translation
from onnx_fix._torch.operators.support import along, flat, number, positions, widened

# ATen's numbers for the modes of `grid_sample`.
NEAREST, BORDER, REFLECTION = 1, 1, 2


@decomposition(aten.affine_grid_generator)
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool) -> Tensor:
    rank = len(size) - 2
    columns = theta.reshape(theta.shape[0], *[1] * rank, rank, rank + 1)
    grid = columns[..., rank]
    for k, count in enumerate(size[2:]):
        span = number(count - 1 if align_corners else count, theta).clamp(min=1)
        line = (2 * positions(count, theta) + 1 - count).to(theta.dtype) / span
        grid = grid + columns[..., rank - 1 - k] * along(line, k, rank + 1)
    return grid


def pixel_of(coordinate: Tensor, size: int, padding: int, align_corners: bool) -> Tensor:
    """From a coordinate between -1 and 1."""
    span, margin = (
        number(size - 1 if align_corners else size, coordinate),
        0 if align_corners else 0.5,
    )
    pixel = (coordinate + 1) / 2 * span
    if padding == REFLECTION:
        pixel = torch.where(span > 0, span - (pixel.abs().fmod(2 * span) - span).abs(), 0)
    pixel = pixel - margin
    if padding in (BORDER, REFLECTION):
        last = number(size - 1, pixel)
        pixel = torch.where(pixel > last, last, torch.where(pixel > 0, pixel, 0))
    return pixel


@decomposition(aten.grid_sampler, aten.grid_sampler_3d)
def grid_sampler(volume: Tensor, grid: Tensor, mode: int, padding: int, align_corners: bool) -> Any:
    """GridSample takes volumes only from opset 20."""
    if volume.dim() != 5:
        return NotImplemented
    batch, channels, *sizes = volume.shape
    count = math.prod(grid.shape[1:4])
    points = widened(grid).reshape(batch, 1, count, 3)
    cells = widened(volume).reshape(batch, channels, math.prod(sizes))
    neighbours = []
    for k, size in enumerate(sizes):
        pixel = pixel_of(points[..., 2 - k], size, padding, align_corners)
        low = pixel.floor()
        sides = [(low, 1 - (pixel - low)), (low + 1, pixel - low)]
        sides = [(pixel.round(), torch.ones_like(pixel))] if mode == NEAREST else sides
        last = number(size - 1, pixel)
        neighbours.append([(p.long(), w, (p >= 0) & (p <= last)) for p, w in sides])
    total = cells.new_zeros(())
    for (z, u, a), (y, v, b), (x, w, c) in itertools.product(*neighbours):
        index = torch.where(a & b & c, (z * sizes[1] + y) * sizes[2] + x, 0)
        values = cells.gather(2, index.expand(batch, channels, count))
        total = total + torch.where(a & b & c, values * (u * v * w), 0)
    return total.reshape(batch, channels, *grid.shape[1:4]).to(volume.dtype)


@decomposition("torchvision::deform_conv2d")
def deform_conv2d(
    x: Tensor, weight: Tensor, offset: Tensor, mask: Tensor, bias: Tensor, *options: Any
) -> Tensor:
    """Samples every tap of every window, and multiplies. Few runtimes have DeformConv."""
    strides, paddings, dilations = options[0:2], options[2:4], options[4:6]
    groups, offset_groups, uses_mask = options[6:]
    (batch, channels), plane, kernel = x.shape[:2], offset.shape[2:], weight.shape[2:]
    planes, taps, area = batch * offset_groups, math.prod(kernel), math.prod(plane)
    shifts = widened(offset).reshape(planes, *kernel, 2, *plane)
    coordinates = []
    for k in (1, 0):
        tap = along(positions(kernel[k], x) * dilations[k] - paddings[k], k, 4)
        pixel = shifts.select(3, k) + (tap + along(positions(plane[k], x) * strides[k], k, 2))
        coordinates.append((2 * pixel + 1) / number(x.shape[2 + k], pixel) - 1)
    grid = torch.stack(coordinates, -1).reshape(planes, taps, area, 2)
    images = widened(x).reshape(planes, channels // offset_groups, *x.shape[2:])
    columns = F.grid_sample(images, grid, align_corners=False).to(x.dtype)
    if uses_mask:
        columns = columns * mask.reshape(planes, 1, taps, area)
    depth = channels // groups * taps
    y = weight.reshape(groups, -1, depth) @ columns.reshape(batch, groups, depth, area)
    return y.reshape(batch, weight.shape[0], *plane) + bias[:, None, None]


@substitute("torchvision::roi_align")
def roi_align(x: Tensor, rois: Tensor, scale: float, *settings: Any) -> Any:
    """A detector computes the scale from the image's size, and ONNX takes an attribute."""
    if not isinstance(scale, torch.SymFloat):
        return NotImplemented
    rois = torch.cat([rois[:, :1], rois[:, 1:] * number(scale, rois)], 1)
    return torch.ops.torchvision.roi_align(x, rois, 1.0, *settings)


@translation("torchvision::roi_pool")
def roi_pool(x: Any, rois: Any, scale: float, height: int, width: int) -> Any:
    """The second result serves only the gradient."""
    pooled = op.MaxRoiPool(x, rois, pooled_shape=[height, width], spatial_scale=scale)
    return pooled, op.Cast(pooled, to=INT32.dtype)


def planes_by_bin(x: Tensor, rois: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
    """Each bin has channels of its own. This makes an image of them, and says which is whose."""
    batch, channels, bins = x.shape[0], x.shape[1] // (height * width), height * width
    images = x.reshape(batch, channels, bins, *x.shape[2:]).transpose(1, 2)
    owners = rois[:, 0].long()[:, None, None] * bins + positions(bins, x).reshape(height, width)
    return images.reshape(batch * bins, channels, *x.shape[2:]), owners


def bin_edges(start: Tensor, length: Tensor, count: int) -> tuple[Tensor, Tensor]:
    edges = start[:, None] + positions(count + 1, start) * (length / count)[:, None]
    return edges[:, :-1], edges[:, 1:]


@decomposition("torchvision::ps_roi_align")
def ps_roi_align(
    x: Tensor, rois: Tensor, scale: float, height: int, width: int, sampling_ratio: int
) -> tuple[Tensor, Tensor]:
    images, owners = planes_by_bin(x, rois, height, width)
    top, bottom = bin_edges(rois[:, 2], rois[:, 4] - rois[:, 2], height)
    left, right = bin_edges(rois[:, 1], rois[:, 3] - rois[:, 1], width)
    sides = [owners.to(x.dtype), left[:, None], top[..., None], right[:, None], bottom[..., None]]
    boxes = torch.stack([flat(side.expand(owners.shape)) for side in sides], 1)
    pooled = torch.ops.torchvision.roi_align(images, boxes, scale, 1, 1, sampling_ratio, True)
    pooled = pooled.reshape(*owners.shape, images.shape[1]).permute(0, 3, 1, 2)
    return pooled, torch.zeros_like(pooled, dtype=torch.int32)


@decomposition("torchvision::ps_roi_pool")
def ps_roi_pool(
    x: Tensor, rois: Tensor, scale: float, height: int, width: int
) -> tuple[Tensor, Tensor]:
    """Each mean comes from four corners of a table of sums."""
    images, owners = planes_by_bin(x, rois, height, width)
    sums = F.pad(images.double().cumsum(2).cumsum(3), (1, 0, 1, 0)).permute(0, 2, 3, 1)
    corners = rois * scale
    corners = corners.sign() * (corners.abs() + 0.5).floor()
    limits = []
    for k, count, size in ((2, height, x.shape[2]), (1, width, x.shape[3])):
        start = corners[:, k]
        low, high = bin_edges(start * 0, (corners[:, k + 2] - start).clamp(min=1), count)
        for edge in (low.floor(), high.ceil()):
            edge = (edge + start[:, None]).long().clamp(min=0).clamp(max=size - 1)
            limits.append(edge.unsqueeze(k))
    top, bottom, left, right = limits
    total = sums[owners, bottom, right] - sums[owners, top, right]
    total = total - sums[owners, bottom, left] + sums[owners, top, left]
    area = ((bottom - top) * (right - left)).clamp(min=1).unsqueeze(-1)
    pooled = (total / area).permute(0, 3, 1, 2).to(x.dtype)
    return pooled, torch.zeros_like(pooled, dtype=torch.int32)
