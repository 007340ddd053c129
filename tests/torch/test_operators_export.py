"""Decompositions through the export, in ONNX Runtime, at other sizes than the example's."""

import math
from pathlib import Path

import onnx
import onnx_fix
import pytest
import torch
import torch.nn.functional as F
from modules import Function, run_file
from onnx_fix._torch.capture.symbolic import export_symbolically
from onnx_fix._torch.private import pytree
from onnx_fix._torch.request import Request
from operator_checks import assert_same
from torch import linalg, nn, special
from torch.nn.utils import rnn


def check(function, input_sets, axes, *parts, tolerance=None):
    """Exports on the first inputs, runs the file on all, and gives the operators in it."""
    module = Function(function, *parts).requires_grad_(False)
    example = input_sets[0]
    dynamic = [{a: torch.export.Dim.DYNAMIC for a in axes if a < x.dim()} for x in example]
    options = {"dynamo": True, "verbose": False, "dynamic_shapes": (tuple(dynamic),)}
    request = Request.read(module, example, options, ())
    with request.prepared() as snapshot:
        export_symbolically(request, snapshot, Path("m.onnx"))
    onnx_fix.fix("m.onnx", "m.onnx", target="onnxruntime")
    for inputs in input_sets:
        assert_same(run_file(*inputs), pytree.tree_leaves(module(*inputs)), tolerance)
    return [node.op_type for node in onnx.load("m.onnx").graph.node]


def each(*shapes, dtype=torch.float32):
    return [(torch.randn(shape, dtype=dtype),) for shape in shapes]


def with_ties_and_nan(*shapes):
    values = torch.tensor([0, 1, 1, 2, math.nan, math.inf, -math.inf, 3, 3, 0])
    return [(values[torch.randint(len(values), shape)],) for shape in shapes]


def test_order_statistics_need_no_loop():
    def run(x):
        return x.sort(stable=True, descending=True), x.median(1), x.nanmedian(), x.quantile(0.4, 0)

    assert "Loop" not in check(run, with_ties_and_nan((3, 6), (1, 1), (5, 33)), (0, 1))


def test_scans_and_searches():
    def run(x):
        edges = x.sort().values
        return x.cummax(1), x.cumprod(0), torch.searchsorted(edges, x), x.histc(4, 0, 3)

    check(run, with_ties_and_nan((3, 6), (1, 1), (5, 33)), (0, 1))


def test_counting():
    def run(x):
        return x.bincount(x.float()), x.unique_consecutive(True, True), x.mode()[0], x.gcd(x + 4)

    check(run, [(torch.randint(4, (n,)),) for n in (9, 1, 40)], (0,))


def test_linear_systems():
    def run(x):
        a = x @ x.mT + torch.eye(x.shape[1])
        return linalg.solve(a, x), linalg.cholesky(a), linalg.slogdet(a), linalg.lu(x)

    check(run, each((2, 4, 3), (1, 1, 1), (3, 7, 12)), (0, 1, 2))


def test_orthogonal_factors():
    def run(x):
        u, values, vh = linalg.svd(x, full_matrices=False)
        return u @ vh, values, linalg.qr(x), linalg.eigvalsh(x @ x.mT), (x @ x.mT / 9).matrix_exp()

    check(run, each((2, 4, 3), (1, 1, 1), (3, 7, 12)), (0, 1, 2))


def test_special_functions_keep_the_precision_of_float64():
    def run(x):
        return x.lgamma(), x.tanh().erfinv(), special.i1e(x), torch.igamma(x.abs(), x * x)

    check(run, each((5,), (1,), (300,), dtype=torch.float64), (0,), tolerance=1e-10)


def test_complex_arithmetic_and_transforms():
    def run(x):
        z = torch.fft.rfft2(x, norm="ortho")
        kept = torch.zeros_like(z)
        kept[:, :2] = (z * z.conj().exp() / (1 + 2j))[:, :2]
        frames = torch.stft(x[0], 8, 2, window=torch.hann_window(8), return_complex=True)
        signal = torch.istft(frames * 1j, 8, 2, window=torch.hann_window(8), length=x.shape[2])
        return torch.fft.irfft2(kept, x.shape[1:]), torch.fft.fftshift(z).abs(), signal

    check(run, each((2, 4, 12), (1, 3, 71), (3, 7, 16)), (0, 1, 2))


