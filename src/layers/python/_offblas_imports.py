"""Installs each layer once its package has been imported."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Sequence

import _offblas_native as native
import _offblas_numpy
import _offblas_scipy

waiting = {"numpy.linalg": _offblas_numpy.install, "scipy.linalg": _offblas_scipy.install}


def start(functions: int) -> None:
    native.bind(functions)
    for name in [name for name in waiting if name in sys.modules]:
        install(name)
    if waiting:
        sys.meta_path.insert(0, Finder())


def install(name: str) -> None:
    layer = waiting.pop(name, None)
    if layer:
        try:
            note = layer(sys.modules[name])
        except Exception as error:  # noqa: BLE001 (the program's import must not fail for our sake)
            note = f"not {name} ({error!r})"
        native.functions.note(name == "scipy.linalg", note.encode(errors="replace"))


class Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in waiting:
            return None
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = Loader(spec.loader)  # type: ignore[assignment]
        return spec


class Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        install(module.__name__)
