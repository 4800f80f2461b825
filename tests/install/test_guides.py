"""The guides' commands work, and print what the guides show."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support.packages import REPOSITORY

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
MEASURED = re.compile(r"\d\.\d|\d (s|ms|us)\b|threads: ")


def fixed_part(line):
    """A line with a measured figure is the same on every machine only up to its first number."""
    fixed = re.split(r"[-\d]", line)[0] if MEASURED.search(line) else line
    return " ".join(fixed.split())


@pytest.fixture(scope="module")
def installation(no_gpu, r_library, tmp_path_factory):
    """The variables of a user who has the command and both packages."""
    folder = tmp_path_factory.mktemp("site")
    package = shutil.copytree(REPOSITORY / "python/offblas", folder / "offblas")
    for name, file in (("lib", no_gpu.preload), ("bin", no_gpu.command)):
        (package / name).mkdir()
        (package / name / Path(file).name).symlink_to(file)
    path = [str(Path(no_gpu.command).parent), str(Path(sys.executable).parent), os.environ["PATH"]]
    return {"PATH": os.pathsep.join(path), "PYTHONPATH": folder, "R_LIBS": r_library}


@pytest.mark.parametrize("guide", ["r", "python", "clusters"])
def test_a_guides_commands_print_what_it_shows(guide, no_gpu, installation, tmp_path):
    blocks = BLOCK.findall((REPOSITORY / f"docs/guides/{guide}.md").read_text())
    assert sum(language == "text" for language, _ in blocks) == sum(language == "sh" for language, _ in blocks) > 0
    for language, text in blocks:
        if language == "sh":
            script = f'cd "$FOLDER"; exec 2>&1\n{text}'
            printed = no_gpu.run("bash", "-ec", script, via=None, trace=False, FOLDER=tmp_path, **installation).stdout
        elif language == "text":
            for line in text.splitlines():
                assert fixed_part(line) in " ".join(printed.split()), printed
        else:
            name = text.splitlines()[0].removeprefix("# ")
            (tmp_path / name).write_text(text)
