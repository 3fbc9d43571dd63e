"""Each feature's symbol, direction and effect size."""

import re

import numpy as np
import pandas as pd

from vbgp_jax.auditing import Audit
from vbgp_jax.data import Dataset
from vbgp_jax.report._design import Scored, design
from vbgp_jax.report._study import Study, require_study

# The titles of annotation that names a feature for people, the best first.
_SYMBOLS = (
    r"(gene|hugo|hgnc|mgi)?symbols?",
    r"(external|pg)?gene(s|names?)?",
    r"(metabolite|compound|protein|feature)?names?",
    r"description",
)


def feature_table(results: Scored, data: Dataset, *, audit: Audit | None = None) -> pd.DataFrame:
    """A row for each feature, the most stable first. ``vbgp compare`` writes it as features.csv.

    - A column for each model that ranks features: the share of splits in which the feature is among
      that model's top 20, as in `Results.stability`.
    - ``symbol``: from the table's own annotation, such as a column named ``Gene Symbol``,
      ``gene_name`` or ``Description``. Nothing is looked up.
    - ``direction``: such as "higher in tumour". Of two classes, it names the positive one. Of more,
      it names the class that stands out most.
    - ``effect_size``: Hedges' g, the difference between that class and the rest in standard
      deviations. It is measured within any batches or sites, on the scale that the audit used.

    The same samples chose the top features and measured their effects, so expect smaller effects in
    new data.

    Parameters
    ----------
    results : Results
    data, audit
        As for `Results.report`.
    """
    study = require_study(results, data, audit)
    described = describe_features(results, study).drop(columns="position")
    stability = results.stability(top=20)
    return stability.assign(
        **{name: column.loc[stability.index].to_numpy() for name, column in described.items()}
    )


def describe_features(results: Scored, study: Study) -> pd.DataFrame:
    """A row for each name. `position` is its place among the study's values, or -1."""
    names = _own_names(results.features, study.data.X.columns)
    values = study.values
    position = _places(names, values.columns)
    layout = design(results)
    contrasts = [layout.positive] if len(results.classes) == 2 else range(len(results.classes))
    effects = np.array(
        [_hedges_g(values.to_numpy(), layout.labels == k, layout.strata) for k in contrasts]
    )
    strongest = np.nan_to_num(np.abs(effects)).argmax(axis=0)
    effect = np.append(effects[strongest, np.arange(len(strongest))], np.nan)[position]
    in_class = np.append(results.classes[np.array(contrasts)[strongest]].astype(str), "")[position]
    direction = np.char.add(np.where(effect > 0, "higher in ", "lower in "), in_class)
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
