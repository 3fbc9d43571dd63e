"""One page, from a verdict and the templates of its sections."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from vbgp_jax import report
from vbgp_jax.internal.messages import count
from vbgp_jax.internal.writing import atomic_write
from vbgp_jax.judging import internal as judging
from vbgp_jax.report import _wording as wording
from vbgp_jax.report._drawing import N_FEATURES_SHOWN
from vbgp_jax.report._models import describe
from vbgp_jax.report._pictures import picture
from vbgp_jax.scoring.internal import LEVEL
from vbgp_jax.studies.internal import Tested
from vbgp_jax.sweeps.internal import SweepScores

# Each template sets a `title`, and may set `is_folded`. One that comes out blank is left out.
_SWEEP = """features panels errors added_value batches curves learning audit decisions abstention
hard_samples permutations methods"""
_WITHOUT_SCORES = "audit methods"
_VALIDATION = "fixed_scores genes batches curves shift decisions abstention card"
_FORECAST_SWEEP = """forecasts added_value features panels forecast_scores forecast_batches learning
audit permutations methods"""
_FORECAST_VALIDATION = "forecasts forecast_scores genes forecast_batches shift card"


def write_page(results: Tested, verdict: report.Verdict, path: str | Path, **given: Any) -> Path:
    """`given` holds the `data`, the audited `study` and the `command`. Each may be None."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("vbgp_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    words = wording.percent, wording.decimal, wording.p_value, wording.listing
    scores = wording.shown, wording.score_title, wording.gain_in_words
    templates.filters |= {word.__name__: word for word in (*words, *scores)}
    templates.filters |= {"unbroken_flags": _unbroken_flags, "by_value": _by_value}
    found, is_sweep = verdict.evidence, isinstance(results, SweepScores)
    assert found is not None
    templates.globals |= given | {
        "results": results,
        "verdict": verdict,
        "found": found,
        "settings": found.settings,
        "positive": found.calls.positive,
        "scores": judging.ranking(results).reset_index().to_dict("records"),
        "is_sweep": is_sweep,
        "judging": judging,
        "plots": report,
        "picture": picture,
        "count": count,
        "describe": describe,
        "level": LEVEL,
        "labels": "outcomes" if found.forecasts else "labels",
        "classes_or_outcome": "the outcome" if found.forecasts else "the classes",
        "score_names": wording.SCORE_NAMES,
        "n_shown": N_FEATURES_SHOWN,
        "selection_bias": wording.SELECTION_BIAS,
    }
    pages = (_FORECAST_VALIDATION, _FORECAST_SWEEP) if found.forecasts else (_VALIDATION, _SWEEP)
    names = pages[is_sweep] if found.model else _WITHOUT_SCORES
    parts = {name: templates.get_template(f"sections/{name}.html").module for name in names.split()}
    sections = {name: part for name, part in parts.items() if str(part).strip()}
    page = templates.get_template("page.html").render(sections=sections).lstrip()
    with atomic_write(path := Path(path).expanduser()) as file:
        file.write(page.encode(errors="replace"))
    return path


def _unbroken_flags(text: str) -> Markup:
    """A browser would end a line after a flag's dashes."""
    return Markup(re.sub(r"--[a-z-]+", r'<span class="flag">\g<0></span>', str(escape(text))))


def _by_value(texts: Mapping[str, str], names: list[str], word: Any = str) -> dict[str, list[str]]:
    """Those of the `names` that have each text, so that it is said once."""
    worded = {name: word(texts[name]) for name in names if texts.get(name)}
    return {text: [name for name in worded if worded[name] == text] for text in worded.values()}
