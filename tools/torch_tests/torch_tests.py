"""Runs the tests that need PyTorch: torch_tests.py BINARY [PYTEST ARGUMENTS]."""

import os
import sys
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]

if __name__ == "__main__":
    os.environ["ONNX_FIX_BINARY"] = sys.argv[1]
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.path.insert(0, str(TOP / "python"))
    sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", str(TOP / "tests/torch"), *sys.argv[2:]]))
