"""Runs NumPy's and SciPy's linear algebra on the GPU or the CPU, whichever is faster.

import offblas
offblas.enable()  # at any time; in a notebook, %load_ext offblas
"""

from ._control import Counter, Estimate, counters, explain, mode, reset_counters, status
from ._loading import disable, enable, library_path
from ._notebook import load_ipython_extension, unload_ipython_extension
from ._profile import Profile, profile

__all__ = [
    "Counter",
    "Estimate",
    "Profile",
    "counters",
    "disable",
    "enable",
    "explain",
    "library_path",
    "load_ipython_extension",
    "mode",
    "profile",
    "reset_counters",
    "status",
    "unload_ipython_extension",
]


def __getattr__(name: str) -> str:
    """Reads `__version__` only when asked, since that takes longer than the rest of the import."""
    if name == "__version__":
        from importlib.metadata import distributions

        for distribution in distributions(name=__name__):
            return distribution.version
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
