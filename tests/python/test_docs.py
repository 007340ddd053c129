"""The manual's links, and its tables of flags and options against the product."""

import inspect
import operator
import re
import subprocess
from pathlib import Path

import onnx_fix
import pytest

TOP = Path(__file__).resolve().parents[2]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").rglob("*.md"))]
HELP = subprocess.check_output([onnx_fix.find_binary(), "--help"], text=True)
FLAGS = re.findall(r"^ {2}(?:-\w,| {3}) (--[\w-]+)", HELP, re.MULTILINE)


def prose(page):
    return re.sub(r"^(`{3,}).*?^\1$", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def first_column(name):
    return " ".join(re.findall(r"^\| (.*?) \|", prose(TOP / "docs" / name), re.MULTILINE))


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        text = re.sub(r"`[^`\n]*`", "", prose(page))
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    readme = (TOP / "README.md").read_text("utf-8")
    pages = [page.relative_to(TOP).as_posix() for page in PAGES[1:] if page.parent.name != "rules"]
    assert not [page for page in pages if f"({page})" not in readme]


def test_every_flag_has_a_row_and_a_place_in_the_configuration():
    assert "--target" in FLAGS
    assert set(FLAGS) <= set(re.findall(r"--[\w-]+", first_column("command-line.md")))
    keys = set(
        re.findall(
            r"`(?:--)?([\w-]+)", prose(TOP / "docs/command-line.md").split("## Configuration")[1]
        )
    )
    assert {flag[2:] for flag in FLAGS} - keys == {"help", "version"}


@pytest.mark.parametrize(
    ("function", "page"),
    [
        ("fix", "python.md"),
        ("check", "python.md"),
        ("export", "export.md"),
        ("_torch_api.compare", "export.md"),
        ("_compare.compare_files", "python.md"),
    ],
)
def test_every_python_option_is_documented(function, page):
    options = inspect.getfullargspec(operator.attrgetter(function)(onnx_fix)).kwonlyargs
    assert set(options) <= set(re.findall(r"[`( ](\w+)[`=]", prose(TOP / "docs" / page)))
