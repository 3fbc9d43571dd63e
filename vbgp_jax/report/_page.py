"""Fill the page's template, with the plots inside it as SVG."""

import base64
import io
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import matplotlib.style
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from vbgp_jax._archive import atomic_write
from vbgp_jax.data import Dataset
from vbgp_jax.evaluation import Results
from vbgp_jax.report import _measures as measures
from vbgp_jax.report import _plots as plots
from vbgp_jax.report import _wording as wording
from vbgp_jax.report._drawing import NothingToPlotError, PageFigure
from vbgp_jax.report._sweep import design, ranking
from vbgp_jax.report._verdict import LEVEL, verdict

_PLOTS: dict[str, Callable[[Results, Axes], Axes]] = {
    "balanced_errors": partial(plots.plot_errors, balanced=True),
    "errors": plots.plot_errors,
    "roc": plots.plot_roc,
    "calibration": plots.plot_calibration,
    "confusion": plots.plot_confusion,
    "stability": plots.plot_stability,
    "permutations": plots.plot_permutations,
}
_STYLE = {
    # Text stays text, so that the browser's fonts draw the scripts that matplotlib's lack.
    "svg.fonttype": "none",
    "svg.hashsalt": "vbgp",  # the same results give the same bytes
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10,
}
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


class Picture(NamedTuple):
    """A plot as a data URL, or the reason that there is none."""

    url: str = ""
    lack: str = ""


def write_report(results: Results, path: Path, data: Dataset | None) -> Path:
    """See `Results.report`."""
    samples = design(results).samples.to_flat_index()
    is_named = not pd.api.types.is_numeric_dtype(samples)
    if data is not None and is_named and not set(map(str, samples)) <= set(map(str, data.X.index)):
        raise ValueError(
            "data lacks samples that were cross-validated, so the report would describe another "
            "set. Pass the Dataset that the sweep ran on, or none."
        )
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("vbgp_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for word in wording.percent, wording.decimal, wording.p_value, wording.listing:
        templates.filters[word.__name__] = word
    page = templates.get_template("page.html").render(_contents(results), data=data)
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))
    return path


def _contents(results: Results) -> dict[str, Any]:
    layout, table = design(results), ranking(results)
    contents = {
        "results": results,
        "design": layout,
        "class_sizes": list(zip(results.classes, np.bincount(layout.labels), strict=True)),
        "verdict": verdict(results),
        "scores": table.reset_index().to_dict("records"),
        "failed": [name for name in results.models if name not in table.index],
        "level": LEVEL,
        "count": wording.count,
    }
    if table.empty:
        return contents
    top = measures.default_top(results)
    return contents | {
        "pictures": {name: _picture(plot, results) for name, plot in _PLOTS.items()},
        "top": top,
        "stable": measures.stable_features(results, table.index, top).head(plots.N_FEATURES_SHOWN),
        "hard": measures.hard_samples(results, table.index).to_dict("records"),
        "nearly_always": measures.NEARLY_ALWAYS,
    }


def _picture(plot: Callable[[Results, Axes], Axes], results: Results) -> Picture:
    svg = io.BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = PageFigure(layout="constrained")
        try:
            plot(results, figure.add_subplot())
        except NothingToPlotError as error:
            return Picture(lack=str(error))
        figure.savefig(svg, format="svg", metadata=_NO_METADATA)
    return Picture(url="data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode())
