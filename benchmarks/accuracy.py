"""Error and log loss on public sets, over 3 repeats of 5 folds, against this package's own peers.

python benchmarks/accuracy.py --store accuracy-store      # the nine sets that can be fetched
python benchmarks/accuracy.py --files sets/*.npz          # any others
python benchmarks/accuracy.py --models all --sets colon srbct

Each of --files holds X, y and folds, which gives every sample's fold in a row for each repeat.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

from vbgp_jax import VBGPClassifier, cross_validate, fetch_dataset
from vbgp_jax.baselines import ShrinkageDA
from vbgp_jax.catalogue import MODEL_NAMES, make_model
from vbgp_jax.data import PUBLIC_DATASETS

PANELS = ["panel-5", "panel-10", "panel-20"]
MODELS = {name: make_model(name) for name in (*MODEL_NAMES, *PANELS)} | {
    "vbgp-fixed": VBGPClassifier(relevance="fixed"),
    "vbgp-fixed-rbf": VBGPClassifier(relevance="fixed", kernel="rbf"),
    "vbgp-gradient": VBGPClassifier(relevance="gradient"),
    "vbgp-gradient-rbf": VBGPClassifier(relevance="gradient", kernel="rbf"),
    "vbgp-gradient-linear+rbf": VBGPClassifier(relevance="gradient", kernel="linear+rbf"),
    "sdda-all": ShrinkageDA(diagonal=True),
}
LEADERS = ["stacked-gp", "spike-slab", "elastic-net", "ridge", "forest"]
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


def load(source: str | Path) -> tuple:
    """The X, y and splits of a public set, or of a file."""
    if isinstance(source, str):
        data = fetch_dataset(source)
        return data.X, data.y, FOLDS
    with np.load(source) as file:
        splits = [(row != fold, row == fold) for row in file["folds"] for fold in np.unique(row)]
        return file["X"], file["y"], splits


def run(source: str | Path, models: list[str], store: Path | None, n_jobs: int) -> list[dict]:
    name, (X, y, cv) = Path(source).stem, load(source)
    results = cross_validate(
        {model: MODELS[model] for model in models},
        X,
        y,
        cv=cv,
        store=store / name if store else None,
        n_jobs=n_jobs,
    )
    rows = []
    for model in models:
        predictions = results.predictions[results.predictions["model"] == model]
        # A score over the folds that did not fail would flatter the model.
        complete = model not in set(results.failures["model"])
        rows.append({"data": name, "method": model, **(score(predictions) if complete else {})})
    return rows


def print_tables(scores: pd.DataFrame) -> None:
    for column, factor, digits in [("error", 100, 1), ("log_loss", 1, 3)]:
        table = factor * scores.pivot(index="data", columns="method", values=column)
        table = table.dropna(axis=1, how="all")
        # The stacked model's design was chosen on the first of these halves, in the 23 sets.
        parts = {
            "mean of 1st, 3rd, ...": table[::2],
            "mean of 2nd, 4th, ...": table[1::2],
            "mean": table,
        }
        means = pd.DataFrame({name: part.mean(skipna=False) for name, part in parts.items()}).T
        table = pd.concat([table, means]).sort_values("mean", axis=1)
        print(f"\n{column}\n{table.round(digits).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", choices=[*MODELS, "all"], default=LEADERS)
    parser.add_argument("--sets", nargs="+", choices=PUBLIC_DATASETS, default=PUBLIC_DATASETS)
    parser.add_argument("--files", nargs="+", type=Path, help="in place of the public sets")
    parser.add_argument("--jobs", type=int, default=-1, help="how many cores to use")
    parser.add_argument("--store", type=Path, help="keep the fits in this folder, and reuse them")
    parser.add_argument(
        "--peers", type=Path, help="a CSV of data, method, error and log_loss, to print alongside"
    )
    arguments = parser.parse_args()

    models = list(MODELS) if "all" in arguments.models else arguments.models
    options = models, arguments.store, arguments.jobs
    scores = pd.DataFrame(
        [row for source in arguments.files or arguments.sets for row in run(source, *options)],
        columns=["data", "method", "error", "log_loss"],
    )
    if arguments.peers:
        peers = pd.read_csv(arguments.peers)
        peers = peers[peers["data"].isin(scores["data"])]
        scores = pd.concat([scores, peers.assign(method="peer " + peers["method"])])
    print_tables(scores)


if __name__ == "__main__":
    main()
