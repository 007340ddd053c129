"""The JSON report against its published schema, and the SARIF report against the JSON one."""

import json
import os
import re
import subprocess
from pathlib import Path

import jsonschema
import pytest
from onnx_fix import find_binary

TOP = Path(__file__).resolve().parents[2]
SCHEMA = json.loads((TOP / "docs/report.schema.json").read_text())
EXAMPLE = (TOP / "docs/examples/mean-pooling.onnx").read_bytes()
DATA = TOP / "docs/examples/mean-pooling.npz"
ODD_NAME = b'"\n\x1b|::\xff{0}[a](b)'.ljust(len(b"node_scatter_reduce"), b"_")


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GITHUB_WORKSPACE", os.fspath(tmp_path))
    Path("in").mkdir()
    Path("in/a mean.onnx").write_bytes(EXAMPLE)
    Path("in/b-odd.onnx").write_bytes(EXAMPLE.replace(b"node_scatter_reduce", ODD_NAME))
    Path("in/c-invalid.onnx").write_bytes(EXAMPLE.replace(b"ScatterElements", b"ScatterSomewhat"))
    Path("in/d-empty.onnx").touch()


def report(*arguments, output_format="json"):
    command = [find_binary(), *arguments, "--output-format", output_format]
    return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)


def without_extra_keys(schema):
    """The published schema allows new keys, so that adding one breaks no reader."""
    if isinstance(schema, dict):
        closed = {"additionalProperties": False} if "properties" in schema else {}
        return {**{key: without_extra_keys(value) for key, value in schema.items()}, **closed}
    return schema


@pytest.mark.parametrize(
    ("arguments", "statuses"),
    [
        (["check", "in"], ["repairable", "repairable", "remaining", "failed"]),
        (["in", "--diff"], ["repairable", "repairable", "remaining", "failed"]),
        (["in", "--output-dir", "out"], ["repaired", "repaired", "remaining", "failed"]),
        (["in", "--in-place", "--verify"], ["repaired", "repaired", "failed", "failed"]),
        (["compare", "in/a mean.onnx", "in/b-odd.onnx", "-v"], ["clean"]),
        (["check", "in/a mean.onnx", "--test-data", DATA], ["remaining"]),
        (["check", "in/a mean.onnx", "--ignore", "*", "--assume", "x:reduce=sum"], ["clean"]),
    ],
)
def test_every_mode_follows_the_schema(arguments, statuses):
    document = report(*arguments)

    jsonschema.validate(document, without_extra_keys(SCHEMA))
    assert [file["status"] for file in document["files"]] == statuses
    assert document["summary"] == {key: statuses.count(key) for key in document["summary"]}


def test_check_and_repair_have_the_same_findings():
    checked, repaired = report("check", "in"), report("in", "--output-dir", "out")

    for before, after in zip(checked["files"], repaired["files"]):
        assert [{**f, "fixed": f["fixable"]} for f in before["findings"]] == after["findings"]
        assert not any(finding["fixed"] for finding in before["findings"])


def test_a_name_keeps_its_characters():
    (file,) = report("check", "in/b-odd.onnx")["files"]

    assert file["findings"][0]["node"] == ODD_NAME.decode(errors="backslashreplace")


def test_a_verification_that_was_not_carried_out_is_not_passed():
    (file,) = report("in/a mean.onnx", "--in-place", "--verify", "--test-data", "absent")["files"]

    assert file["verification"]["status"] == "not-run"
    assert (file["status"], file["output"], file["findings"]) == ("failed", None, [])


def test_sarif_has_every_finding_and_every_failure():
    findings = [finding for file in report("check", "in")["files"] for finding in file["findings"]]

    (run,) = report("check", "in", output_format="sarif")["runs"]

    rules = run["tool"]["driver"]["rules"]
    assert [(rules[r["ruleIndex"]]["id"], r["ruleId"], r["level"]) for r in run["results"]] == [
        (finding["rule"], finding["rule"], finding["severity"]) for finding in findings
    ]
    assert any(r"{{0}}\[a\](b)" in result["message"]["text"] for result in run["results"])
    (invocation,) = run["invocations"]
    assert not invocation["executionSuccessful"]
    assert "d-empty.onnx" in invocation["toolExecutionNotifications"][-1]["message"]["text"]


def test_sarif_points_at_the_python_line_where_the_checkout_has_it():
    def place():
        (run,) = report("check", "in/a mean.onnx", output_format="sarif")["runs"]
        location = run["results"][0]["locations"][0]["physicalLocation"]
        return location["artifactLocation"]["uri"], location["region"]["startLine"]

    assert place() == ("in/a%20mean.onnx", 1)
    Path("mean_pooling.py").touch()
    assert place() == ("mean_pooling.py", 10)


def test_a_sarif_fingerprint_outlasts_a_new_node_name_and_a_moved_line():
    def fingerprints(model):
        Path("m.onnx").write_bytes(model)
        (run,) = report("check", "m.onnx", output_format="sarif")["runs"]
        return [result["partialFingerprints"] for result in run["results"]]

    renamed = EXAMPLE.replace(b"node_scatter_reduce", b"node_scatter_red_77")

    assert fingerprints(renamed.replace(b"line 10,", b"line 52,")) == fingerprints(EXAMPLE)
    assert fingerprints(EXAMPLE.replace(b"return pooled", b"return others")) != fingerprints(
        EXAMPLE
    )


def test_sarif_describes_each_rule_without_links_into_the_repository():
    (run,) = report("check", "in", "--opset", "13", output_format="sarif")["runs"]

    rules = run["tool"]["driver"]["rules"]
    pages = [(TOP / f"docs/rules/{rule['id']}.md").read_text("utf-8") for rule in rules]
    assert any(".md)" in page for page in pages)
    for rule, page in zip(rules, pages):
        first_paragraph = page.split("\n\n")[1]
        assert rule["fullDescription"]["text"].startswith(first_paragraph.split("[")[0][:20])
        assert not re.search(r"\]\([^):]*\.md", rule["help"]["markdown"])
