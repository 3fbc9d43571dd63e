"""How well the models predict numbers and survival times in public sets, on their fixed folds.

python benchmarks/outcomes.py --files survival/*.npz continuous/*.npz
python benchmarks/outcomes.py --files survival/*.npz --models stacked-gp panel-10 ridge

Each file holds X and folds, as for accuracy.py. It also holds y, or time and event, and may hold
groups. The horizon is the median time of the events.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from vbgp_jax import cross_validate
from vbgp_jax.catalogue import STACKED, make_model
from vbgp_jax.data import survival_outcome


def run(path: Path, models: list[str], n_jobs: int) -> pd.DataFrame:
    """A row for each model. Its scores are NaN if any fold failed."""
    with np.load(path) as file:
        data = dict(file)
    if "time" in data:
        kind, y = "survival", survival_outcome(data["event"], data["time"])
        horizon = float(np.median(y["time"][y["event"]]))
    else:
        kind, y, horizon = "numbers", data["y"].astype(float), None
    results = cross_validate(
        {name: make_model(name, kind=kind) for name in models},
        data["X"],
        y,
        cv=[(row != fold, row == fold) for row in data["folds"] for fold in np.unique(row)],
        groups=data.get("groups"),
        horizon=horizon,
        n_jobs=n_jobs,
    )
    jax.clear_caches()
    scores = results.summary().filter(["concordance", "brier_skill", "r2"])
    if kind == "numbers":
        held_out = results.predictions
        is_covered = held_out["true"].between(held_out["low"], held_out["high"])
        scores["coverage"] = is_covered.groupby(held_out["model"]).mean()
    scores.loc[results.failures["model"].unique()] = np.nan
    return scores.reset_index(names="method").assign(data=path.stem)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--files", nargs="+", type=Path, required=True)
    parser.add_argument("--models", nargs="+", default=[STACKED, "ridge", "elastic-net"])
    parser.add_argument("--jobs", type=int, default=-1, help="how many cores to use")
    parser.add_argument(
        "--peers", nargs="+", type=Path, default=[], help="CSVs of data, method and scores"
    )
    arguments = parser.parse_args()

    own = pd.concat(run(path, arguments.models, arguments.jobs) for path in arguments.files)
    peers = [pd.read_csv(path) for path in arguments.peers]
    scores = pd.concat([own, *(table.assign(method="peer " + table["method"]) for table in peers)])
    scores = scores[scores["data"].isin(own["data"])]
    for column in own.columns.drop(["data", "method"]):
        table = scores.pivot(index="data", columns="method", values=column)
        table = table.dropna(how="all").dropna(axis=1, how="all")
        table.loc["mean"] = table.mean(skipna=False)
        print(f"\n{column}\n{table.round(4).to_string()}")


if __name__ == "__main__":
    main()
