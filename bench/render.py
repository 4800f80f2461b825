"""Rewrites the marked tables of docs/benchmarks.md from the result files of gate.py and programs.py.

Each table comes from the newest file that has its figures. A table for which no file has any is left as it is.
"""

import argparse
import json
import re
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from suite.catalog import ON_WORKERS, PACKAGES, SCRIPTS, TWICE_THE_SIZE
from suite.tables import Table, tables
from support.common import markdown

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs/benchmarks.md"
MARKED = re.compile(r"(<!-- gate: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)

Result = dict[str, Any]
# Each library's figure, for each case.
Cases = dict[str, dict[str, dict[str, Any]]]


def cases_of(result: Result, *parts: str) -> Cases:
    cases: Cases = {}
    for part in parts:
        for figure in result.get("parts", {}).get(part, {}).get("figures", []):
            if figure.get("correct", True):
                cases.setdefault(figure["case"].replace(":", " "), {})[figure["library"]] = figure
    return cases


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 999.5 else f"{value:#.3g}".rstrip(".")


def factor(value: float) -> str:
    return f"{value:.0f}×" if value >= 9.95 else f"{value:.1f}×"


def speed_ups(cases: Cases, libraries: dict[str, str], rivals: dict[str, str]) -> Table:
    table = [["Case", *libraries.values(), "offblas", *(f"Against {rival}" for rival in rivals.values())]]
    for case, figures in cases.items():
        times = {library: figure["milliseconds"] for library, figure in figures.items()}
        if "offblas" in times and "openblas" in times:
            row = [case, *(number(times[library]) if library in times else "" for library in libraries)]
            row.append(number(times["offblas"]) + ", on the CPU" * (figures["offblas"]["route"] != "gpu"))
            table.append(row + [factor(times[rival] / times["offblas"]) if rival in times else "" for rival in rivals])
    return table


def products(result: Result) -> Table:
    libraries = {"openblas": "OpenBLAS", "nvblas": "NVBLAS", "nvblas-tuned": "Best-tuned NVBLAS"}
    rivals = {"openblas": "OpenBLAS", "nvblas-tuned": "best-tuned NVBLAS"}
    return speed_ups(cases_of(result, "products"), libraries, rivals)


def lapack(result: Result) -> Table:
    return speed_ups(cases_of(result, "lapack"), {"openblas": "OpenBLAS"}, {"openblas": "OpenBLAS"})


def floor(result: Result) -> Table:
    table = [["Case", "NVIDIA's routine alone", "Floor", "offblas", "Over the floor", "Pinned MiB"]]
    for case, figures in cases_of(result, "products", "lapack").items():
        if least := (own := figures.get("offblas", {})).get("floor"):
            times = least["resident_milliseconds"], least["milliseconds"], own["milliseconds"]
            table.append([case, *map(number, times), f"{times[2] / times[1]:.2f}×", f"{own['pinned_mib']:.0f}"])
    return table


def checks(result: Result) -> Table:
    table = [["Case", "Time that the checks add"]]
    for case, figures in cases_of(result, "baselines").items():
        if "unchecked" in figures and not case.startswith(("dgemm", "dsyrk")):
            table.append([case, f"{100 * figures['unchecked']['offblas_over_this'] - 100:+.1f} %"])
    return table


def overhead(result: Result) -> Table:
    times = {name: own["nanoseconds"] for name, own in cases_of(result, "overhead").get("dgemm 2", {}).items()}
    table = [["Library", "Nanoseconds", "Added"]]
    for name, time in times.items():
        if name == "openblas":
            table.append(["OpenBLAS", f"{time:.1f}", ""])
        elif name.startswith("offblas, "):
            table.append([name, f"{time:.1f}", f"{time - times['openblas']:.1f}"])
    return table


def whole_programs(result: Result, names: Collection[str]) -> list[Table]:
    """One file must have them all, so that one build and one host are behind their figures."""
    found = result.get("programs", {})
    if not all(name in found for name in names):
        return []
    return tables({name: found[name] for name in names})


PROGRAMS = {"packages": PACKAGES | ON_WORKERS, "twice": TWICE_THE_SIZE, "scripts": SCRIPTS}
TABLES: dict[str, Callable[[Result], Table]] = {
    table.__name__: table for table in (products, lapack, floor, checks, overhead)
}


def hardware(result: Result, with_link: bool) -> str:
    host = result["host"]
    text = f"Measured on {host['gpu'] or 'the emulated device'} with CUDA {host['cuda']}, {host['cores']} cores of "
    text += f"{host['cpu']} and {' '.join(host['openblas'].split()[:2])}."
    figures = (figure for case in cases_of(result, "products", "lapack").values() for figure in case.values())
    link = next((figure["floor"]["link"] for figure in figures if figure.get("floor")), None)
    if link and with_link:
        up, down, both = (f"{link[way] / 1e9:.0f}" for way in ("up", "down", "both_ways"))
        text += f"\nThe link moved {up} GB/s up, {down} down and {both} both ways at once."
    return text


def rendered(name: str, results: list[Result]) -> str | None:
    for result in reversed(results):
        found = whole_programs(result, PROGRAMS[name]) if name in PROGRAMS else [TABLES[name](result)]
        if texts := ["\n".join(markdown(table)) for table in found if len(table) > 1]:
            return "\n" + "\n\n".join([*texts, hardware(result, name == "floor")]) + "\n\n"
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="result files (default: bench/results/*.json)")
    parser.add_argument("--page", type=Path, default=PAGE, help="the page to rewrite")
    options = parser.parse_args()
    results = [json.loads(file.read_text()) for file in options.files or sorted(HERE.glob("results/*.json"))]
    results.sort(key=lambda result: result["date"])
    if options.page.resolve() == PAGE and any(result.get("emulated") for result in results):
        sys.exit("the emulated device's times do not belong in the manual; give another --page")
    if options.page.resolve() == PAGE and any(result.get("scale", 1) != 1 for result in results):
        sys.exit("times at another SCALE do not belong in the manual; give another --page")

    def replacement(marked: re.Match[str]) -> str:
        if text := rendered(marked[2], results):
            return marked[1] + text + marked[3]
        print(f"No file has figures for the table '{marked[2]}', which stays as it is.", file=sys.stderr)
        return marked[0]

    options.page.write_text(MARKED.sub(replacement, options.page.read_text()))


if __name__ == "__main__":
    main()
