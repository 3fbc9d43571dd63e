"""`align_model`, on sites whose true shifts and mixes are known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from cohorts import GENES, N_GENES
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from alignment.platforms import as_counts, elsewhere, error, mixed, three_sites
from vbgp_jax import (
    BlockPreparation,
    PanelClassifier,
    Preparation,
    StackedGPClassifier,
    align_model,
    describe_model,
    explain,
    load_model,
    lock_model,
    predict_samples,
    save_model,
)
from vbgp_jax.baselines import DefaultSVM, RandomForest, ShrinkageDA

pytestmark = pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning")

X, Y = mixed([40, 40], seed=0)
LATER, Y_LATER = mixed([150, 150], seed=2)


def plain(**settings):
    return make_pipeline(Preparation(**settings), ShrinkageDA())


@pytest.fixture(scope="module")
def model():
    return lock_model(plain(method="auto"), X, Y)


@pytest.mark.parametrize("sizes", [(54, 6), (30, 30), (6, 54)])
def test_it_finds_the_mix_and_undoes_the_platform(model, sizes):
    aligned = align_model(model, elsewhere(mixed(sizes)[0]))
    assert_allclose(aligned.alignment.mix_, np.divide(sizes, 60), atol=0.1)
    assert error(model, elsewhere(LATER), Y_LATER) > 0.2
    assert error(aligned, elsewhere(LATER), Y_LATER) < error(model, LATER, Y_LATER) + 0.03
    true_gains = (elsewhere(X * 0 + 1) - elsewhere(X * 0)).iloc[0]
    assert np.corrcoef(1 / aligned.alignment.gains_, true_gains)[0, 1] > 0.85


@pytest.mark.parametrize("sizes", [(54, 6), (6, 54), (20, 0)])
def test_the_same_platform_is_left_nearly_alone(model, sizes):
    aligned = align_model(model, mixed(sizes)[0])
    assert np.mean(aligned.predict(LATER) != model.predict(LATER)) < 0.02
    assert aligned.alignment.confidence_ > 0.95


def test_with_all_labels_and_a_large_shift_it_is_the_plain_formula(model):
    new, y = mixed([300, 100])
    step = align_model(model, elsewhere(new, shift=50), y).alignment
    means = np.array([X[label == Y].mean() for label in "ab"])
    within = np.mean([X[label == Y].var(ddof=0) for label in "ab"], axis=0)
    spread = np.sqrt(within + 3 / 16 * (means[1] - means[0]) ** 2)
    values = step.transform(elsewhere(new, shift=50).to_numpy())
    assert_allclose(step.mix_, [0.75, 0.25])
    assert_allclose(values.mean(axis=0), [0.75, 0.25] @ means, atol=0.15)
    assert_allclose(values.std(axis=0), spread, rtol=0.2)


@given(st.floats(0.01, 100), st.floats(-100, 100))
def test_a_site_in_other_units_gets_the_same_calls(gain, shift):
    model, new = lock_model(ShrinkageDA(), X, Y), elsewhere(mixed([30, 20])[0])
    calls = [
        align_model(model, a * new + b).predict(a * elsewhere(LATER) + b)
        for a, b in [(1, 0), (gain, shift)]
    ]
    assert np.mean(calls[0] != calls[1]) < 0.03


@pytest.mark.parametrize(
    "unfitted",
    [
        StackedGPClassifier(),
        PanelClassifier(4),
        make_pipeline(Preparation(top=40), DefaultSVM()),
        RandomForest(n_estimators=40, cv=2),
        make_pipeline(StandardScaler(), PCA(20), LogisticRegression()),
        make_pipeline(Preparation(), StandardScaler(), Perceptron()),
    ],
    ids=lambda model: repr(model)[-24:],
)
@pytest.mark.parametrize("form", [pd.DataFrame, np.asarray])
def test_any_model_can_be_aligned(unfitted, form):
    model = lock_model(unfitted, form(X), Y)
    before = pickle.dumps(model.predict(form(LATER)))
    new, later = (own * 0.9 + np.linspace(-4, 4, N_GENES) for own in (mixed([24, 16])[0], LATER))
    aligned = align_model(model, form(new))
    assert error(aligned, form(later), Y_LATER) < error(model, form(LATER), Y_LATER) + 0.05
    assert pickle.dumps(model.predict(form(LATER))) == before


def test_three_classes():
    model = lock_model(plain(), *mixed([30, 30, 30], seed=0))
    aligned, (later, y) = align_model(model, elsewhere(mixed([10, 15, 50])[0])), mixed([80] * 3, 2)
    assert_allclose(aligned.alignment.mix_, [2 / 15, 1 / 5, 2 / 3], atol=0.1)
    assert error(aligned, elsewhere(later), y) < error(model, later, y) + 0.04


def test_a_saved_model_predicts_one_sample_as_it_does_many(model, tmp_path):
    aligned, later = align_model(model, elsewhere(mixed([20, 20])[0])), elsewhere(LATER)[:5]
    save_model(aligned, tmp_path / "site.vbgp")
    loaded = load_model(tmp_path / "site.vbgp")
    alone = [loaded.predict_proba(later.iloc[[row], ::-1])[0] for row in range(5)]
    assert_allclose(alone, aligned.predict_proba(later), atol=1e-12)
    assert describe_model(loaded).facts == describe_model(aligned).facts
    assert not loaded.held_samples
    why = explain(loaded, later)
    assert_allclose(why.baseline + why.effects.sum(axis=1), np.diff(np.log(alone)).ravel(), 1e-6)


def test_arrays_and_counts_stand_in_for_each_other(model):
    new, counts = mixed([30, 20])[0], lock_model(plain(method="auto"), as_counts(X), Y)
    to_counts, to_arrays = align_model(model, as_counts(new)), align_model(counts, elsewhere(new))
    assert (to_counts[0].method_, to_arrays[0].method_) == ("log-share", "none")
    assert error(to_counts, as_counts(LATER), Y_LATER) < 0.08
    assert error(to_arrays, elsewhere(LATER), Y_LATER) < 0.08


def test_a_panel_of_counts_is_aligned_by_its_ratios():
    panel = make_pipeline(Preparation(method="log2"), PanelClassifier(5, relative=True))
    model, bias = lock_model(panel, as_counts(X), Y), np.resize([2, -2, -2, 2, 0], N_GENES)
    aligned = align_model(model, as_counts(mixed([30, 20])[0] + bias))
    later = as_counts(LATER + bias)[aligned.features]
    assert len(aligned.features) == 5
    floors = model.classifier._floors.copy()
    deep = align_model(model, 1000 * later)
    assert predict_samples(deep, later)["unlike_training"].mean() > 0.8
    assert_allclose(model.classifier._floors, floors)
    assert error(aligned, later, Y_LATER) < error(model, as_counts(LATER), Y_LATER) + 0.04
    assert_allclose(
        aligned.predict_proba(1e4 * later), aligned.predict_proba(1e5 * later), atol=0.02
    )
    with (
        pytest.raises(ValueError, match="nothing can stand in"),
        pytest.warns(UserWarning, match="stand in"),
    ):
        align_model(
            model, later.drop(columns=model.inputs[model.classifier._steady]), fill_missing=True
        )


def test_a_gap_is_filled_on_the_site_s_scale(model):
    new, later = elsewhere(mixed([30, 30])[0]) + 20, elsewhere(LATER) + 20
    aligned = align_model(model, new.mask(np.random.default_rng(0).random(new.shape) < 0.1))
    at_home = error(model, LATER.assign(g0=np.nan), Y_LATER)
    assert error(aligned, later.assign(g0=np.nan), Y_LATER) < at_home + 0.03


def test_a_feature_that_is_hardly_detected_is_not_blown_up(model):
    new = mixed([10, 10])[0].assign(g0=[5, 5.01] + [np.nan] * 18)
    assert align_model(model, new).alignment.gains_.max() < 4


def test_genes_that_the_site_lacks_are_no_longer_needed(model):
    lacking = ["g0", *GENES[30:]]
    new, later = (elsewhere(own).drop(columns=lacking) for own in (mixed([54, 6])[0], LATER))
    with pytest.raises(ValueError, match="fill_missing"):
        align_model(model, new)
    with pytest.warns(UserWarning, match="31 of"):
        aligned = align_model(model, new, fill_missing=True)
    assert list(aligned.features) == list(new)
    assert_allclose(aligned[:-1].transform(later)[:, 0], X["g0"].mean())
    assert np.mean(predict_samples(aligned, later)["predicted"] != Y_LATER) < 0.12


def with_blocks(values):
    names = [f"{'rna' if n % 2 else 'protein'}:{gene}" for n, gene in enumerate(GENES)]
    return values.set_axis(names, axis=1).assign(age=np.linspace(40, 80, len(values)))


def test_blocks_are_aligned_and_covariates_are_not(tmp_path):
    train = with_blocks(X)
    blocks = {name: (Preparation(), train.filter(like=name).columns) for name in ("rna", "protein")}
    pipeline = make_pipeline(
        BlockPreparation(blocks, covariates=["age"], keep_absent=True),
        StackedGPClassifier(blocks=list(blocks), covariates=["age"]),
    )
    model = lock_model(pipeline.set_output(transform="pandas"), train, Y)
    new, later = with_blocks(elsewhere(mixed([20, 30])[0])), with_blocks(elsewhere(LATER))
    new["age"] += 20
    proteins = new.filter(like="protein").columns
    new.loc[new.index[:5], proteins] = np.nan
    aligned = align_model(model, new)
    assert_allclose(aligned[:-1].transform(later)["age"], model[0].transform(later)["age"])
    assert error(aligned, later, Y_LATER) < 0.08

    save_model(align_model(model, new.assign(**dict.fromkeys(proteins, np.nan))), tmp_path / "m")
    rna_only = load_model(tmp_path / "m")
    assert not rna_only.features.isin(proteins).any()
    assert rna_only[:-1].transform(later)[proteins].isna().all(axis=None)
    assert error(rna_only, later, Y_LATER) < 0.2


def test_a_few_controls_are_enough(model):
    new, y = mixed([8, 0])
    aligned = align_model(model, elsewhere(new), y)
    assert_allclose(aligned.alignment.mix_, [1, 0])
    assert error(aligned, elsewhere(LATER), Y_LATER) < 0.1


def test_a_few_labels_fix_a_mix_that_the_scores_do_not_show():
    model, misses = lock_model(plain(), *mixed([60, 60], 0, effect=0.9)), []
    for seed in range(8):
        new, y = mixed([50, 10], seed + 1, effect=0.9)
        known = pd.Series(y).where(np.arange(60) < 20)
        fits = [align_model(model, elsewhere(new, seed), own) for own in (None, known)]
        misses.append([abs(own.alignment.mix_[1] - 1 / 6) for own in fits])
    without, with_labels = np.mean(misses, axis=0)
    assert with_labels < 0.6 * without


def test_labels_that_the_model_misses_flatten_its_probabilities(model):
    new, y = mixed([20, 20])
    right, shuffled = (align_model(model, elsewhere(new), own) for own in (y, np.sort(y)))
    assert shuffled.alignment.confidence_ < right.alignment.confidence_ / 3


def test_a_threshold_is_kept():
    model = lock_model(plain(), *mixed([80, 80], 0, 1.2), positive="b", specificity=0.9)
    new, y = mixed([60, 40], effect=1.2)
    aligned = align_model(model, elsewhere(new), y)
    assert aligned.operating_point.threshold_ == model.operating_point.threshold_
    assert np.mean(aligned.predict(elsewhere(mixed([500, 0], 2)[0])) == "a") > 0.83


def test_training_sites_are_brought_to_the_largest():
    values, y, sites = three_sites()
    model = lock_model(plain(), values, y, align=sites)
    assert model.record.site == "P"
    alone = lock_model(plain(), values[sites == "P"], y[sites == "P"])
    pooled = lock_model(plain(), values, y)
    errors = [error(own, elsewhere(LATER, 0), Y_LATER) for own in (model, alone, pooled)]
    assert errors[0] < min(*errors[1:], 0.06)


def test_what_cannot_be_aligned_is_refused(model):
    new, y = mixed([6, 6])
    aligned, counts = align_model(model, new), lock_model(plain(method="auto"), as_counts(X), Y)
    for call, cause in [
        (lambda: align_model(model, new[:9]), "at least 10"),
        (lambda: align_model(model, new[:5], y[:5]), "6 if all have labels"),
        (lambda: align_model(model, pd.concat([new[:6]] * 2)), "are 6"),
        (lambda: align_model(model, new, groups=np.arange(12) // 2), "are 6"),
        (lambda: align_model(model, new, ["z"] * 12), "does not know"),
        (lambda: align_model(model, new, y[:5]), "lengths must match"),
        (lambda: align_model(model, new.to_numpy()[:, :20]), "needs 60"),
        (lambda: align_model(model, pd.concat([new, 2 ** LATER[:1]])), "'c2_0' are far"),
        (lambda: align_model(counts, pd.concat([new, as_counts(LATER)[:1]])), "'c2_0' are far"),
        (lambda: lock_model(plain(), X, Y, align=Y), "would erase"),
        (lambda: align_model(aligned, new), "aligned already"),
        (lambda: align_model(ShrinkageDA().fit(X, Y), new), "no record"),
        (lambda: aligned.fit(X, Y), "cannot be fitted again"),
        (lambda: lock_model(plain(), X, Y, align=np.arange(80) < 3), "at least 6"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
