import jax
import pytest
from numpy.testing import assert_allclose

from vbgp_jax import (
    PanelClassifier,
    SpikeSlabClassifier,
    StackedGPClassifier,
    VBGPClassifier,
    cross_validate,
    grid,
    make_simulation,
)

pytestmark = pytest.mark.skipif(jax.default_backend() != "gpu", reason="needs a GPU")

MODELS = {
    "sampling": VBGPClassifier(random_state=0),
    "gradient": VBGPClassifier(kernel="linear+rbf", relevance="gradient"),
    "spike-slab": SpikeSlabClassifier(),
    "stacked-gp": StackedGPClassifier(),
    "panel": PanelClassifier(),
}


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
