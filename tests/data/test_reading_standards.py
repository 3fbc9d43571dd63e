"""Files as other programs write them, and files that are too much."""

import datetime
import gzip
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rdata
import xlwt
from numpy.testing import assert_array_equal
from studies import COUNTS, IDS, SHEET, assert_holds, for_r, save, warned

from vbgp_jax.data import read_dataset, read_features
from vbgp_jax.data._reading import _files

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

LABELS = SHEET["dx"].tolist()
BODY = COUNTS.to_csv(sep="\t", header=False)
PAIRS = "".join(f"{name}\t{label}\n" for name, label in zip(IDS, LABELS, strict=True))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("table.csv", COUNTS)
    save("sheet.csv", SHEET)


def row(title, cells):
    return "\t".join([title, *map(str, cells)]) + "\n"


def geo(*characteristics, body=""):
    ids = [f"GSM{n}" for n in range(12)]
    rows = "".join(row("!Sample_characteristics_ch1", cells) for cells in characteristics)
    return (
        f"{row('!Sample_title', IDS)}{row('!Sample_geo_accession', ids)}{rows}"
        f"!series_matrix_table_begin\n{row('ID_REF', ids)}{body}!series_matrix_table_end\n"
    )


SHEETS = {
    "QIIME 2": f"#SampleID\tdx\n#q2:types\tcategorical\n{PAIRS}#S13\till\n",
    "cBioPortal": f"#Sample\tDx\n#Which\tWhat\n#STRING\tSTRING\n#1\t1\nSAMPLE_ID\tDX\n{PAIRS}",
    "GEO": geo([f"dx: {label}" for label in LABELS]),
    "sideways": row("sample", IDS) + row("age", range(12)) + row("dx", LABELS),
    "SIAMCAT": "#BINARY:1=ill;-1=well\n" + row(IDS[0], IDS[1:]) + row("1", ([1, -1] * 6)[1:]),
}


@pytest.mark.parametrize("kind", SHEETS)
def test_standard_sheets(kind):
    data = read_dataset("table.csv", samples=save("sheet.txt", SHEETS[kind]), label="dx")
    assert_holds(data)
    assert data.y.tolist() == LABELS
    if kind != "sideways":  # Only the label shows that a sheet lies so.
        assert_holds(read_features("table.csv", data, samples="sheet.txt"))


TABLES = {
    "LEfSe": row("dx", LABELS) + row("age", range(30, 42)) + row("id", IDS) + BODY,
    "mwTab": "#METABOLOMICS WORKBENCH\nVERSION\t1\nMS_METABOLITE_DATA_START\n"
    f"{row('Samples', IDS)}{row('dx', LABELS)}{BODY}MS_METABOLITE_DATA_END\n#END\n",
    "Perseus": row("id", IDS) + row("#!{C:Group}", [1, 2] * 6) + row("dx", LABELS) + BODY,
}


@pytest.mark.parametrize("kind", TABLES)
def test_tables_with_rows_about_their_samples(kind):
    data, _ = warned(read_dataset, save("table.txt", TABLES[kind]), label="dx")
    assert_holds(data)
    assert data.y.tolist() == LABELS


@pytest.mark.parametrize(
    ("table", "sheet"),
    [
        ("table.csv", SHEETS["cBioPortal"].replace("S01\till", "S01\t[Not Available]")),
        ("table.csv", SHEETS["GEO"].replace("dx: ill", "dx: null", 1)),
        (f"#1.3\n40\t12\t0\t1\n{row('id', IDS)}{row('dx', ['-666', *LABELS[1:]])}{BODY}", None),
    ],
    ids=["cBioPortal", "GEO", "GCT"],
)
def test_a_formats_own_gap_is_no_class(table, sheet):
    files = (table, save("sheet.txt", sheet)) if sheet else (save("a.gct", table), None)
    data, warning = warned(read_dataset, files[0], samples=files[1], label="dx")
    assert (data.y.tolist(), "no label: 'S01'" in warning) == (LABELS[1:], True)


