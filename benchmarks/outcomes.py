"""How well the models predict numbers and survival times in public sets, on their fixed folds.

python benchmarks/outcomes.py --files survival/*.npz continuous/*.npz
python benchmarks/outcomes.py --files survival/*.npz --models stacked-gp panel-10 ridge

Each file holds X and folds, as for accuracy.py. It also holds y, or time and event, and may hold
groups. The horizon is the median time of the events.

So that other programs' scores can stand beside these, R² and the Brier skill are measured against
the training folds' mean or Kaplan-Meier curve, and the concordance leaves out tied times. A
report's figures therefore differ a little.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
import pandas as pd

from vbgp_jax import cross_validate
from vbgp_jax.catalogue import STACKED, make_model
from vbgp_jax.data import survival_outcome
from vbgp_jax.internal.outcomes import KaplanMeier, as_times


def score_numbers(held_out: pd.DataFrame, trains: list[np.ndarray]) -> dict[str, float]:
    true, guess = held_out["true"], np.take([y.mean() for y in trains], held_out["split"])
    return {
        "r2": 1 - np.sum((held_out["predicted"] - true) ** 2) / np.sum((guess - true) ** 2),
        "coverage": true.between(held_out["low"], held_out["high"]).mean(),
    }


def score_times(
    held_out: pd.DataFrame, y: np.ndarray, trains: list[np.ndarray], horizon: float
) -> dict[str, float]:
    time, event, risk, split = (held_out[c].to_numpy() for c in ("time", "event", "risk", "split"))
    is_ordered = event[:, None] & (time[:, None] < time) & (split[:, None] == split)
    follow_up, is_free = KaplanMeier.of(~y["event"], y["time"]), time > horizon
    followed = np.where(is_free, follow_up.at(horizon), follow_up.before(time))
    guess = np.take([KaplanMeier.of(*as_times(own)).at(horizon) for own in trains], split)
    brier, blind = (
        np.sum((is_free | event) / followed * (share - is_free) ** 2)
        for share in (held_out["event_free"], guess)
    )
    return {
        "concordance": np.mean(np.sign(risk[:, None] - risk)[is_ordered] + 1) / 2,
        "brier_skill": 1 - brier / blind,
    }


def run(path: Path, models: list[str], n_jobs: int) -> pd.DataFrame:
    """A row for each model. Its scores are NaN if any fold failed."""
    with np.load(path) as file:
        data = dict(file)
    if "time" in data:
        kind, y = "survival", survival_outcome(data["event"], data["time"])
        horizon = float(np.median(y["time"][y["event"]]))
    else:
        kind, y, horizon = "numbers", data["y"].astype(float), None
    splits = [(row != fold, row == fold) for row in data["folds"] for fold in np.unique(row)]
    results = cross_validate(
        {name: make_model(name, kind=kind) for name in models},
        data["X"],
        y,
        cv=splits,
        groups=data.get("groups"),
        horizon=horizon,
        n_jobs=n_jobs,
    )
    jax.clear_caches()
    rows, trains = [], [y[train] for train, _ in splits]
    for name in models:
        own = results.predictions[results.predictions["model"] == name]
        scores = score_times(own, y, trains, horizon) if horizon else score_numbers(own, trains)
        is_complete = name not in set(results.failures["model"])
        rows.append({"data": path.stem, "method": name, **(scores if is_complete else {})})
    return pd.DataFrame(rows)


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
