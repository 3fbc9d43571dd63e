"""Labels, IDs and categories as people type them, and as files declare them."""

import numpy as np
import pandas as pd
import pytest
import rdata
from numpy.testing import assert_array_equal
from studies import COUNTS, IDS, SHEET, assert_holds, for_r, save, warned

from vbgp_jax.data import read_dataset, read_features

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LABELS = SHEET["dx"].tolist()
CLINICS = [1, 2, 3] * 4
CODED = SHEET[["dx"]].assign(clinic=CLINICS, dose=CLINICS[::-1])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("table.csv", COUNTS)


def read(sheet=SHEET, **options):
    return read_dataset("table.csv", samples=save("sheet.csv", sheet), label="dx", **options)


@pytest.mark.parametrize(
    "mark",
    [
        *("nan", "NaN", "n/a", "N.A.", "null", "-", "'--", "?", "Unknown", "missing"),
        *("not collected", "Not Provided", "restricted access", "missing: control sample"),
        *(
            "[Not Available]",
            "not_applicable",
            "NotApplicable",
            "Not specified",
            "<missing>",
            "#N/A",
        ),
    ],
)
def test_a_mark_for_no_value_is_no_class_unless_it_is_asked_for(mark):
    sheet = SHEET.assign(dx=[mark] * 2 + LABELS[2:], age=[mark, *range(11)], sex=[*"FMF", mark] * 3)
    data, warning = warned(read, sheet, covariates="age,sex")
    assert (data.y.tolist(), "'S01', 'S02'" in warning) == (LABELS[2:], True)
    assert data.covariates == ["age", "sex=F", "sex=M"]
    assert read(sheet, classes=[mark, "ill"]).y.tolist() == [mark] * 2 + ["ill"] * 5


