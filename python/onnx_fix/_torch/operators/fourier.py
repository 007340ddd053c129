"""Fourier transforms. Inside, a signal's last axis holds its real part, or both parts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from onnx_fix._torch.operators.primitives import fourier
from onnx_fix._torch.operators.registry import (
    aten,
    complex_decomposition,
    decomposition,
    substitute,
)
from onnx_fix._torch.operators.support import (
    along,
    flat,
    floating,
    is_fixed,
    leading,
    number,
    positions,
    resized,
    take_along,
)


def signal_of(x: Tensor) -> Tensor:
    return torch.view_as_real(x) if x.is_complex() else x.to(floating(x.dtype)).unsqueeze(-1)


def transform(x: Tensor, dim: int, inverse: bool, norm: str | None) -> Tensor:
    """ONNX Runtime's DFT is off by 1e-3 in float32, unless the length is a power of two."""
    size = x.shape[dim]
    is_exact = is_fixed(size) and x.dtype == torch.float32 and size & (size - 1) == 0
    y: Tensor = fourier(x if is_exact else x.double(), dim, inverse)
    if norm in ("forward", "ortho"):
        scale = number(size, y) if norm == "forward" else number(size, y).sqrt()
        y = y * scale if inverse else y / scale
    return y.to(x.dtype)


def whole_spectrum(half: Tensor, dim: int, size: int) -> Tensor:
    """Of a real signal: the upper half mirrors the lower, with the imaginary part negated."""
    steps = positions(size, half)
    mirrored = resized(half, dim, size // 2 + 1).index_select(
        dim, torch.minimum(steps, size - steps)
    )
    if half.shape[-1] == 1:
        return mirrored
    is_negated = along(2 * steps > size, dim, half.dim()) & (positions(2, half) == 1)
    return torch.where(is_negated, -mirrored, mirrored)


