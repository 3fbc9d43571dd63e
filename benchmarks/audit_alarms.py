"""How often does the audit raise an alarm on clean studies, and find faults that were planted?

`calibration.py` prints the table. Every clean study has real differences between its classes, and
a sheet of columns that have nothing to do with them.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from vbgp_jax.auditing import audit
from vbgp_jax.data import Dataset, survival_outcome
from vbgp_jax.internal.outcomes import bands


def labels(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def irrelevant_sheet(rng, n, copies=1):
    """Six columns for each of the `copies`."""
    columns = {}
    for copy in range(copies):
        days = pd.Timestamp("2021-03-01") + pd.to_timedelta(rng.integers(0, 90, n), "D")
        columns |= {
            f"sex {copy}": rng.choice(["F", "M"], n),
            f"centre {copy}": rng.choice(list("ABCDE"), n, p=[0.5, 0.25, 0.15, 0.07, 0.03]),
            f"age {copy}": rng.integers(20, 80, n),
            f"marker {copy}": np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(size=n)),
            f"plate {copy}": rng.integers(1, 5, n),
            f"date {copy}": days.strftime("%d/%m/%Y"),
        }
    return pd.DataFrame(columns)


def study(rng, X, y, copies=1):
    names = np.array(["control", "case", "other", "rare"])
    return Dataset(pd.DataFrame(X), names[y], samples=irrelevant_sheet(rng, len(y), copies))


def class_effects(rng, y, n_features, share, size):
    effects = rng.normal(0, size, (y.max() + 1, n_features))
    effects[0], effects[:, max(round(share * n_features), 1) :] = 0, 0
    return effects[y]


def gaussian(rng, sizes=(30, 30), n_features=500, share=0.04, size=1.5, copies=1):
    y = labels(sizes)
    X = rng.normal(size=(len(y), n_features)) + class_effects(rng, y, n_features, share, size)
    return study(rng, X, y, copies)


def correlated(rng, n_factors=3, noise=0.5):
    data = gaussian(rng, (50, 50))
    shared = rng.normal(size=(100, n_factors)) @ rng.normal(size=(n_factors, 500))
    return replace(data, X=noise * data.X + shared)


def clustered(rng):
    data = gaussian(rng, (40, 40))
    members = rng.permutation(labels([30, 20, 12, 8, 5, 5]))
    return replace(data, X=data.X + rng.normal(0, 3, (6, 500))[members])


def heavy_tailed(rng, n_features=500):
    y = labels((30, 30))
    X = rng.standard_t(3, (60, n_features)) + class_effects(rng, y, n_features, 0.04, 1.5)
    return study(rng, X, y)


def expression(rng, y, n_genes=2000):
    """Each sample's true share of reads for each gene."""
    means = np.exp(rng.normal(0, 2, n_genes) + class_effects(rng, y, n_genes, 0.1, 1))
    amounts = means * rng.gamma(6, 1 / 6, means.shape)
    return amounts / means[0].sum()


def sequence(rng, shares, fold=1):
    depths = 1e6 * fold * rng.lognormal(0, 0.5, len(shares))
    return rng.poisson(shares * depths[:, None]).astype(float)


def counts(rng, sizes=(30, 30), fold=1):
    y = labels(sizes)
    return study(rng, sequence(rng, expression(rng, y), fold**y), y)


def microbiome(rng):
    y = labels((50, 50))
    means = np.exp(rng.normal(0, 2.5, 300) + class_effects(rng, y, 300, 0.1, 1))
    amounts = rng.gamma(0.2, means) * (rng.random(means.shape) < rng.beta(1, 1.5, 300))
    depths = rng.lognormal(9, 0.8, 100).astype(int)
    return study(rng, rng.multinomial(depths, amounts / amounts.sum(axis=1, keepdims=True)), y)


def proteomics(rng, loss=0.0):
    """Weak proteins go missing, and in cases so does a further share, the `loss`."""
    y = labels((30, 30))
    logs = rng.normal(23, 2.5, 1000) + rng.normal(0, 0.7, (60, 1000)) + rng.normal(0, 0.3, (60, 1))
    logs += class_effects(rng, y, 1000, 0.2, 1)
    is_seen = rng.random(logs.shape) < expit(logs - 20) * (1 - loss * y[:, None])
    return study(rng, np.where(is_seen, 2**logs, np.nan), y)


