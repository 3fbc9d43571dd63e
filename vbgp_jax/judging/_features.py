"""The features that models rely on: how steadily, in which direction, and what can stand in."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from vbgp_jax.auditing import Audit
from vbgp_jax.data import Dataset
from vbgp_jax.judging._audited import Audited
from vbgp_jax.judging._sweep import JudgedSweep
from vbgp_jax.scoring.internal import centred_standings
from vbgp_jax.studies.internal import Classes, Outcome
from vbgp_jax.sweeps.internal import SweepScores

_LEAST_CORRELATION, _MOST_REPLACEMENTS = 0.7, 3
# The titles of annotation that names a feature for people, the best first.
_SYMBOLS = (
    r"(gene|hugo|hgnc|mgi)?symbols?",
    r"(external|pg)?gene(s|names?)?",
    r"(metabolite|compound|protein|feature)?names?",
    r"description",
)


def feature_table(
    results: JudgedSweep, data: Dataset, *, audit: Audit | None = None
) -> pd.DataFrame:
    """A row for each feature, the most stable first. ``vbgp compare`` writes it as features.csv.

    - A column for each model that ranks features: the share of splits in which the feature is among
      that model's top 20, as in `Results.stability`.
    - ``symbol``: from the table's own annotation, such as a column named ``Gene Symbol``,
      ``gene_name`` or ``Description``. Nothing is looked up.
    - ``direction``: such as "higher in tumour". Of two classes, it names the positive one. Of more,
      it names the class that stands out most.
    - ``effect_size``: Hedges' g, the difference between that class and the rest in standard
      deviations. It is measured within any batches or sites, on the scale that the audit used.
      For numbers and survival it is the rank correlation with the value, or with the risk.

    The same samples chose the top features and measured their effects, so expect smaller effects in
    new data.

    Parameters
    ----------
    results : Results
    data, audit
        As for `Results.report`.
    """
    study = _require_study(results, data, audit)
    described = describe_features(results, study).drop(columns="position")
    stability = results.stability(top=20)
    return stability.assign(
        **{name: column.loc[stability.index].to_numpy() for name, column in described.items()}
    )


def panel_table(results: JudgedSweep, data: Dataset, *, audit: Audit | None = None) -> pd.DataFrame:
    """A row for each feature that any panel chose. ``vbgp compare`` writes it as panels.csv.

    - A column for each panel: the share of splits in which that panel chose the feature.
    - ``role``: "marker", or "reference" for a steady feature that counts are divided by. The
      references come last, and have no direction.
    - ``symbol``, ``direction``: as in `feature_table`.
    - ``replacements``: up to three features of the same block whose correlation with this one is at
      least 0.7 in size, the closest first.

    Parameters
    ----------
    results : Results
    data, audit
        As for `Results.report`.
    """
    return describe_choices(results, _require_study(results, data, audit), choices(results))


def choices(results: SweepScores) -> pd.DataFrame:
    """The share of splits in which each panel chose each feature, the most chosen marker first."""
    if not results.provenance.panels:
        raise ValueError("This sweep has no panels. Put a PanelClassifier among its models.")
    names = list(results.provenance.panels)
    chosen = pd.concat([results.selections(name).assign(panel=name) for name in names])
    chosen = chosen.drop_duplicates(["panel", "split", "feature"], ignore_index=True)
    counts = pd.crosstab(chosen["feature"], chosen["panel"]).reindex(columns=names, fill_value=0)
    is_reference = chosen["role"].eq("reference").groupby(chosen["feature"]).mean() >= 0.5
    table = counts.rename_axis(columns=None) / len(results.splits)
    table["role"] = is_reference.map({False: "marker", True: "reference"})
    return table.iloc[np.lexsort([-counts.sum(axis=1), is_reference])]


def describe_choices(results: SweepScores, study: Audited, shares: pd.DataFrame) -> pd.DataFrame:
    described = describe_features(results, study).loc[shares.index]
    described = described[~shares.index.isin(study.data.covariates)]
    values = study.values.to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):
        standard = np.nan_to_num((values - values.mean(axis=0)) / values.std(axis=0))
    features = study.data.features[~study.data.features.index.duplicated()]
    blocks = features["block"].reindex(study.values.columns).fillna("").to_numpy()

    def replacements(position: int) -> str:
        if position < 0:
            return ""
        correlations = standard[:, position] @ standard / len(standard)
        sizes = np.abs(correlations) * (blocks == blocks[position])
        sizes[position] = 0
        closest = np.argsort(-sizes, kind="stable")[:_MOST_REPLACEMENTS]
        return ", ".join(
            f"{study.values.columns[j]} (r = {correlations[j]:.2f})"
            for j in closest[sizes[closest] >= _LEAST_CORRELATION]
        )

    shares = shares.loc[described.index]
    is_marker = shares["role"] == "marker"
    return shares.assign(
        symbol=described["symbol"],
        direction=described["direction"].where(is_marker, ""),
        replacements=described["position"].where(is_marker, -1).map(replacements),
    )


def default_top(results: SweepScores) -> int:
    """Twenty, unless there are so few features that being among twenty says little."""
    return int(np.clip(len(results.features) // 4, 1, 20))


def stable_features(results: SweepScores, models: Iterable[str], top: int) -> pd.DataFrame:
    """`stability` for those of `models` that rank features, in the first one's order."""
    table = results.stability(top=top)
    table = table[[name for name in models if name in table and table[name].any()]]
    if table.empty:
        return table
    table = table.sort_values(table.columns[0], ascending=False, kind="stable")
    return table[table.iloc[:, 0].to_numpy() > 0]


