"""Panels against the full model."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from vbgp_jax.catalogue import STACKED
from vbgp_jax.judging._classes import asked_for
from vbgp_jax.judging._luck import margins
from vbgp_jax.judging._rivals import ranking
from vbgp_jax.scoring.internal import LEVEL
from vbgp_jax.sweeps.internal import SweepScores

# A panel is as good if it is behind by no more than one standard error, or than this.
_WIDEST_MARGIN = 0.05


class Panel(NamedTuple):
    """One panel's `score` against that of the `full_model`, which may lead by `at_most`."""

    model: str
    size: int
    metric: str
    score: float
    may_be_guessing: bool
    full_model: str | None = None
    full_score: float = np.nan
    at_most: float = np.nan
    is_as_good: bool = False


def weigh_panels(results: SweepScores) -> list[Panel]:
    """The one to name comes first: the smallest that is as good, or else the nearest."""
    table, sizes, outcome = ranking(results), results.provenance.panels, results.outcome
    # At a low prevalence with no threshold, every model calls alike. Then the ranking tells.
    is_blunt = any(asked_for(results).aim) and not len(results.thresholds)
    metric = "auc" if is_blunt and table["auc"].notna().all() else outcome.main_score
    panels = [
        Panel(name, sizes[name], metric, row[metric], bool(margins(results, row, metric)[0] <= 0))
        for name, row in table.iterrows()
        if name in sizes
    ]
    # Panels imitate the stacked model. If that was not tried, the best other stands in.
    others = [name for name in table.index if name not in {*sizes, *results.spec.parts}]
    if not (panels and others):
        return panels
    full = STACKED if STACKED in others else others[0]
    pairs = results.compare(metric=metric, against=full).set_index("model_b")
    halves = (pairs["high"] - pairs["low"]) / 2
    errors = halves / stats.t.ppf(1 - LEVEL / 2, max(len(results.splits) - 1, 1))
    behind = outcome.signs[metric] * (table[metric] - table.loc[full, metric])
    panels = [
        own._replace(
            full_model=full,
            full_score=table.loc[full, metric],
            at_most=behind[own.model] + halves[own.model],
            is_as_good=bool(
                behind[own.model] <= min(np.nan_to_num(errors[own.model]), _WIDEST_MARGIN) + 1e-12
            ),
        )
        for own in panels
    ]
    return sorted(panels, key=lambda own: (0 if own.is_as_good else behind[own.model], own.size))
