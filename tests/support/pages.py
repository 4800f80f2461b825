"""Whether a process's memory is marked for huge pages."""

import re
from pathlib import Path

import pytest


def need_huge_pages():
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if not setting.exists() or "[madvise]" not in setting.read_text():
        pytest.skip("needs transparent huge pages in the mode madvise")


def marked_mib(smaps):
    """The size of the largest mapping that is marked, from the text of /proc/self/smaps."""
    mappings = re.findall(r"^Size: +(\d+) kB$.*?^VmFlags:(.*?)$", smaps, re.MULTILINE | re.DOTALL)
    assert mappings
    return max((int(size) >> 10 for size, flags in mappings if "hg" in flags.split()), default=0)
