"""Runs the commands of the manual as a reader would, and compares what they print with the pages.

    ENVIRONMENT/bin/python packaging/try_docs.py --wheel dist/onnx_fix-*.whl

The pages run in order, in one temporary folder that starts with a copy of docs/examples.
docs/contributing/testing.md describes their code blocks.
"""

from __future__ import annotations

import argparse
import contextlib
import doctest
import os
import pty
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TOP = Path(__file__).resolve().parents[1]
PAGES = ["README.md", "docs/walk-through.md", "docs/how-to.md"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def without_versions(text: str) -> str:
    return re.sub(r"(ONNX Runtime|TVM) \d+\.\d+\.\d+(\.post\d+)?", r"\1", text)


class Reader:
    def __init__(self, folder: Path, wheel: Path | None) -> None:
        self.folder = folder
        self.wheel = wheel

    def run(self, command: str) -> str:
        """Returns what the command prints on a terminal, where the report has its own layout."""
        print(f"$ {command}", flush=True)
        terminal, stdout = pty.openpty()
        process = subprocess.Popen(["bash", "-c", command], cwd=self.folder, stdout=stdout)
        os.close(stdout)
        printed = b""
        # Linux ends a terminal's output with an error.
        with contextlib.suppress(OSError):
            while chunk := os.read(terminal, 65536):
                printed += chunk
        os.close(terminal)
        output = printed.decode().replace("\r\n", "\n").replace(f"{self.folder}/", "")
        expected = 1 if "# exits 1" in command else 0
        if process.wait() != expected:
            raise SystemExit(f"{output}The exit status is {process.returncode}, not {expected}.")
        return output

    def install(self, commands: str) -> None:
        for command in commands.splitlines():
            if command.startswith("pip install "):
                if self.wheel:
                    self.run(command.replace("'.[", f"'{self.wheel}["))
            # CI runs ./dev in steps of its own, and the environment is given.
            elif not command.startswith(("./dev ", "python3 -m venv ")):
                raise SystemExit(f"Put this in a console block, so that it is run: {command}")

    def replay(self, shown: re.Match[str]) -> str:
        command, expected = shown.groups()
        output = self.run(command)
        texts = without_versions(expected), without_versions(output)
        if doctest.OutputChecker().check_output(*texts, doctest.ELLIPSIS):
            return shown[0]
        print(f"The page shows:\n{expected}The command printed:\n{output}", flush=True)
        return f"$ {command}\n{output}"

    def follow(self, block: re.Match[str]) -> str:
        """Returns the block as it should read."""
        language, text = block.groups()
        if language == "console":
            return f"```console\n{COMMAND.sub(self.replay, text)}```"
        if name := re.match(r"# ([\w-]+\.\w+)\n", text):
            (self.folder / name[1]).write_text(text, encoding="utf-8")
        elif language != "sh":
            raise SystemExit(f"This block is neither commands nor a named file:\n{block[0]}")
        return block[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheel", type=Path, help="without it, nothing is installed")
    parser.add_argument("--update", action="store_true", help="rewrite the output that differs")
    arguments = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.update(NO_COLOR="1", TERM="xterm", ORT_DISABLE_TELEMETRY="1")

    outdated = []
    with tempfile.TemporaryDirectory() as folder:
        reader = Reader(Path(folder).resolve(), arguments.wheel and arguments.wheel.resolve())
        shutil.copytree(TOP / "docs/examples", reader.folder / "docs/examples")
        if reader.wheel:
            for variable in ("PYTHONPATH", "ONNX_FIX_BINARY"):
                os.environ.pop(variable, None)
            # pip would keep an earlier build that has the same version.
            reader.run("pip uninstall --quiet --yes onnx-fix")
        for page in PAGES:
            text = (TOP / page).read_text(encoding="utf-8")
            # The README shows its examples before it says how to install.
            for language, commands in BLOCK.findall(text):
                if language == "sh":
                    reader.install(commands)
            current = BLOCK.sub(reader.follow, text)
            if current != text and arguments.update:
                (TOP / page).write_text(current, encoding="utf-8")
            elif current != text:
                outdated.append(page)
    if outdated:
        raise SystemExit(f"The output differs from {', '.join(outdated)}; --update rewrites it.")


if __name__ == "__main__":
    main()
