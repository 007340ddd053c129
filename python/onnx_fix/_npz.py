"""Test data as the binary reads it."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any


def write_npz(path: Path, arrays: Mapping[str, Any]) -> None:
    """Like `numpy.savez`, but any name is a key, and a value may be a PyTorch tensor."""
    import numpy

    with zipfile.ZipFile(path, "w") as archive:
        for name, value in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                numpy.save(member, as_array(value), allow_pickle=False)


def as_array(value: Any) -> Any:
    import numpy

    if not hasattr(value, "detach"):
        return numpy.asarray(value)
    import torch

    tensor = value.detach().cpu().resolve_conj().resolve_neg()
    if tensor.is_complex():
        # The exporter gives complex numbers a last axis of two.
        tensor = torch.view_as_real(tensor)
    if tensor.is_floating_point() and tensor.dtype not in (torch.half, torch.float, torch.double):
        # NumPy has no bfloat16 or float8. The binary reads opaque bytes in the model's type.
        width = tensor.element_size()
        return tensor.view({1: torch.uint8, 2: torch.int16}[width]).numpy().view(f"V{width}")
    return tensor.numpy()