def test_pools_and_resizing_need_no_loop():
    def run(x):
        return (
            F.adaptive_avg_pool2d(x, (5, 3)),
            F.adaptive_max_pool2d(x, (2, 7), return_indices=True),
            F.interpolate(x, (x.shape[2] // 2 + 1, 4), mode="area"),
            F.interpolate(x, (5, 4), mode="bicubic", antialias=True, align_corners=True),
        )

    found = check(run, each((2, 3, 10, 14), (1, 3, 1, 5), (3, 3, 33, 17)), (0, 2, 3))
    assert not {"Loop", "If"} & set(found)


def test_kernels_that_follow_the_sizes():
    def run(x):
        n, _, height, width = x.shape
        kernel = (3, width // 2)
        weights = x[..., :2, :2].reshape(n * 3, 1, 2, 2)
        return (
            F.avg_pool2d(x, (height, width)),
            F.avg_pool2d(x, kernel, 2, 1, ceil_mode=True, count_include_pad=False),
            F.max_pool2d(x, kernel, padding=1),
            F.unfold(x, kernel),
            x.unfold(3, width // 2, 2),
            F.conv2d(x.reshape(1, n * 3, height, width), weights, padding=n, groups=n * 3),
        )

    check(run, each((2, 3, 10, 14), (1, 3, 3, 5), (3, 3, 13, 9)), (0, 2, 3))


def test_resizing_by_computed_factors():
    def run(x):
        factors = (20.1 / x.shape[2], 0.7)
        modes = ("nearest", "bilinear", "bicubic")
        # ONNX Runtime's Resize picks another column when 14 become 4.
        return [F.interpolate(x, None, factors, mode) for mode in modes], F.interpolate(x, (3, 4))

    check(run, each((2, 3, 10, 14), (1, 3, 1, 5), (3, 3, 33, 17)), (0, 2, 3))


def test_sizes_where_pytorch_takes_plain_numbers():
    def run(x):
        rows, n = x.shape
        grid = x.new_zeros(rows, n, 2)
        grid[..., 0].copy_(torch.linspace(-1, n, n) + torch.hann_window(n))
        square = (x.mT @ x).fill_diagonal_(2)
        square.diagonal(1).zero_()
        counts = F.one_hot(x.argmax(1)).sum(0)
        return (
            grid,
            square.tril(rows),
            x.roll(rows, 1),
            x.rot90(rows).flatten(),
            1.0 - counts,
            x.repeat(2, 1).chunk(2),
        )

    check(run, each((3, 6), (1, 1), (6, 11)), (0, 1))


def test_lists_of_any_length():
    def run(x):
        parts = [row[row > 0] for row in x]
        return (
            rnn.pad_sequence(parts, padding_value=3),
            torch.block_diag(*parts),
            torch.hstack(parts),
        )

    check(run, each((3, 6), (1, 1), (6, 11)), (0, 1))


def test_sampling_a_volume():
    def run(x):
        theta = x.flatten(1)[:, :12].reshape(-1, 3, 4)
        return F.grid_sample(
            x, F.affine_grid(theta, x.shape, False), "bilinear", "reflection", False
        )

    check(run, each((2, 4, 3, 4, 5), (1, 4, 1, 7, 2)), (0, 2, 3, 4))


@pytest.mark.parametrize(
    ("make", "node"),
    [
        (lambda: nn.RNN(3, 4, nonlinearity="relu", bidirectional=True), "RNN"),
        (lambda: nn.GRU(3, 4, 2, bias=False), "GRU"),
        (lambda: nn.LSTM(3, 4, bidirectional=True), "LSTM"),
        (lambda: nn.LSTM(3, 4, bidirectional=True, proj_size=2), "Loop"),
    ],
)
def test_packed_sequences(make, node):
    def run(x, lengths, net):
        packed, state = net(rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False))
        return rnn.pad_packed_sequence(packed, padding_value=-1), state

    lengths = ([4, 6, 2], [1], [3, 9, 9, 5])
    inputs = [(torch.randn(len(n), max(n) + 1, 3), torch.tensor(n)) for n in lengths]
    assert node in check(run, inputs, (0, 1), make())


@pytest.mark.skipif(not hasattr(F, "grouped_mm"), reason="this PyTorch has no grouped_mm")
def test_each_expert_multiplies_only_its_own_rows():
    weights = torch.randn(3, 4, 8)

    def run(x):
        choice, order = x[:, :3].argmax(1).sort(stable=True)
        ends = choice.float().histc(3, 0, 2).cumsum(0, dtype=torch.int32)
        return F.grouped_mm(x[order], weights.mT, offs=ends)

    found = check(run, each((6, 8), (1, 8), (40, 8)), (0,))
    assert found.count("MatMul") == 3
    assert "Loop" not in found


def test_torchvision():
    ops = pytest.importorskip("torchvision.ops")
    boxes = torch.tensor([[0, 1.2, 0.4, 11, 13], [0, -3, 5, 30, 9.5]])

    def run(x, shift, conv):
        pools = (ops.roi_pool, ops.ps_roi_pool, ops.ps_roi_align)
        aligned = ops.roi_align(x, boxes, 2, x.shape[2] / 16, 2)
        return conv(x, shift(x)), aligned, [pool(x, boxes, 2, 0.5) for pool in pools]

    parts = nn.Conv2d(4, 18, 3), ops.DeformConv2d(4, 2, 3)
    check(run, each((2, 4, 8, 9), (1, 4, 15, 5)), (0, 2, 3), *parts)
