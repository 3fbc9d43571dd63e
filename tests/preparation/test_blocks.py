import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from vbgp_jax import BlockPreparation, Preparation, VBGPClassifier, cross_validate
from vbgp_jax.baselines import LogisticRidge, PseudoInverseLDA, ShrinkageDA
from vbgp_jax.preparation import ScaleWarning

RNA, PROTEIN = [f"rna:{n}" for n in range(8)], [f"protein:{n}" for n in range(5)]
COVARIATES = ["age", "sex=M", "change"]
Y = np.arange(30) % 2


def make_table():
    rng = np.random.default_rng(0)
    columns = {name: rng.poisson(100, 30) for name in RNA}
    columns |= {name: rng.lognormal(12, 1, 30) * (rng.random(30) < 0.8) for name in PROTEIN}
    columns |= {"age": rng.uniform(20, 80, 30), "sex=M": np.arange(30) % 3 == 0, "change": -Y}
    table = pd.DataFrame(columns, [f"s{n}" for n in range(30)], dtype=float)
    table.loc[["s1", "s25"], ["age", "sex=M"]] = np.nan
    return table.sample(frac=1, axis=1, random_state=0)


def make_blocks(rna=RNA, protein=PROTEIN, covariates=COVARIATES):
    blocks = {
        "rna": (Preparation(method="log-cpm", top=4), rna),
        "protein": (Preparation(method="log2", missing=0, impute="half-min"), protein),
    }
    return BlockPreparation(blocks, covariates=covariates)


X = make_table()


@pytest.mark.filterwarnings("error")
def test_against_pandas():
    rna = np.log2(1 + 1e6 * X[RNA].div(X[RNA].sum(axis=1), axis=0))
    protein = X[PROTEIN].replace(0, np.nan)
    parts = [
        rna[rna[:20].var().nlargest(4).index],
        np.log2(1 + protein.fillna(protein[:20].min() / 2)),
        X[COVARIATES].fillna({"age": X["age"][:20].median(), "sex=M": X["sex=M"][:20].mean()}),
    ]
    parts[2] *= pd.concat(parts[:2], axis=1)[:20].std().median() / parts[2][:20].std()
    expected = pd.concat(parts, axis=1)
    expected = expected[X.columns[X.columns.isin(expected.columns)]]

    preparation = clone(make_blocks().set_output(transform="pandas"))
    pd.testing.assert_frame_equal(preparation.fit_transform(X[:20]), expected[:20])
    shuffled = X[20:].iloc[:, ::-1].assign(note="text")
    pd.testing.assert_frame_equal(preparation.transform(shuffled), expected[20:])
    pd.testing.assert_frame_equal(X, make_table())
    assert not hasattr(preparation.blocks["rna"][0], "support_")


@pytest.mark.parametrize(
    "classifier",
    [
        PseudoInverseLDA(),
        LogisticRidge(cv=2, random_state=0),
        pytest.param(VBGPClassifier(relevance="fixed"), marks=pytest.mark.slow),
    ],
    ids=["lda", "ridge", "vbgp"],
)
@pytest.mark.parametrize("spread", [0.01, 1])
def test_a_useless_covariate_does_no_harm_in_any_unit(classifier, spread):
    rng, y = np.random.default_rng(0), np.arange(240) % 2
    genes = spread * (rng.normal(size=(240, 100)) + np.outer(y, np.arange(100) < 20))
    age = rng.normal(5, 1, 240)

    def probabilities(table, covariates):
        blocks = BlockPreparation({"genes": (Preparation(), range(100))}, covariates=covariates)
        model = make_pipeline(blocks, clone(classifier)).fit(table[:40], y[:40])
        return model.predict_proba(table[40:])[:, 1]

    in_years, in_days = (probabilities(np.c_[genes, age * unit], [100]) for unit in (1, 365))
    np.testing.assert_allclose(in_days, in_years, atol=1e-4)
    errors = [np.mean((p > 0.5) != y[40:]) for p in (in_days, probabilities(genes, []))]
    assert errors[0] < errors[1] + 0.03


