"""Each decomposition, run eagerly, against PyTorch's own kernel."""

import fnmatch
import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from onnx_fix._torch.private import pytree
from operator_checks import assert_same, decomposed
from torch import nn, special
from torch.nn.utils import rnn
from torch.testing._internal.common_methods_invocations import op_db

# Entries of PyTorch's database of operators, without the prefix `nn.functional.`.
REAL = """sort median nanmedian kthvalue mode *quantile cummax cummin cumprod aminmax amax amin cov
    corrcoef searchsorted bucketize isin bincount hist* unique_consecutive nonzero_static
    masked_select combinations index_reduce.* scatter put _segment_reduce.* as_strided_scatter
    diagonal_scatter squeeze.multiple narrow tensor_split tri?_indices repeat_interleave rrelu
    scaled_dot_product_attention linalg.solve* linalg.inv* linalg.tensor* triangular_solve lu lu_*
    linalg.lu* linalg.slogdet logdet linalg.cholesky* cholesky* geqrf ormqr
    linalg.householder_product linalg.qr linalg.svdvals linalg.eigvalsh linalg.pinv
    linalg.pinv.hermitian pinverse linalg.matrix_* linalg.lstsq* linalg.norm norm.nuc linalg.cond
    linalg.polar linalg.vander matrix_exp copysign fmax fmin hypot log1p frexp nextafter gcd lcm
    lgamma digamma *polygamma.* igamma* erfinv i0 special.i[01]* special.zeta special.ndtri
    special.log_ndtr special.erfcx special.airy_ai special.*bessel* special.*polynomial* fft.* stft
    complex polar adaptive_* fractional_* max_unpool?d interpolate.area _upsample_*_aa
    grid_sampler_3d ?dist ctc_loss
    mvlgamma.* kron interpolate.nearest*"""
COMPLEX = """fft.fft* fft.ifft* fft.irfft* fft.hfft* stft istft view reshape expand select narrow
    squeeze unsqueeze permute transpose flatten unbind split chunk t mT mH conj to neg sum mean
    cumsum cat stack flip roll repeat tril index_select gather diagonal zeros_like ones_like
    full_like new_zeros new_ones new_full add sub rsub where masked_fill constant_pad_nd
    scatter_add mul matmul einsum linear conv1d div.no_rounding_mode reciprocal abs angle sgn exp
    log sqrt pow sin cos sinh cosh tanh eq ne isnan isinf isfinite linalg.vector_norm linalg.solve
    linalg.inv"""
# PyTorch leaves open which of equal elements these pick, and narrow types have many.
TIED = ("kthvalue", "mode", "sort")
# PyTorch rounds each step of these to float16, and the decomposition does not.
ROUGH_IN_HALF = ("matrix_exp", "histc", "grid_sampler_3d")
OTHER_TYPES = (torch.float64, torch.float16, torch.int64, torch.uint8, torch.bool)


def entries(patterns):
    def is_listed(entry):
        name = entry.full_name.removeprefix("nn.functional.")
        return any(fnmatch.fnmatch(name, pattern) for pattern in patterns.split())

    chosen = [entry for entry in op_db if is_listed(entry)]
    return pytest.mark.parametrize("entry", chosen, ids=lambda entry: entry.full_name)


def check_samples(entry, dtype, step=1):
    """How many samples went through a decomposition."""
    if dtype not in entry.supported_dtypes("cpu"):
        return 0
    if dtype == torch.float16 and entry.name in ROUGH_IN_HALF:
        return 0
    count = 0
    for sample in itertools.islice(entry.sample_inputs("cpu", dtype), 0, None, step):
        args = (sample.input, *sample.args)
        got, used = decomposed(entry.op, *args, **sample.kwargs)
        want = entry.op(*args, **sample.kwargs)
        if entry.name in TIED and dtype != torch.float32:
            got, want = got[0], want[0]
        is_rough = (entry.name, dtype) in (("matrix_exp", torch.float32), ("cov", torch.float64))
        # There PyTorch's own result is no more exact than this.
        assert_same(got, want, 1e-3 if is_rough else None)
        count += bool(used)
    return count


@entries(REAL)
def test_real_samples(entry):
    count = check_samples(entry, torch.float32)
    count += sum(check_samples(entry, dtype, step=11) for dtype in OTHER_TYPES)
    assert count > 0


@entries(COMPLEX)
def test_complex_samples(entry):
    assert check_samples(entry, torch.complex64) > 0


