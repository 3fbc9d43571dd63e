import json
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from vbgp_jax import Preparation, baselines, estimators, load_model, predict_samples, save_model
from vbgp_jax.baselines import PAM, LogisticRidge, PseudoInverseLDA
from vbgp_jax.data import read_features
from vbgp_jax.internal.archive import DamagedFileError, read_archive, write_archive
from vbgp_jax.locking.internal import unwrapped
from vbgp_jax.persistence import _files
from vbgp_jax.persistence._files import BY_SAMPLE
from vbgp_jax.persistence._upgrades import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings("ignore:Selection kept only")

FIXTURES = Path(__file__).parents[1] / "fixtures" / "models"
CURRENT = FIXTURES / f"v{FORMAT_VERSION}"
KIND = "vbgp_jax model"
maker = runpy.run_path(str(FIXTURES / "make.py"))
X, y, NEW = maker["make_data"]()
LOGGED = np.log2(X.fillna(50))


@pytest.fixture(scope="module")
def models():
    return maker["fit_models"]()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.vbgp"


def reloaded(model, path):
    save_model(model, path)
    return load_model(path)


def edit(source, target, change, version=FORMAT_VERSION):
    header, arrays = read_archive(source, KIND, FORMAT_VERSION)
    change(header)
    write_archive(target, KIND, version, header | {"version": version}, arrays)


def steps(model):
    """With the classifier itself in place of its operating point."""
    return list(map(unwrapped, model))


def fields(value):
    """The names and the ranks of what an estimator holds, without the values."""
    if hasattr(value, "_asdict"):
        return {name: fields(field) for name, field in value._asdict().items()}
    if isinstance(value, pd.DataFrame):
        return [value.index.name, *value.columns]
    return np.ndim(value), np.asarray(value).dtype.kind


def assert_same_state(copy, estimator):
    for name, value in vars(estimator).items():
        if isinstance(value, pd.DataFrame):
            pd.testing.assert_frame_equal(getattr(copy, name), value)
        elif name == "preparations_":
            for block, fitted in value.items():
                assert_same_state(copy.preparations_[block], fitted)
        elif name not in ("blocks", *BY_SAMPLE):
            np.testing.assert_equal(getattr(copy, name), value)


@pytest.mark.slow
def test_every_estimator_has_a_fixture(models):
    ours = {*estimators.__all__, *baselines.__all__, "Preparation", "BlockPreparation", "Alignment"}
    assert {type(step).__name__ for model in models.values() for step in steps(model)} == ours


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("v*/*.vbgp")), ids=lambda f: f"{f.parent.name}-{f.stem}"
)
def test_files_of_every_version_predict_as_they_did(file):
    found = maker["outputs"](load_model(file), pd.read_csv(file.with_name("new.csv")))
    expected = json.loads(file.with_suffix(".json").read_text())
    if not isinstance(expected["predict"][0], float):
        assert found["predict"] == expected.pop("predict")
    for method, values in expected.items():
        np.testing.assert_allclose(found[method], values, rtol=1e-7, atol=1e-9)


@pytest.mark.slow
def test_fitted_state_changes_only_with_the_format_version(models):
    for name, model in models.items():
        loaded = load_model(CURRENT / f"{name}.vbgp")
        for step, stored in zip(steps(model), steps(loaded), strict=True):
            now, then = (
                {k: fields(v) for k, v in vars(s).items() if k not in BY_SAMPLE}
                for s in (step, stored)
            )
            assert now == then, f"{step} needs a new format version: see persistence/_upgrades.py"
        header, _ = read_archive(CURRENT / f"{name}.vbgp", KIND, FORMAT_VERSION)
        stored = [{*step["settings"], *step.keys() & {"blocks"}} for step in header["steps"]]
        assert stored == [set(step.get_params()) for step in steps(model)]


@pytest.mark.slow
def test_a_loaded_model_is_the_saved_one(models, path):
    for model in models.values():
        loaded = reloaded(model, path)
        assert repr(loaded) == repr(model)
        assert maker["outputs"](loaded, NEW) == maker["outputs"](model, NEW)
        for step, copy in zip(steps(model), steps(loaded), strict=True):
            assert_same_state(copy, step)


@pytest.mark.slow
def test_loaded_blocks_can_be_fitted_again(models, path):
    again = clone(reloaded(models["blocks"], path)).fit(X, y == "a")
    assert maker["outputs"](again, NEW) == maker["outputs"](models["blocks"], NEW)


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("v*/pam.vbgp")), ids=lambda f: f.parent.name)
def test_files_of_every_version_refuse_an_absurd_value(file, path):
    with pytest.raises(ValueError, match="too large to be a measurement"):
        reloaded(load_model(file), path).predict(NEW.assign(gene3=1e30))


@pytest.mark.slow
def test_a_classifier_alone_and_a_preparation_alone(models, path):
    for model in models.values():
        prepared = model[0].transform(NEW)
        np.testing.assert_array_equal(reloaded(model[0], path).transform(NEW), prepared)
        loaded = reloaded(model[1], path)
        assert maker["outputs"](loaded, prepared) == maker["outputs"](model[1], prepared)


