"""Puts the command and the preload library into the wheel.

They are built with cargo, unless WHEEL_BINARIES names a folder that already holds them.
"""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# As under a prefix, which is where the command looks for the library.
PLACES = {"offblas": "offblas/bin/offblas", "liboffblas.so": "offblas/lib/liboffblas.so"}


class Binaries(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError("offblas holds compiled files, so it cannot be installed as editable")
        root = Path(self.root)
        folder = root / (os.environ.get("WHEEL_BINARIES") or compile_in(root))
        files = {str(folder / name): place for name, place in PLACES.items()}
        processor, glibc = subprocess.check_output([root / "scripts/describe-elf", *files], text=True).split()
        build_data["force_include"].update(files)
        if (folder / "NOTICES").exists():
            build_data["force_include"][str(folder / "NOTICES")] = "offblas/NOTICES"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-manylinux_{glibc.replace('.', '_')}_{processor}"


def compile_in(root: Path) -> str:
    if not shutil.which("cargo"):
        raise RuntimeError("building offblas from source needs Rust, and cargo is not on the PATH")
    subprocess.run(["cargo", "build", "--release", "--locked", "--target-dir", "target"], cwd=root, check=True)
    return "target/release"
