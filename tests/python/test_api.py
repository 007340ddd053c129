"""The Python API, against the real binary: an installed one, or the one ONNX_FIX_BINARY names."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import onnx_fix
import pytest

TOP = Path(__file__).resolve().parents[2]
EXAMPLE = TOP / "docs/examples/mean-pooling.onnx"
RULE = "scatter-mean-dropped"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_fix_repairs_the_example_and_points_at_its_line():
    report = onnx_fix.fix(EXAMPLE, Path("fixed.onnx"))

    (finding,) = report.findings
    assert (finding.rule, finding.severity, finding.evidence) == (RULE, "error", "recorded-call")
    assert finding.fixed and finding.changes_results
    assert (finding.source.file, finding.source.line) == ("mean_pooling.py", 10)
    assert str(finding).startswith(
        'mean_pooling.py:10: fixed: ScatterElements "node_scatter_reduce": '
    )
    assert report.ok and report.changed
    assert report.output == Path("fixed.onnx")
    assert onnx_fix.check(report.output).findings == ()


def test_check_reports_and_writes_nothing():
    report = onnx_fix.check(str(EXAMPLE))

    assert [(f.rule, f.fixed, f.fixable) for f in report.errors] == [(RULE, False, True)]
    assert not report.ok
    assert report.output is None
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("ignore", [RULE, [RULE], {RULE}, ("axis-*", "scatter-*")])
def test_an_option_takes_one_value_or_many(ignore):
    assert not onnx_fix.fix(EXAMPLE, "same.onnx", ignore=ignore).changed
    assert Path("same.onnx").read_bytes() == EXAMPLE.read_bytes()


def test_an_option_overrides_the_configuration_only_when_given():
    Path("onnx-fix.toml").write_text("verify = true\n")

    assert onnx_fix.fix(EXAMPLE, "out.onnx").verification
    assert onnx_fix.fix(EXAMPLE, "out.onnx", verify=False).verification is None


def test_a_finding_prints_its_hint():
    unmatched = onnx_fix.check(EXAMPLE, ignore=RULE, assume="absent:reduce=sum").findings[0]

    assert str(unmatched).endswith(f"[assumption-unmatched]\n  hint: {unmatched.hint}")


def test_a_report_prints_the_same_fault_in_each_layer_once():
    report = onnx_fix.check(EXAMPLE)
    (fault,) = report.findings
    layers = [replace(fault, node=f"n{k}", module=f"layers.{k}.pool") for k in range(3)]

    text = str(replace(report, findings=(*layers, replace(fault, module="head"))))

    assert text.count(RULE) == 2
    assert "(and at 2 more nodes) (in layers.*.pool)" in text
    assert "(in head)" in text


def test_a_model_can_be_repaired_in_place():
    shutil.copy(EXAMPLE, "model.onnx")
    assert onnx_fix.fix("model.onnx", "model.onnx").changed
    assert onnx_fix.check("model.onnx").ok


@pytest.mark.parametrize("name", ["-v", "check", "modèle 1.onnx"])
def test_any_file_name_is_a_file(name):
    shutil.copy(EXAMPLE, name)
    assert onnx_fix.fix(name, f"{name}.fixed").changed
    assert Path(f"{name}.fixed").exists()


def test_verification_reports_a_pass_and_raises_on_a_failure():
    data = TOP / "tests/fixtures/scatter-mean"
    report = onnx_fix.fix(data / "model.onnx", "good.onnx", verify=True, test_data=data)
    assert "ONNX Runtime" in report.verification.runtime

    with pytest.raises(onnx_fix.Error, match="differs") as failure:
        onnx_fix.fix(data / "model.onnx", "bad.onnx", verify=True, test_data=data, ignore=RULE)
    assert str(failure.value).count("differs by") == 1
    assert not Path("bad.onnx").exists()


def test_input_shapes_reach_the_verification():
    shapes = {"atoms": (7, 2), "molecule": (7,)}
    assert onnx_fix.fix(EXAMPLE, "out.onnx", verify=True, input_shapes=shapes).verification
    with pytest.raises(onnx_fix.Error, match="electrons"):
        onnx_fix.fix(EXAMPLE, "out.onnx", verify=True, input_shapes={"electrons": (7,)})


def test_an_unreadable_model_raises_with_its_name_and_the_cause():
    Path("page.onnx").write_text("<!DOCTYPE html><html></html>")
    with pytest.raises(onnx_fix.Error, match=r"page\.onnx: .*(HTML|web page)"):
        onnx_fix.fix("page.onnx", "out.onnx")
    assert not Path("out.onnx").exists()


def test_a_wrong_option_raises_with_the_commands_message():
    with pytest.raises(onnx_fix.Error, match=r"^--target: .*onnxruntime"):
        onnx_fix.check(EXAMPLE, target="onnxruntim")


def test_a_folder_raises():
    with pytest.raises(onnx_fix.Error, match="one model at a time"):
        onnx_fix.check(EXAMPLE.parent)


def test_a_missing_binary_raises(monkeypatch):
    monkeypatch.setenv("ONNX_FIX_BINARY", "nowhere")
    with pytest.raises(onnx_fix.Error, match="no binary at nowhere"):
        onnx_fix.check(EXAMPLE)


def test_the_module_is_the_command():
    command = [sys.executable, "-m", "onnx_fix", "check", EXAMPLE]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert RULE in result.stdout
