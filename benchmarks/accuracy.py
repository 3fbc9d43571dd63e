"""Error and log loss of every model on the nine public sets, over 3 repeats of 5 folds.

python benchmarks/accuracy.py --store accuracy-store
python benchmarks/accuracy.py --models spike-slab pam --sets colon srbct --peers peers.csv
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

from vbgp_jax import SpikeSlabClassifier, VBGPClassifier, cross_validate, fetch_dataset
from vbgp_jax.baselines import PAM, PLSLDA, DefaultSVM, PseudoInverseLDA, ShrinkageDA
from vbgp_jax.data import PUBLIC_DATASETS

MODELS = {
    "spike-slab": SpikeSlabClassifier(),
    "gp": VBGPClassifier(),
    "gp-fixed": VBGPClassifier(relevance="fixed"),
    "gp-fixed-rbf": VBGPClassifier(relevance="fixed", kernel="rbf"),
    "gp-gradient": VBGPClassifier(relevance="gradient"),
    "gp-gradient-rbf": VBGPClassifier(relevance="gradient", kernel="rbf"),
    "gp-gradient-linear+rbf": VBGPClassifier(relevance="gradient", kernel="linear+rbf"),
    "slda": ShrinkageDA(),
    "slda-hc": ShrinkageDA(selection="hc"),
    "sdda": ShrinkageDA(diagonal=True),
    "sdda-hc": ShrinkageDA(diagonal=True, selection="hc"),
    "pam": PAM(),
    "pls-lda": PLSLDA(),
    "pseudo-inverse-lda": PseudoInverseLDA(),
    "svm": DefaultSVM(),
}
FOLDS = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=2009)
PROBABILITY_FLOOR = 1e-4


def score(predictions: pd.DataFrame) -> dict[str, float]:
    """Pooled over the splits. The log loss is NaN for a model without probabilities."""
    columns = predictions.columns.get_indexer("p_" + predictions["true"].astype(str))
    of_truth = predictions.to_numpy()[np.arange(len(predictions)), columns].astype(float)
    return {
        "error": np.mean(predictions["true"].astype(str) != predictions["predicted"].astype(str)),
        "log_loss": -np.mean(np.log(np.maximum(of_truth, PROBABILITY_FLOOR))),
    }


def run(name: str, models: list[str], store: Path | None) -> list[dict]:
    data = fetch_dataset(name)
    results = cross_validate(
        {model: MODELS[model] for model in models},
        data.X,
        data.y,
        cv=FOLDS,
        store=store / name if store else None,
    )
    rows = []
    for model in models:
        predictions = results.predictions[results.predictions["model"] == model]
        # A score over the folds that did not fail would flatter the model.
        complete = len(predictions) == FOLDS.n_repeats * len(data.y)
        rows.append({"data": name, "method": model, **(score(predictions) if complete else {})})
    return rows


def print_tables(scores: pd.DataFrame) -> None:
    for column, factor, digits in [("error", 100, 1), ("log_loss", 1, 3)]:
        table = factor * scores.pivot(index="method", columns="data", values=column)
        table = table.dropna(how="all").assign(mean=table.mean(axis=1, skipna=False))
        print(f"\n{column}\n{table.sort_values('mean').round(digits).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    parser.add_argument("--sets", nargs="+", choices=PUBLIC_DATASETS, default=PUBLIC_DATASETS)
    parser.add_argument("--store", type=Path, help="keep the fits in this folder, and reuse them")
    parser.add_argument(
        "--peers", type=Path, help="a CSV of data, method, error and log_loss, to print alongside"
    )
    arguments = parser.parse_args()

    scores = pd.DataFrame(
        [row for name in arguments.sets for row in run(name, arguments.models, arguments.store)],
        columns=["data", "method", "error", "log_loss"],
    )
    if arguments.peers:
        peers = pd.read_csv(arguments.peers)
        peers = peers[peers["data"].isin(arguments.sets)]
        scores = pd.concat([scores, peers.assign(method="peer " + peers["method"])])
    print_tables(scores)


if __name__ == "__main__":
    main()
