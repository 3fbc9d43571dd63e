"""The numbers behind the plots and tables."""

from itertools import pairwise

import numpy as np
import pandas as pd

from vbgp_jax.report._design import Scored, Tested, design

NEARLY_ALWAYS = 0.8


def mean_roc(results: Tested, model: str) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the folds' ROC curves, whose area is exactly the summary's AUC."""
    positive = design(results).positive
    curves, weights = [], []
    answers = results.held_out(model)
    for start, stop in pairwise(np.flatnonzero(np.diff(answers.fold, prepend=-1, append=-1))):
        fold = answers.take(slice(start, stop))
        present = np.unique(fold.true)
        if len(present) > 1 and not np.isnan(fold.scores).any():
            labels = [positive] if len(results.classes) == 2 else present
            for label in labels:
                curves.append(_roc(fold.true == label, fold.sort_keys[:, label]))
                weights.append(1 / len(labels))
    corners = np.unique(np.concatenate([x for x, _ in curves]))
    # A curve may rise vertically at a corner, so take its height on arriving and on leaving.
    heights = [
        [np.interp(-corners, -x[::-1], y[::-1]), np.interp(corners, x, y)] for x, y in curves
    ]
    return corners.repeat(2), np.average(heights, axis=0, weights=weights).T.ravel()


def _roc(is_positive: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The two rates of scikit-learn's `roc_curve`, whose checks take far longer than a fold."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    steps = np.array([np.bincount(ranks, own) for own in (~is_positive, is_positive)])
    is_corner = np.ones(steps.shape[1], bool)
    is_corner[1:-1] = np.diff(steps[:, 1:]).any(axis=0)
    counts = np.insert(steps.cumsum(axis=1)[:, is_corner], 0, 0, axis=1)
    return counts / counts[:, -1:]


def reliability(results: Tested, model: str) -> pd.DataFrame:
    """For equally full bins of probability: the mean stated, and how often it came true.

    With two classes the probability is the positive class's, and otherwise the likeliest class's.
    """
    tested = results.held_out(model)
    if len(results.classes) == 2:
        label = np.full(len(tested.true), design(results).positive)
    else:
        label = tested.scores.argmax(axis=1)
    stated = tested.scores[np.arange(len(label)), label]
    # Repeats test the same samples again, so they do not pay for more bins.
    n_bins = 5 if len(np.unique(tested.row)) < 200 else 10
    bins = np.digitize(stated, np.quantile(stated, np.arange(1, n_bins) / n_bins))
    return pd.DataFrame({"stated": stated, "observed": tested.true == label}).groupby(bins).mean()


def confusion(results: Tested, model: str) -> np.ndarray:
    """How many samples of each true class (a row) went to each class, in a mean repeat."""
    tested = results.held_out(model)
    counts = np.zeros((len(results.classes),) * 2)
    np.add.at(counts, (tested.true, tested.predicted), 1)
    n_samples = np.bincount(design(results).labels[np.unique(tested.row)], minlength=len(counts))
    return counts * (n_samples / np.maximum(counts.sum(axis=1), 1))[:, None]


def scores_by_origin(results: Tested, model: str) -> pd.DataFrame:
    """A row for each site or batch: the model's scores, and the `class_sizes` there."""
    samples = results.samples
    origins = samples[design(results).origin].to_numpy()
    table = results.scores_by(origins)
    table = table[table["model"] == model].set_index("value")
    sizes = pd.crosstab(origins, samples["label"].to_numpy())
    sizes = sizes.reindex(table.index, columns=results.classes, fill_value=0)
    return table.assign(
        class_sizes=sizes.to_numpy().tolist(),
        majority_error=1 - sizes.max(axis=1) / sizes.sum(axis=1),
        # With one class it would only repeat the error.
        balanced_error=table["balanced_error"].where((sizes > 0).sum(axis=1) > 1),
    )


def default_top(results: Scored) -> int:
    """Twenty, unless there are so few features that being among twenty says little."""
    return int(np.clip(len(results.features) // 4, 1, 20))


def stable_features(results: Scored, models: pd.Index, top: int) -> pd.DataFrame:
    """`stability` for those of `models` that rank features, in the first one's order."""
    table = results.stability(top=top)
    table = table[[name for name in models if name in table and table[name].any()]]
    if table.empty:
        return table
    table = table.sort_values(table.columns[0], ascending=False, kind="stable")
    return table[table.iloc[:, 0].to_numpy() > 0]


def hard_samples(results: Scored, models: pd.Index) -> pd.DataFrame:
    """The samples that the first of `models` nearly always gets wrong, the surest first."""
    samples = results.samples
    answers = [results.held_out(name) for name in models]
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
        sample=samples.index.to_numpy()[table.index],
        true=samples["label"].to_numpy()[table.index],
        called=results.classes[table["called"]],
    ).sort_values(["all_models", "n_wrong"], ascending=False, kind="stable")
