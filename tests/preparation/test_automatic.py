"""`Preparation(method="auto")`: what it recognises, and what it then does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from vbgp_jax import BlockPreparation, Preparation, load_model, read_dataset, save_model
from vbgp_jax.preparation.internal import choice_in_words, settled

pytestmark = pytest.mark.filterwarnings("error")

SHAPE = N, P = 40, 300


def counts(rng, median=30, spread=2):
    means = np.outer(rng.lognormal(0, 0.3, N), median * rng.lognormal(0, spread, P))
    return rng.poisson(means * rng.gamma(5, 0.2, SHAPE)).astype(float)


def microbiome(rng):
    return counts(rng, 5, 2.5) * (rng.random(SHAPE) < 0.2)


def shares(values, whole=1):
    return whole * values / values.sum(axis=1, keepdims=True)


def per_length(rng):
    return counts(rng) / rng.lognormal(3, 0.7, P)


def intensities(rng, level=20, gap=None):
    values = 2 ** (rng.normal(level, 2, P) + rng.normal(0, 0.7, SHAPE))
    return values if gap is None else np.where(rng.random(SHAPE) < 0.2, gap, values)


def genotypes(rng):
    return rng.binomial(2, rng.uniform(0.01, 0.5, P), SHAPE)


TABLES = {
    "counts": {
        "deep": lambda rng: counts(rng, 1000),
        "a median of 1": lambda rng: counts(rng, 1),
        "none above 10": lambda rng: rng.poisson(1, SHAPE),
        "microbiome": microbiome,
        "RSEM": lambda rng: (counts(rng) * np.where(np.arange(P) % 2, 1, rng.random(SHAPE))).round(
            2
        ),
        "none whole": lambda rng: counts(rng) * rng.uniform(0.8, 1.2, SHAPE),
        "over size factors": lambda rng: counts(rng) / rng.lognormal(0, 0.3, (N, 1)),
    },
    "abundances": {
        "FPKM": per_length,
        "TPM": lambda rng: shares(per_length(rng), 1e6),
        "relative": lambda rng: shares(microbiome(rng)),
        "percent": lambda rng: shares(microbiome(rng), 100),
        "some taxa": lambda rng: shares(microbiome(rng))[:, :200],
        "a few counts": lambda rng: counts(rng)[:, :10],
    },
    "intensities": {
        "array": lambda rng: intensities(rng, 8),
        "array with zeros": lambda rng: intensities(rng, 8, gap=0),
        "MaxQuant": lambda rng: intensities(rng, gap=0).round(),
        "small units": lambda rng: intensities(rng, -3, gap=np.nan),
        "whole, with gaps": lambda rng: intensities(rng, 8, gap=np.nan).round(),
        "clipped": lambda rng: intensities(rng, 6).clip(20, 16000).round(),
    },
    "signed intensities": {
        "MAS": lambda rng: (intensities(rng, 7) + rng.normal(0, 100, SHAPE)).round(),
    },
    "logged": {
        "log counts": lambda rng: np.log2(1 + counts(rng)),
        "log intensities": lambda rng: np.log2(intensities(rng, gap=np.nan)),
        "standardised": lambda rng: rng.normal(size=SHAPE),
        "heavy tails": lambda rng: rng.standard_t(2, SHAPE),
        "log proportions": lambda rng: np.log10(shares(microbiome(rng)) + 1e-5),
        "cycle thresholds": lambda rng: rng.uniform(15, 40, SHAPE),
    },
    "proportions": {
        "methylation": lambda rng: rng.beta(0.4, 0.4, SHAPE),
        "promoters": lambda rng: rng.beta(0.2, 4, SHAPE),
        "whole percentages": lambda rng: (100 * rng.beta(0.4, 0.6, SHAPE)).round(),
        "dosages": lambda rng: np.abs(genotypes(rng) - rng.beta(0.3, 20, SHAPE)),
    },
    "categories": {
        "genotypes": genotypes,
        "centred genotypes": lambda rng: genotypes(rng) - 1,
        "mutations": lambda rng: rng.random(SHAPE) < 0.05,
        "copy numbers": lambda rng: np.where(rng.random(SHAPE) < 0.7, 2, rng.poisson(5, SHAPE)),
        "scores": lambda rng: rng.integers(0, 11, SHAPE),
    },
    "other": {
        "centred, in large units": lambda rng: rng.normal(0, 100, SHAPE),
        "log FPKM of rare genes": lambda rng: np.log2(1 + rng.lognormal(-2, 2.5, SHAPE)),
    },
}
CASES = [pytest.param(k, draw, id=name) for k, own in TABLES.items() for name, draw in own.items()]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def auto(**settings):
    return Preparation(method="auto", **settings)


@pytest.mark.parametrize(("kind", "draw"), CASES)
def test_each_kind_is_recognised_and_settles_to_the_same_values(kind, draw):
    for seed in range(3):
        X = draw(np.random.default_rng(seed))
        fitted = auto().fit(X)
        assert fitted.kind_ == kind
    assert_array_equal(settled(auto(), X).fit(X).transform(X), fitted.transform(X))
    if kind in ("logged", "proportions", "categories", "other"):
        assert_array_equal(np.where(np.isnan(X), np.nan, fitted.transform(X)), X)


def test_counts_become_logged_shares_at_any_depth(rng):
    X = counts(rng)
    train = shares(X[:30])
    expected = np.log2(shares(X[30:]) + np.quantile(train[train > 0], 0.25))
    fitted = auto().fit(X[:30])
    assert_allclose(fitted.transform(X[30:]), expected)
    assert_allclose(fitted.transform(7.3 * X[30:]), expected)


def test_a_zero_among_intensities_is_missing_even_if_training_had_none(rng):
    X = intensities(rng)
    new = np.where(np.arange(P) == 5, 0, X[:1])
    assert auto().fit(X).transform(new)[0, 5] == pytest.approx(np.median(np.log2(1 + X[:, 5])))


def test_negative_intensities_are_raised_to_their_noise_or_the_given_floor(rng):
    X = TABLES["signed intensities"]["MAS"](rng)
    assert_allclose(auto().fit_transform(X), np.log2(1 + X.clip(100)))
    assert_allclose(auto(floor=20).fit_transform(X), np.log2(1 + X.clip(20)))


def test_a_negative_code_is_refused_until_it_is_declared(rng):
    X = intensities(rng, gap=-999)
    with pytest.raises(ValueError, match=r"-999 .*missing="):
        auto().fit(X)
    assert auto(missing=-999).fit(X).kind_ == "intensities"


def test_a_given_kind_is_followed(rng):
    X = counts(rng) + 1
    assert_allclose(auto(kind="intensities").fit_transform(X), np.log2(1 + X))
    assert_array_equal(Preparation(kind="other").fit_transform(X), X)


def test_a_saved_choice_is_never_made_again_but_a_refit_makes_its_own(rng, tmp_path):
    X, proportions = counts(rng), rng.random(SHAPE)
    save_model(auto().fit(X), tmp_path / "model.vbgp")
    loaded = load_model(tmp_path / "model.vbgp")
    assert_allclose(loaded.transform(shares(X) / 3), auto().fit_transform(X))
    assert_array_equal(loaded.fit_transform(proportions), proportions)


def test_each_block_has_its_own_choice_and_a_sample_of_zeros_lacks_intensities(rng):
    X = np.hstack([counts(rng), intensities(rng, gap=0)])
    X[0, P:] = 0
    blocks = {"rna": (auto(), range(P)), "protein": (auto(), range(P, 2 * P))}
    preparation = BlockPreparation(blocks, keep_absent=True)
    words = choice_in_words(settled(preparation, X))
    assert_array_equal(np.isnan(preparation.fit_transform(X)[0]), np.arange(2 * P) >= P)
    assert [own.kind_ for own in preparation.preparations_.values()] == ["counts", "intensities"]
    assert words == choice_in_words(preparation)


def test_every_public_table_that_is_ready_to_model_is_left_alone(test_data):
    tables = {file: np.load(file)["X"] for file in test_data.glob("panel*/*.npz")}
    tables |= {file: pd.read_csv(file, index_col=0).T for file in test_data.glob("studies/*/*.gz")}
    assert {settled(auto(), X).method for X in tables.values()} == {"none"}


@pytest.mark.filterwarnings("ignore")
def test_files_as_users_bring_them(test_data):
    files = test_data / "files"
    golub = read_dataset(files / "all_aml_train.gct.gz", samples=files / "all_aml_train.cls").X
    proteins = pd.read_csv(files / "proteinGroups.txt.gz", sep="\t").filter(like="LFQ intensity").T
    bile_acids = pd.read_excel(files / "MTBLS547.xlsx", engine="openpyxl").filter(regex=r"^M\d")
    cervical = pd.read_csv(files / "cervical.txt", sep="\t", index_col=0).T
    kinds = [settled(auto(), X).kind for X in (golub, proteins, bile_acids, cervical)]
    assert kinds == ["signed intensities", "intensities", "intensities", "counts"]
