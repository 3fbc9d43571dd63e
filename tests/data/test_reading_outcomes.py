"""Responses, times and events as people save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from studies import COUNTS, IDS, SHEET, assert_holds, for_r, save, warned

from vbgp_jax.data import read_dataset, read_features, survival_outcome, write_example

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

MONTHS = [12.5, 3, 60, 0, 41.25, 7, 18, 60, 33, 25.5, 2, 48]
DIED = [1, 1, 0, 1, 0, 1, 0, 0, 1, 1, 1, 0]
OUTCOMES = pd.DataFrame({"months": MONTHS, "died": DIED}, SHEET.index)
Y = survival_outcome(DIED, MONTHS)
SURVIVAL = {"time": "months", "event": "died"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("table.csv", COUNTS)


def read(options=SURVIVAL, **columns):
    sheet = save("sheet.csv", OUTCOMES.assign(**columns).iloc[::-1])
    return read_dataset("table.csv", samples=sheet, **options)


def coded(event, censored):
    return [event if died else censored for died in DIED]


def with_first(cell, rest=MONTHS):
    return [cell, *rest[1:]]


def separate(name, write):
    write(OUTCOMES.iloc[::-1], name)
    return {"path": "table.csv", "samples": name}


def alone(name, write):
    write(OUTCOMES.join(COUNTS.T), name)
    return {"path": name}


def as_long(frame, name):
    frame.reset_index().melt(["sample", "months", "died"], var_name="gene").to_csv(
        name, index=False
    )


def as_geo(frame, name):
    rows = [["!Sample_geo_accession", *IDS]]
    rows += [["!Sample_characteristics_ch1", *(f"{k}: {v}" for v in frame[k])] for k in OUTCOMES]
    table = COUNTS.rename_axis("ID_REF").to_csv(sep="\t")
    head = "".join("\t".join(row) + "\n" for row in rows)
    save(name, f"{head}!series_matrix_table_begin\n{table}!series_matrix_table_end\n")


def as_gct(frame, name):
    save(name, "#1.3\n40\t12\t0\t2\n" + frame.T.rename_axis("id").to_csv(sep="\t"))


def as_h5ad(frame, name):
    anndata = pytest.importorskip("anndata")
    names = [pd.Index(own, dtype=object) for own in (IDS, list(COUNTS.index))]
    obs, var = OUTCOMES.astype({"died": bool}).set_axis(names[0]), pd.DataFrame(index=names[1])
    anndata.AnnData(COUNTS.T.to_numpy(), obs, var).write_h5ad(name)


LAYOUTS = {
    "sheet": lambda: separate("s.csv", pd.DataFrame.to_csv),
    "German": lambda: separate("s.csv", lambda f, n: f.to_csv(n, sep=";", decimal=",")),
    "quoted commas": lambda: separate("s.csv", lambda f, n: f.to_csv(n, decimal=",")),
    "sideways": lambda: separate("s.csv", lambda f, n: f.T.to_csv(n)),
    "workbook": lambda: separate("s.xlsx", lambda f, n: f.astype({"died": bool}).to_excel(n)),
    "parquet": lambda: separate("s.parquet", lambda f, n: f.astype({"died": bool}).to_parquet(n)),
    "rds": lambda: separate("s.rds", lambda f, n: rdata.write_rds(n, for_r(f))),
    "columns": lambda: alone("t.csv", pd.DataFrame.to_csv),
    "last columns": lambda: alone("t.csv", lambda f, n: COUNTS.T.join(OUTCOMES).to_csv(n)),
    "rows": lambda: alone("t.csv", lambda f, n: f.T.to_csv(n)),
    "long": lambda: alone("t.csv", as_long) | {"long": "sample,gene,value"},
    "GEO": lambda: alone("t.txt", as_geo),
    "GEO as a sheet": lambda: {"path": "table.csv", "samples": alone("t.txt", as_geo)["path"]},
    "GCT": lambda: alone("t.gct", as_gct),
    "h5ad": lambda: alone("t.h5ad", as_h5ad),
    "in both files": lambda: separate("s.csv", pd.DataFrame.to_csv) | LAYOUTS["rows"](),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_outcome_and_keeps_it_from_the_features(layout):
    files = LAYOUTS[layout]()
    data, warning = warned(read_dataset, **files, **SURVIVAL)
    assert bool(warning) == (layout == "in both files")
    assert (data.kind, data.outcome_name, data.y.tolist()) == ("survival", "months", Y.tolist())
    assert_holds(data)
    event = f"died={data.samples['died'].iloc[0]}"
    assert_array_equal(read_features(features=data, **files, time="months", event=event).y, Y)
    data, _ = warned(read_dataset, **files, response="months")
    assert (data.kind, data.y.tolist(), "months" in data.X) == ("numbers", MONTHS, False)


@settings(max_examples=15)
@given(st.lists(st.floats(-1e9, 1e9), min_size=12, max_size=12, unique=True), st.booleans())
def test_any_response_is_read_to_the_bit(values, is_german):
    marks = {"sep": ";", "decimal": ","} if is_german else {}
    OUTCOMES.assign(months=values).to_csv("any.csv", **marks)
    data, _ = warned(read_dataset, "table.csv", samples="any.csv", response="months")
    assert data.y.tolist() == values


@pytest.mark.parametrize("form", ["{} months", "{}mo", "os (months): {}", " {:.2f}", "{:.3e}"])
def test_a_unit_or_a_key_in_every_cell_falls_away(form):
    assert_array_equal(read(months=[form.format(months) for months in MONTHS]).y, Y)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        *((cell, "limit or a range") for cell in ("<5", ">60", "24+", "12-24", "≥ 3")),
        *((cell, "is a date") for cell in ("2021-03-04", "4/3/21", "04.03.2021", "12-May")),
        ("2 years", "mixes units"),
        ("-3", "negative.*`missing`"),
        ("inf", "not a number"),
        ("lost", "not a number.*`missing`"),
        ("12,5", "decimal"),
    ],
)
def test_a_time_that_is_no_plain_number_is_refused(cell, cause):
    with pytest.raises(ValueError, match=cause) as error:
        read(months=with_first(cell))
    assert repr(cell) in str(error.value)


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({"time": "months"}, {}, "needs the `event`"),
        ({"event": "died"}, {}, "needs the `time`"),
        ({"label": "died", "response": "months"}, {}, "two outcomes"),
        ({"response": "months", **SURVIVAL}, {}, "two outcomes"),
        ({"response": "months", "classes": "3"}, {}, "only with the `label`"),
        ({"time": "died", "event": "months"}, {}, "swapped"),
        ({"time": "died", "event": "died"}, {}, "same column"),
        ({"time": "months", "event": "dead=1"}, {}, "no column 'dead'.*'died'"),
        ({**SURVIVAL, "covariates": "died"}, {}, "'died' is the event"),
        ({**SURVIVAL, "covariates": "Months"}, {}, "'months' is the time"),
        ({"response": "months", "batch": "months"}, {}, "'months' is the response"),
        ({"response": "months"}, {"months": 4}, "is 4 for every sample"),
        ({"response": "months"}, {"months": coded("a", "b")}, "use the `label`"),
        ({"response": "months"}, {"months": coded("age: 3", "bmi: 20")}, "mixes 'bmi', 'age'"),
        (SURVIVAL, {"died": 0}, "no events"),
        (SURVIVAL, {"died": coded(1, "")}, "marks no sample as censored"),
        (SURVIVAL, {"months": np.where(DIED, MONTHS, np.nan)}, "5 of the 5 censored"),
        (SURVIVAL, {"months": np.where(DIED, MONTHS, 0)}, "5 of the 5 censored"),
        (SURVIVAL, {"months": np.arange(12) + 20210301}, "is a date"),
        (SURVIVAL, {"months": [0, 1] * 6}, "only 0 and 1"),
    ],
)
def test_a_mistake_is_named(options, columns, message):
    with pytest.raises(ValueError, match=message):
        read(options, **columns)


@pytest.mark.parametrize(
    ("title", "event", "censored"),
    [
        ("status", "1.0", "0.0"),
        ("disease-free survival event", "TRUE", "FALSE"),
        ("Vital Status", "1:DECEASED", "0:LIVING"),
        ("DFS_STATUS", "1:Recurred/Progressed", "0:DiseaseFree"),
        ("indicator", "event", "censored"),
        ("characteristics", "os event: 1", "os event: 0"),
    ],
)
def test_a_certain_coding_needs_no_value(title, event, censored):
    data = read({"time": "months", "event": title}, **{title: coded(event, censored)})
    assert_array_equal(data.y, Y)


OPPOSITES = "censored", "CNSR", "isAlive", "survived", "relapse_free", "vital_status", "survival"


@pytest.mark.parametrize(
    ("title", "event", "censored"),
    [
        *((title, "0", "1") for title in OPPOSITES),
        ("status", "2", "1"),
        ("status", "dead", "alive"),
        ("status", "0:dead", "1:alive"),
        ("status", "recurrence", "no recurrence"),
        ("status", "uncensored", "censored"),
        ("status", "dead, of disease", "dead, of other causes"),
        ("status (0=dead)", "0", "1"),
    ],
)
def test_any_other_is_refused_until_the_event_is_named(title, event, censored):
    columns = {title: coded(event, censored)}
    with pytest.raises(ValueError, match="--event") as error:
        read({"time": "months", "event": title}, **columns)
    assert f"{title}={event}" in str(error.value)
    assert_array_equal(read({"time": "months", "event": f"{title}={event}"}, **columns).y, Y)


@pytest.mark.parametrize(("mark", "decimal"), [".,", ",."])
def test_thousands_are_not_taken_for_decimals(mark, decimal):
    days = [930, *range(1051, 4000, 270)]
    cells = [f"{n:,}".replace(",", mark) for n in days]
    with pytest.raises(ValueError, match="thousands separator"):
        read(months=cells)
    assert read({**SURVIVAL, "decimal": decimal}, months=cells).y["time"].tolist() == days


def test_several_codes():
    codes = with_first(2, DIED)
    with pytest.raises(ValueError, match="not certain"):
        read(died=codes)
    assert_array_equal(read({"time": "months", "event": "died=1,2"}, died=codes).y, Y)
    data, warning = warned(read, {"time": "months", "event": "died=1"}, died=codes)
    assert data.y["event"].tolist() == with_first(0, DIED)
    assert "'0', '2' (6 samples) as censored" in warning
    for value in "3", "1,3", "":
        with pytest.raises(ValueError, match="No sample has"):
            read({"time": "months", "event": f"died={value}"}, died=codes)


@pytest.mark.parametrize("stray", ["daed", "ded", "deceased", "dead?", "Died of disease"])
def test_a_stray_spelling_is_not_censored(stray):
    cells = with_first(stray, coded("dead", "alive"))
    with pytest.raises(ValueError, match="may mean the same as 'dead'"):
        read({"time": "months", "event": "died=dead"}, died=cells)
    assert_array_equal(read({"time": "months", "event": f"died=dead,{stray}"}, died=cells).y, Y)


def test_letter_case_makes_no_other_value():
    cells = with_first("DEAD", coded("Dead", "Alive"))
    data, _ = warned(read, {"time": "months", "event": "died=dead"}, died=cells)
    assert_array_equal(data.y, Y)


@pytest.mark.parametrize("gap", ["", "NA", "[Not Available]", "-999"])
def test_samples_without_an_outcome_are_left_out_or_marked(gap):
    columns = {"months": with_first(gap), "died": [*DIED[:-1], gap]}
    data, warning = warned(read, {**SURVIVAL, "missing": "-999"}, **columns)
    assert_array_equal(data.y, Y[1:-1])
    assert list(data.X.index) == IDS[1:-1]
    assert "2 samples with no 'months' or no 'died': 'S12', 'S01'" in warning
    options = {"samples": "sheet.csv", "allow_unlabelled": True}
    y = read_features("table.csv", data, **options, **SURVIVAL).y
    assert_array_equal(y["time"], [np.nan, *MONTHS[1:-1], np.nan])
    assert y["event"].tolist() == [0, *DIED[1:]]
    y = read_features("table.csv", data, **options, response="months").y
    assert_array_equal(y, with_first(np.nan))


def test_a_likely_code_for_a_gap_is_pointed_out():
    _, warning = warned(read, {"response": "months"}, months=with_first(-999))
    assert "is -999 for 'S01'" in warning


def test_a_copy_of_the_time_is_pointed_out():
    _, warning = warned(read, {**SURVIVAL, "covariates": "days"}, days=np.multiply(MONTHS, 30))
    assert "'days' follow the time" in warning


@pytest.mark.slow
def test_the_commands_point_a_numeric_label_to_the_response(vbgp):
    write_example("study")
    fit = "fit study/protein.tsv --samples study/sheet.csv --label age --out model.vbgp"
    assert "--response age" in vbgp(fit, status=1).err.splitlines()[-1]
    assert not Path("model.vbgp").exists()


def test_so_does_the_reader():
    assert "--response months" in warned(read, {"label": "months"})[1]
    with pytest.raises(ValueError, match="--response months"):
        read_dataset(**LAYOUTS["columns"](), label="months")
