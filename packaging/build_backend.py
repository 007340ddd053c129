"""scikit-build-core, run inside the conda environment that holds the compiler and the libraries."""

from __future__ import annotations

import os
import platform
import subprocess

from bundle import OLDEST_GLIBC
from scikit_build_core import build
from scikit_build_core.build import build_sdist

__all__ = ["build_sdist", "build_wheel"]


def enter_environment() -> None:
    """Take on what `./dev` sets. On first use that installs the dependencies."""
    names = ["PATH", "CXX", "CMAKE_PREFIX_PATH"]
    command = ["./dev", "exec", "printenv", *names]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit("onnx-fix could not set up its build environment; the reason is above.")
    os.environ.update(zip(names, result.stdout.splitlines()))


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, list[str] | str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    enter_environment()
    # bundle.py fails the build if a file needs a newer glibc than the tag promises.
    tag = "py3-none-manylinux_{}_{}_{}".format(*OLDEST_GLIBC, platform.machine())
    settings = {"wheel.tags": tag, **(config_settings or {})}
    return build.build_wheel(wheel_directory, settings, metadata_directory)
