"""A study's three tables: blocks, covariates, batches and annotation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from studies import COUNTS, IDS, SHEET, assert_holds, make_counts, save, warned

from vbgp_jax.data import Dataset, SamplesLeftOutWarning, read_dataset, read_features

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PROTEINS = make_counts(1, n_genes=9)
BLOCKS = {"rna": "rna.csv", "protein": "protein.csv"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("rna.csv", COUNTS)
    save("protein.csv", PROTEINS.T[::-1])
    save("sheet.csv", SHEET[::-1])


def read(path="rna.csv", **options):
    return read_dataset(path, **{"samples": "sheet.csv", "label": "dx"} | options)


def test_the_whole_sheet_and_the_annotation_are_aligned():
    symbols = COUNTS.index.str.lower()
    data = read(save("rna.csv", COUNTS.assign(symbol=symbols, block="x")), batch="site", drop="G1")
    pd.testing.assert_frame_equal(data.samples[SHEET.columns], SHEET, check_names=False)
    assert data.batches.tolist() == SHEET["site"].tolist()
    assert data.features.index.equals(data.X.columns)
    assert data.features["symbol"].tolist() == list(symbols.drop("g1"))
    assert data.features.loc["G2", ["block", "role", "block (annotation)"]].tolist() == [
        *("", "measurement", "x")
    ]


def test_a_dataset_stays_aligned_when_it_is_made_or_cut_by_hand():
    data = read(batch="site", covariates="age")
    part = replace(data, X=data.X.iloc[[5, 2], [-1, 0]], y=data.y[[5, 2]])
    assert (part.batches.tolist(), part.covariates, part.blocks) == (
        *(["B", "A"], ["age"], {"": ["G0"]}),
    )
    made = Dataset(np.zeros((2, 3)), np.array(["a", "b"]))
    assert (made.samples["label"].tolist(), len(made.features)) == (["a", "b"], 3)


def test_blocks_and_covariates_are_joined_by_id():
    data = read(BLOCKS, covariates=["age", "sex"])
    sex = pd.get_dummies(SHEET["sex"], dtype=float).mask(SHEET["sex"].isna(), axis=0)
    parts = COUNTS.T.add_prefix("rna:"), PROTEINS.T.add_prefix("protein:"), SHEET[["age"]]
    expected = pd.concat([*parts, sex.add_prefix("sex=")], axis=1)
    pd.testing.assert_frame_equal(data.X, expected, check_names=False)
    assert {name: len(columns) for name, columns in data.blocks.items()} == {
        "rna": 40,
        "protein": 9,
    }
    assert data.covariates == ["age", "sex=F", "sex=M"]
    assert data.features.loc["protein:G3"].tolist() == ["protein", "measurement", "G3"]
    assert list(data.checksums) == ["rna.csv", "protein.csv", "sheet.csv"]
    cohort = read_features(BLOCKS, data, samples="sheet.csv")
    pd.testing.assert_frame_equal(cohort.X, data.X)


@pytest.mark.filterwarnings("ignore::pytest.PytestWarning")
def test_no_order_of_the_files_changes_a_sample():
    expected = read(BLOCKS, covariates="age,sex")

    @given(*[st.permutations(IDS)] * 3)
    def check(rna, protein, sheet):
        save("rna.csv", COUNTS[rna])
        save("protein.csv", PROTEINS[protein])
        data = read(BLOCKS, samples=save("sheet.csv", SHEET.loc[sheet]), covariates="age,sex")
        pd.testing.assert_frame_equal(data.X, expected.X.loc[rna])
        pd.testing.assert_frame_equal(data.samples, expected.samples.loc[rna])
        assert_array_equal(data.y, SHEET.loc[rna, "dx"])

    check()


def test_each_block_may_have_its_own_ids():
    tubes = [f"t{n}" for n in range(12, 0, -1)]
    save("protein.csv", PROTEINS.set_axis(tubes, axis=1).sort_index(axis=1))
    data = read(BLOCKS, samples=save("sheet.csv", SHEET.assign(tube=tubes)))
    assert_array_equal(data.X[data.blocks["protein"]], PROTEINS.T)


def test_blocks_on_the_sheets_of_one_workbook():
    with pd.ExcelWriter("book.xlsx") as book:
        for name, frame in {"protein": PROTEINS, "about": SHEET, "rna": COUNTS}.items():
            frame.to_excel(book, sheet_name=name)
    data = read(dict.fromkeys(BLOCKS, "book.xlsx"), samples="book.xlsx")
    pd.testing.assert_frame_equal(data.X, read(BLOCKS).X)
    with pytest.raises(ValueError, match="name each block as its sheet"):
        read({"a": "book.xlsx", "b": "book.xlsx"})


@pytest.mark.parametrize("transpose", [False, True])
def test_the_first_table_may_describe_the_samples(transpose):
    table = SHEET.join(COUNTS.T)
    save("rna.csv", table.T if transpose else table)
    data = read(BLOCKS, samples=None, batch="site", covariates="age,sex")
    cohort = read_features(BLOCKS, data)
    save("rna.csv", COUNTS)
    expected = read(BLOCKS, batch="site", covariates="age,sex")
    for found in (data, cohort):
        pd.testing.assert_frame_equal(found.X, expected.X)
    pd.testing.assert_frame_equal(data.samples[SHEET.columns], SHEET, check_names=False)


def test_samples_that_a_block_lacks_need_a_decision():
    save("protein.csv", PROTEINS.drop(columns="S03"))
    with pytest.raises(ValueError, match=r"protein.csv lacks: 'S03'.*matched_only"):
        read(BLOCKS)
    with pytest.warns(SamplesLeftOutWarning, match="protein.csv lacks: 'S03'"):
        data = read(BLOCKS, matched_only=True)
    assert list(data.X.index) == list(data.samples.index) == [s for s in IDS if s != "S03"]


def test_matched_only_says_why_an_id_nearly_matched():
    save("sheet.csv", SHEET.rename({"S03": "S-03"}))
    assert "'S-03' is there as 'S03'" in warned(read, matched_only=True)[1]


def test_numbers_that_mark_gaps_spare_the_sheets_codes():
    save("sheet.csv", SHEET.assign(dx=[0, 1] * 6, smoker=[0, 0, 1] * 4).fillna({"age": -999}))
    data = read(covariates="age,smoker", missing=[0, -999])
    assert_array_equal(data.X[["age", "smoker"]].T, [SHEET["age"], [0, 0, 1] * 4])
    assert len(data.y) == 12


def test_a_number_that_marks_gaps_is_no_class():
    save("sheet.csv", SHEET.assign(dx=["-1.0"] * 2 + ["0.0", "1.0"] * 5))
    assert set(warned(read, missing=-1)[0].y) == {"0.0", "1.0"}
    save("sheet.csv", SHEET.assign(dx=[-1, 1] * 6))
    assert set(read(missing=-1).y) == {"-1", "1"}


def test_each_block_may_be_read_in_its_own_way():
    expected = read(BLOCKS).X
    save("protein.csv", PROTEINS.T, sep="|")
    data = read(BLOCKS, sep={"protein": "|"}, orientation={"rna": "columns", "protein": "rows"})
    pd.testing.assert_frame_equal(data.X, expected)


def test_a_covariates_title_may_differ_in_letter_case():
    save("sheet.csv", SHEET.rename(columns=str.upper))
    assert read(covariates="age").features.loc["age", "feature"] == "AGE"


def test_a_covariate_with_decimal_commas():
    save("sheet.csv", SHEET.assign(age=SHEET["age"] / 8), sep=";", decimal=",")
    assert_array_equal(read(covariates="age").X["age"], SHEET["age"] / 8)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"covariates": "dx"}, "is the label"),
        ({}, {"covariates": "agee"}, "`covariates` option. Did you mean 'age'"),
        ({}, {"covariates": "sample"}, "12 categories"),
        ({"age": np.nan}, {"covariates": "age"}, "No sample has a value"),
        ({"age": [*range(40, 51), ">89"]}, {"covariates": "age"}, "of 'S12' is '>89'"),
        ({"age": [f"{n},250" for n in range(1, 13)]}, {"covariates": "age"}, "thousands"),
        ({}, {"path": BLOCKS, "sep": {"dna": ";"}}, "'dna', which is not a block"),
        ({}, {"batch": "sex"}, "no batch for 'S04'"),
        ({}, {"path": {"a:b": "rna.csv"}}, "no colon"),
        ({}, {"path": BLOCKS, "drop": "G99"}, "'G99' for the `drop` option"),
    ],
)
def test_mistakes_are_named(change, options, message):
    save("sheet.csv", SHEET.assign(**change))
    with pytest.raises(ValueError, match=message):
        read(**options)


def test_a_feature_is_dropped_from_one_block_or_from_all():
    columns = read(BLOCKS, drop="rna:G1,G2").X.columns
    assert [c for c in columns if c[-3:] in (":G1", ":G2")] == ["protein:G1"]


def test_a_cohorts_blocks_and_covariates_must_be_the_models():
    data = read(BLOCKS, covariates="sex")
    for path, sheet, message in [
        ("rna.csv", SHEET, "needs the blocks 'rna', 'protein'"),
        (BLOCKS, SHEET.drop(columns="sex"), "needs the covariate 'sex'"),
        (BLOCKS, SHEET.replace("F", "(F)"), "F.' is there as 'F'"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_features(path, data, samples=save("new.csv", sheet))
    alone = read_features(BLOCKS, data, samples=save("new.csv", SHEET.assign(sex="M")))
    assert alone.X[data.covariates].drop_duplicates().to_numpy().tolist() == [[0, 1]]


def test_one_block_is_a_table_with_a_name():
    assert_holds(read({"rna": "rna.csv"}), COUNTS.add_prefix("rna:", axis=0))


def test_real_studies(test_data):
    folders = sorted((test_data / "studies").iterdir())
    assert len(folders) == 6
    for folder in folders:
        sheet = pd.read_csv(folder / "samples.csv", index_col=0, dtype={"batch": str})
        blocks = {path.name.split(".")[0]: path for path in sorted(folder.glob("*.gz"))}
        covariates = sheet.columns.drop(["label", "batch"], errors="ignore")
        batch = "batch" if "batch" in sheet else None
        options = {"label": "label", "batch": batch, "covariates": covariates}
        data, _ = warned(read, blocks, samples=folder / "samples.csv", **options)
        pd.testing.assert_frame_equal(data.samples[sheet.columns], sheet, check_names=False)
        assert set(data.features.loc[data.covariates, "feature"]) == set(covariates)
        for block, path in blocks.items():
            expected = pd.read_csv(path, index_col=0).T.loc[sheet.index]
            assert_array_equal(data.X[data.blocks[block]], expected)
