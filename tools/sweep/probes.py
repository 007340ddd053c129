"""Calls that OpInfo does not make: extreme values, rare arguments, modules and dynamic shapes.

They were written from reading the exporter's source, so they are no fair sample of anything.
"""

from collections.abc import Iterator
from functools import partial
from math import inf, nan
from typing import Any

import torch
from samples import Sample
from torch import nn, randn, tensor
from torch.nn import functional

# A name, a function and its tensors.
Probe = tuple[Any, ...]
# Whether every dimension is dynamic, and the opset.
FORMS = {
    "static": (False, None),
    "dynamic": (True, None),
    "opset18": (True, 18),
    "opset23": (True, 23),
}


class AlwaysTraining(nn.Module):
    """Stays in training mode when the sweep calls eval()."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def train(self, _mode: bool = True) -> "AlwaysTraining":
        return self

    def forward(self, x: torch.Tensor) -> Any:
        return self.layers(x)


class Guarded(nn.Module):
    """Has its epsilons in `forward`, the only function whose lines the exporter records."""

    def forward(self, x: torch.Tensor) -> Any:
        total = x.sum(1)
        unit = x / (x.norm(dim=1) + 1e-8).unsqueeze(1)
        dice = (2 * x[:, 0] + 1e-9) / (total + x[:, 1] + 1e-9)
        return unit, dice, torch.log(x + 1e-10), 1 / (total + 1e-8), (1e-12 + x).rsqrt()


def edge_values(dtype: torch.dtype) -> Iterator[Probe]:
    wide = tensor([-inf, -200, -30, -9, -2, -0.3, 0, 0.3, 2, 9, 30, 200, inf, nan], dtype=dtype)
    column = wide.unsqueeze(1)
    yield "atan2", torch.atan2, column, wide
    yield "atan2.constant", lambda y: torch.atan2(y, torch.full_like(y, -1)), wide
    yield "angle", torch.angle, wide
    yield "logsigmoid", functional.logsigmoid, wide
    yield "logaddexp", torch.logaddexp, column, wide
    yield "logaddexp2", torch.logaddexp2, column, wide
    yield "logaddexp.zero", lambda x: torch.logaddexp(x, torch.zeros_like(x)), wide
    yield "logcumsumexp", lambda x: torch.logcumsumexp(x, 0), wide[:-2]
    yield "isinf", torch.isinf, tensor([torch.finfo(dtype).max, inf], dtype=dtype)
    yield "diagonal", torch.diagonal, randn(3, 4, dtype=dtype) + tensor(-inf).expand(3, 4).triu(1)
    steps = (
        tensor([1, 7, -1000, 0.3, 2049], dtype=dtype).unsqueeze(1),
        tensor([0.1, -0.7]).to(dtype),
    )
    yield "remainder", torch.remainder, *steps
    yield "floor_divide", torch.floor_divide, *steps
    yield "div.floor", lambda a, b: torch.div(a, b, rounding_mode="floor"), *steps
    unset = torch.full((2, 2, 2), nan, dtype=dtype), *randn(2, 2, 2, 2, dtype=dtype)
    yield "baddbmm", lambda c, a, b: torch.baddbmm(c, a, b, beta=0), *unset
    yield "addmv", lambda c, a, b: torch.addmv(c[0, 0], a[0], b[0, 0], beta=0), *unset
    if dtype != torch.float16:
        yield "erfcx", torch.special.erfcx, wide
        yield "log_ndtr", torch.special.log_ndtr, wide
        yield "erfc.log", lambda x: torch.erfc(x).log(), wide[3:10]


def rare_arguments(dtype: torch.dtype) -> Iterator[Probe]:
    image = randn(2, 3, 7, 8, dtype=dtype)
    stats = *randn(3, 3, dtype=dtype), torch.rand(3, dtype=dtype)
    labels = torch.randint(3, (2, 7, 8))
    for ceil in (False, True):
        yield f"avg_pool.{ceil}", nn.AvgPool2d((3, 4), (3, 2), 1, ceil, False, 5), image
    yield "avg_pool.unbatched", nn.AvgPool2d(2, 3, 1, True, divisor_override=-2), image[0]
    yield "avg_pool.ceil", nn.AvgPool2d(3, 2, 1, True), image
    yield "batch_norm", AlwaysTraining(nn.BatchNorm2d(3)).to(dtype), image
    yield "batch_norm.plain", AlwaysTraining(nn.BatchNorm2d(3, affine=False)).to(dtype), image
    yield "batch_norm.conv", AlwaysTraining(nn.Conv2d(3, 2, 1), nn.BatchNorm2d(2)).to(dtype), image
    for training in (False, True):
        yield (
            f"native_batch_norm.{training}",
            lambda *v, training=training: torch.native_batch_norm(*v, training, 0.1, 1e-5),
            image,
            *stats,
        )
    for reduction in ("mean", "sum", "none"):
        for weight in (None, stats[3]):
            loss = nn.CrossEntropyLoss(weight, reduction=reduction, label_smoothing=0.2)
            name = f"cross_entropy.{reduction}.{weight is not None}"
            yield f"{name}.soft", loss, image, image.flip(0).softmax(1)
            yield f"{name}.hard", loss, image, labels.masked_fill(labels == 1, -100)
    yield "argmax", lambda x: x.argmax(keepdim=True), image
    yield "vector_norm", lambda x: torch.linalg.vector_norm(x, 3, keepdim=True), image
    yield "copy", lambda x, row: (x + 1).copy_(row), image, image[0, 0, 0]
    yield "narrow", lambda x: x.narrow(2, -3, 3), image
    yield "pixel_unshuffle", nn.PixelUnshuffle(2), image[:, :, :6]
    yield "gru", nn.GRU(8, 4).to(dtype), image[0]
    for mode in ("bilinear", "bicubic"):
        for smooth in (False, True):
            for corners in (False, True):
                options = {"mode": mode, "antialias": smooth, "align_corners": corners}
                yield (
                    f"interpolate.{mode}.{smooth}.{corners}",
                    lambda x, options=options: functional.interpolate(x, None, 0.6, **options),
                    image.float(),
                )


def integers() -> Iterator[Probe]:
    large = tensor([[2**24 + 1], [-(2**40) - 1], [1_700_000_059]]), tensor([1, 60, -7])
    for mode in ("floor", "trunc"):
        yield f"div.{mode}", lambda a, b, mode=mode: torch.div(a, b, rounding_mode=mode), *large
    yield "div.constant", lambda a: torch.div(a, 60, rounding_mode="floor"), large[0]
    yield "angle", torch.angle, large[1]
    yield "avg_pool", nn.AvgPool2d(3, 2, 1, True, False, 2), torch.randint(-99, 99, (1, 2, 7, 8))
    yield "size.ceil", lambda x: x.new_ones(-(-x.shape[0] // 4)), randn(7)
    yield "hamming_window", lambda x: x * torch.hamming_window(x.shape[0]), randn(8)


def assigned(x: torch.Tensor, where: Any, value: Any) -> torch.Tensor:
    result = x.clone()
    result[where] = value
    return result


def indexing() -> Iterator[Probe]:
    x, row = randn(4, 5, 3), randn(3)
    mask, picks = tensor([True, False, True, True]), tensor([4, 2, 3])
    cells = torch.arange(20).reshape(4, 5) % 7 == 1
    yield "index.mask_then_ints", lambda x, m, i: x[m, i], x, mask, picks
    yield "index.ints_then_mask", lambda x, i, m: x[i, m], x.transpose(0, 1), picks, mask
    yield "index.cells_then_ints", lambda x, m, i: x[m, i], x, cells, tensor([2, 0, 1])
    yield "index.inner_cells", lambda x, m: x[:, m], randn(2, 4, 5, 3), cells
    yield "assign.column", lambda x, v: assigned(x, (slice(None), 0), v), x, row
    yield "assign.plane", lambda x, v: assigned(x, 1, v), x, row[:1]
    yield "assign.rows", lambda x, v: assigned(x, slice(1, 3), v), x, row
    yield "assign.cells", assigned, x, cells, row
    yield "assign.selected", lambda x, m: assigned(x, m, x[m] * 2), x, mask
    yield "assign.added", lambda x, m, v: x.index_put((m,), v, accumulate=True), x, cells, row
    yield "as_strided.transposed", lambda x: x.t().as_strided((2, 2), (3, 1)), x[0]
    yield "as_strided.sliced", lambda x: x[1:].as_strided((2, 2), (3, 1)), x[0]
    yield "as_strided.columns", lambda x: x[:, :2].as_strided((2, 2), (3, 1)), x[0]
    yield "roll.far", lambda x: x.roll((7, -4), (0, -1)), x
    yield "repeat_interleave.size", lambda x, v: x.repeat_interleave(v.shape[0], 1), x, row
    yield "repeat_interleave.square", lambda x: x.repeat_interleave(x.shape[0], 0), x
    yield "repeat_interleave.inner", lambda x, v: x.repeat_interleave(v.shape[0], -1), x, row
    yield "repeat_interleave.last", lambda x: x.repeat_interleave(2, -1), x
    yield "any.none_kept", lambda x: (x[x > 99] > 0).any(), x
    yield "any.rows_none_kept", lambda x, m: (x[m] > 0).any(0), x, mask & False
    yield "all.none_kept", lambda x: (x[x > 99] > 0).all(), x
    yield "mean.none_kept", lambda x: x[x > 99].mean(), x
    table, bags = randn(6, 3), (tensor([1, 2, 4, 5, 4, 3]), tensor([0, 2, 4]))
    for mode in ("mean", "max"):
        bag = nn.EmbeddingBag.from_pretrained(table, mode=mode, include_last_offset=True)
        yield f"embedding_bag.{mode}", bag, bags[0], tensor([0, 2, 2, 6])
        yield f"embedding_bag.{mode}.plain", nn.EmbeddingBag(6, 3, mode=mode), *bags


def small_numbers() -> Iterator[Probe]:
    tiny, rows = tensor([0, 1e-12, 1e-9, 1e-6, 0.5]), tensor([[0.0, 0], [3, 4]])
    yield "epsilon.written", Guarded(), rows
    yield "epsilon.log", lambda x: (x + 1e-10).log(), tiny
    yield "epsilon.norm", lambda x: x / (x.norm(dim=1, keepdim=True) + 1e-8), rows
    yield "epsilon.rsqrt", lambda x: x * (x.square().mean(1, True) + 1e-12).rsqrt(), rows
    yield "epsilon.scale", lambda x: (x * 0.999999).atanh(), tensor([1, 0.5])
    yield "expm1.log", lambda x: x.expm1().log(), tiny
    yield "log1p.ratio", lambda x: x.log1p() / x, tiny
    yield "signbit", torch.signbit, -tiny
    yield "xlogy", torch.xlogy, tiny, tensor([nan, 1, 2, 0, inf])
    yield "elu.scaled", lambda x: torch.ops.aten.elu(x, 1.5, 2, 3), randn(9)
    yield "logsumexp.masked", lambda x: x.logsumexp(1), tensor([[-inf, -inf], [0, -inf]])
    yield "var.correction", lambda x: x.var(1, correction=3), rows
    holes = tensor([[1, nan, 3], [nan, 2, 0], [4, 5, nan]])
    for function in (torch.amax, torch.argmax, torch.sort):
        yield f"{function.__name__}.nan", lambda x, f=function: f(x, 1), holes


def types_and_layers() -> Iterator[Probe]:
    halves, image = torch.full((4, 3000), 30.0).half(), randn(2, 3, 7, 8)
    octets = tensor([7, 100, 200, 255], dtype=torch.uint8)
    yield "sum.widened", lambda x: x.sum(1, dtype=torch.float32), halves
    yield "sum.truncated", lambda x: x.sum(dtype=torch.int64), torch.rand(9) + 0.5
    yield "softmax.widened", lambda x: x.softmax(0, torch.float32).log(), tensor([0, 20.0]).half()
    yield "shift.left", lambda x: (x << 1).float(), octets
    yield "shift.right", lambda x: x >> 4, octets
    yield "shift.nibbles", lambda x: torch.stack([(x >> 4) & 15, (x << 4) >> 4]) * 0.5, octets
    yield "shift.signed", lambda x: (x << 1, x >> 2), octets.char()
    yield "cumsum.octets", lambda x: x.cumsum(0), octets
    yield "prod.octets", lambda x: x.prod(0), octets
    yield "rfft.cropped", lambda x: torch.fft.rfft(x, 4).abs(), image
    yield "rfft2.ortho", lambda x: torch.fft.rfft2(x, norm="ortho").real, image
    yield "lstm.projected", nn.LSTM(8, 6, proj_size=4), image[0]
    yield "pad.cropping", nn.Sequential(nn.ZeroPad2d((1, -1, -2, 0)), nn.Conv2d(3, 2, 3)), image
    yield "nearest.size", nn.Upsample((23, 41)), randn(1, 1, 14, 26)
    yield "nearest.scale", nn.Upsample(scale_factor=1.7), image
    yield "max_pool.indices", nn.MaxPool2d(3, 2, 1, return_indices=True, ceil_mode=True), image
    for padding in ("zeros", "border", "reflection"):
        for mode in ("bicubic", "nearest"):
            sample = partial(
                functional.grid_sample, mode=mode, padding_mode=padding, align_corners=False
            )
            yield f"grid_sample.{mode}.{padding}", sample, image, randn(2, 4, 4, 2)


def reductions() -> Iterator[Probe]:
    x, slots, updates = randn(3), tensor([0, 0, 2]), tensor([1, 5, -inf])
    for reduce in ("mean", "amax", "sum"):
        scatter = partial(torch.scatter_reduce, reduce=reduce, include_self=False)
        yield f"scatter.{reduce}", lambda x, i, s, f=scatter: f(x, 0, i, s), x, slots, updates
    yield "mean.widened", lambda x: x.mean(dtype=torch.float64), x
    yield "mean.dim.widened", lambda x: x.mean(0, dtype=torch.float64), tensor([1e8, 1, -1e8])
    yield "sum.half", torch.sum, x.half()
    attend, seen = functional.scaled_dot_product_attention, torch.ones(3, 3).tril(-1).bool()
    yield "attention.row_masked", attend, *randn(3, 2, 2, 3, 4), seen


def optimized_away() -> Iterator[Probe]:
    """Sequences of calls that the exporter's optimizer rewrites."""
    x, y = randn(2, 4, 4)
    yield "index_add.all", lambda x, y: x.index_add(0, torch.arange(4), y) * 2, x, y
    yield "clamp.twice", lambda x: x.clamp(0).clamp(max=0.5) + x.clamp(-1).clamp(max=1), x
    yield "matmul.blocks", lambda x, y: (x.view(4, 2, 2) @ y.view(4, 2, 2)).view(4, 4), x, y
    yield "arange.summed", lambda x: (x[0, 0] * torch.arange(0.1, 1.1, 0.25)).sum(), x
    yield "arange.hundredths", lambda x: (x[0, 0] * torch.arange(0, 1, 0.01)).mean(), x
    yield "arange.outer", lambda x: (x[0, :, None] * torch.arange(0.1, 1.1, 0.1)).cos(), x
    yield "arange.sized", lambda x: torch.arange(0, 1, 1 / x.shape[0]), randn(25)
    yield "copy.summed", lambda x, row: (x + 1).copy_(row).sum(), x, y[0]


def probe_samples() -> Iterator[Sample]:
    torch.manual_seed(0)
    groups = {"int64": list(integers())}
    for dtype in (torch.float32, torch.float16, torch.float64):
        kind = str(dtype).removeprefix("torch.")
        groups[kind] = [*edge_values(dtype), *rare_arguments(dtype)]
    groups["mixed"] = [
        *indexing(),
        *small_numbers(),
        *types_and_layers(),
        *optimized_away(),
        *reductions(),
    ]
    for form, (dynamic, opset) in FORMS.items():
        for kind, probes in groups.items():
            if dynamic and kind in ("float16", "float64"):
                continue
            for name, function, *tensors in probes:
                yield Sample(f"{name}-{kind}-{form}", function, tuple(tensors), {}, dynamic, opset)