def transformed(x: Tensor, sizes: Any, dims: Any, norm: str | None, kind: str) -> Tensor:
    """`kind` is the function's name. The real side is the signal, or for `hfft` the spectrum."""
    inverse = kind.startswith("i")
    if dims is None:
        dims = range(x.dim() - len(sizes) if sizes else 0, x.dim())
    dims = [dim % x.dim() for dim in dims]
    sizes = [None if is_fixed(n) and n == -1 else n for n in sizes or [None] * len(dims)]
    y, last = signal_of(x), dims[-1]
    from_real, to_real = kind in ("rfft", "ihfft"), kind in ("irfft", "hfft")
    steps = list(zip(dims, sizes))
    for dim, size in steps[::-1] if from_real else steps:
        if to_real and dim == last:
            y = whole_spectrum(y, dim, 2 * (y.shape[dim] - 1) if size is None else size)
        elif size is not None:
            y = resized(y, dim, size)
        y = transform(y, dim, inverse, norm)
        if from_real and dim == last:
            y = leading(y, dim, y.shape[dim] // 2 + 1)
    return y.select(-1, 0) if to_real else torch.view_as_complex(y.contiguous())


def register(kind: str) -> None:
    def one(x: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
        return transformed(x, [n], [dim], norm, kind)

    def two(x: Tensor, s: Any = None, dim: Any = (-2, -1), norm: str | None = None) -> Tensor:
        return transformed(x, s, dim, norm, kind)

    def many(x: Tensor, s: Any = None, dim: Any = None, norm: str | None = None) -> Tensor:
        return transformed(x, s, dim, norm, kind)

    entries: dict[str, Callable[..., Tensor]] = {"": one, "2": two, "n": many}
    for suffix, entry in entries.items():
        operator = getattr(aten, f"fft_{kind}{suffix}")
        complex_decomposition(operator)(decomposition(operator)(entry))


for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft"):
    register(name)


def shifted(x: Tensor, dims: Sequence[int] | None, rounding: int) -> Tensor:
    for dim in range(x.dim()) if dims is None else dims:
        size = x.shape[dim]
        x = x.index_select(dim, (positions(size, x) + (size + rounding) // 2) % size)
    return x.clone()


@decomposition(aten.fft_fftshift)
@complex_decomposition(aten.fft_fftshift)
def fftshift(x: Tensor, dim: Sequence[int] | None = None) -> Tensor:
    return shifted(x, dim, 1)


@decomposition(aten.fft_ifftshift)
@complex_decomposition(aten.fft_ifftshift)
def ifftshift(x: Tensor, dim: Sequence[int] | None = None) -> Tensor:
    return shifted(x, dim, 0)


def frequencies(steps: Tensor, n: int, spacing: float, dtype: torch.dtype | None) -> Tensor:
    cycles = steps.to(dtype or torch.get_default_dtype())
    return cycles / (number(n, cycles) * spacing)


@substitute(torch.fft.fftfreq)
@decomposition(aten.fft_fftfreq)
def fftfreq(n: int, d: float = 1.0, *, dtype: Any = None, device: Any = None, **_: Any) -> Tensor:
    steps = torch.arange(n, device=device)
    return frequencies(torch.where(2 * steps < n, steps, steps - n), n, d, dtype)


@substitute(torch.fft.rfftfreq)
@decomposition(aten.fft_rfftfreq)
def rfftfreq(n: int, d: float = 1.0, *, dtype: Any = None, device: Any = None, **_: Any) -> Tensor:
    return frequencies(torch.arange(n // 2 + 1, device=device), n, d, dtype)


def padded_window(window: Tensor | None, length: int | None, n_fft: int, like: Tensor) -> Tensor:
    length = length or n_fft
    window = like.new_ones(length) if window is None else window
    left = (n_fft - length) // 2
    return aten.constant_pad_nd(window, [left, n_fft - length - left]) if length < n_fft else window


def frame_places(count: int, hop: int, n_fft: int, like: Tensor) -> Tensor:
    return positions(count, like)[:, None] * hop + positions(n_fft, like)


@decomposition(aten.stft.default)
@complex_decomposition(aten.stft.default)
def stft(
    x: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Any:
    hop, window = hop_length or n_fft // 4, padded_window(window, win_length, n_fft, x.real)
    if align_to_window:
        margin = (n_fft - (win_length or n_fft)) // 2
        x = aten.constant_pad_nd(x, [margin, margin])
    frames = take_along(x, -1, frame_places((x.shape[-1] - n_fft) // hop + 1, hop, n_fft, x))
    frames = frames * window
    is_half = not frames.is_complex() if onesided is None else onesided
    norm = "ortho" if normalized else None
    spectrum = transformed(frames, None, [-1], norm, "rfft" if is_half else "fft").transpose(-2, -1)
    is_wanted = frames.is_complex() if return_complex is None else return_complex
    return spectrum if is_wanted else torch.view_as_real(spectrum)


def overlapped(frames: Tensor, hop: int) -> Tensor:
    if frames.is_complex():
        return torch.complex(overlapped(frames.real, hop), overlapped(frames.imag, hop))
    *batch, count, n_fft = frames.shape
    places = flat(frame_places(count, hop, n_fft, frames)).expand(*batch, count * n_fft)
    total = frames.new_zeros(*batch, n_fft + hop * (count - 1))
    return total.scatter_add(-1, places, frames.reshape(places.shape))


@substitute(torch.istft, Tensor.istft)
@complex_decomposition(aten.istft)
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    hop, window = hop_length or n_fft // 4, padded_window(window, win_length, n_fft, input.real)
    norm, kind = "ortho" if normalized else None, "ifft" if return_complex else "irfft"
    frames = transformed(input.transpose(-2, -1), [n_fft], [-1], norm, kind) * window
    envelope = overlapped((window * window).expand(frames.shape[-2:]), hop)
    start = n_fft // 2 if center else 0
    size = envelope.shape[0] - 2 * start if length is None else length
    signal = resized(overlapped(frames, hop) / envelope, -1, start + size)
    return signal.index_select(-1, start + positions(size, input))
