"""Names from a model stay text when a report is printed."""

from onnx_fix import Finding, SourceLine


def test_a_name_cannot_steer_a_terminal_or_a_ci_runner():
    name = "\x1b[31m\n::error::a\u202e##[error]é"
    source = SourceLine("::error::b.py", 1, "")
    finding = Finding("r", "error", name, False, False, False, "", name, None, "Add", name, source)

    first, hint = str(finding).split("\n")

    assert first.startswith(r"\x3a:error::b.py:1: error: Add ")
    assert hint == r"  hint: \x1b[31m\n::error::a\u202e##\x5berror]é"
    assert first.isprintable()