def test_geo_keeps_untagged_and_repeated_characteristics():
    path = save(
        "geo.txt", geo(["blood"] * 12, LABELS, ["drug: a"] * 12, ["drug: b"] * 12, body=BODY)
    )
    data = read_dataset(path, label="characteristics_ch1.1")
    assert data.y.tolist() == LABELS
    assert data.samples[["drug", "drug.1"]].iloc[0].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("header", "codes", "doubt"),
    [
        ("ill well", "0 1 ", ""),
        ("ill well", "I W ", ""),
        ("well ill", "1 0 ", "GSEA"),
        ("well ill", "ILL WELL ", "GSEA"),
        ("ill well", "W I ", "differ from the names"),
    ],
)
def test_cls_codes(header, codes, doubt):
    gct = save("a.gct", f"#1.3\n40\t12\t0\t0\n{row('id', IDS)}{BODY}")
    cls = save("a.cls", f"12 2 1\n# {header}\n{codes * 6}\n")
    data, warning = warned(read_dataset, gct, samples=cls)
    assert (data.y.tolist(), bool(warning), doubt in warning) == (LABELS, bool(doubt), True)
    data, warning = warned(read_dataset, "table.csv", samples=cls)
    assert (data.y.tolist(), "has no IDs" in warning) == (LABELS, True)


def test_r_objects_and_zipped_files_are_chosen_by_name():
    dge = {"counts": for_r(COUNTS), "samples": for_r(SHEET[["dx"]])}
    rdata.write_rda("a.RData", {"dge": dge, "n": 3.0})
    with zipfile.ZipFile("a.zip", "w") as archive:
        for name in ("sheet.csv", "table.csv"):
            archive.write(name)
        archive.writestr("__MACOSX/._table.csv", b"\0")
    for path, part in [("a.RData", "dge$counts"), ("a.zip", "table.csv")]:
        assert_holds(read_dataset(path, samples=path, label="dx"))
        assert_holds(read_dataset(path, samples="sheet.csv", label="dx", sheet=part))
        with pytest.raises(ValueError, match=r"several tables.*`sheet` option"):
            read_dataset(path, samples="sheet.csv", label="dx")
    rdata.write_rds("a.rds", 3.0)
    with pytest.raises(ValueError, match="R data file with no data frame"):
        read_dataset("a.rds", label="dx")


def test_an_h5ads_raw_and_annotation():
    anndata = pytest.importorskip("anndata")
    var = pd.DataFrame({"symbol": COUNTS.index.str.lower()}, COUNTS.index)
    data = anndata.AnnData(COUNTS.T.to_numpy(), SHEET[["dx"]].copy(), var)
    data.raw = data
    with anndata.settings.override(allow_write_nullable_strings=True):
        data[:, :30].copy().write_h5ad("a.h5ad")
    read, warning = warned(read_dataset, "a.h5ad", label="dx")
    assert ".raw, of 40 features" in warning
    assert_array_equal(read.features["symbol"], var["symbol"][:30])


def test_two_sheets_with_the_label_need_a_decision():
    with pd.ExcelWriter("book.xlsx") as book:
        for name, frame in {"data": COUNTS, "old": SHEET[:6], "new": SHEET}.items():
            frame.to_excel(book, sheet_name=name)
    with pytest.raises(ValueError, match="'old', 'new' with the `samples_sheet` option"):
        read_dataset("book.xlsx", samples="book.xlsx", label="dx")
    assert_holds(read_dataset("book.xlsx", samples="book.xlsx", label="dx", samples_sheet="new"))


def workbook(edit, frame=COUNTS):
    frame.to_excel("book.xlsx", sheet_name="data")
    book = openpyxl.load_workbook("book.xlsx")
    edit(book)
    book.save("book.xlsx")
    return "book.xlsx"


def test_a_workbook_may_begin_with_an_explanation():
    def explain(book):
        book.create_sheet("Empty", 0)
        for row in (["Exported by", "the facility"], ["Version", 2]):
            (book["About"] if "About" in book else book.create_sheet("About", 0)).append(row)

    assert_holds(read_dataset(workbook(explain), samples="sheet.csv", label="dx"))


def test_a_hidden_sheet_is_read_only_by_name():
    def hide_an_old_copy(book):
        old = book.copy_worksheet(book["data"])
        old.title, old.sheet_state, old["B2"] = "old", "hidden", -1
        book.move_sheet(old, -1)

    options = {"samples": "sheet.csv", "label": "dx"}
    data, warning = warned(read_dataset, workbook(hide_an_old_copy), **options)
    assert_holds(data)
    assert "'old (hidden)'" in warning
    assert read_dataset("book.xlsx", sheet="old", **options).X.iloc[0, 0] == -1


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("=1+1", "formula with no stored value"),
        (datetime.date(1902, 2, 10), "is a date"),
        ("#DIV/0!", "#DIV/0!"),
    ],
)
def test_a_cell_that_holds_no_number(value, message):
    path = workbook(lambda book: book["data"].cell(3, 13, value))
    with pytest.raises(ValueError, match=f"sample 'S12', feature 'G1'.*{message}"):
        read_dataset(path, samples="sheet.csv", label="dx")


