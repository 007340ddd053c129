"""These tests need PyTorch, which the project's environment lacks. `./dev test-torch` runs them."""

import importlib.util
import os
import warnings

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["test_*.py"]


@pytest.fixture(autouse=True)
def seeded_in_empty_folder(tmp_path, monkeypatch):
    import torch

    monkeypatch.chdir(tmp_path)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


@pytest.fixture
def plain_only(monkeypatch):
    """For tests of what is reported about a plain export, which the second step would mend."""
    from onnx_fix._torch.export import Export

    monkeypatch.setattr(Export, "can_rewrite", False)
