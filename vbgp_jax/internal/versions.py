"""The software that results are credited to."""

import platform
from functools import cache
from importlib.metadata import version

__version__ = version("vbgp_jax")
_PACKAGES = ("vbgp_jax", "jax", "numpy", "scipy", "scikit-learn", "pandas")


def versions() -> dict[str, str]:
    return dict(_installed())


@cache
def _installed() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