@pytest.mark.parametrize(
    "labels",
    [
        ["+", "-"],
        ["ER+", "ER-"],
        ["None", "ND"],
        ["NAT", "Null"],
        ["AA", "aa"],
        ["AA", "Aa", "aa"],
        ["day 1", "day -1"],
        ["[a]", "b"],
    ],
    ids=" ".join,
)
def test_real_classes_stay_apart(labels):
    labels = labels * (12 // len(labels))
    assert read(SHEET.assign(dx=labels)).y.tolist() == labels


@pytest.mark.parametrize(
    "typed", ["Not ill", "NOT ILL", "not  ill", "not-ill", "not_ill", "not ill.", "ｎｏｔ ill"]
)
def test_one_class_typed_in_two_ways(typed):
    labels = ["ill", "not ill"] * 6
    sheet = SHEET.assign(dx=[*labels[:-1], typed])
    for order in (sheet, sheet[::-1]):
        data, warning = warned(read, order)
        assert (data.y.tolist(), f"'{typed}'" in warning) == (labels, True)
    assert set(warned(read, sheet, classes=["ill", typed])[0].y) == {"ill", typed}
    assert len(set(read(sheet, classes=["ill", "not ill", typed]).y)) == 3


def test_a_cohort_gets_the_models_spelling():
    data = read(covariates="sex")
    sheet = save("new.csv", SHEET.assign(dx=SHEET["dx"].str.upper(), sex=SHEET["sex"].str.lower()))
    cohort, _ = warned(read_features, "table.csv", data, samples=sheet, label="dx")
    pd.testing.assert_frame_equal(cohort.X, data.X)
    assert cohort.y.tolist() == LABELS


def test_a_models_class_is_never_a_gap():
    data = read(SHEET.replace("well", "unknown"), classes="ill,unknown")
    assert_array_equal(read_features("table.csv", data, samples="sheet.csv", label="dx").y, data.y)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("n_changed", [1, 12])
def test_ids_may_differ_in_letter_case(n_changed, transpose):
    save("table.csv", COUNTS.T if transpose else COUNTS)
    data = read(SHEET.rename({id: id.lower() for id in IDS[:n_changed]})[::-1])
    assert_holds(data)
    assert data.y.tolist() == LABELS
    assert_holds(read_features("table.csv", data, samples="sheet.csv"))


def test_ids_that_only_their_letter_case_tells_apart():
    save("table.csv", COUNTS.rename(columns={"S01": "Ab", "S02": "aB"}))
    assert read(SHEET.rename({"S01": "aB", "S02": "Ab"})).y.tolist()[:2] == ["well", "ill"]
    with pytest.raises(ValueError, match="lacks: 'ab'"):
        read(SHEET.rename({"S01": "ab"}).drop("S02"))


def with_types(types):
    head, *rows = CODED.to_csv(sep="\t").splitlines(keepends=True)
    return "".join([head, types, *rows] if "q2" in types else [types, head, *rows])


def write_h5ad(frame):
    anndata = pytest.importorskip("anndata")
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(COUNTS.T.to_numpy(), frame, COUNTS[[]]).write_h5ad("sheet")


FACTORS = CODED.assign(clinic=pd.Categorical(map(str, CLINICS), pd.Index([*"123"], object)))
DECLARED = {
    "Parquet, numbers": lambda: CODED.astype({"clinic": "category"}).to_parquet("sheet"),
    "Parquet, text": lambda: CODED.astype({"clinic": str}).to_parquet("sheet"),
    "h5ad": lambda: write_h5ad(CODED.astype({"clinic": "category"})),
    "R": lambda: rdata.write_rds("sheet", for_r(CODED).assign(clinic=FACTORS["clinic"].array)),
    "QIIME 2": lambda: save("sheet", with_types("#q2:types\tcategorical\tCategorical\tnumeric\n")),
    "cBioPortal": lambda: save("sheet", with_types("#STRING\tSTRING\tSTRING\tNUMBER\n")),
}


@pytest.mark.parametrize("kind", DECLARED)
def test_declared_categories_are_not_one_number(kind):
    DECLARED[kind]()
    data = read_dataset("table.csv", samples="sheet", label="dx", covariates="clinic,dose")
    assert data.covariates == ["clinic=1", "clinic=2", "clinic=3", "dose"]
    assert_array_equal(data.X[data.covariates[:3]], np.eye(3)[np.array(CLINICS) - 1])
    assert data.samples["clinic"].tolist() == list(map(str, CLINICS))
    cohort = read_features("table.csv", data, samples=save("plain.csv", CODED))
    pd.testing.assert_frame_equal(cohort.X, data.X)


def test_a_gap_leaves_declared_text_as_categories():
    CODED.assign(clinic=["unknown", *map(str, CLINICS[1:])]).to_parquet("sheet")
    data = read_dataset("table.csv", samples="sheet", label="dx", covariates="clinic")
    assert data.covariates == ["clinic=1", "clinic=2", "clinic=3"]


def test_a_declared_category_is_no_feature_unless_most_are():
    FACTORS[["dx", "clinic"]].join(COUNTS.T).to_parquet("a.parquet")
    assert_holds(read_dataset("a.parquet", label="dx"))
    genotypes = (COUNTS % 3).astype(int)
    for kind in ("category", str):
        SHEET[["dx"]].join(genotypes.T.astype(kind)).to_parquet("a.parquet")
        assert_holds(read_dataset("a.parquet", label="dx"), genotypes.astype(float))


def test_qiime_rows_may_be_short():
    rows = [f"{id}\t{dx}" + "\tthawed" * (id == "S05") for id, dx in SHEET["dx"].items()]
    for head in ("#SampleID\tdx\tremark", "id\tdx\tremark\n#q2:types\tcategorical"):
        data = read("\n".join([head, "# a comment", *rows]))
        assert (data.y.tolist(), data.samples["remark"].count()) == (LABELS, 1)
    with pytest.raises(ValueError, match="row 2 has 2 cells"):
        read("\n".join(["tube\tdx\tremark", *rows]))


def test_the_factors_of_mwtab():
    factors = {
        id: f"Diagnosis:{dx} | Time:{n % 3}" for n, (id, dx) in enumerate(SHEET["dx"].items())
    }
    listed = (
        f"SUBJECT_SAMPLE_FACTORS   \tp{n // 2}\t{id}\t{factors[id]}\tAge={40 + n}; File=a.raw\n"
        for n, id in reversed(list(enumerate(IDS)))
    )
    table = COUNTS.rename_axis("Samples").to_csv(sep="\t")
    text = f"#METABOLOMICS WORKBENCH\n{''.join(listed)}MS_DATA_START\n{table}MS_DATA_END\n#END\n"
    data = read_dataset(save("a.txt", text), label="Diagnosis", group="Subject")
    assert_holds(data)
    assert (data.y.tolist(), len(set(data.groups))) == (LABELS, 6)
    assert data.samples["Age"].tolist() == list(range(40, 52))
    assert read_dataset("a.txt", label="Factors").y.tolist() == list(factors.values())
