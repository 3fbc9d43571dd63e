"""How often the verdict claims that a number or a survival time can be predicted.

    python benchmarks/verdict_outcomes.py [--sets 200] [--jobs -1] [--cases survival] [--first 0]

Each study goes through `compare`, audit and all. Only in the weak cases do the features tell
anything about the outcome, beyond a batch. In the others, at most 5% should be "yes".
The exceptions are the cases with a stage, which is a covariate. There the features may mirror the
stage, but should not be found to add to it.
All studies have one shape, so that a process compiles once for each kind, and once more for groups.
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from verdict_rates import BLOCK, N_FEATURES, N_INFORMATIVE, noise

from vbgp_jax import Dataset, compare
from vbgp_jax.catalogue import FORECASTERS, STACKED
from vbgp_jax.data import survival_outcome
from vbgp_jax.internal.protocol import LONE_BLOCK

N_SAMPLES = 120
N_MARKED = N_FEATURES // 3  # the features that tell how long a patient is followed


# Each of these gives the patients' follow-up, and may mark their features. The events' median is 1.


def usual(X, rng):
    """About 40% are censored."""
    return rng.uniform(0, 3, len(X))


def short(X, rng):
    """About 85% are censored."""
    return rng.uniform(0, 0.5, len(X))


def by_a_feature(X, rng):
    """About 70% are censored."""
    return rng.exponential(0.5 * np.exp(1.5 * X[:, 0]))


def by_many_features(X, rng):
    factor = rng.normal(size=len(X))
    X[:, :N_MARKED] += factor[:, None]
    return rng.exponential(0.5 * np.exp(1.5 * factor))


def long_for_a_few(X, rng):
    """A sixth, whose features differ, are followed until nearly all have had the event."""
    is_long = rng.permutation(len(X)) < len(X) // 6
    X[is_long, :N_MARKED] += 1.5
    return np.where(is_long, 8, rng.uniform(0, 0.6, len(X)))


class Case(NamedTuple):
    """A number is `shape` of a normal score. With `follow_up`, it is a time."""

    shape: Callable = np.positive
    follow_up: Callable | None = None
    signal: float = 0.0  # the share of the score's variance that the features tell
    replicates: int = 1
    is_declared: bool = True  # the patients, if they have replicates
    n_batches: int = 1
    mirror: float | None = None  # how far a stage, if there is one, moves the marked features

    def draw(self, rng):
        n_patients = N_SAMPLES // self.replicates
        X, batch = noise(rng, n_patients), np.arange(n_patients) % self.n_batches
        told = X[:, : BLOCK * N_INFORMATIVE : BLOCK].sum(axis=1) / np.sqrt(N_INFORMATIVE)
        score = np.sqrt(self.signal) * told + np.sqrt(1 - self.signal) * rng.normal(size=len(X))
        if self.n_batches > 1:
            X += 0.7 * rng.normal(size=(self.n_batches, N_FEATURES))[batch]
            score += np.linspace(-1, 1, self.n_batches)[batch]
        if self.mirror is not None:
            stage = rng.integers(3, size=len(X)) - 1.0
            X[:, -N_MARKED:] += self.mirror * stage[:, None]
            X[:, 1], score = stage, score + stage
        y = self.shape(score)
        if self.follow_up is not None:
            end = self.follow_up(X, rng)
            y = survival_outcome(y <= end, np.minimum(y, end))
        rows = np.arange(n_patients).repeat(self.replicates)
        if self.replicates > 1:  # They differ as much as patients do.
            X = X[rows] + noise(rng, len(rows))
        table = pd.DataFrame(X).add_prefix("g")
        features = pd.DataFrame({"block": "", "role": "measurement", "feature": list(table)})
        if self.mirror is not None:
            features.loc[1, "role"] = "covariate"
        return Dataset(
            table,
            y[rows],
            rows if self.replicates > 1 and self.is_declared else None,
            samples=pd.DataFrame({"batch": [f"batch {number}" for number in batch[rows]]}),
            features=features.set_axis(table.columns),
            kind="numbers" if self.follow_up is None else "survival",
            batch="batch" if self.n_batches > 1 else None,
        )


NUMBER, TIME = Case(), Case(np.exp, usual)
SHARED = {
    "plain": {},
    "replicates": {"replicates": 3},
    "undeclared": {"replicates": 3, "is_declared": False},
    "batch": {"n_batches": 3},
    "weak": {"signal": 0.5},
    "stage": {"mirror": 0},
    "stage-mirrored": {"mirror": 1},
}
CASES = {
    **{f"numbers-{name}": NUMBER._replace(**changes) for name, changes in SHARED.items()},
    "numbers-skewed": Case(lambda score: np.exp(1.5 * score)),
    "numbers-mostly-zero": Case(lambda score: np.maximum(score - 0.8, 0)),
    **{f"survival-{name}": TIME._replace(**changes) for name, changes in SHARED.items()},
    "survival-skewed": Case(lambda score: np.exp(3 * score), usual),
    "survival-tied": Case(lambda score: np.ceil(2 * np.exp(score)) / 2, usual),
    "survival-few-events": Case(lambda score: np.exp(1.3 * score), short),
    "survival-censored-by-one": Case(np.exp, by_a_feature),
    "survival-censored-by-many": Case(np.exp, by_many_features),
    "survival-censored-but-a-few": Case(np.exp, long_for_a_few),
}


def judge(name, seed, options):
    data = CASES[name].draw(np.random.default_rng([seed, *name.encode()]))
    settings = {"repeats": options.repeats, "n_jobs": 1, "progress": False, "random_state": seed}
    with warnings.catch_warnings(action="ignore"):
        results = compare(data, options.models, permutations=options.permutations, **settings)
        verdict = results.verdict()
    is_timed = data.kind == "survival"
    return {
        "case": name,
        "seed": seed,
        "answer": verdict.answer,
        "adds": any(g.claim == "adds" and g.input == LONE_BLOCK for g in verdict.evidence.gains),
        "is_exact": verdict.is_exact,
        "score": results.headline.scores["concordance" if is_timed else "r2"],
        "censored": 1 - data.y["event"].mean() if is_timed else 0,
        "failed": not results.failures.empty,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("--sets", type=int, default=200, help="studies of each case")
    add("--first", type=int, default=0, help="the first study's seed")
    add("--cases", nargs="+", default=[""], help=f"any part of these names: {', '.join(CASES)}")
    add("--models", nargs="+", default=[STACKED], choices=FORECASTERS, help="the best is judged")
    add("--permutations", type=int, help="as for compare")
    add("--repeats", type=int, default=2, help="of five folds")
    add("--jobs", type=int, default=1, help="processes; -1 is one for each core")
    add("--out", type=Path, help="a CSV file, with a row for each study")
    options = parser.parse_args()
    if not (names := [name for name in CASES if any(part in name for part in options.cases)]):
        parser.error(f"No case matches. Choose from {', '.join(CASES)}.")

    os.environ.setdefault("JAX_PLATFORMS", "cpu")  # Many processes cannot share one card.
    error = np.sqrt(0.05 * 0.95 / options.sets)
    print(f"{options.sets} studies a case: a share near 5% has standard error {error:.3f}.")
    seeds, tables = range(options.first, options.first + options.sets), []
    for name in names:
        start = time.perf_counter()
        table = pd.DataFrame(
            Parallel(options.jobs)(delayed(judge)(name, s, options) for s in seeds)
        )
        answers = table["answer"].value_counts(normalize=True).to_dict()
        means = table[["adds", "score", "censored", "is_exact", "failed"]].mean().to_dict()
        figures = ", ".join(f"{k} {v:.3f}" for k, v in ({"yes": 0} | answers | means).items())
        print(f"{name}: {figures} ({time.perf_counter() - start:.0f} s)", flush=True)
        tables.append(table)
        if options.out:  # after each case, so that a run may be cut short
            pd.concat(tables).to_csv(options.out, index=False)


if __name__ == "__main__":
    main()
