"""--shape as people mistype it."""

from pathlib import Path

import onnx_fix
import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "docs/examples/mean-pooling.onnx"


@pytest.mark.parametrize(
    "sizes", ["[2,3", "2,3]", "(2,3", "{2,3}", '"n,3', "“n”,3", "+2,3", "2.0,3", "null,3"]
)
def test_what_is_no_size_never_becomes_a_name(sizes):
    with pytest.raises(onnx_fix.Error, match=r"neither a size nor a name|not a whole number"):
        onnx_fix.check(EXAMPLE, shape=[f"atoms:{sizes}"])