def test_an_arrays_columns_are_given_by_position():
    by_position = make_blocks(*(X.columns.get_indexer(c) for c in (RNA, PROTEIN, COVARIATES)))
    found = by_position.fit(X.to_numpy()).transform(X.to_numpy())
    np.testing.assert_array_equal(found, make_blocks().fit_transform(X))
    with pytest.raises(ValueError, match="positions from 0 to 15, not 'age'"):
        make_blocks().fit(X.to_numpy())


def test_other_columns_are_left_out_and_not_needed():
    preparation = make_blocks(covariates=()).fit(X)
    assert preparation.transform(X[RNA + PROTEIN]).shape == (30, 9)


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ("rna:2", -1, "Block 'rna': Negative values.*sample 's3', feature 'rna:2'"),
        ("protein:1", 1e30, "Block 'protein': The value 1e.30 in sample 's3', feature 'protein:1'"),
        ("age", 1e200, "sample 's3', feature 'age' is too large.*covariate"),
        ("sex=M", np.inf, "infinity in sample 's3', feature 'sex=M'"),
        ("age", "old", "covariate 'age' must hold numbers"),
    ],
)
def test_bad_values_are_refused_by_name(cell, value, message):
    bad = X.astype(object)
    bad.loc["s3", cell] = value
    for step, rows in (make_blocks().fit, bad), (make_blocks().fit(X).transform, bad[3:4]):
        with pytest.raises(ValueError, match=message):
            step(rows)


@pytest.mark.parametrize(
    ("preparation", "message"),
    [
        (make_blocks(rna=[*RNA, "age"]), "Block 'rna': .*given twice: 'age'"),
        (make_blocks(rna=["RNA:1"]), "Block 'rna': X lacks.*letter case"),
        (make_blocks(rna=[]), "Block 'rna': It has no columns"),
        (make_blocks(rna="rna:1"), "blocks must map"),
        (make_blocks(covariates="age"), "covariates must be a list"),
        (BlockPreparation({"rna": RNA}), "blocks must map"),
        (BlockPreparation({}), "no blocks and no covariates"),
    ],
)
def test_bad_settings(preparation, message):
    with pytest.raises(ValueError, match=message):
        clone(preparation).fit(X)


def test_a_warning_names_its_block():
    preparation = make_blocks().fit(X)
    with pytest.warns(ScaleWarning, match="^Block 'protein': .*another scale") as caught:
        preparation.transform(X.assign(**X[PROTEIN] * 1e4, age=X["age"] * 365))
    assert len(caught) == 1


def test_a_sweep_ranks_the_inputs_and_stores_each_setting_apart(tmp_path):
    def sweep(preparation):
        model = {"m": make_pipeline(preparation, ShrinkageDA(diagonal=True))}
        table = X.assign(change=X["change"] + X["rna:0"] / 1000)
        results = cross_validate(model, table, Y, cv=2, store=tmp_path, progress=False)
        return results, len(list(tmp_path.glob("fits/*")))

    results, n_keys = sweep(make_blocks())
    assert "change" not in results.stability().index  # It is a covariate.
    assert results.stability(top=1).index[0] == "protein:0"
    assert "<8 columns>" in results.details["models"]["m"]
    assert sweep(make_blocks(rna=pd.Index(RNA)))[1] == n_keys == 1
    assert sweep(make_blocks(rna=RNA[1:]))[1] == 2


def test_an_absent_block_can_be_kept_absent():
    table, gaps = make_table(), make_table()
    gaps.loc[["s0", "s7"], RNA] = np.nan
    keeping = make_blocks().set_params(keep_absent=True).set_output(transform="pandas")
    found = keeping.fit_transform(gaps)
    rest = clone(keeping).fit_transform(table.drop(["s0", "s7"])).filter(like="rna:")
    pd.testing.assert_frame_equal(found.filter(like="rna:").dropna(), rest)
    assert found.filter(like="protein:").notna().all(axis=None)
    pd.testing.assert_frame_equal(keeping.transform(gaps[:1]), found[:1])
    coded = keeping.transform(table.assign(**dict.fromkeys(PROTEIN, 0)))
    assert coded.filter(like="protein:").isna().all(axis=None)
    with pytest.raises(ValueError, match="No training sample has any"):
        keeping.fit(gaps.loc[["s0", "s7"]])
