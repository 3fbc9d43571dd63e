"""Whatever the reader guesses, it says, and it can be told instead."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from studies import COUNTS, IDS, SHEET, assert_holds, make_counts, save, warned

from vbgp_jax.data import read_dataset, read_features

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LONG = COUNTS.reset_index().melt("gene", var_name="run", value_name="amount")
LONG = LONG.assign(dx=LONG["run"].map(SHEET["dx"]), symbol=LONG["gene"].str.lower())
RNG = np.random.default_rng(5)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("table.csv", COUNTS)
    save("sheet.csv", SHEET)


def read(table=None, sheet=None, *, index=True, **options):
    if table is not None:
        save("table.csv", table, index=index)
    if sheet is not None:
        save("sheet.csv", sheet)
    return read_dataset("table.csv", **{"samples": "sheet.csv", "label": "dx"} | options)


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        LONG.sample(frac=0.7, random_state=0),
        LONG.assign(q=RNG.random(len(LONG)), row=range(len(LONG))),
        LONG.assign(run=LONG["run"].str[1:].astype(int)),
        LONG.assign(key=LONG["run"] + LONG["gene"]),
        pd.concat([LONG, LONG]),
        LONG[LONG["gene"].isin(["G1", "G2"])],
        LONG.sample(frac=2, replace=True, random_state=0).assign(amount=RNG.random(960)),
    ],
    ids=["full", "gaps", "more columns", "numbered", "keyed", "twice", "two features", "uneven"],
)
def test_a_long_table_is_recognised(table):
    with pytest.raises(ValueError, match=r"long table.*'gene' and 'run'"):
        read(table, index=False, samples=None)
    with pytest.raises(ValueError, match="long table"):
        read_features("table.csv", table["gene"].unique())


def test_a_long_table_is_read_and_remembered():
    with pytest.raises(ValueError, match="long table"):
        read(LONG, index=False)
    for samples in ("sheet.csv", None):
        data = read(samples=samples, long="run,gene,amount")
        assert_holds(data)
        assert_array_equal(data.y, SHEET["dx"])
    assert_array_equal(data.features["symbol"], COUNTS.index.str.lower())
    assert_holds(read_features("table.csv", data))
    assert_holds(read_features(save("wide.csv", COUNTS), data))


def test_a_long_tables_gaps_and_repeats():
    data = read(pd.concat([LONG[1:], LONG[-3:]]), index=False, long=["run", "gene", "amount"])
    assert_holds(data, COUNTS.mask(np.arange(480).reshape(40, 12) == 0).loc[data.X.columns])
    with pytest.raises(ValueError, match=r"row 2 gives .* 'G0' in 'S01', and a later row another"):
        read(pd.concat([LONG, LONG[:1].assign(amount=1)]), index=False, long="run,gene,amount")


def test_visits_of_patients_are_no_long_table():
    design = {"patient": np.repeat(list("abcd"), 3), "visit": ["pre", "mid", "post"] * 4}
    table = COUNTS.T.assign(dx=SHEET["dx"], **design)
    assert read(table, index=False, samples=None, group="patient").X.shape == (12, 40)
    with pytest.raises(ValueError, match="`orientation`"):
        read(table.iloc[:, -5:], index=False, samples=None)
    assert read(samples=None, orientation="samples-in-rows").X.shape == (12, 2)


STRANGERS = {
    "N.Sequences": RNG.integers(1, 30, 40),
    "t test (p)": RNG.random(40),
    "Average": COUNTS.mean(axis=1).round(),
    "mean of ill": COUNTS.iloc[:, ::2].mean(axis=1).round(),
    "SD": COUNTS.std(axis=1),
    "log2Ratio_1v2": RNG.normal(size=40),
}


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("name", STRANGERS)
def test_what_is_no_sample_gets_no_prediction(name, transpose):
    table = COUNTS.assign(**{name: STRANGERS[name]})
    save("new.csv", table.T if transpose else table)
    for model in (read(), COUNTS.index):
        with pytest.raises(ValueError, match="unlike the samples") as refusal:
            read_features("new.csv", model)
        assert f"new.csv, '{name}' may be" in str(refusal.value)
        assert_holds(read_features("new.csv", model, drop=name))
    trained, _ = warned(read, table)
    cohort, warning = warned(read_features, "new.csv", trained)
    assert_holds(cohort)
    assert f"'{name}', as training did" in warning
    listed = save("listed.csv", pd.DataFrame(index=table.columns.rename("id")))
    assert len(read_features("new.csv", trained, samples=listed).X) == 13


def test_samples_that_training_left_out_are_still_predicted():
    table = COUNTS.join(make_counts(1, ["S13", "n_1"]))
    data, _ = warned(read, table, SHEET.assign(dx=[np.nan, *SHEET["dx"][1:]]), drop="S02")
    assert_holds(read_features("table.csv", data), table)
    assert not any(name in repr(data._schema) for name in table.columns)


@pytest.mark.parametrize("ids", [["P7"], ["Ann"], ["x-1", "x-2"], [f"run{n}" for n in range(50)]])
@pytest.mark.parametrize("change", [lambda X: X, lambda X: X * 30, np.log1p])
def test_new_samples_are_no_strangers_on_any_scale(ids, change):
    table = change(make_counts(2, ids))
    assert list(read_features(save("new.csv", table), read()).X.index) == ids


def test_a_sample_with_shuffled_values_needs_a_decision():
    with pytest.raises(ValueError, match="'S05' may be"):
        read_features(save("new.csv", COUNTS.assign(S05=COUNTS["S05"].values[::-1])), read())


@pytest.mark.parametrize("pattern", ["{}|{}.Detection Pval", "{}.Quantity|{}.Precursors"])
def test_a_second_column_for_each_sample(pattern):
    def paired(table):
        names, seconds = zip(*(pattern.format(s, s).split("|") for s in table), strict=True)
        second = pd.DataFrame(RNG.random(table.shape), table.index, seconds)
        return table.set_axis(names, axis=1).join(second), list(names)

    new, ids = paired(make_counts(3, ["S31", "S32", "S33"]))
    for model in (read(), COUNTS.index):
        with pytest.raises(ValueError, match=f"new.csv, '{new.columns[3]}'"):
            read_features(save("new.csv", new), model)
    table, names = paired(COUNTS)
    data, _ = warned(read, table, SHEET.set_axis(names))
    assert list(warned(read_features, "new.csv", data)[0].X.index) == ids


def test_cases_and_controls_may_share_their_numbers():
    table = make_counts(3, [f"{kind}_{n}" for kind in ("case", "control") for n in (1, 2, 3)])
    for model in (read(), COUNTS.index):
        assert_holds(read_features(save("new.csv", table), model), table)


def test_rows_of_text_under_the_header_are_remembered():
    table = pd.concat(
        [pd.DataFrame({"Uniprot ID": COUNTS.index.str.lower()}, COUNTS.index).T, COUNTS.T]
    )
    data, _ = warned(read, table.rename_axis("Assay"))
    assert_holds(warned(read_features, "table.csv", data)[0])


def test_the_measures_of_one_sample():
    counts = COUNTS["S01"]
    save("new.csv", pd.DataFrame({"expected_count": counts, "TPM": 1e6 * counts / counts.sum()}))
    for model in (read(), COUNTS.index):
        with pytest.raises(ValueError, match=r"'TPM'.*measures of one sample"):
            read_features("new.csv", model)
    assert list(read_features("new.csv", read(), drop="TPM").X.index) == ["expected_count"]


@pytest.mark.parametrize(
    ("title", "numbers"),
    [
        ("", np.arange(40) * 37),
        ("Unnamed: 0", RNG.permutation(900)[:40]),
        ("id", np.arange(41)[1:] * 3 // 2),
        ("Intensity", RNG.integers(10**8, 10**10, 40)),
        ("m", RNG.random(40)),
        ("p", ["<0.0001", *RNG.random(39)]),
        ("id", np.arange(40) * 37),
        ("Gene.index", np.arange(40) * 37),
    ],
)
def test_numbers_name_no_features_when_text_does(title, numbers):
    data, warning = warned(read, COUNTS.reset_index().set_axis(pd.Index(numbers, name=title)))
    assert_holds(data)
    assert title in warning
    data, warning = warned(read, COUNTS.set_axis(pd.Index(numbers, name=title)))
    assert "`id` option" in warning


def test_repeated_descriptions_do_not_displace_numbers():
    table = COUNTS.assign(about=[f"kinase {n % 30}" for n in range(40)])
    data, warning = warned(read, table.set_axis(range(7100, 7140)))
    assert (data.X.columns[-1], "`id` option" in warning) == ("7139", True)


@pytest.mark.parametrize("title", ["", "Entrez_Gene_Id"])
def test_gene_numbers_do_name_features(title):
    numbers = pd.Index([*range(7100, 7139), 100287102], name=title)
    assert read(COUNTS.reset_index().set_axis(numbers)).X.columns[0] == "7100"


@pytest.mark.parametrize(
    ("trained", "new", "cause"),
    [
        ("ENSG00000141510.16", "ENSG00000141510.18", "version"),
        ("NM_000546", "NM_000546.6", "version"),
        ("Trp53", "TRP53", "letter case"),
        ("SEPT2", "2-Sep", "dates"),
        ("MARCH1", "2024-03-01 00:00:00", "dates"),
        ("MARC1", "45352", "dates"),
        ("2310009E13", "2.31E+19", "numbers"),
        ("HLA-A", "HLA.A", "check.names"),
    ],
)
def test_names_that_nearly_match_are_shown_side_by_side(trained, new, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        read_features(save("new.csv", COUNTS.rename({"G7": new})), ["G1", trained])
    assert f"'{trained}' is there as '{new}'" in str(refusal.value)


@pytest.mark.parametrize("gap", ["#N/A", "#REF!", "#NV", "<NA>", "lost"])
def test_a_gap_is_no_class(gap):
    data, warning = warned(
        read, None, SHEET.assign(dx=[gap] * 2 + ["None", "#1"] * 5), missing="lost"
    )
    assert (set(data.y), "no label: 'S01', 'S02'" in warning) == ({"None", "#1"}, True)


def test_groups_that_differ_in_case_stay_together():
    pairs = [f"{letter}{n}" for n in range(6) for letter in "pP"]
    data, warning = warned(read, None, SHEET.assign(pair=pairs), group="pair")
    assert (len(set(data.groups)), "letter case" in warning) == (6, True)


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("X__no_feature", 900),
        ("too_low_aQual", 900),
        ("N.multimapping", 900),
        ("Gesamt", COUNTS.sum()),
        ("Site", [1] * 4 + [2] * 4 + [3] * 4),
        ("age", SHEET["age"]),
    ],
)
def test_totals_and_the_sheets_columns_are_no_features(name, values, transpose):
    table = COUNTS.T.assign(**{name: values})
    data, warning = warned(read, table if transpose else table.T)
    assert_holds(data)
    assert f"'{name}'" in warning


def test_a_gene_that_shares_its_name_with_a_column_of_the_sheet_stays():
    data, warning = warned(read, None, SHEET.assign(G3=["mutant", "wild"] * 6))
    assert_holds(data)
    assert "Kept 'G3'" in warning


def test_constants_around_the_ids_are_no_features():
    table = COUNTS.T.assign(label=0.03, id=IDS, n=90)[["label", "id", "n", *COUNTS.index]]
    data, warning = warned(read, table, index=False)
    assert_holds(data)
    assert "'label', 'n'" in warning
    assert read(COUNTS.T.assign(G0=20.0)).X.shape == (12, 40)


def test_a_sorted_age_is_kept():
    data, warning = warned(read, COUNTS.T.assign(years=range(40, 52)))
    assert ("years" in data.X, "'years' rise" in warning) == (True, True)


def test_a_gene_of_one_small_class_is_no_copy_of_the_labels():
    table = COUNTS.T.assign(G0=[0.0] * 10 + [1.0] * 2).T
    assert_holds(read(table, SHEET.assign(dx=list("aaaaabbbbbcc"))), table)


@pytest.mark.parametrize(("sep", "decimal"), [",.", ";.", ";,", "\t,"])
def test_three_decimals_are_no_thousands(sep, decimal):
    table = (COUNTS / 1000 + 1).round(3).clip(upper=9)
    table.iloc[:3, 0] = 100 if sep + decimal in (",.", ";,") else 0
    text = table.to_csv(sep=sep, decimal=decimal, float_format="%.3f")
    save("table.csv", text.replace(f"100{decimal}000", "100").replace(f"0{decimal}000", "0"))
    assert_holds(warned(read)[0], table)
    assert_holds(read(decimal=decimal), table)


def test_each_guess_can_be_overridden():
    table = "gene|A|B|C\ng1|865|5.505|810\nżg2|1.020|990|7\n"
    with open("table.csv", "wb") as file:
        file.write(table.encode("cp1250"))
    save("sheet.csv", "id,dx\nA,x\nB,y\nC,y\n")
    data = read(sep="|", decimal=".", encoding="cp1250")
    assert data.X.to_dict("list") == {"g1": [865, 5.505, 810], "żg2": [1.02, 990, 7]}
    assert "'¿g2' is misspelt, use the `encoding`" in warned(read, sep="|", decimal=".")[1]

    save("table.csv", ",a,b\na,1,2\nb,3,4\n")
    save("sheet.csv", "id,dx\na,x\nb,y\n")
    for way, values in [("rows", [[1, 2], [3, 4]]), ("columns", [[1, 3], [2, 4]])]:
        assert_array_equal(read(orientation=f"samples-in-{way}").X, values)
        assert_array_equal(read_features("table.csv", ["a", "b"], orientation=way).X, values)


@pytest.mark.parametrize(
    "option",
    [
        {"sep": ";"},
        {"sep": "two"},
        {"decimal": ";"},
        {"encoding": "klingon"},
        {"encoding": "utf-32"},
        {"orientation": "up"},
        {"orientation": "rows"},
        {"long": "a,b"},
        {"long": "a,b,c"},
    ],
    ids=str,
)
def test_an_override_that_does_not_fit_is_named(option):
    with pytest.raises(ValueError, match=f"`{next(iter(option))}`"):
        read(**option)


@pytest.mark.parametrize("classes", [["a, NOS", "b,c"], "a, NOS,b,c", ["b,c, a, NOS"]])
def test_names_may_hold_commas(classes):
    sheet = SHEET.assign(dx=["a, NOS", "b,c", "d"] * 4)
    data = read(COUNTS.rename({"G0": "1,3-BPG"}), sheet, classes=classes, drop="1,3-BPG,G1")
    assert (set(data.y), data.X.shape) == ({"a, NOS", "b,c"}, (8, 38))


def test_messages_show_names_whole_and_harmless():
    ids = [rf"D:\{'folder' * 20}\{name}.raw" for name in IDS]
    with pytest.raises(ValueError, match="lacks") as refusal:
        read(COUNTS.set_axis(ids, axis=1), SHEET.set_axis([*ids[:-2], ids[-1] + "2", "\x1b[2J"]))
    assert ids[-1] + "2" in str(refusal.value)
    assert "\x1b" not in str(refusal.value)