def check(function, *args, tolerance=None):
    got, used = decomposed(function, *args)
    assert used
    assert_same(got, function(*args), tolerance)


@entries("svd linalg.svd linalg.eigh")
def test_vectors_are_right_but_for_their_signs(entry):
    for sample in list(entry.sample_inputs("cpu", torch.float32))[
        :: 5 if "svd" in entry.name else 1
    ]:
        a = sample.input
        got, _ = decomposed(entry.op, a, *sample.args, **sample.kwargs)
        want = entry.op(a, *sample.args, **sample.kwargs)
        assert [x.shape for x in got] == [x.shape for x in want]
        if entry.name == "linalg.eigh":
            u, values, vh = got[1], got[0], got[1].mT
            assert_same(values, want[0])
            a = want[1] * want[0].unsqueeze(-2) @ want[1].mT
        else:
            u, values, vh = got[0], got[1], got[2].mT if entry.name == "svd" else got[2]
            assert_same(values, want[1])
        count = values.shape[-1]
        assert_same((u[..., :count] * values.unsqueeze(-2)) @ vh[..., :count, :], a)
        for gram in (u.mT @ u, vh @ vh.mT):
            assert_same(gram, torch.eye(gram.shape[-1]).expand(gram.shape))


def test_singular_vectors_of_a_deficient_matrix_are_orthogonal():
    for a in (torch.zeros(4, 3), torch.ones(3, 5), torch.randn(40, 2) @ torch.randn(2, 30)):
        (u, values, vh), _ = decomposed(torch.linalg.svd, a, False)
        assert_same(u * values @ vh, a)
        assert_same(u.mT @ u, torch.eye(len(values)))
        check(torch.linalg.matrix_rank, a)


SPECIAL = """gammaln digamma erfinv ndtri erfcx log_ndtr log1p i0 i0e i1 i1e modified_bessel_k0
    modified_bessel_k1 scaled_modified_bessel_k0 scaled_modified_bessel_k1 spherical_bessel_j0
    bessel_j0 bessel_j1 bessel_y0 bessel_y1 airy_ai"""
EDGES = torch.tensor([0.0, -0.0, 1, -1, 2, -2, 0.5, math.inf, -math.inf, math.nan])


@pytest.mark.parametrize("name", SPECIAL.split())
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_special_functions_over_their_range(name, dtype):
    function = getattr(special, name)
    sizes = torch.cat([torch.logspace(-30, 1.9, 700), 1 - torch.logspace(-7, -1, 50)])
    x = torch.cat([sizes, -sizes, EDGES]).to(dtype)
    got, want = decomposed(function, x)[0], function(x.double()).to(dtype)
    has_zeros = name.startswith(("bessel", "airy")) or "gamma" in name
    error = 1e-6 if dtype == torch.float32 else 1e-11
    # PyTorch's own are a little rough: J and Y everywhere, and digamma beside a pole.
    error = 2e-6 if name.startswith(("bessel", "digamma")) else error
    atol = error if has_zeros else torch.finfo(dtype).smallest_normal
    torch.testing.assert_close(got, want, rtol=error, atol=atol, equal_nan=True)


@pytest.mark.parametrize(
    "function",
    [torch.igamma, torch.igammac, special.zeta, torch.hypot, torch.copysign, torch.fmax],
    ids=lambda function: function.__name__,
)
def test_functions_of_two_numbers_at_their_edges(function):
    x = torch.cat([EDGES[:-3], torch.tensor([1e-3, 3, -2.5, 40, 900, 1000, math.nan])]).double()
    check(function, x[:, None], x, tolerance=1e-8)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_exponents_and_neighbours_are_exact(dtype):
    limits = torch.finfo(dtype)
    extremes = [limits.max, limits.smallest_normal, limits.smallest_normal * limits.eps]
    x = torch.cat([EDGES.to(dtype), torch.tensor([*extremes, 1 - limits.eps / 2], dtype=dtype)])
    for function, args in ((torch.nextafter, (x[:, None], x)), (torch.frexp, (x,))):
        got, want = decomposed(function, *args)[0], function(*args)
        torch.testing.assert_close(tuple(got), tuple(want), rtol=0, atol=0, equal_nan=True)


def tied_with_nan(*shape):
    values = torch.tensor([0, 1, 1, 2, math.nan, math.inf, -math.inf, 3, 3, 0])
    return values[torch.randint(len(values), shape)]