def genotypes(rng, n_features=12):
    y = labels((100, 100))
    return study(rng, rng.binomial(2, rng.uniform(0.05, 0.5, n_features), (200, n_features)), y)


def with_column(data, **columns):
    return replace(data, samples=data.samples.assign(**columns))


def sites(rng, share=0.9, sizes=(30, 30)):
    """A large batch effect, with this `share` of each class from its own site."""
    data = gaussian(rng, sizes)
    site = np.concatenate([(np.arange(n) < share * n) == k for k, n in enumerate(sizes)])
    data = replace(data, X=data.X + np.outer(site, rng.normal(size=500)))
    return with_column(data, site=np.where(site, "north", "south"))


def drift(rng):
    """Cases tend to be run late, and the instrument drifts."""
    data = gaussian(rng)
    order = np.argsort(np.argsort(rng.normal(size=60) + 1.5 * (data.y == "case")))
    data = replace(data, X=data.X + np.outer(order / 60, rng.normal(size=500)))
    return with_column(data, run=[f"run_{number}" for number in order])


def repeated(rng, data, rows, noise):
    X = data.X.to_numpy()[rows] + rng.normal(0, noise, (len(rows), data.X.shape[1]))
    samples = data.samples.iloc[rows].reset_index(drop=True)
    return Dataset(pd.DataFrame(X), data.y[rows], samples=samples)


def patients(rng, noise=1.0, is_declared=True):
    rows = np.repeat(np.arange(30), rng.integers(1, 5, 30))
    data = repeated(rng, gaussian(rng, (15, 15)), rows, noise)
    data = with_column(data, patient=[f"P{row}" for row in rows])
    return replace(data, groups=data.samples["patient"].to_numpy()) if is_declared else data


def matched_pairs(rng):
    data, pair = gaussian(rng), np.tile(np.arange(30), 2)
    first = rng.integers(0, 2, 30)
    data = with_column(data, side=np.r_[first, 1 - first], weight=rng.normal(70, 9, 30)[pair])
    return replace(data, X=data.X + rng.normal(size=(30, 500))[pair], groups=pair)


def twins(rng, n_twins, noise, sizes=(15, 15)):
    rows = np.r_[: sum(sizes), rng.choice(sum(sizes), n_twins, replace=False)]
    return repeated(rng, gaussian(rng, sizes), rows, noise)


def resequenced(rng):
    y = labels((30, 30))
    shares = expression(rng, y)
    shares[-1] = shares[0]
    return study(rng, sequence(rng, shares, np.r_[np.ones(59), 0.25]), y)


def outlier(rng, sizes=(30, 30)):
    data = gaussian(rng, sizes)
    data.X.iloc[0] += rng.normal(0, 2, 500)
    return data


def numbers(rng, n=60):
    """A skewed response that follows twenty features."""
    X = rng.normal(size=(n, 500))
    y = np.exp(X[:, :20].sum(axis=1) / 5 + rng.normal(0, 0.5, n))
    return Dataset(pd.DataFrame(X), y, samples=irrelevant_sheet(rng, n))


def survival(rng, n=100, ends=(0.5, 3), is_staggered=False):
    """If it `is_staggered`, the later plates and runs were followed for less long."""
    data, last = numbers(rng, n), rng.uniform(*ends, n)
    if is_staggered:
        data = with_column(data, run=np.argsort(np.argsort(-last)), wave=pd.qcut(-last, 4).codes)
    return replace(data, y=survival_outcome(data.y < last, np.fmin(data.y, last)))


def visits(rng):
    data, rows = numbers(rng, 40), np.arange(80) // 2
    X = pd.DataFrame(data.X.to_numpy()[rows] + rng.normal(0, 0.5, (80, 500)))
    sheet = data.samples.iloc[rows].reset_index(drop=True)
    return Dataset(X, data.y[rows] * rng.lognormal(0, 0.2, 80), rows, samples=sheet)


