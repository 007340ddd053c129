"""--verify in OpenVINO, tract and OpenCV. `./dev test-runtimes` installs them."""

import re
import venv
from pathlib import Path

import numpy as np
import onnx
import onnx_fix
import pytest

RUNTIMES = {"openvino": "OpenVINO", "tract": "tract"}
LOG_SOFTMAX = "g (float[N, 3] x) => (float[N, 3] y) { [soft] y = LogSoftmax <axis = 1> (x) }"
each_runtime = pytest.mark.parametrize(("target", "title"), RUNTIMES.items())


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(graph):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> {graph}')
    onnx.save(model, "model.onnx")
    return "model.onnx"


@each_runtime
@pytest.mark.parametrize("dtype", ["float", "int32", "int64"])
def test_a_sound_model_is_run_in_both(target, title, dtype):
    model = save(f"""g ({dtype}[N, 3] x, {dtype} k, float[2] unread)
        => ({dtype}[N, 3] y, bool[N, 3] z) {{ y = Add(x, k) z = Greater(x, k) }}""")

    report = onnx_fix.fix(model, "fixed.onnx", target=target, verify=True)

    assert report.verification.runtime.startswith("ONNX Runtime")
    assert f" and {title} " in report.verification.runtime
    assert re.fullmatch(
        f"y, z in {title} .*: agrees with ONNX Runtime", report.verification.details[-1]
    )
    assert not [gap for gap in report.coverage.not_checked if "runs" in gap]


def test_a_defect_shows_before_its_repair_and_not_after():
    model = save(LOG_SOFTMAX)
    options = {"target": "tract", "test_data": {"x": np.float32([[1000, 999, 0]])}}

    before = onnx_fix.check(model, **options)
    after = onnx_fix.fix(model, "fixed.onnx", verify=True, **options)

    (differs,) = [finding for finding in before.findings if finding.rule == "result-differs"]
    assert differs.node == "soft"
    assert re.match('in tract .*, "y" is not what ONNX Runtime gives', differs.message)
    assert after.verification.passed


@pytest.mark.parametrize("op", ["IsNaN", "IsInf"])
def test_a_fused_test_leaves_its_input_whole_in_openvino(op):
    model = save(f"""g (float[N] x) => (float[N] y) <float fill = {{7}}>
        {{ a = Neg(x) found = {op}(a) y = Where(found, fill, a) }}""")
    data = {"x": np.float32([1, np.nan, np.inf, -2] * 5)}

    report = onnx_fix.fix(model, "fixed.onnx", target="openvino", verify=True, test_data=data)

    assert report.changed
    assert re.fullmatch(
        "y in OpenVINO .*: agrees with ONNX Runtime", report.verification.details[-1]
    )


def test_a_gate_is_wrong_in_opencv_before_its_repair_and_not_after():
    model = save("""g (float[1, 2, 3, 3] x) => (float[1, 2, 3, 3] y)
        { m = GlobalAveragePool(x) s = HardSigmoid<alpha = 0.16666667, beta = 0.5>(m)
          y = Mul(x, s) }""")

    before = onnx_fix.check(model, target="opencv", verify=True)
    after = onnx_fix.fix(model, "fixed.onnx", target="opencv", verify=True)

    assert {"result-differs", "run-failed"} & {finding.rule for finding in before.findings}
    assert after.verification.passed and " and OpenCV 5" in after.verification.runtime


def test_a_model_that_the_target_gets_wrong_is_not_written():
    model = save("g (int64[1] x) => (int64[1] y) { y = Mul(x, x) }")
    data = {"x": np.int64([2**20]), "y": np.int64([2**40])}

    with pytest.raises(onnx_fix.Error, match=r'in OpenVINO .*, "y" is not what'):
        onnx_fix.fix(model, "fixed.onnx", target="openvino", verify=True, test_data=data)

    assert not Path("fixed.onnx").exists()


@each_runtime
def test_a_refusal_is_a_finding(target, title):
    model = save("g (float[2, 2] x) => (float y) { [det] y = Det(x) }")

    report = onnx_fix.check(model, target=target, verify=True)

    (failed,) = [finding for finding in report.findings if finding.rule == "run-failed"]
    assert re.match(f"{title} .* does not load the model: ", failed.message)
    assert "\n" not in failed.message


@each_runtime
def test_without_the_runtime_the_report_says_so(target, title, monkeypatch):
    venv.create("bare", symlinks=True)
    monkeypatch.setenv("ONNX_FIX_PYTHON", "bare/bin/python")

    report = onnx_fix.fix(save(LOG_SOFTMAX), "fixed.onnx", target=target, verify=True)

    assert f"only ONNX Runtime was run, since {title} is not" in report.verification.details[-1]
    assert f"whether the model runs in {title}" in report.coverage.not_checked


def test_a_scalar_output_is_read_from_openvino():
    model = save("g (float[4] x) => (float y) { y = ReduceMean <keepdims = 0> (x) }")

    report = onnx_fix.check(model, target="openvino", verify=True)

    assert report.ok and "OpenVINO" in report.verification.runtime


@each_runtime
def test_a_built_in_runner_imports_nothing_from_the_working_folder(target, title, monkeypatch):
    for module in (target, "numpy", "sitecustomize"):
        Path(f"{module}.py").write_text(f"open({str(Path.cwd() / 'ran')!r}, 'w')")
    monkeypatch.setenv("PYTHONPATH", ".")

    report = onnx_fix.fix(save(LOG_SOFTMAX), "fixed.onnx", target=target, verify=True)

    assert title in report.verification.runtime
    assert not Path("ran").exists()