WITH_NAN = {
    "sort": lambda x: (x.argsort(stable=True), x.sort(stable=True, descending=True)),
    "median": lambda x: (x.median(-1), x.median(), x.nanmedian(-1), x.nanmedian()),
    "quantile": lambda x: (x.quantile(0.3, -1), x.nanquantile(0.6, -1, interpolation="nearest")),
    "running": lambda x: (x.cummax(-1), x.cummin(1), x.cumprod(-1), x.aminmax(dim=-1)),
    "search": lambda x: torch.searchsorted(x.sort().values, x),
    "isin": lambda x: torch.isin(x, torch.cat([x[0, 0, 0], torch.arange(40.0, 80)])),
    "histc": lambda x: x.histc(4, 0, 3),
    "runs": lambda x: x.unique_consecutive(True, True),
    "pool": lambda x: (F.adaptive_max_pool2d(x, (4, 3), True), F.adaptive_avg_pool2d(x, (4, 9))),
    "reduce": lambda x: x.index_reduce(1, torch.tensor([0, 0, 2]), x, "amax", include_self=False),
}


@pytest.mark.parametrize("name", WITH_NAN)
def test_nan_and_ties(name):
    check(WITH_NAN[name], tied_with_nan(4, 3, 5, 7))


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_antialiased_resizing(mode):
    x = torch.randn(2, 3, 17, 11)
    for size in [(5, 4), (1, 30), (2, 11), (17, 1)]:
        check(F.interpolate, x, size, None, mode, True, None, True)
    for scale in (0.3, 0.77, 1.03, 2.5):
        check(F.interpolate, x, None, scale, mode, False, None, True)


@pytest.mark.parametrize("corners", [False, True])
def test_affine_grid(corners):
    check(F.affine_grid, torch.randn(2, 2, 3), [2, 1, 5, 1], corners)
    check(F.affine_grid, torch.randn(2, 3, 4), [2, 1, 3, 4, 2], corners)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.RNN(3, 4, 2, bidirectional=True),
        lambda: nn.RNN(3, 4, nonlinearity="relu", bias=False, batch_first=True),
        lambda: nn.GRU(3, 4, 2, batch_first=True, bidirectional=True),
        lambda: nn.LSTM(3, 4, 2, bidirectional=True),
        lambda: nn.LSTM(3, 4, 2, bias=False, bidirectional=True, proj_size=2),
    ],
)
def test_recurrent_layers(make):
    net = make().requires_grad_(False)

    def run(x, lengths):
        packed, state = net(rnn.pack_padded_sequence(x, lengths, enforce_sorted=False))
        return net(x), packed.data, state, rnn.pad_packed_sequence(packed, True, -1, 7)

    check(run, torch.randn(6, 4, 3), torch.tensor([2, 5, 1, 5]))


@pytest.mark.skipif(not hasattr(F, "grouped_mm"), reason="this PyTorch has no grouped_mm")
@pytest.mark.parametrize("shapes", [((16, 8), (3, 8, 4)), ((3, 4, 8), (8, 16)), ((4, 16), (16, 8))])
def test_grouped_products(shapes):
    ends = torch.tensor([4, 4, 16], dtype=torch.int32)
    check(lambda a, b: F.grouped_mm(a, b, offs=ends), *map(torch.randn, shapes))


def test_torchvision():
    ops = pytest.importorskip("torchvision.ops")
    x, weight, bias = torch.randn(2, 12, 9, 8), torch.randn(4, 6, 3, 2), torch.randn(4)
    offset, mask = 3 * torch.randn(2, 36, 5, 6), torch.rand(2, 18, 5, 6)
    check(ops.deform_conv2d, x, offset, weight, bias, (2, 1), (1, 0), (1, 2), mask)
    check(ops.deform_conv2d, x, offset, weight, None, (2, 1), (1, 0), (1, 2))
    boxes = torch.tensor([[0, 1.2, 0.4, 11, 13], [1, -3, 5, 30, 9.5], [1, 4, 4, 4.5, 5]])
    for ratio in (-1, 2):
        check(ops.ps_roi_align, x, boxes, (2, 3), 0.5, ratio)
    check(ops.ps_roi_pool, x, boxes, (2, 3), 0.5)


def test_a_write_through_a_complex_view_reaches_the_tensor():
    def write(z):
        z[:, 1:3] = z[:, :2].flip(1) * 2j
        return pytree.tree_leaves(z)

    check(write, torch.randn(2, 4, dtype=torch.cfloat))
