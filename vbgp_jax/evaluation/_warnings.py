"""The warnings of a sweep's fits."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def each_warning_once() -> Iterator[None]:
    """A thousand fits would repeat themselves. This also undoes threads' races over the filters."""
    seen: set[tuple[str, type[Warning]]] = set()
    show = warnings.showwarning

    def show_new(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        kind = re.sub(r"[\d\s]+", "", str(message)), category  # Numbers differ from fold to fold.
        if kind not in seen:
            seen.add(kind)
            show(message, category, *place, **more)

    with warnings.catch_warnings():
        warnings.showwarning = show_new
        yield
