"""From results to a verdict, and from a list of sections to one page."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup, escape

from vbgp_jax.auditing import Audit
from vbgp_jax.data import Dataset
from vbgp_jax.internal.messages import count
from vbgp_jax.internal.writing import atomic_write
from vbgp_jax.report import _wording as wording
from vbgp_jax.report._design import (
    STATISTIC,
    Scored,
    design,
    has_stated_positive,
    other_class,
    ranking,
)
from vbgp_jax.report._sections import CROSS_VALIDATION, WITHOUT_SCORES, Judged, Section, Shown
from vbgp_jax.report._study import match_study
from vbgp_jax.report._verdict import reach_verdict
from vbgp_jax.scoring.internal import LEVEL


def judge(results: Scored, data: Dataset | None, audit: Audit | None) -> Judged:
    study = match_study(results, data, audit)
    return Judged(results, data, reach_verdict(results, study.audit if study else None), study)


def write_page(judged: Judged, path: Path) -> Path:
    results = judged.results
    page = render(
        judged,
        CROSS_VALIDATION if len(judged.models) else WITHOUT_SCORES,
        is_validation=False,
        test=results.permutation_test(),
        n_tried=len(results.headline.chosen_from) if results.headline else 0,
        is_short=f"{STATISTIC}_p_value" not in results.summary(),
        selection_bias=wording.SELECTION_BIAS,
    )
    return write_html(page, path)


def write_html(page: str, path: Path) -> Path:
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))
    return path


def render(judged: Shown, sections: Sequence[Section], **own_names: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("vbgp_jax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for word in wording.percent, wording.decimal, wording.p_value, wording.listing:
        templates.filters[word.__name__] = word
    templates.filters["unbroken_flags"] = _unbroken_flags
    results, layout = judged.results, design(judged.results)
    scores = ranking(results).reset_index().to_dict("records")
    sizes = np.bincount(layout.labels, minlength=len(results.classes))
    templates.globals.update(
        results=results,
        data=judged.data,
        verdict=judged.verdict,
        design=layout,
        has_positive=has_stated_positive(results),
        other_class=other_class(results),
        n_groups=0 if layout.groups is None else len(np.unique(layout.groups)),
        class_sizes=list(zip(results.classes, sizes, strict=True)),
        scores=scores,
        choice=results.details.get("choice", {}).get([*judged.models, *results.models][0], ""),
        several=len(scores) > 1,
        level=LEVEL,
        count=count,
        **own_names,
    )
    parts = [
        templates.get_template(f"sections/{section.__name__}.html").render(contents)
        for section in sections
        if (contents := section(judged)) is not None
    ]
    return templates.get_template("page.html").render(sections=parts)


def _unbroken_flags(text: str) -> Markup:
    """A browser would end a line after a flag's dashes."""
    return Markup(re.sub(r"--[a-z-]+", r'<span class="flag">\g<0></span>', str(escape(text))))
