"""How well a locked model's promises hold in new samples.

python benchmarks/locked.py thresholds                    # about ten minutes on two cores
python benchmarks/locked.py strangers --files sets/*.npz  # without --files, the nine public sets
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import load
from sklearn.model_selection import check_cv

from vbgp_jax import lock_model, predict_samples
from vbgp_jax.catalogue import make_model
from vbgp_jax.data import PUBLIC_DATASETS


def thresholds(n_studies: int) -> pd.DataFrame:
    """A 90% specificity, chosen in 50 cases and 50 controls, and met by 2,000 new controls."""
    rows, y = [], np.arange(100) % 2
    for name in "panel-10", "spike-slab", "stacked-gp":
        for effect in 0, 0.9:
            for seed in range(n_studies):
                rng = np.random.default_rng(seed)
                X, controls = rng.normal(size=(100, 500)), rng.normal(size=(2000, 500))
                X[:, :5] += effect * y[:, None]
                model = lock_model(make_model(name), X, y, specificity=0.9)
                rate, basis = np.mean(model.predict(controls) == 0), model.basis
                rows.append((name, effect, rate, rate < basis["low"], rate > basis["high"]))
    table = pd.DataFrame(rows, columns=["model", "effect", "specificity", "below", "above"])
    return table.groupby(["model", "effect"]).agg(
        mean=("specificity", "mean"),
        sd=("specificity", "std"),
        lowest=("specificity", "min"),
        below_its_interval=("below", "mean"),
        above_it=("above", "mean"),
    )


def strangers(sources: list) -> pd.DataFrame:
    """The share marked as unlike the training samples, in the first five splits of each set."""
    rng, rows = np.random.default_rng(0), []
    for source in sources:
        X, y, cv = load(source)
        X = np.asarray(X)
        for train, test in list(check_cv(cv).split(X, y))[:5]:
            for name in "sdda", "panel-10":  # Every model of all the features marks the same.
                model = lock_model(make_model(name), X[train], y[train])
                for kind, new in ("ordinary", X[test]), ("shuffled", rng.permuted(X[test], axis=1)):
                    share = predict_samples(model, new)["unlike_training"].mean()
                    rows.append((Path(source).stem, name, kind, share))
    table = pd.DataFrame(rows, columns=["set", "model", "samples", "share"])
    table = table.pivot_table("share", "set", ["model", "samples"])
    table.loc["mean"] = table.mean()
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("question", choices=["thresholds", "strangers"])
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--files", nargs="+", type=Path, help="in place of the public sets")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.question == "strangers":
        table = strangers(arguments.files or list(PUBLIC_DATASETS))
    else:
        table = thresholds(arguments.studies)
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
