"""Draws docs/speed-up.svg from the tables of whole programs in docs/benchmarks.md. It needs matplotlib."""

import argparse
import re
from pathlib import Path
from typing import NamedTuple

from suite.catalog import ON_WORKERS, PACKAGES, SCRIPTS

DOCS = Path(__file__).resolve().parent.parent / "docs"
ROW = re.compile(r"^\| `(\w+)` \| ([\d.]+) \| ([\d.]+) \| ([\d.]+)×", re.MULTILINE)
# From the top of the chart down.
GROUPS = {"Real packages": PACKAGES | ON_WORKERS, "Scripts": SCRIPTS}
COLORS = ["#0072b2", "#999999"]


class Bar(NamedTuple):
    name: str
    gain: float
    label: str


def groups_in(page: str) -> dict[str, list[Bar]]:
    """The groups that the page has, each with its greatest speed-up first."""
    bars = [
        Bar(name, float(gain), f"{float(gain):.1f}×  ({before} s → {after} s)")
        for name, before, after, gain in ROW.findall(page)
    ]
    bars.sort(key=lambda bar: bar.gain, reverse=True)
    groups = {title: [bar for bar in bars if bar.name in names] for title, names in GROUPS.items()}
    return {title: group for title, group in groups.items() if group}


def draw(groups: dict[str, list[Bar]], file: Path) -> None:
    import matplotlib.pyplot as plt

    gains = [bar.gain for group in groups.values() for bar in group]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "offblas", "font.family": "sans-serif"})
    figure, axes = plt.subplots(figsize=(6.8, 0.6 + len(gains) / 4), layout="constrained")
    # A chart is filled from the bottom up.
    for title, color in reversed(list(zip(groups, COLORS, strict=False))):
        bars = groups[title][::-1]
        drawn = axes.barh([bar.name for bar in bars], [bar.gain for bar in bars], color=color, label=title)
        axes.bar_label(drawn, [bar.label for bar in bars], padding=4)
    if len(groups) > 1:
        axes.legend(loc="lower right", frameon=False, reverse=True)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xlabel="Speed-up of the whole program over OpenBLAS", xlim=(0, 1.45 * max(gains)))
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--page", type=Path, default=DOCS / "benchmarks.md", help="the page to read")
    parser.add_argument("-o", "--output", type=Path, default=DOCS / "speed-up.svg", help="the SVG file to write")
    options = parser.parse_args()
    draw(groups_in(options.page.read_text()), options.output)


if __name__ == "__main__":
    main()