def test_a_label_that_is_a_formula_with_no_value():
    sheet = workbook(lambda book: book["data"].cell(2, 2, "=A1"), SHEET)
    with pytest.raises(ValueError, match="no stored value for 'S01'"):
        read_dataset("table.csv", samples=sheet, label="dx")


def test_too_many_rows_are_refused_before_any_is_parsed(monkeypatch):
    monkeypatch.setattr(_files, "decode", lambda *_: pytest.fail("decoded"))
    Path("a.csv.gz").write_bytes(gzip.compress(b"1\n" * 10**6) * 11)
    with pytest.raises(ValueError, match=r"a\.csv\.gz is over the limit of 10,000,000 rows"):
        read_dataset("a.csv.gz")


def test_a_file_too_large_to_hold_while_it_is_measured(monkeypatch):
    monkeypatch.setattr(_files, "_KEPT_BYTES", 100)
    assert_holds(read_dataset("table.csv", samples="sheet.csv", label="dx"))


def test_shared_text_counts_once_for_each_cell(monkeypatch):
    pd.DataFrame(np.full((100, 2), "x" * 1000), columns=["a", "b"]).to_parquet("a.parquet")
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    rows = '<row><c t="s"><v>0</v></c><c t="s"><v>0</v></c></row>' * 100
    kind = "application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    with zipfile.ZipFile(workbook(id)) as book, zipfile.ZipFile("a.xlsx", "w") as archive:
        parts = {name: book.read(name).decode() for name in book.namelist()}
        body = f"<sheetData>{rows}</sheetData>"
        parts["xl/worksheets/sheet1.xml"] = f"<worksheet {main}>{body}</worksheet>"
        parts["xl/sharedStrings.xml"] = f"<sst {main}><si><t>{'x' * 1000}</t></si></sst>"
        entry = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{kind}"/></Types>'
        parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace("</Types>", entry)
        for name, text in parts.items():
            archive.writestr(name, text)
    monkeypatch.setattr(_files, "MAX_BYTES", 100_000)
    for path in map(Path, ["a.xlsx", "a.parquet"]):
        assert path.stat().st_size < 50_000
        with pytest.raises(ValueError, match=f"{path} is over the size limit"):
            read_dataset(path)


R_LISTS = Path(__file__).parents[1] / "fixtures" / "r"
R_VALUES = np.arange(10, 70, 10)[:, None] + np.arange(1, 5)
R_LABELS = ["ill"] * 3 + ["well"] * 3


@pytest.mark.parametrize(
    ("name", "label"),
    [
        *((f"{name}.rds", None) for name in ("rows", "columns", "frame", "unnamed_list")),
        *((f"{name}.rds", "y") for name in ("rows", "named_factor", "named_text")),
        ("objects.RData", "y"),
    ],
)
def test_an_r_list_of_a_matrix_and_its_classes(name, label):
    data = read_dataset(R_LISTS / name, label=label)
    assert_holds(
        data,
        pd.DataFrame(
            R_VALUES.T * 1.0, *([f"{a}{n + 1}" for n in range(k)] for a, k in [("g", 4), ("s", 6)])
        ),
    )
    assert data.y.tolist() == R_LABELS
    assert_array_equal(read_features(R_LISTS / name, data).X, R_VALUES)


def test_r_lists_that_leave_a_doubt():
    for name, first in ("unnamed_matrix.rds", "V1"), ("unnamed_columns.rds", "g1"):
        data, warning = warned(read_dataset, R_LISTS / name)
        assert_array_equal(data.X, R_VALUES)
        assert (data.y.tolist(), data.X.columns[0], "order" in warning) == (R_LABELS, first, True)
    assert warned(read_dataset, R_LISTS / "gap.rds")[0].y.tolist() == R_LABELS[:5]
    with pytest.raises(ValueError, match="`orientation` option"):
        read_dataset(R_LISTS / "square.rds")
    assert_array_equal(read_dataset(R_LISTS / "square.rds", orientation="rows").X, R_VALUES[1:5])
    with pytest.raises(ValueError, match="Did you mean 'age'"):
        read_dataset(R_LISTS / "rows.rds", label="agee")