def tied_site(rng, draw):
    """Four in five of the half with the lower standings are from one site."""
    data = draw(rng)
    is_south = (bands(data.y) == 0) ^ (rng.random(len(data.y)) < 0.2)
    data = replace(data, X=data.X + np.outer(is_south, rng.normal(0, 0.5, 500)))
    return with_column(data, site=np.where(is_south, "south", "north"))


CLEAN = {
    "30 + 30 samples, 500 features": gaussian,
    "strong signal in every feature": partial(gaussian, share=1, size=3),
    "6 + 6 samples": partial(gaussian, sizes=(6, 6), share=1),
    "250 + 250 samples": partial(gaussian, sizes=(250, 250)),
    "50 + 20 + 8 + 3 samples": partial(gaussian, sizes=(50, 20, 8, 3), share=0.5),
    "5 features": partial(gaussian, n_features=5),
    "20,000 features": partial(gaussian, sizes=(15, 15), n_features=20_000),
    "48 irrelevant columns": partial(gaussian, copies=8),
    "correlated features": correlated,
    "tight clusters": clustered,
    "heavy tails": heavy_tailed,
    "heavy tails, 10 features": partial(heavy_tailed, n_features=10),
    "12 genotypes": genotypes,
    "counts of varied depth": counts,
    "counts, 6 + 6 samples": partial(counts, sizes=(6, 6)),
    "sparse microbiome": microbiome,
    "proteomics with gaps": proteomics,
    "large balanced batch": partial(sites, share=0.5),
    "declared replicates": partial(patients, noise=0.2),
    "declared pairs": matched_pairs,
}
# Each has the subject of the finding that it should give.
FAULTS = {
    "90% of each class from one site": (sites, "column 'site'"),
    "the same, 10 + 10 samples": (partial(sites, sizes=(10, 10)), "column 'site'"),
    "70% of each class from one site": (partial(sites, share=0.7), "column 'site'"),
    "cases run later": (drift, "column 'run'"),
    "undeclared patients": (partial(patients, is_declared=False), "column 'patient'"),
    "every sample listed twice": (partial(twins, n_twins=30, noise=0), "duplicate samples"),
    "the same, noise of 0.3 sd": (partial(twins, n_twins=30, noise=0.3), "duplicate samples"),
    "the same, noise of 0.8 sd": (partial(twins, n_twins=30, noise=0.8), "duplicate samples"),
    "one twin, noise of 0.5 sd": (partial(twins, n_twins=1, noise=0.5), "duplicate samples"),
    "one twin, noise of 0.7 sd": (partial(twins, n_twins=1, noise=0.7), "duplicate samples"),
    "one mislabelled twin at a quarter of the depth": (resequenced, "duplicate samples"),
    "one sample with added noise of 2 sd": (outlier, "an outlying sample"),
    "cases sequenced twice as deep": (partial(counts, fold=2), "library size"),
    "cases lose a tenth of their values": (partial(proteomics, loss=0.1), "missing values"),
}
OTHER_OUTCOMES = {
    "a number": (numbers, None),
    "a number, at declared visits": (visits, None),
    "survival": (survival, None),
    "survival, 75% censored": (partial(survival, ends=(0.1, 0.8)), None),
    "survival, follow-up by batch": (partial(survival, ends=(0.05, 2), is_staggered=True), None),
    "a site goes with a number": (partial(tied_site, draw=numbers), "column 'site'"),
    "a site goes with survival": (partial(tied_site, draw=survival), "column 'site'"),
}


def audit_table(repeats: int) -> pd.DataFrame:
    """The share of studies with any alarm, for a clean design, or else with the right one."""
    designs = {name: (draw, None) for name, draw in CLEAN.items()} | FAULTS | OTHER_OUTCOMES
    rows = {}
    for number, (name, (draw, expected)) in enumerate(designs.items()):
        audits = (audit(draw(np.random.default_rng([number, seed]))) for seed in range(repeats))
        subjects = [{finding.subject for finding in each.findings} for each in audits]
        subjects = [found - {"very few events"} for found in subjects]  # That is never false.
        rate = np.mean([expected in found if expected else bool(found) for found in subjects])
        rows[name] = {"measure": "detection" if expected else "false alarms", "rate": rate}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("design")
