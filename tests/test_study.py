import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread
from numpy.testing import assert_array_equal

from vbgp_jax import Dataset, make_simulation, study
from vbgp_jax.baselines import PAM
from vbgp_jax.cli import main


def reproduce(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["reproduce", *map(str, arguments)])
    return stop.value.code


@pytest.mark.slow
def test_the_simulation_is_the_default_and_covers_every_method(tmp_path, capsys):
    assert reproduce("--out", tmp_path, "--repeats", 2, "--literal", "--seed", 5) == 0
    errors = pd.read_csv(tmp_path / "simulation.csv").set_index(["model", "repeat"])["error"]
    assert len(errors) == 8 * 2
    assert errors.min() > 0.19  # The Bayes error of the literal design is 22.7%.
    train, test = make_simulation(alternating=False, random_state=6)
    assert errors["pam", 1] == pytest.approx(1 - PAM().fit(train.X, train.y).score(test.X, test.y))
    assert f"{errors['pam'].mean():.1%}" in capsys.readouterr().out
    assert imread(tmp_path / "simulation.png").std() > 0


@pytest.mark.slow
def test_colon_gives_the_papers_error(tmp_path, test_data, monkeypatch):
    monkeypatch.setenv("VBGP_DATA_DIR", str(test_data / "sources"))
    assert reproduce("colon", "--out", tmp_path) == 0
    errors = pd.read_csv(tmp_path / "colon.csv").groupby("model")["error"]
    assert errors.size().to_dict() == {"slda": 20, "spike-slab": 20, "vbgp": 20}
    assert errors.mean().between(0.08, 0.2).all()


def test_raw_colon_is_unlogged_and_in_float64(monkeypatch):
    def fetch(name, raw):
        return Dataset(pd.DataFrame([[2.0**10 if raw else 10.0]]), np.array(["t"]))

    def sweep(models, X, y, cv, **_):
        raise StopIteration((models["vbgp"].dtype, X.iloc[0, 0], cv.get_n_splits()))

    monkeypatch.setattr(study, "fetch_dataset", fetch)
    monkeypatch.setattr(study, "cross_validate", sweep)
    with pytest.raises(StopIteration) as call:
        study.run_colon(raw=True)
    assert call.value.value == ("float64", 1024, 20)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--raw"], "colon"), (["colon", "--literal"], "simulation"), (["--device", "tpu"], "tpu")],
)
def test_a_mistake_is_named(tmp_path, capsys, arguments, cause):
    assert reproduce(*arguments, "--out", tmp_path) == 1
    assert cause in capsys.readouterr().err


def test_the_figure_shows_every_point():
    errors = pd.DataFrame({"model": list("bbbaa"), "error": [0.1, 0.1, 0.9, 0.2, 0.3]})
    ax = study.plot_study(errors, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["b", "a"]
    points = [line.get_ydata() for line in ax.lines if line.get_marker() == "o"]
    assert_array_equal(np.concatenate(points), errors["error"])
