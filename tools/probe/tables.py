"""The text of a profile's probed table."""

import json
import re
import textwrap
from collections import defaultdict
from pathlib import Path
from typing import Any

from questions import Keys

ROOT = Path(__file__).resolve().parents[2]
PROFILES = ROOT / "passes" / "targets"
MARK = "# A script in tools/probe writes everything from here on.\n"


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {toml_value(item)}' for key, item in value.items())} }}"
    return json.dumps(value)


def probed_table(version: str, key: str, limits: dict[str, list[Keys]], series: str = "") -> str:
    """`limits` has an entry for each operator that is to be listed under `key`."""
    operators: dict[str, set[str]] = defaultdict(set)
    for op, own in limits.items():
        for limit in own:
            operators["".join(f", {k} = {toml_value(v)}" for k, v in sorted(limit.items()))].add(op)
    rows = [f"  {{ operators = {json.dumps(sorted(ops))}{k} }}," for k, ops in operators.items()]
    names = json.dumps(sorted(limits))[1:-1] + ","
    lines = [
        "[[probed]]",
        f'releases = ["{version}"]',
        *[series] * bool(series),
        f"{key} = [",
        *textwrap.wrap(names, 100, initial_indent="  ", subsequent_indent="  "),
        "]",
        "limit = [",
        *sorted(rows),
        "]",
    ]
    return "\n".join(lines) + "\n"


def with_table(profile: str, table: str) -> str:
    """Keeps the tables for other series of releases."""

    def series(text: str) -> list[str]:
        return re.findall(r"(?m)^(?:since|fixed_in) = .*", text)

    written, _, probed = profile.partition(MARK)
    tables = [f"[[probed]]{text.rstrip()}\n" for text in probed.split("[[probed]]")[1:]]
    kept = [text for text in tables if series(text) != series(table)]
    return written.rstrip() + "\n\n" + MARK + "\n".join(sorted([*kept, table]))