def describe_features(results: SweepScores, study: Audited) -> pd.DataFrame:
    """A row for each name. `position` is its place among the study's values, or -1."""
    names = _own_names(results.features, study.data.X.columns)
    values = study.values
    position = _places(names, values.columns)
    effects, places = _effects(values, results.outcome, results.design.strata)
    effect, place = np.append(effects, np.nan)[position], np.append(places, "")[position]
    direction = np.char.add(np.where(effect > 0, "higher ", "lower "), place)
    symbols = np.append(_symbols(study.data.features), "")
    table = pd.DataFrame(
        {
            "symbol": symbols[_places(names, study.data.features.index)],
            "direction": np.where(np.abs(effect) > 0, direction, ""),
            "effect_size": effect,
            "position": position,
        },
        index=results.features.to_flat_index(),
    )
    # Features that share a name cannot be told apart in `stability`, so none of them is described.
    is_shared = table.index.duplicated(keep=False)
    table.loc[is_shared] = "", "", np.nan, -1
    return table[~table.index.duplicated()]


def _require_study(results: JudgedSweep, data: Dataset, audit: Audit | None) -> Audited:
    if (study := results.case(data, audit).study) is None:
        raise ValueError(
            "data's samples cannot be matched to those that were cross-validated. Pass the Dataset "
            "that the sweep ran on."
        )
    return study


def _own_names(features: pd.Index, columns: pd.Index) -> pd.Index:
    """A sweep of a plain array knows its features by number."""
    return columns if features.equals(pd.RangeIndex(len(columns))) else features


def _places(names: pd.Index, among: pd.Index) -> np.ndarray:
    """A name that is there twice has no one place."""
    wanted, present = (index.to_flat_index().astype(str) for index in (names, among))
    if wanted.equals(present):
        return np.arange(len(wanted))
    places = pd.Series(np.arange(len(present)), present)[~present.duplicated(keep=False)]
    return places.reindex(wanted, fill_value=-1).to_numpy()


def _effects(
    values: pd.DataFrame, outcome: Outcome, strata: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's effect, and words for where a positive one makes it higher."""
    if not isinstance(outcome, Classes):
        own, cells = centred_standings(outcome.values, strata), np.zeros(len(values))
        ranks = values.groupby(cells := cells if strata is None else strata).rank(pct=True)
        ranks = (ranks - ranks.groupby(cells).transform("mean")).to_numpy().round(12)
        with np.errstate(invalid="ignore"):
            effects = own @ ranks / np.linalg.norm(own) / np.linalg.norm(ranks, axis=0)
        if outcome.kind == "survival":
            return -effects, np.full(len(effects), "at higher risk")
        return effects, np.full(len(effects), f"at higher {outcome.details['outcome'] or 'values'}")
    contrasts = np.array([outcome.positive] if outcome.width == 2 else range(outcome.width))
    each = np.array([_hedges_g(values.to_numpy(), outcome.codes == k, strata) for k in contrasts])
    strongest = np.nan_to_num(np.abs(each)).argmax(axis=0)
    classes = outcome.levels[contrasts[strongest]].astype(str)
    return each[strongest, np.arange(len(strongest))], np.char.add("in ", classes)


def _hedges_g(values: np.ndarray, is_own: np.ndarray, strata: np.ndarray | None) -> np.ndarray:
    """The class's coefficient in a linear model with the strata, over the residuals' spread."""
    strata = np.zeros(len(values), int) if strata is None else strata
    members = np.eye(strata.max() + 1)[strata]
    averaging = members.T / members.sum(axis=0)[:, None]
    own = is_own - members @ (averaging @ is_own)
    centred = values - members @ (averaging @ values)
    freedom = len(values) - members.shape[1] - 1
    if freedom < 2 or not np.abs(own).max() > 1e-9:
        return np.full(values.shape[1], np.nan)
    difference = own @ centred / (own @ own)
    residual = np.einsum("ij,ij->j", centred, centred) - difference**2 * (own @ own)
    with np.errstate(divide="ignore", invalid="ignore"):
        return difference / np.sqrt(np.maximum(residual, 0) / freedom) * (1 - 3 / (4 * freedom - 1))


def _symbols(features: pd.DataFrame) -> np.ndarray:
    """Blocks may each have a column of their own."""
    titles = {title: re.sub(r"[\W_]", "", str(title).casefold()) for title in features}
    symbols = np.full(len(features), "", object)
    for pattern in _SYMBOLS:
        for title in (title for title, plain in titles.items() if re.fullmatch(pattern, plain)):
            column = features[title]
            is_new = (symbols == "") & column.notna().to_numpy()
            symbols[is_new] = column[is_new].astype(str).str.strip()
    return symbols