def test_real_r_lists(test_data):
    for name, shape in {"alon": (62, 2000), "sorlie": (85, 456), "gravier": (168, 2905)}.items():
        path = test_data / "sources" / f"{name}.RData"
        data, _ = warned(read_dataset, path)
        expected, _ = warned(lambda: rdata.read_rda(path)[name])  # noqa: B023
        assert data.X.shape == shape
        assert_array_equal(data.X, expected["x"])
        assert_array_equal(data.y, expected["y"])


def test_maxquants_decoys_contaminants_and_zeros():
    names = [f"LFQ intensity {id}" for id in IDS]
    table = COUNTS.mask(COUNTS < 60, 0).set_axis(names, axis=1).rename({"G9": "REV__P9"})
    flags = {"Reverse": {"G1": "+"}, "Potential contaminant": {"G2": "+", "G3": "+"}}
    path = save("proteins.txt", table.join(pd.DataFrame(flags)), sep="\t")
    data = read_dataset(path, samples=save("sheet.csv", SHEET.set_axis(names)), label="dx")
    expected = table.drop(["G1", "G2", "G3", "REV__P9"]).replace(0, np.nan)
    assert expected.isna().any(axis=None)
    assert_holds(data, expected)
    assert_holds(read_features(path, data), expected)
    # A model that was fitted to them all still gets them, as they are.
    assert_holds(read_features(path, table.index), table)


@pytest.mark.parametrize(
    ("sep", "thousands", "decimal"), [",,.", "\t,.", ";.,", "\t.,", "; ,", "\t'.", ";\u202f,"]
)
@pytest.mark.parametrize("scale", [0.5, 1000])
def test_thousands_that_leave_no_doubt(sep, thousands, decimal, scale):
    def spelt(value):
        text = f"{value:,.1f}".removesuffix(".0").replace("-", "−")
        return text.translate(str.maketrans(",.", thousands + decimal))

    table = (COUNTS - 100) * scale
    save("table.csv", table.map(spelt), sep=sep)
    assert_holds(read_dataset("table.csv", samples="sheet.csv", label="dx"), table)


def test_thousands_among_whole_numbers():
    options = {"samples": "sheet.csv", "label": "dx"}
    assert_holds(read_dataset(save("table.csv", COUNTS.map("{:,.0f}".format)), **options))
    german = COUNTS.map("{:,.0f}".format).replace(",", ".", regex=True)
    with pytest.raises(ValueError, match="`decimal` option"):
        read_dataset(save("table.csv", german, sep="\t"), **options)
    assert_holds(read_dataset("table.csv", decimal=",", **options))


def rewritten(path, *changes):
    with zipfile.ZipFile(path) as book, zipfile.ZipFile("new.xlsx", "w") as archive:
        for name in book.namelist():
            text = book.read(name).decode()
            for old, new in changes:
                text = text.replace(old, new)
            archive.writestr(name, text)
    return "new.xlsx"


def test_a_strict_workbook():
    old, new = "http://schemas.openxmlformats.org", "http://purl.oclc.org/ooxml"
    path = rewritten(
        workbook(id),
        (f"{old}/spreadsheetml/2006/main", f"{new}/spreadsheetml/main"),
        (f"{old}/officeDocument/2006/relationships", f"{new}/officeDocument/relationships"),
    )
    assert_holds(read_dataset(path, samples="sheet.csv", label="dx"))


def test_an_escaped_line_break_splits_no_patient():
    sheet = workbook(id, SHEET.assign(patient=[f"P{n // 2}{'@' * (n % 2)}" for n in range(12)]))
    data = read_dataset(
        "table.csv", samples=rewritten(sheet, ("@", "_x000D_")), label="dx", group="patient"
    )
    assert data.groups.tolist() == [f"P{n // 2}" for n in range(12)]


def test_xls_and_ods():
    table = SHEET[["dx"]].join(COUNTS.T)
    table.to_excel("a.ods")
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for (i, j), cell in np.ndenumerate(table.reset_index().T.reset_index().T):
        sheet.write(i, j, cell)
    book.save("a.xls")
    for path in ("a.ods", "a.xls"):
        assert_holds(read_dataset(path, label="dx"))


def test_a_workbook_with_too_many_cells_is_refused():
    with pytest.raises(ValueError, match=r"book\.xlsx .*limit"):
        read_dataset(workbook(lambda book: book["data"].cell(1_000_000, 16_000, "x")), label="dx")
    pd.DataFrame({"a": ["x" * 30_000]}).to_excel("a.ods", index=False)
    repeated = '<table:table-row table:number-rows-repeated="100000">'
    with pytest.raises(ValueError, match="size limit"):
        read_dataset(rewritten("a.ods", ("<table:table-row>", repeated)), label="dx")
