"""Where the binary is."""

import os
import sysconfig
from pathlib import Path

from onnx_fix._report import Error


def find_binary() -> Path:
    """The `onnx-fix` that was installed with this package, or the one `ONNX_FIX_BINARY` names."""
    if chosen := os.environ.get("ONNX_FIX_BINARY"):
        candidates = [Path(chosen)]
    else:
        packages = Path(__file__).absolute().parents[1]
        folders = [
            packages / "bin",  # pip install --target
            packages.parent.parent.parent / "bin",  # PREFIX/lib/pythonX.Y/site-packages
            packages.parent.parent / "Scripts",  # PREFIX/Lib/site-packages, on Windows
            packages.parent / "Scripts",  # pip install --user, on Windows
            Path(sysconfig.get_path("scripts")),
        ]
        name = "onnx-fix.exe" if os.name == "nt" else "onnx-fix"
        candidates = [folder / name for folder in folders]
    for candidate in candidates:
        if candidate.is_file():
            return candidate.absolute()
    places = " or ".join(map(str, candidates))
    raise Error(f"there is no binary at {places}. Install onnx-fix again, or set ONNX_FIX_BINARY.")
