"""What scripts rely on since the first release. The files in version-1/ are never made again."""

import dataclasses
import inspect
import json
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema
import onnx_fix
import pytest
from onnx_fix._report import read_report

TOP = Path(__file__).resolve().parents[2]
STORED = Path(__file__).with_name("version-1")
REPORTS = {
    "repair.json": ["mean-pooling.onnx", "empty.onnx", "--output-dir", "out", "--verify"],
    "diff.json": ["mean-pooling.onnx", "--diff"],
}
# Their wording, and the nodes of a repair, are free to change.
FREE_VALUES = {"tool_version", "message", "error", "runtime", "details", "removed", "added"}


@pytest.fixture(autouse=True)
def beside_the_example(tmp_path, monkeypatch):
    shutil.copytree(TOP / "docs/examples", tmp_path, dirs_exist_ok=True)
    (tmp_path / "empty.onnx").touch()
    monkeypatch.chdir(tmp_path)


def output_of(*arguments):
    command = [onnx_fix.find_binary(), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def assert_holds(new, old, is_free=False):
    assert type(new) is type(old)
    if isinstance(old, dict):
        for key, value in old.items():
            assert_holds(new[key], value, is_free or key in FREE_VALUES)
    elif isinstance(old, list):
        assert is_free or len(new) == len(old)
        for pair in zip(new, old):
            assert_holds(*pair, is_free)
    else:
        assert is_free or new == old


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_has_all_that_the_stored_one_has(name):
    stored = json.loads((STORED / name).read_text())

    jsonschema.validate(stored, json.loads((TOP / "docs/report.schema.json").read_text()))
    assert_holds(json.loads(output_of(*REPORTS[name], "--output-format=json")), stored)
    (finding,) = read_report(stored["files"][0], Path("mean-pooling.onnx"), None).findings
    assert finding.source.line == 10


def test_the_stored_configuration_is_read():
    shutil.copy(STORED / "onnx-fix.toml", ".")

    (file,) = json.loads(output_of("mean-pooling.onnx", "-o", "fixed.onnx"))["files"]

    assert file["status"] == "repaired"
    assert "opset-mismatch" in [finding["rule"] for finding in file["findings"]]
    assert "matches the expected output" in file["verification"]["details"][-1]


def test_the_flags_keep_their_names():
    flags = """-o --output --output-dir --in-place --diff --select --extend-select --ignore
        --unsafe-fixes --assume --target --opset --verify --test-data --input-shape --rtol --atol
        --verify-timeout --onnxruntime-library --output-format --color -q --quiet -v --verbose -j
        --jobs --follow-data-links --config --isolated -V --version -h --help"""

    assert set(flags.split()) <= set(re.findall(r" (-[\w-]+)", output_of("--help")))


RULE_OPTIONS = "select extend_select ignore unsafe_fixes assume target opset extra_args"


@pytest.mark.parametrize(
    ("function", "positional", "keywords"),
    [
        ("check", "path", RULE_OPTIONS),
        ("fix", "path output", f"{RULE_OPTIONS} verify test_data input_shapes rtol atol"),
    ],
)
def test_the_functions_keep_their_parameters(function, positional, keywords):
    specification = inspect.getfullargspec(getattr(onnx_fix, function))

    assert specification.args == positional.split()
    assert set(keywords.split()) <= set(specification.kwonlydefaults)


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("Report", "path output changed findings unchecked notices verification"),
        ("Finding", "rule severity message fixed fixable changes_results evidence hint"),
        ("Finding", "scope op node source"),
        ("SourceLine", "file line code"),
        ("Verification", "runtime details"),
    ],
)
def test_the_results_keep_their_fields(kind, names):
    fields = dataclasses.fields(getattr(onnx_fix, kind))

    assert set(names.split()) <= {field.name for field in fields}
