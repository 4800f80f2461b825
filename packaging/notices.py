"""Prints the authors and licences of the crates that offblas is compiled with. They travel with every release file."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

TARGETS = ("x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu")
LICENCE_FILES = ("LICENSE", "LICENCE", "COPYRIGHT", "COPYING", "NOTICE")


def crates() -> list[dict[str, Any]]:
    platforms = [f"--filter-platform={target}" for target in TARGETS]
    metadata = subprocess.check_output(["cargo", "metadata", "--locked", "--format-version=1", *platforms])
    return [crate for crate in json.loads(metadata)["packages"] if crate["source"]]


def licence_texts(crate: dict[str, Any]) -> list[str]:
    files = sorted(Path(crate["manifest_path"]).parent.iterdir())
    licences = [file for file in files if file.is_file() and file.name.upper().startswith(LICENCE_FILES)]
    return [file.read_text(encoding="utf-8").strip() for file in licences]


def main() -> None:
    print("offblas is compiled with Rust's standard library (MIT OR Apache-2.0) and these crates.\n")
    names_by_text: dict[str, list[str]] = defaultdict(list)
    for crate in crates():
        authors = ", ".join(crate["authors"]) or f"the authors of {crate['name']}"
        print(f"{crate['name']} {crate['version']} ({crate['license']}), by {authors}")
        for text in licence_texts(crate):
            names_by_text[text].append(crate["name"])
    for text, names in names_by_text.items():
        print(f"\n==== From {', '.join(names)}\n\n{text}")


if __name__ == "__main__":
    main()
