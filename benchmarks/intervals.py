"""How often the 95% intervals of `validate` hold the truth, and how wide they are.

python benchmarks/intervals.py                       # each design takes about seven minutes
python benchmarks/intervals.py --designs single --cohorts 200 --out settings.csv

Each design has 105 settings: seven sizes, five AUCs and three shapes of score. The truth is the
score of 100,000 samples.
"""

import argparse
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, log_ndtr, ndtri

from vbgp_jax.scoring import HeldOut
from vbgp_jax.scoring.internal import FixedScorer

SIZES = (10, 10), (15, 15), (25, 25), (100, 100), (10, 40), (70, 30), (20, 180)  # cases, controls
AUCS = 0.7, 0.8, 0.9, 0.96, 0.99
SHAPES = "normal", "wider cases", "skewed"
# The numbers of samples that a patient may give, and how their scores correlate.
DESIGNS = {
    "single": ([1], 0.0),
    "three": ([3], 0.7),
    "unequal": ([1, 1, 2, 3, 6], 0.5),
}
RARE = 0.05  # a prevalence for PPV and NPV, besides the cohort's own
N_TRUTH = 100_000


def log_odds(noise: np.ndarray, y: np.ndarray, shape: str, auc: float) -> np.ndarray:
    """From standard normal noise. The wider cases' probabilities are too sure."""
    if shape == "normal":
        gap = np.sqrt(2) * ndtri(auc)
        return gap * (noise + gap * (y - 0.5))
    if shape == "wider cases":
        gap = np.sqrt(5) * ndtri(auc)
        return gap * (noise * (1 + y) + gap * (y - 0.4))
    ratio = auc / (1 - auc)  # of two exponential distributions' means
    return -log_ndtr(noise) * ratio**y * (1 - 1 / ratio) - np.log(ratio)


def estimates(keys: np.ndarray, y: np.ndarray, patients: np.ndarray | None) -> dict[str, float]:
    rows, probabilities = np.arange(len(y)), expit(np.column_stack([-keys, keys]))
    answers = HeldOut(0 * rows, rows, y, (keys > 0).astype(int), probabilities, rows >= 0)
    scorer = FixedScorer(answers, 1, patients)
    rare = {f"rare_{name}": value for name, value in scorer.predictive(RARE).items()}
    return scorer.overall | scorer.intervals | scorer.predictive() | rare | scorer.calibration


@cache
def truth(share: float, shape: str, auc: float) -> pd.Series:
    """Of evenly spaced quantiles of each class, which have no sampling error."""
    sizes = round(share * N_TRUTH), round((1 - share) * N_TRUTH)
    noise = np.concatenate([ndtri((np.arange(size) + 0.5) / size) for size in sizes])
    y = np.repeat([1, 0], sizes)
    found = pd.Series(estimates(log_odds(noise, y, shape, auc), y, None))
    return found[[name for name in found.index if f"{name}_low" in found]]


def cohort(rng: np.random.Generator, size: tuple, design: str) -> tuple[np.ndarray, ...]:
    """The noise, the class and the patient of each sample. `size` counts patients."""
    counts, correlation = DESIGNS[design]
    patients = np.repeat(np.arange(sum(size)), rng.choice(counts, sum(size)))
    shared, own = rng.normal(size=sum(size))[patients], rng.normal(size=len(patients))
    noise = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    return noise, (patients < size[0]).astype(int), patients


def setting(design: str, size: tuple, auc: float, shape: str, n_cohorts: int) -> pd.DataFrame:
    """A row for each score. A cohort that has no such score, such as a slope, does not count."""
    rng, rows = np.random.default_rng([*size, round(100 * auc), SHAPES.index(shape)]), []
    for _ in range(n_cohorts):
        noise, y, patients = cohort(rng, size, design)
        groups = None if design == "single" else patients
        rows.append(estimates(log_odds(noise, y, shape, auc), y, groups))
    found, true = pd.DataFrame(rows), truth(size[0] / sum(size), shape, auc)
    low, high = (found[true.index + end].set_axis(true.index, axis=1) for end in ("_low", "_high"))
    n_scored = low.notna().sum()
    coverage = ((low <= true) & (true <= high)).sum() / n_scored
    return pd.DataFrame({"cohorts": n_scored, "coverage": coverage, "width": (high - low).median()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=list(DESIGNS))
    parser.add_argument("--cohorts", type=int, default=1000)
    parser.add_argument("--out", type=Path, help="a CSV file for every setting")
    arguments = parser.parse_args()
    settings = product(arguments.designs, SIZES, AUCS, SHAPES)
    table = pd.concat(
        {
            (d, f"{s[0]}+{s[1]}", *rest): setting(d, s, *rest, arguments.cohorts)
            for d, s, *rest in settings
        },
        names=["design", "size", "auc", "shape", "score"],
    )
    if arguments.out:
        table.to_csv(arguments.out)
    summary = table.groupby(["design", "score"], sort=False).agg(
        lowest=("coverage", "min"),
        mean=("coverage", "mean"),
        under_93=("coverage", lambda coverage: np.sum(coverage < 0.93)),
        width=("width", "median"),
    )
    print(summary.round(3).to_string())


if __name__ == "__main__":
    main()
