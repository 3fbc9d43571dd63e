"""The numbers behind the plots and tables."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_curve

from vbgp_jax.evaluation import Results
from vbgp_jax.report._sweep import by_fold, design, pooled

NEARLY_ALWAYS = 0.8


def mean_roc(results: Results, model: str) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the folds' ROC curves, whose area is exactly the summary's AUC."""
    positive = design(results).positive
    curves, weights = [], []
    for fold in by_fold(results, model):
        present = np.unique(fold.true)
        if len(present) > 1 and not np.isnan(fold.scores).any():
            labels = [positive] if len(results.classes) == 2 else present
            for label in labels:
                # Ranks give the same curve, and are finite where a decision value is not.
                ranks = np.unique(fold.sort_keys[:, label], return_inverse=True)[1]
                curves.append(roc_curve(fold.true == label, ranks)[:2])
                weights.append(1 / len(labels))
    corners = np.unique(np.concatenate([x for x, _ in curves]))
    # A curve may rise vertically at a corner, so take its height on arriving and on leaving.
    heights = [
        [np.interp(-corners, -x[::-1], y[::-1]), np.interp(corners, x, y)] for x, y in curves
    ]
    return corners.repeat(2), np.average(heights, axis=0, weights=weights).T.ravel()


def reliability(results: Results, model: str) -> pd.DataFrame:
    """For equally full bins of probability: the mean stated, and how often it came true.

    With two classes the probability is the positive class's, and otherwise the likeliest class's.
    """
    tested = pooled(results, model)
    if len(results.classes) == 2:
        label = np.full(len(tested.true), design(results).positive)
    else:
        label = tested.scores.argmax(axis=1)
    stated = tested.scores[np.arange(len(label)), label]
    # Repeats test the same samples again, so they do not pay for more bins.
    n_bins = 5 if len(np.unique(tested.row)) < 200 else 10
    bins = np.digitize(stated, np.quantile(stated, np.arange(1, n_bins) / n_bins))
    return pd.DataFrame({"stated": stated, "observed": tested.true == label}).groupby(bins).mean()


def confusion(results: Results, model: str) -> np.ndarray:
    """The share of each true class (a row) that went to each class; NaN if it was never tested."""
    tested = pooled(results, model)
    counts = np.zeros((len(results.classes),) * 2)
    np.add.at(counts, (tested.true, tested.predicted), 1)
    totals = counts.sum(axis=1, keepdims=True)
    return counts / np.where(totals > 0, totals, np.nan)


def default_top(results: Results) -> int:
    """Twenty, unless there are so few features that being among twenty says little."""
    return int(np.clip(design(results).n_features // 4, 1, 20))


def stable_features(results: Results, models: pd.Index, top: int) -> pd.DataFrame:
    """`stability` for those of `models` that rank features, in the first one's order."""
    table = results.stability(top=top)
    table = table[[name for name in models if name in table and table[name].any()]]
    if table.empty:
        return table
    table = table.sort_values(table.columns[0], ascending=False, kind="stable")
    return table[table.iloc[:, 0].to_numpy() > 0]


def hard_samples(results: Results, models: pd.Index) -> pd.DataFrame:
    """The samples that the first of `models` nearly always gets wrong, the surest first."""
    layout = design(results)
    answers = [pooled(results, name) for name in models]
    best = answers[0]
    tests = pd.DataFrame(
        {
            "wrong": best.predicted != best.true,
            "predicted": best.predicted,
            "all_models": np.mean([a.predicted != a.true for a in answers], axis=0),
        }
    )
    table = tests.groupby(best.row).agg(
        n_wrong=("wrong", "sum"),
        n_tests=("wrong", "size"),
        called=("predicted", lambda called: np.bincount(called).argmax()),
        all_models=("all_models", "mean"),
    )
    table = table[table["n_wrong"] / table["n_tests"] >= NEARLY_ALWAYS]
    return table.assign(
        sample=layout.samples.to_numpy()[table.index],
        true=results.classes[layout.labels[table.index]],
        called=results.classes[table["called"]],
    ).sort_values(["all_models", "n_wrong"], ascending=False, kind="stable")
