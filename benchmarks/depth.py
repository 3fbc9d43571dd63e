"""Does sequencing depth alone make the verdict "can be told apart"?

    python benchmarks/depth.py [--sets 60] [--transform auto]

Each study has 30 + 30 samples and 400 genes, with negative binomial counts. The cases are sequenced
`ratio` times as deeply, and a library's depth varies by `spread` within its class. The model is
`stacked-gp`, with two repeats of five folds, and the verdict is reached as `vbgp compare` does.
"""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from vbgp_jax import Dataset, Preparation, StackedGPClassifier, audit, cross_validate
from vbgp_jax.evaluation import RepeatedStratifiedGroupKFold

N_GENES, N_CHANGED, DISPERSION = 400, 20, 0.2
IS_CASE = np.repeat([0, 1], 30)


class Design(NamedTuple):
    """`change` is the natural logarithm of the fold change of the genes that differ."""

    median_count: float
    ratio: float
    spread: float = 0.25
    change: float = 0.0

    def draw(self, rng):
        depths = self.ratio ** (IS_CASE - 0.5) * rng.lognormal(0, self.spread, len(IS_CASE))
        means = np.outer(depths, self.median_count * rng.lognormal(0, 1.5, N_GENES))
        means[:, :N_CHANGED] *= np.exp(
            np.outer(IS_CASE, self.change * (-1) ** np.arange(N_CHANGED))
        )
        counts = rng.poisson(means * rng.gamma(1 / DISPERSION, DISPERSION, means.shape))
        return Dataset(pd.DataFrame(counts), IS_CASE)


DESIGNS = [
    *(Design(median, ratio) for median in (50, 1) for ratio in (1.3, 2, 3)),
    Design(1, 1.3, spread=0.05),
    Design(1, 1.3, spread=0.5),
    Design(1, 2, spread=0.5),
    Design(50, 1, change=0.35),
    Design(50, 1.3, change=0.35),
    Design(50, 1.3, change=0.7),
]


def judge(data, transform, seed):
    preparation = Preparation(method=transform)
    results = cross_validate(
        {"stacked-gp": make_pipeline(preparation, StackedGPClassifier())},
        data,
        cv=RepeatedStratifiedGroupKFold(n_splits=5, n_repeats=2),
        settle=True,
        random_state=seed,
        n_jobs=1,
        progress=False,
    )
    answer = results.verdict(audit=audit(data, preparation=preparation)).answer
    auc = results.summary()["auc"].iloc[0]
    return {"yes": answer == "yes", "confounded": answer == "confounded", "auc": auc}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", type=int, default=60, help="studies of each design")
    parser.add_argument("--transform", default="auto")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for number, design in enumerate(DESIGNS):
        rows = pd.DataFrame(
            judge(design.draw(np.random.default_rng([number, seed])), options.transform, seed)
            for seed in range(options.sets)
        )
        print(
            f"{design}: yes in {rows['yes'].sum()} of {len(rows)}, confounded in "
            f"{rows['confounded'].sum()}, mean AUC {rows['auc'].mean():.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
