"""A table for each group of programs, with the real packages first."""

from suite.catalog import ON_WORKERS, OTHERS, PACKAGES, SCRIPTS, TWICE_THE_SIZE
from suite.figures import PARTS, Runs, ceiling, forecast_error, gain, gain_without_gpu, mean, share

# The heading comes first.
Table = list[list[str]]

GROUPS = {
    "Package": PACKAGES,
    "On parallel workers": ON_WORKERS,
    "At twice the size": TWICE_THE_SIZE,
    "Script": SCRIPTS,
    "Other": OTHERS,
}
WITH_MEAN = ["Package", "Script"]
CEILING_COLUMNS = ["Ceiling", "Share of it"]
COLUMNS = ["OpenBLAS", "offblas", "Speed-up", "With no GPU", *CEILING_COLUMNS, *PARTS.values(), "Forecast"]


def mean_cells(programs: list[Runs]) -> dict[str, str]:
    cells = {"Speed-up": f"{mean(gain, programs):.2f}×"}
    if all("no_gpu" in runs for runs in programs):
        cells["With no GPU"] = f"{mean(gain_without_gpu, programs):.2f}×"
    if all(map(share, programs)):
        cells["Ceiling"] = f"{mean(ceiling, programs):.2f}×"
        cells["Share of it"] = f"{100 * mean(share, programs):.0f} %"
    return cells


def program_cells(runs: Runs) -> dict[str, str]:
    cells = mean_cells([runs])
    cells["OpenBLAS"] = f"{runs['openblas']['seconds']:.1f}"
    cells["offblas"] = f"{runs['offblas']['seconds']:.1f}"
    if (error := forecast_error(runs)) is not None:
        cells["Forecast"] = f"{100 * error:+.0f} %"
    return cells | {column: f"{runs['offblas']['parts'][part]:.1f}" for part, column in PARTS.items()}


def table(title: str, programs: dict[str, Runs], left_out: list[str]) -> Table:
    rows = {f"`{name}`": program_cells(runs) for name, runs in programs.items()}
    if title in WITH_MEAN:
        rows["Geometric mean"] = mean_cells(list(programs.values()))
    filled = {column for cells in rows.values() for column in cells}
    columns = [column for column in COLUMNS if column in filled and column not in left_out]
    body = [[label, *(cells.get(column, "") for column in columns)] for label, cells in rows.items()]
    return [[title, *columns], *body]


def tables(programs: dict[str, Runs]) -> list[Table]:
    found = []
    for title, group in GROUPS.items():
        left_out = []
        if group is ON_WORKERS:
            # The report can only estimate which of the workers' calls ran side by side.
            left_out = [*CEILING_COLUMNS, *PARTS.values()]
        if members := {name: programs[name] for name in group if name in programs}:
            found.append(table(title, members, left_out))
    return found
