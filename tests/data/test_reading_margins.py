"""Annotated tables: a block of numbers, with margins about the samples and about the features."""

from itertools import product, zip_longest

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from studies import COUNTS, IDS, SHEET, assert_holds, save, warned

from vbgp_jax.data import read_dataset, read_features

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LABELS = SHEET["dx"].tolist()
GENES = list(COUNTS.index)
PAIRS = [n // 2 for n in range(12)]
ABOUT_SAMPLES = {"Class": LABELS, "Type": ["Sample"] * 12, "Order": range(12, 0, -1), "Pair": PAIRS}
ABOUT_FEATURES = {
    "Number": range(40),
    "Mass": np.linspace(80.5, 700.25, 40).round(3),
    "Name": GENES,
    "Pathway": ["lipid", "sugar"] * 20,
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("sheet.csv", SHEET[["dx"]])


def above(samples, width):
    """Rows about the samples, each with its title over the last of `width` columns."""
    return [[*[""] * (width - 1), title, *cells] for title, cells in samples.items()]


def body(features):
    return [[*side, *row] for *side, row in zip(*features.values(), COUNTS.values, strict=True)]


def annotated(samples=ABOUT_SAMPLES, features=ABOUT_FEATURES, last=IDS):
    return [*above(samples, len(features)), [*features, *last], *body(features)]


def write(rows, name="table.tsv", *, transpose=False):
    columns = pd.DataFrame(zip_longest(*rows, fillvalue=""), dtype=object)
    frame = columns if transpose else columns.T
    if name.endswith("xlsx"):
        frame.to_excel(name, header=False, index=False)
    else:
        frame.to_csv(name, sep="\t" if name.endswith("tsv") else ",", header=False, index=False)
    return name


WITH_IDS = {"Sample name": IDS, **ABOUT_SAMPLES}
LAYOUTS = {
    "IDs beside the titles": annotated(),
    "IDs on top": annotated(WITH_IDS, last=["Study A"] * 12),
    "IDs on top, and codes beside the titles": annotated(WITH_IDS, last=[1, 2] * 6),
    "nothing beside the titles": annotated(WITH_IDS, last=[]),
    "a side that ends in numbers": annotated(
        features={**ABOUT_FEATURES, "Time": np.arange(40) / 8}
    ),
    "a side that ends in blanks": annotated(features={**ABOUT_FEATURES, "": [""] * 40}),
    "titles first": [[*ABOUT_FEATURES, *IDS], *above(ABOUT_SAMPLES, 4), *body(ABOUT_FEATURES)],
    "titles at the left": [
        *([title, "", "", "", *cells] for title, cells in WITH_IDS.items()),
        list(ABOUT_FEATURES),
        *body(ABOUT_FEATURES),
    ],
    "away from the edges": [["A study"], [], *(["", *row] for row in annotated())][1:],
    "under a heading": [["Results", "final"], *annotated()],
}


@pytest.mark.parametrize("name", ["table.tsv", "table.xlsx"])
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_margins_become_the_annotation(layout, transpose, name):
    rows = LAYOUTS[layout][transpose and layout == "under a heading" :]
    path = write(rows, name, transpose=transpose)
    data = read_dataset(path, label="Class", group="Pair")
    assert_holds(data)
    assert (data.y.tolist(), data.groups.tolist()) == (LABELS, list(map(str, PAIRS)))
    assert data.samples["Order"].tolist() == list(range(12, 0, -1))
    assert_array_equal(data.features["Mass"], ABOUT_FEATURES["Mass"])
    assert_holds(read_dataset(path, samples="sheet.csv", label="dx"))
    assert_holds(read_features(path, data))
    assert read_features(path, data, label="Class").y.tolist() == LABELS


@pytest.mark.filterwarnings("ignore::pytest.PytestWarning")
def test_no_order_of_the_margins_changes_the_values():
    @given(
        st.permutations(list(ABOUT_SAMPLES)),
        st.permutations(list(ABOUT_FEATURES)),
        st.integers(1, 4),
        st.booleans(),
    )
    def check(rows, columns, n_rows, transpose):
        samples = {title: ABOUT_SAMPLES[title] for title in rows[:n_rows]}
        layout = annotated(samples, {title: ABOUT_FEATURES[title] for title in columns})
        path = write(layout, transpose=transpose)
        assert_holds(warned(read_dataset, path, samples="sheet.csv", label="dx", id="Name")[0])

    check()


@pytest.mark.parametrize("titles", [["Name"], list(ABOUT_FEATURES)])
def test_the_side_may_follow_the_values(titles):
    rows = annotated(features={title: ABOUT_FEATURES[title] for title in titles})
    path = write([[*row[len(titles) :], *row[: len(titles)][::-1]] for row in rows])
    data, _ = warned(read_dataset, path, label="Class")
    assert_holds(data)
    assert data.y.tolist() == LABELS


@pytest.mark.parametrize("last", ["", "NA"])
def test_numbered_features_with_a_description_after_the_values(last):
    rows = ([1000 + n, *values, "an enzyme"] for n, values in enumerate(COUNTS.values))
    path = write([["Class", *LABELS, last], ["Entrez", *IDS, "About"], *rows])
    data, _ = warned(read_dataset, path, label="Class")
    assert_array_equal(data.X, COUNTS.T)
    assert data.y.tolist() == LABELS


def test_any_row_of_a_margin_may_hold_the_ids():
    codes = [f"c-{n}" for n in range(12)]
    side = ABOUT_FEATURES | {f"Note {n}": ["none"] * 40 for n in range(20)}
    path = write(annotated({"Client code": codes, **ABOUT_SAMPLES}, side))
    assert list(read_dataset(path, label="Class", id="Client code").X.index) == codes
    sheet = save("codes.csv", SHEET[["dx"]].set_axis(codes)[::-1])
    assert read_dataset(path, samples=sheet, label="dx").y.tolist() == LABELS


def test_averages_beside_the_samples_are_none():
    rows = annotated()
    means = COUNTS.T.groupby(SHEET["dx"]).mean().T.to_numpy().tolist()
    extra = [["NA", "NA"]] * 4 + [["ill", "well"], *means]
    path = write([[*row, *more] for row, more in zip(rows, extra, strict=True)])
    data, warning = warned(read_dataset, path, label="Class")
    assert_holds(data)
    assert "'ill', 'well'" in warning
    assert_holds(warned(read_features, path, data)[0])


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("n_unknown", [4, 30])
def test_peaks_are_never_averaged_for_want_of_a_name(n_unknown, transpose):
    peaks = {
        "Alignment ID": range(40),
        "Mz": ABOUT_FEATURES["Mass"],
        "Name": ["Unknown"] * n_unknown + GENES[n_unknown:],
        "Best seen in": (IDS * 4)[:40],
        "Spectrum": [f"{mass}:100 {mass + 1}:7" for mass in ABOUT_FEATURES["Mass"]],
    }
    path = write(annotated(features=peaks), transpose=transpose)
    data, warning = warned(read_dataset, path, label="Class")
    assert_array_equal(data.X, COUNTS.T)
    assert "'Alignment ID'" in warning
    by_name, warning = warned(read_dataset, path, label="Class", id="Name")
    assert_holds(by_name, COUNTS[n_unknown:])
    assert "with no name" in warning


def test_the_samples_ids_name_no_features():
    table = (
        COUNTS[:14].set_axis(pd.Index(np.arange(14) + 0.5, name="mz")).assign(best=(IDS * 2)[:14])
    )
    data, _ = warned(read_dataset, save("table.csv", table), samples="sheet.csv", label="dx")
    assert list(data.X.columns[:2]) == ["0.5", "1.5"]


def test_kinds_of_feature_are_no_names():
    with pytest.raises(ValueError, match="no column of feature names"):
        read_dataset(
            write(annotated(features={"Kind": ["a", "b"] * 20, "Mode": ["+"] * 40})), label="Class"
        )


def test_a_remark_at_the_right_is_no_sample():
    rows = [[*row, "Remarks" if n == 0 else "fine"] for n, row in enumerate(annotated())]
    assert_holds(read_dataset(write(rows), label="Class"))


def test_a_corner_with_two_titles():
    rows = annotated({"Sample name": IDS}, last=LABELS)
    rows[2:] = [[*row[:3], f"DB{n}", *row[4:]] for n, row in enumerate(rows[2:])]
    for rows[1][3] in ("Group", "Group      HMDB", "Group\nHMDB"):
        for transpose in (False, True):
            data = read_dataset(write(rows, transpose=transpose), label="Group")
            assert (data.y.tolist(), list(data.X.columns)) == (LABELS, GENES)


def test_somascan():
    aptamers = [f"{1000 + n}-{n % 7}" for n in range(40)]
    rows = [
        *above({"SeqId": aptamers, "Target": GENES, "Dilution": [20, 0.5] * 20}, 5),
        ["PlateId", "SlideId", "SampleId", "SampleGroup"],
        *(["P1", 258 + n, id, LABELS[n], "", *COUNTS[id]] for n, id in enumerate(IDS)),
        *[["P1", 300, "Buffer", "", "", *[3.5] * 40]] * 2,
    ]
    head = "^HEADER\n" + "!Setting\t{a, b, c}\n" * 120 + "^TABLE_BEGIN\n"
    path = save("a.adat", head + "".join("\t".join(map(str, row)) + "\n" for row in rows))
    data, warning = warned(read_dataset, path, label="SampleGroup")
    assert_holds(data, COUNTS.set_axis(aptamers))
    assert (data.y.tolist(), "'Buffer'" in warning) == (LABELS, True)
    assert_holds(warned(read_dataset, path, label="SampleGroup", id="Target")[0])
    assert_holds(read_features(path, data, drop="Buffer"), COUNTS.set_axis(aptamers))


@pytest.mark.parametrize("name", ["table.tsv", "table.xlsx"])
def test_perseus(name):
    rows = [
        [*IDS, "Reverse", "Depth", "Protein IDs"],
        ["#!{Type}E", *"E" * 11, "C", "N", "T"],
        [f"#!{{C:Group}}{LABELS[0]}", *LABELS[1:]],
        ["#!{C:Clinic}1", 2, 3, *[1, 2, 3] * 3],
        *([*COUNTS.loc[gene], "", 900 + n, gene] for n, gene in enumerate(GENES)),
        [*range(12), "+", 5, "P0"],
    ]
    data = read_dataset(write(rows, name), label="Group")
    assert_holds(data)
    assert data.y.tolist() == LABELS
    assert_holds(read_features(name, data))
    assert len(read_dataset(name, label="Group", covariates="Clinic").covariates) == 3


@pytest.mark.parametrize(
    "rows",
    [
        {"dx": LABELS},
        {"dx": LABELS, "site": SHEET["site"]},
        {"site": SHEET["site"], "dx": LABELS},
        {"dx": LABELS, "site": SHEET["site"], "subject_id": [1500 + n for n in PAIRS]},
    ],
    ids=lambda rows: ",".join(rows),
)
def test_rows_of_classes_and_no_ids(rows):
    path = write([*above(rows, 1), *body({"name": GENES})])
    data, warning = warned(read_dataset, path, label="dx")
    assert_holds(data, COUNTS.set_axis([f"column {n}" for n in range(2, 14)], axis=1))
    assert (data.y.tolist(), "numbered by column" in warning) == (LABELS, True)
    assert set(rows) <= set(data.samples.columns)


def test_numbered_subjects_under_the_classes():
    path = write([*above({"dx": LABELS, "subject": range(70, 82)}, 1), *body({"name": GENES})])
    assert_holds(read_dataset(path, label="dx"), COUNTS.set_axis(map(str, range(70, 82)), axis=1))


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("at_end", [False, True])
def test_numbers_among_the_samples_annotation_are_no_features(at_end, transpose):
    about = SHEET[["site", "age", "dx"]].assign(yields=[80, 100, 90] * 4, tube=["a", "b"] * 6)
    table = COUNTS.T.join(about.iloc[:, ::-1]) if at_end else about.join(COUNTS.T)
    data, warning = warned(read_dataset, save("a.csv", table.T if transpose else table), label="dx")
    assert_holds(data)
    assert "'age'" in warning
    assert_array_equal(data.samples[["age", "yields"]], about[["age", "yields"]])


@pytest.mark.parametrize("title", ["id", "Sample name", "age", "subclass"])
def test_a_row_of_numbers_whose_title_describes_samples(title):
    path = write([*above({"dx": LABELS, title: range(70, 82)}, 1), *body({"name": GENES})])
    assert_array_equal(warned(read_dataset, path, label="dx")[0].X, COUNTS.T)


def test_a_label_among_the_features_cuts_off_none():
    genes = ["".join(letters) for letters in product("ABCDEFGH", "KLMNO")]
    for table, place in (COUNTS, 3), (COUNTS.set_axis(genes), 11):
        frame = table.T
        frame.insert(place, "dx", LABELS)
        assert_holds(read_dataset(save("a.csv", frame), label="dx"), table)


def test_the_header_may_be_the_groups():
    subjects = [f"P{n}" for n in PAIRS]
    path = write([*above({"dx": LABELS, "subject": subjects}, 1), *body({"name": GENES})])
    data, _ = warned(read_dataset, path, label="dx", group="subject")
    assert data.groups.tolist() == subjects
    assert_array_equal(warned(read_features, path, data)[0].X, COUNTS.T)


def test_an_export_of_one_sample():
    data = read_dataset(write(annotated()), label="Class")
    assert_holds(read_features(write([row[:5] for row in annotated()]), data), COUNTS[["S01"]])


def test_names_with_spaces_in_a_margin():
    names = [f"{gene} methyl ester" for gene in GENES]
    side = {"Sort": range(300, 420, 3), "Biochemical": names, "Comp ID": range(30_000, 30_040)}
    assert_holds(
        read_dataset(write(annotated(features=side)), label="Class"), COUNTS.set_axis(names)
    )


@pytest.mark.parametrize("words", [["Undetermined"], ["<0.5", "<0.25"], ["OOR <", "OOR >"]])
def test_an_undetected_feature_cuts_off_no_others(words):
    table = COUNTS.astype(object)
    table.loc["G3"] = (words * 12)[:12]
    data = read_dataset(save("a.csv", table), samples="sheet.csv", label="dx")
    assert_holds(data, COUNTS.drop("G3"))


@pytest.mark.parametrize(
    "top",
    [
        [["", *["ng"] * 12], ["gene", *IDS]],
        [["", *[f"P{n}" for n in range(12)]], ["gene", *IDS]],
        [["", *IDS], ["", *LABELS]],
        [["note", "", *["thawed"] * 11], ["gene", *IDS]],
    ],
)
def test_a_row_without_a_title_takes_no_sample_for_one(top):
    path = write([*top, *body({"gene": GENES})])
    assert_array_equal(warned(read_features, path, GENES)[0].X, COUNTS.T)


def test_a_class_for_each_sample_is_refused():
    with pytest.raises(ValueError, match="'gene' gives nearly every sample a class of its own"):
        read_dataset(save("a.csv", COUNTS), label="gene")
