"""Draws docs/speed-up.svg from the table of whole programs in docs/benchmarks.md. It needs matplotlib."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent.parent / "docs"

table = (DOCS / "benchmarks.md").read_text().split("<!-- gate: suite -->")[1].split("<!-- end -->")[0]
rows = re.findall(r"^\| `(\w+)` \| ([\d.]+) \| ([\d.]+) \| ([\d.]+)×", table, re.MULTILINE)
rows.sort(key=lambda row: float(row[3]))

plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "offblas", "font.family": "sans-serif"})
figure, axes = plt.subplots(figsize=(6.8, 3.6), layout="constrained")
bars = axes.barh([row[0] for row in rows], [float(row[3]) for row in rows], color="#0072b2")
axes.bar_label(bars, [f"{float(gain):.1f}×  ({before} s → {after} s)" for _, before, after, gain in rows], padding=4)
axes.axvline(1, color="black", linewidth=0.8)
axes.set(xlabel="Speed-up of the whole program over OpenBLAS", xlim=(0, 1.45 * float(rows[-1][3])))
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(DOCS / "speed-up.svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
