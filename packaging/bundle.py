"""Install onnx-fix so that it stands alone: with its libraries, their licences and completions.

The install step runs this. It is the only part of packaging that knows about Linux.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

OLDEST_GLIBC = (2, 28)
LIBRARY_FOLDER = "libexec/onnx-fix"
# Every other library has to be bundled.
SYSTEM_LIBRARIES = re.compile(r"(lib(c|m|dl|rt|pthread|util)|linux-vdso|ld-linux.*)\.so")
# Packages that leave code in the binary and no library beside it.
HEADER_PACKAGES = {"cli11", "nlohmann_json", "onnxruntime-cpp", "tomlplusplus"}
COMPLETIONS = {
    "bash": "bash-completion/completions/onnx-fix",
    "zsh": "zsh/site-functions/_onnx-fix",
}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def libraries_of(binary: Path, environment: Path) -> dict[str, Path]:
    """The file behind each name that the binary loads, apart from glibc's."""
    found = re.findall(
        r"^\s*(\S+) => (.*?)(?: \(0x\w+\))?$", output_of("ldd", binary), re.MULTILINE
    )
    libraries = {
        name: Path(path).resolve()
        for name, path in found
        if not SYSTEM_LIBRARIES.match(Path(name).name)
    }
    for name, path in libraries.items():
        if environment not in path.parents:
            raise SystemExit(f"{name} is not from the conda environment {environment}: {path}")
    return libraries


def check_glibc(file: Path) -> None:
    versions = re.findall(r"GLIBC_(\d+)\.(\d+)", output_of("readelf", "--version-info", file))
    needed = max(((int(major), int(minor)) for major, minor in versions), default=OLDEST_GLIBC)
    if needed > OLDEST_GLIBC:
        raise SystemExit(
            f"{file.name} needs glibc {needed}, and the packages promise {OLDEST_GLIBC}"
        )


def add_stripped(source: Path, destination: Path) -> None:
    check_glibc(source)
    destination.parent.mkdir(parents=True, exist_ok=True)
    output_of("strip", "--strip-unneeded", "-o", destination, source)


def is_gcc_runtime(package: dict[str, Any]) -> bool:
    return "GCC-exception" in package["license"]


def gcc_source(package: dict[str, Any]) -> list[str]:
    """The GPL asks whoever passes on a binary to say where its source is."""
    about = Path(package["extracted_package_dir"], "info", "about.json")
    recipe = json.loads(about.read_text(encoding="utf-8"))["extra"]
    return [
        "  source: https://ftp.gnu.org/gnu/gcc/gcc-{version}/".format(**package),
        "  patches and build scripts: {remote_url}/tree/{sha}".format(**recipe),
    ]


def licence_files(package: dict[str, Any], environment: Path) -> list[Path]:
    cached = Path(package["extracted_package_dir"], "info", "licenses")
    files = [file for file in sorted(cached.rglob("*")) if file.is_file()]
    files += [environment / name for name in package["files"] if name.startswith("share/licenses/")]
    if not files:
        raise SystemExit(
            f"The licence of {package['name']} is no longer in conda's package cache. "
            f"Remove {environment} and build again."
        )
    # Their packages hold the text of the runtime exception, but not of the licence itself.
    if is_gcc_runtime(package):
        files.append(Path(__file__).parent / "licenses" / "GPL-3.0.txt")
    return files


def add_licences(libraries: list[Path], environment: Path, folder: Path) -> None:
    bundled = {str(path.relative_to(environment)) for path in libraries}
    onnx = environment / "share" / "onnx"
    listing = [
        "Besides its own code, onnx-fix holds ONNX, built from the sources in its Python package,",
        "and the other packages below, as conda-forge builds them.",
        "",
        f"onnx {(onnx / 'VERSION').read_text(encoding='utf-8')}: Apache-2.0",
    ]
    shutil.copytree(onnx, folder / "onnx", dirs_exist_ok=True)
    for record in sorted(environment.glob("conda-meta/*.json")):
        package = json.loads(record.read_text(encoding="utf-8"))
        if package["name"] not in HEADER_PACKAGES and bundled.isdisjoint(package["files"]):
            continue
        listing.append("{name} {version} (build {build}): {license}".format(**package))
        (folder / package["name"]).mkdir(parents=True, exist_ok=True)
        for file in licence_files(package, environment):
            shutil.copyfile(file, folder / package["name"] / file.name)
        if is_gcc_runtime(package):
            listing += gcc_source(package)
    shutil.copyfile(Path(__file__).parents[1] / "LICENSE", folder / "LICENSE")
    (folder / "THIRD-PARTY.txt").write_text("\n".join(listing) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="onnx-fix in the build tree")
    parser.add_argument("environment", type=Path, help="the conda environment it was built in")
    parser.add_argument("scripts", type=Path, help="where the binary goes; in the end, PREFIX/bin")
    parser.add_argument("prefix", type=Path, help="where libexec/ and share/ go")
    arguments = parser.parse_args()
    environment = arguments.environment.resolve()

    binary = arguments.scripts / "onnx-fix"
    add_stripped(arguments.binary, binary)
    # RPATH, unlike RUNPATH, goes before LD_LIBRARY_PATH, which may hold another protobuf.
    output_of("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/../{LIBRARY_FOLDER}", binary)
    # conda-forge's libraries look for each other in their own folder, so they need no patch.
    libraries = libraries_of(arguments.binary, environment)
    for name, path in libraries.items():
        add_stripped(path, arguments.prefix / LIBRARY_FOLDER / name)

    share = arguments.prefix / "share"
    add_licences(list(libraries.values()), environment, share / "licenses" / "onnx-fix")
    for shell, name in COMPLETIONS.items():
        (share / name).parent.mkdir(parents=True, exist_ok=True)
        (share / name).write_text(
            output_of(arguments.binary, "completions", shell), encoding="utf-8"
        )


if __name__ == "__main__":
    main()
