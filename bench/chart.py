"""Draws docs/speed-up.svg from the table of products in docs/benchmarks.md. It needs matplotlib."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent.parent / "docs"
# The table's columns after OpenBLAS's.
COLOURS = {"NVBLAS": "#999999", "Best-tuned NVBLAS": "#e69f00", "offblas": "#0072b2"}

table = (DOCS / "benchmarks.md").read_text().split("<!-- gate: products -->")[1].split("<!-- end -->")[0]
found = re.findall(r"^\| dgemm (\d+)" + r" \| ([\d.]+)" * 4, table, re.MULTILINE)
orders, openblas, *others = zip(*(map(float, row) for row in found), strict=True)

plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "offblas", "font.family": "sans-serif"})
figure, axes = plt.subplots(figsize=(6.4, 2.8), layout="constrained")
axes.axhline(1, color="black", linewidth=0.8)
for (name, colour), times in zip(COLOURS.items(), others, strict=True):
    speed_ups = [base / time for base, time in zip(openblas, times, strict=True)]
    axes.loglog(orders, speed_ups, "o-", color=colour)
    label = f"{name}, {speed_ups[-1]:.2g}×"
    axes.annotate(label, (orders[-1], speed_ups[-1]), (8, 0), textcoords="offset points", color=colour, va="center")
axes.minorticks_off()
axes.set_xticks(orders, [f"{order:.0f}" for order in orders])
axes.set_yticks([0.3, 1, 3, 10, 30, 100], ["0.3×", "1×", "3×", "10×", "30×", "100×"])
axes.set(xlabel="Order of dgemm", ylabel="Speed-up over OpenBLAS")
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(DOCS / "speed-up.svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]))
