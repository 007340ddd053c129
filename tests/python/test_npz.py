"""--verify --test-data with archives that NumPy itself writes."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from onnx_fix import find_binary

MODEL = Path(__file__).resolve().parents[2] / "docs/examples/mean-pooling.onnx"
ATOMS = np.array([[1, 10], [2, 20], [6, 60], [4, 40], [8, 80]], np.float32)
MOLECULE = np.array([0, 0, 0, 1, 1])
POOLED = np.array([[3, 30], [6, 60]], np.float32)
GOOD = {"atoms": ATOMS, "molecule": MOLECULE, "pooled": POOLED}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verify():
    command = [find_binary(), MODEL, "-o", "out.onnx", "--verify", "--test-data", "data.npz"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert Path("out.onnx").exists() == (result.returncode == 0), result.stderr
    return result


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "lay_out",
    [np.asarray, np.asfortranarray, lambda array: array.astype(array.dtype.newbyteorder(">"))],
    ids=["plain", "fortran", "big-endian"],
)
def test_every_layout_reads_the_same(save, lay_out):
    save("data.npz", **{name: lay_out(array) for name, array in GOOD.items()})

    assert "matches the expected output; the original differs by up to 30 " in verify().stdout


def test_positional_arrays_are_the_inputs_and_then_the_outputs():
    np.savez("data.npz", ATOMS, MOLECULE, POOLED)

    assert "pooled: matches" in verify().stdout


def test_an_archive_larger_than_one_buffer():
    atoms = np.random.default_rng(0).random((50_000, 2), np.float32)
    molecule = np.arange(len(atoms)) % 2
    pooled = np.stack([atoms[0::2].mean(0), atoms[1::2].mean(0)])
    np.savez_compressed("data.npz", atoms=atoms, molecule=molecule, pooled=pooled)

    assert "pooled: matches" in verify().stdout


def test_inputs_alone_compare_with_the_original():
    np.savez("data.npz", atoms=ATOMS, molecule=MOLECULE)

    assert "pooled: the original differs by up to 30 " in verify().stdout


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"pooled": POOLED + np.eye(2, dtype=np.float32)}, "element [0, 0] is 3 instead of 4"),
        ({"pooled": POOLED.ravel()}, "is float32[2, 2] instead of float32[4]"),
        ({"poled": POOLED}, '"poled" is none of the model\'s inputs (atoms, molecule)'),
        ({"atoms": ATOMS.astype(np.float64)}, "float64[5, 2], and the model takes float32"),
        ({"atoms": np.array([["é", "b"]])}, "string[1, 2], and the model takes float32"),
        ({"atoms": np.array([{}])}, "pickled Python objects"),
        ({"molecule": MOLECULE + 5}, "does not run on data.npz"),
    ],
)
def test_data_that_does_not_fit_fails_and_says_why(change, reason):
    np.savez("data.npz", **{**GOOD, **change})

    result = verify()

    assert result.returncode == 2
    assert reason in result.stderr


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize(
    "damage",
    [lambda raw: raw[:-30], lambda raw: raw[:100] + bytes([raw[100] ^ 1]) + raw[101:]],
    ids=["truncated", "one-bit"],
)
def test_a_damaged_archive_is_refused(save, damage):
    save("data.npz", **GOOD)
    Path("data.npz").write_bytes(damage(Path("data.npz").read_bytes()))

    assert "data.npz: the archive is truncated or damaged" in verify().stderr