@pytest.mark.slow
def test_a_sample_alone_gets_what_it_gets_in_a_batch(models, path):
    for model in models.values():
        loaded = reloaded(model, path)
        names = "predict_proba", "decision_function", "predict"
        method = next(getattr(loaded, name) for name in names if hasattr(loaded, name))
        alone = np.concatenate([method(NEW[row : row + 1]) for row in range(len(NEW))])
        np.testing.assert_allclose(alone, method(NEW), rtol=0, atol=1e-12)


@pytest.mark.slow
def test_genes_are_matched_by_name(models, path):
    shuffled = NEW.iloc[:, ::-1].assign(other=1e9)
    found = reloaded(models["pam"], path).predict_proba(shuffled)
    np.testing.assert_array_equal(found, models["pam"].predict_proba(NEW))


@pytest.mark.parametrize("name", ["vbgp", "spike-slab"])
def test_a_model_from_a_gpu_predicts_without_one(name, path):
    source = CURRENT / f"{name}.vbgp"
    edit(source, path, lambda header: header["steps"][1]["settings"].update(device="gpu:7"))
    expected = load_model(source).predict_proba(NEW)
    np.testing.assert_array_equal(load_model(path).predict_proba(NEW), expected)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["007", "é=1"]),
        np.array(["None", "NA"], dtype=object),
        np.array([-1, 2**60]),
        np.array([0.0, 1.0], np.float32),
        np.array([False, True]),
        pd.Categorical(["low", "high"]),
        pd.array(["low", "high"], dtype="string"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_classes_keep_their_type(labels, path):
    model = PseudoInverseLDA().fit(LOGGED, labels[(y == "a").astype(int)])
    np.testing.assert_array_equal(reloaded(model, path).classes_, model.classes_, strict=True)


def test_settings_of_numpy_types_can_be_fitted_again(path):
    model = make_pipeline(
        Preparation(top=np.int64(5), missing=np.array([0, -1])),
        PAM(threshold=np.float32(0.5), random_state=np.random.RandomState(0)),
    ).fit(LOGGED, y)
    again = clone(reloaded(model, path)).fit(LOGGED, y)
    np.testing.assert_array_equal(again.predict_proba(LOGGED), model.predict_proba(LOGGED))


@pytest.mark.filterwarnings("error")
def test_a_preparation_alone_keeps_its_own_kind(path):
    assert reloaded(Preparation(kind="other").fit(LOGGED), path).kind == "other"


@pytest.mark.filterwarnings("error")
def test_a_pipeline_that_passes_on_frames(path):
    model = make_pipeline(Preparation(top=5), PAM()).set_output(transform="pandas").fit(LOGGED, y)
    np.testing.assert_array_equal(reloaded(model, path).predict(LOGGED), model.predict(LOGGED))


def test_what_cannot_be_saved_is_refused_and_the_old_file_kept(path):
    path.write_text("precious")
    subclass = type("PAM", (PAM,), {})
    for model, message in [
        (PAM(), "PAM is not fitted"),
        (make_pipeline(Preparation().fit(LOGGED), PAM()), "PAM is not fitted"),
        (make_pipeline(StandardScaler(), PAM()).fit(LOGGED, y), "cannot hold a StandardScaler"),
        (subclass().fit(LOGGED, y), "cannot hold a PAM from"),
        ("model.vbgp", "cannot hold a str"),
    ]:
        with pytest.raises(ValueError, match=message):
            save_model(model, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["precious"]


def test_damaged_files(path):
    whole = (CURRENT / "pam.vbgp").read_bytes()
    flipped = bytearray(whole)
    flipped[500] ^= 1
    for content in (b"", b"gene,S1\n", whole[: len(whole) // 2], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="is damaged"):
            load_model(path)


@pytest.mark.parametrize(
    "change",
    [
        lambda header: header["steps"].clear(),
        lambda header: header["steps"][1].update({"class": "os.system"}),
        lambda header: header["steps"][1]["state"].pop("coef_"),
        lambda header: header["steps"][1]["state"].update(predict=1),
        lambda header: header["steps"][1]["state"].update(coef_={"array": "absent"}),
        lambda header: header["steps"][0]["state"]["_scale"].update(record="Path"),
        lambda header: header["steps"][0]["state"].update(n_features_in_=10**12),
        lambda header: header["steps"][1]["state"].update(n_features_in_=10**12),
        lambda header: (state := header["steps"][1]["state"]).update(intercept_=state["coef_"]),
    ],
)
def test_a_file_can_name_only_known_classes_and_fields(change, path):
    edit(CURRENT / "pam.vbgp", path, change)
    with pytest.raises(ValueError, match="is damaged"):
        load_model(path)


@pytest.mark.parametrize(
    ("name", "field", "spoil"),
    [
        ("forest", "children", lambda children: np.where(children > 0, 0, children)),  # a circle
        ("forest", "children", lambda children: children + 10**9),
        ("forest", "children", lambda children: children.astype(float)),
        ("forest", "roots", lambda roots: np.tile(roots, 1000)),
        ("forest", "roots", lambda roots: roots[:0]),
        ("forest", "features", lambda features: features + 10),
        ("forest", "thresholds", lambda thresholds: thresholds * np.nan),
        ("forest", "shares", lambda shares: shares[:, :2]),
        ("forest", "shares", lambda shares: 2 * shares),
        ("forest", "scale_", np.zeros_like),
        ("forest", "varying_", np.logical_not),
        ("panel", "coef_", lambda coef: coef * np.nan),
        ("panel", "references_", lambda references: references + 99),
        ("ridge", "coef_", lambda coef: coef * np.nan),
        ("elastic-net", "coef_", np.transpose),
        ("elastic-net", "intercept_", lambda intercept: intercept[:1]),
    ],
)
def test_arrays_that_make_no_model_are_refused(name, field, spoil, path):
    header, arrays = read_archive(CURRENT / f"{name}.vbgp", KIND, FORMAT_VERSION)
    state = header["steps"][1]["state"]
    key = (state.get(field) or state["trees_"]["fields"][field])["array"]
    write_archive(path, KIND, FORMAT_VERSION, header, arrays | {key: spoil(arrays[key])})
    with pytest.raises(ValueError, match="is damaged"):
        load_model(path)


@pytest.mark.parametrize(
    "file",
    [
        pytest.param(file, marks=[pytest.mark.slow] * file.stem.startswith(("numbers", "survival")))
        for file in [*sorted(CURRENT.glob("*.vbgp")), FIXTURES / "v2/stacked-gp.vbgp"]
    ],
    ids=lambda f: f"{f.parent.name}-{f.stem}",
)
def test_any_array_that_is_shortened_or_nan_is_refused_or_changes_nothing(file, path):
    header, arrays = read_archive(file, KIND, FORMAT_VERSION)
    expected, n_refused = predict_samples(load_model(file), NEW), 0
    # These stand for "not measured in training", so NaN is one of their values.
    gaps = "medians_|half_minima_|covariate_fills_|keys"
    may_be_nan = re.findall(rf'"(?:{gaps})": {{"array": "(\w+)"', json.dumps(header))
    for key, array in arrays.items():
        spoilt = [np.delete(array, -1, axis) for axis, size in enumerate(array.shape) if size]
        spoilt += [array * np.nan] if array.dtype.kind == "f" and key not in may_be_nan else []
        for other in spoilt:
            write_archive(path, KIND, header["version"], header, arrays | {key: other})
            try:
                model = load_model(path)
            except DamagedFileError:
                n_refused += 1
            else:
                pd.testing.assert_frame_equal(predict_samples(model, NEW), expected)
    assert n_refused > len(arrays)


@pytest.mark.parametrize("change", [{"positive": 3}, {"cutoff": "high"}, {"shift": None}, {"x": 1}])
def test_an_operating_point_that_is_none_of_the_model_is_refused(change, path):
    edit(CURRENT / "panel.vbgp", path, lambda header: header["operating_point"].update(change))
    with pytest.raises(ValueError, match="is damaged"):
        load_model(path)


def test_inner_splits_are_not_saved(path):
    halves = np.split(np.arange(len(y)), 2)
    model = LogisticRidge(cv=[halves, halves[::-1]]).fit(LOGGED, y)
    loaded = reloaded(model, path)
    assert (loaded.cv, loaded.penalty_) == (None, model.penalty_)


@pytest.mark.filterwarnings("ignore:Left out 'LOD0")
def test_a_schema_as_version_2_writes_it_is_still_followed(path):
    ranks = dict(zip(X.columns, (X.rank(axis=1).mean() - 6.5) / 12, strict=True))
    typical = {"ranks": ranks, "low": [0.9, 1.8, 1], "high": [1, 2.1, 1], "shapes": ["0"]}
    table = {"typical": typical, "left_out": ["LOD0"], "missing": ["lost"], "long": []}
    schema = {"tables": {"": table}, "covariates": {}}
    edit(FIXTURES / "v2/pam.vbgp", path, lambda header: header.update(schema=schema), version=2)
    cohort, file = NEW.T.assign(LOD0=1), path.with_suffix(".csv")
    cohort.to_csv(file, na_rep="lost")
    np.testing.assert_array_equal(read_features(file, load_model(path)).X, NEW)
    cohort.assign(p=1e-3).to_csv(file)
    with pytest.raises(ValueError, match="'p' may be statistics"):
        read_features(file, load_model(path))


def test_a_newer_file_asks_for_an_upgrade(path):
    edit(CURRENT / "pam.vbgp", path, lambda header: None, version=FORMAT_VERSION + 1)
    with pytest.raises(ValueError, match="Upgrade vbgp_jax"):
        load_model(path)


def test_an_upgrade_applies_to_older_files_only(monkeypatch, path):
    def rename(header, arrays):
        for step in header["steps"]:
            step["name"] += "+"

    monkeypatch.setattr(_files, "UPGRADES", (*_files.UPGRADES, rename))
    monkeypatch.setattr(_files, "FORMAT_VERSION", FORMAT_VERSION + 1)
    upgraded = load_model(CURRENT / "pam.vbgp")
    assert list(reloaded(upgraded, path).named_steps) == ["preparation+", "pam+"]
