import jax
import numpy as np
import pandas as pd
import pytest
from alignment.platforms import as_counts, three_sites
from numpy.testing import assert_allclose
from outcomes.simulated import KINDS, draw
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from vbgp_jax import (
    BlockPreparation,
    PanelClassifier,
    Preparation,
    SpikeSlabClassifier,
    StackedGPClassifier,
    VBGPClassifier,
    cross_validate,
    grid,
    make_simulation,
)
from vbgp_jax.catalogue import make_model
from vbgp_jax.estimators._devices import Hardware

HAS_GPU = jax.default_backend() == "gpu"

MODELS = {
    "sampling": VBGPClassifier(random_state=0),
    "gradient": VBGPClassifier(kernel="linear+rbf", relevance="gradient"),
    "spike-slab": SpikeSlabClassifier(),
    "stacked-gp": StackedGPClassifier(),
    "panel": PanelClassifier(),
}


@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("float64", 1e-6)])
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_batched_sweep_on_the_gpu_agrees_with_the_cpu(model, dtype, tolerance):
    # The draws are float32 in either dtype, and the two devices may round their logarithm apart.
    data, _ = make_simulation(n_train_per_class=26, n_test_per_class=1)
    models = grid(model, dtype=[dtype], device=["cpu", "gpu"])
    predictions = cross_validate(models, data.X, data.y, cv=5, progress=False).predictions
    on_cpu, on_gpu = (predictions.loc[predictions["model"] == name, "p_2"] for name in models)
    assert len(on_gpu) == 52
    assert_allclose(on_gpu, on_cpu, atol=tolerance)


def study(n_classes):
    """Counts of two assays, with gaps in the second, and an age. Each patient has two samples."""
    rng, patients = np.random.default_rng(0), np.arange(48) // 2
    y, effects = patients % n_classes, rng.normal(0, 0.3, (n_classes, 1400))
    effects[:, 20:] = 0
    means = np.exp(rng.normal(3, 1, 1400) + rng.normal(0, 0.3, (24, 1400))[patients] + effects[y])
    names = [f"{'a' if n < 1350 else 'b'}:{n}" for n in range(1400)]
    X = pd.DataFrame(rng.poisson(means), columns=names, dtype=float)
    X.iloc[:, 1350:] = X.iloc[:, 1350:].mask(rng.random((48, 50)) < 0.1)
    return X.assign(age=rng.normal(60, 9, 48)), y, patients


def by_blocks(X):
    a, b = Preparation(method="tmm", detected=0.5), Preparation(method="log2", impute="half-min")
    blocks = {"a": (a, list(X.columns[:1350])), "b": (b, list(X.columns[1350:-1]))}
    steps = BlockPreparation(blocks, covariates=["age"]), StackedGPClassifier(["a", "b"], ["age"])
    return make_pipeline(*steps).set_output(transform="pandas")


STUDIES = {
    "blocks and groups": (2, by_blocks),
    "three classes": (3, lambda X: make_pipeline(Preparation(method="clr"), SpikeSlabClassifier())),
    "a filter": (
        3,
        lambda X: make_pipeline(Preparation(method="auto", top=300), PanelClassifier(5)),
    ),
}


@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning", "error:.*one fold at a")
@pytest.mark.parametrize(
    "name", STUDIES if HAS_GPU else [pytest.param(name, marks=pytest.mark.slow) for name in STUDIES]
)
def test_a_whole_study_on_the_gpu_agrees_with_the_cpu(name, monkeypatch):
    """Without a card, the CPU runs the program that a card would."""
    n_classes, make_model = STUDIES[name]
    X, y, groups = study(n_classes)

    def sweep(device):
        model = make_model(X)
        model[-1].set_params(device=device)
        results = cross_validate(model, X, y, groups=groups, cv=3, progress=False)
        return results.predictions[[f"p_{k}" for k in range(n_classes)]]

    on_cpu = sweep("cpu")
    for module in () if HAS_GPU else ("_bundler", "_on_device"):
        card = Hardware("gpu", 2**33)
        monkeypatch.setattr(f"vbgp_jax.estimators.{module}.describe", lambda _, card=card: card)
    assert_allclose(sweep(None), on_cpu, atol=2e-3)
    assert len(on_cpu) == 48


ALIGNED = {
    "log-cpm": StackedGPClassifier(),
    "clr": SpikeSlabClassifier(),
    "rank": PanelClassifier(6),
}


@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
@pytest.mark.filterwarnings("ignore::vbgp_jax.preparation.ScaleWarning", "error:.*one fold at a")
@pytest.mark.parametrize("method", ALIGNED)
def test_an_aligned_sweep_on_the_gpu_agrees_with_the_cpu(method):
    X, y, sites = three_sites(effect=1.5)

    def sweep(device):
        model = make_pipeline(Preparation(method=method), clone(ALIGNED[method]))
        model[-1].set_params(device=device)
        options = {"leave_out": sites, "align": True, "progress": False}
        return cross_validate(model, as_counts(X + 4), y, **options).predictions["p_b"]

    on_gpu = sweep("gpu")
    assert_allclose(on_gpu, sweep("cpu"), atol=2e-3)
    assert on_gpu.count() == 86


@pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
@pytest.mark.filterwarnings("error:.*one fold at a time")
@pytest.mark.parametrize("name", ["stacked-gp", "panel-4"])
@pytest.mark.parametrize("kind", KINDS)
def test_numbers_and_survival_on_the_gpu_agree_with_the_cpu(kind, name):
    X, y = draw(kind)

    def predictions(device):
        model = make_model(name, kind=kind, device=device)
        swept = cross_validate(model, X, y, cv=3, groups=np.arange(60) // 2, progress=False)
        return swept.held_out(swept.models[0]).scores, model.fit(X, y).predict(X)

    for on_gpu, on_cpu in zip(predictions("gpu"), predictions("cpu"), strict=True):
        assert len(on_gpu) == 60
        assert_allclose(on_gpu, on_cpu, rtol=1e-3, atol=2e-3)
