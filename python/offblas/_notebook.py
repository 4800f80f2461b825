"""The extension for IPython and Jupyter."""

from __future__ import annotations

import ast
from typing import Any, Callable

from ._loading import disable, enable
from ._profile import profile


def _compile_cell(shell: Any, cell: str) -> Callable[[], object]:
    """The function returns the cell's value. Unlike the shell's `run_cell`, it lets an exception out."""
    source = shell.transform_cell(cell)
    name = shell.compile.cache(source)
    tree = shell.transform_ast(shell.compile.ast_parse(source, name))
    ends_in_value = tree.body and isinstance(tree.body[-1], ast.Expr)
    value = shell.compile(ast.Expression(tree.body.pop().value), name, "eval") if ends_in_value else "None"
    statements = shell.compile(tree, name, "exec")

    def run() -> object:
        exec(statements, shell.user_global_ns, shell.user_ns)  # noqa: S102
        return eval(value, shell.user_global_ns, shell.user_ns)

    return run


def load_ipython_extension(shell: Any) -> None:
    """For `%load_ext offblas`. It enables offblas, and adds the cell magic `%%offblas.profile`."""

    def magic(line: str, cell: str) -> object:
        """Runs the cell, and then says where its linear algebra ran. With the word `routines`, it lists those."""
        if line.strip() not in ("", "routines"):
            raise ValueError(f"%%offblas.profile takes the word routines or none, not {line.strip()!r}")
        run = _compile_cell(shell, cell)
        result = profile()
        try:
            with result:
                return run()
        finally:
            print(result.by_routine() if line.strip() else result)

    enable()
    shell.register_magic_function(magic, "cell", "offblas.profile")


def unload_ipython_extension(_shell: Any) -> None:
    """For `%unload_ext offblas`."""
    disable()
