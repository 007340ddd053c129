"""`check --verify` and `check --test-data`, and the options that only Python has."""

import re
from pathlib import Path

import numpy as np
import onnx_fix
import pytest

TOP = Path(__file__).resolve().parents[2]
EXAMPLE = TOP / "docs/examples/mean-pooling.onnx"
DATA = dict(np.load(TOP / "docs/examples/mean-pooling.npz"))


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def from_runs(report):
    return [f for f in report.findings if f.rule.startswith(("run-", "result-"))]


def test_a_wrong_result_is_a_finding_with_its_node_and_line():
    report = onnx_fix.check(EXAMPLE, test_data=DATA)

    (finding,) = from_runs(report)
    assert (finding.rule, finding.node) == ("result-differs", "node_scatter_reduce")
    assert finding.source.line == 10
    assert not report.ok and not report.verification.passed
    assert list(Path().iterdir()) == []


def test_two_files_are_compared():
    onnx_fix.fix(EXAMPLE, "fixed.onnx")

    report = onnx_fix.compare("fixed.onnx", EXAMPLE, test_data=DATA)

    (finding,) = report.errors
    assert (finding.node, finding.source.line) == ("node_scatter_reduce", 10)
    assert (finding.departure.outputs, finding.departure.max_error) == (("pooled",), 30)
    assert [layer.value for layer in report.verification.layers if layer.broken] == ["pooled"]
    assert not report.verification.outputs[0].agrees
    assert onnx_fix.compare(Path("fixed.onnx"), "fixed.onnx").ok


def test_a_failure_is_one_readable_line():
    report = onnx_fix.check(EXAMPLE, test_data=[DATA, {**DATA, "molecule": DATA["molecule"] + 5}])

    finding = from_runs(report)[0]
    assert (finding.rule, finding.op) == ("run-failed", "ScatterElements")
    assert re.search(r"1\.npz: indices element out of data bounds", finding.message)


@pytest.mark.parametrize(
    ("allowance", "passes"),
    [(30.0, True), (29.0, False), ([[3, 30], [2, 20]], True), ([[3, 30], [20, 2]], False)],
)
def test_an_allowance_widens_the_tolerance(allowance, passes):
    report = onnx_fix.check(EXAMPLE, test_data={**DATA, "pooled:allowance": allowance})

    assert report.verification.passed == passes


def test_an_allowance_of_another_shape_is_refused():
    with pytest.raises(onnx_fix.Error, match="must be one number, or have the shape"):
        onnx_fix.check(EXAMPLE, test_data={**DATA, "pooled:allowance": [1.0]})


def test_a_model_in_memory_is_taken():
    class Proto:
        SerializeToString = EXAMPLE.read_bytes

    assert onnx_fix.fix(Proto(), "out.onnx", verify=True, test_data=DATA).verification.passed
    assert onnx_fix.check(Proto()).path == Path("<Proto>")
    with pytest.raises(TypeError, match="not int"):
        onnx_fix.check(3)


def test_fail_on_decides_ok_from_an_option_or_from_the_configuration():
    onnx_fix.fix(EXAMPLE, "sound.onnx")
    warned = {"assume": {"absent": {"output_size": (3, 3), "epsilon": 1e-8}}}

    assert onnx_fix.check("sound.onnx", **warned).ok
    assert not onnx_fix.check("sound.onnx", fail_on="warning", **warned).ok
    Path("onnx-fix.toml").write_text('fail-on = "warning"')
    assert not onnx_fix.check("sound.onnx", **warned).ok


def test_shapes_and_sizes_are_given_as_mappings():
    from onnx_fix._options import as_flags

    flags = as_flags(shape={"x": ("batch", 3)}, dim={"n": 4}, explain="a", target=Path("c.toml"))

    assert flags == ["--shape=x:batch,3", "--dim=n=4", "--explain=a", "--target=c.toml"]
