"""Each format, and each way of saving one, gives the same data or a message."""

import csv
import gzip
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import rdata
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from studies import for_r

from vbgp_jax.data import read_dataset, read_features
from vbgp_jax.data._reading import _files, _numbers, _table

pytestmark = pytest.mark.filterwarnings("error::vbgp_jax.data.SamplesLeftOutWarning")

X = pd.DataFrame(
    [[1.5, 0.0, -3.25, 8], [2500.0, np.nan, 4.0, 9], [0.125, 6.0, 7.5, 2]],
    index=["01", "s 2", "NA"],
    columns=["TP53", "007", 'Gène, 5"', "None"],
)
Y = ["a", "None", "a"]
SHEET = pd.DataFrame({"tissue": Y}, index=X.index).iloc[::-1]
GCT = '#1.2\n2\t3\nName\tDescription\tA\tB\tC\ng1\t"odd\t1\t2\t3\ng2\t7\t4\t5\t6\n'
GEO = (
    '!Series_title\t"A study"\n\n'
    '!Sample_title\t"one"\t"two"\t"three"\n'
    '!Sample_geo_accession\t"GSM1"\t"GSM2"\t"GSM3"\n'
    '!Sample_characteristics_ch1\t"age: 50"\t"state: ill: very"\t"age: 7"\n'
    '!Sample_characteristics_ch1\t"state: well"\t""\t"state: well"\n'
    '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\t"GSM3"\n'
    '"g1"\t1\t2\t3\n"g2"\t4\tnull\t6\n!series_matrix_table_end\n'
)


def text(edit=lambda text: text, *, encoding="utf-8", **options):
    return lambda frame, path: path.write_bytes(edit(frame.to_csv(**options)).encode(encoding))


def lines(edit):
    return text(lambda text: "\n".join(edit(text.splitlines())))


r_text = partial(text, quoting=csv.QUOTE_NONNUMERIC)
SAVERS = {
    "plain.csv": text(),
    "tabs.tsv": text(sep="\t"),
    "tabs_misnamed.xls": text(sep="\t"),
    "zipped.csv.gz": lambda frame, path: frame.to_csv(path),
    "excel_utf8.csv": text(encoding="utf-8-sig", lineterminator="\r\n"),
    "excel_unicode.txt": text(encoding="utf-16", sep="\t", lineterminator="\r\n"),
    "excel_german.csv": text(sep=";", decimal=","),
    "excel_german.txt": text(sep="\t", decimal=","),
    "excel_windows.csv": text(encoding="cp1252", sep=";", decimal=",", lineterminator="\r\n"),
    "one_file.csv.zip": lambda frame, path: frame.to_csv(path),
    "bzip.csv.bz2": lambda frame, path: frame.to_csv(path),
    "frame.rds": lambda frame, path: rdata.write_rds(path, for_r(frame)),
    "old_mac.csv": text(lineterminator="\r"),
    "all_quoted.csv": text(quoting=csv.QUOTE_ALL),
    "write.csv": r_text(),
    "write2.csv": text(sep=";", decimal=",", na_rep="NA"),
    "write_table.txt": r_text(sep=" ", index_label=False),
    "write_table.tsv": r_text(sep="\t", index_label=False),
    "titled.csv": text(lambda text: "Results, final\n\n" + text),
    "padded_title.csv": lines(lambda rows: ["Results" + "," * rows[1].count(","), *rows]),
    "comments.csv": lines(lambda rows: ["# by me, today", *rows[:2], "# checked", *rows[2:]]),
    "sep_line.csv": text(lambda text: "sep=;\n" + text, sep=";"),
    "empty_rows.csv": lines(lambda rows: [*rows[:2], "", " ", ",,,", *rows[2:], ",,,"]),
    "trailing.csv": lines(lambda rows: [f"{row}," for row in rows]),
    "trailing_in_body.csv": lines(lambda rows: [rows[0], *(f"{row}," for row in rows[1:])]),
    "book.xlsx": lambda frame, path: frame.to_excel(path),
    "offset.xlsx": lambda frame, path: frame.to_excel(
        path, startrow=2, startcol=1, index_label="k"
    ),
    "index.parquet": lambda frame, path: frame.to_parquet(path),
    "column.parquet": lambda frame, path: frame.reset_index().to_parquet(path),
}


def write(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.filterwarnings("ignore:.*is not UTF-8")
@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("transpose", [False, True])
def test_every_way_of_saving_gives_the_same_data(tmp_path, name, transpose):
    table, sheet = tmp_path / name, tmp_path / f"sheet_{name}"
    SAVERS[name](X.T if transpose else X, table)
    SAVERS[name](SHEET, sheet)
    data = read_dataset(table, samples=sheet, label="tissue")
    pd.testing.assert_frame_equal(data.X, X.astype(float), check_exact=True)
    assert data.y.tolist() == Y
    pd.testing.assert_frame_equal(read_features(table, X.columns).X, data.X, check_exact=True)


NAMES = st.text("abcé01 ,;.\"'#-_\t", min_size=1, max_size=6).filter(lambda s: s == s.strip())


@pytest.mark.filterwarnings("ignore:.*numbers the rows")
@example(genes=["0", ";"], ids=["S;", "S0;"], separator=",", transpose=False)
@given(
    genes=st.lists(NAMES, min_size=2, max_size=5, unique=True),
    ids=st.lists(NAMES.map("S{}".format), min_size=2, max_size=5, unique=True),
    separator=st.sampled_from(",;\t"),
    transpose=st.booleans(),
)
def test_any_names_survive(tmp_path_factory, genes, ids, separator, transpose):
    folder = tmp_path_factory.mktemp("names")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(len(ids), len(genes))), ids, genes)
    (frame.T if transpose else frame).to_csv(folder / "table.csv", sep=separator)
    pd.DataFrame({"id": ids, "copy": ids}).to_csv(folder / "sheet.csv", index=False)
    data = read_dataset(folder / "table.csv", samples=folder / "sheet.csv", label="copy")
    pd.testing.assert_frame_equal(data.X, frame, rtol=1e-12)
    assert data.y.tolist() == ids


@pytest.mark.parametrize("transpose", [False, True])
def test_a_table_of_many_chunks(tmp_path, monkeypatch, transpose):
    monkeypatch.setattr(_table, "_CHUNK_CELLS", 500)
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 250))).add_prefix("g")
    frame = frame.mask(frame > 2).add_prefix("s", axis=0)
    (frame.T if transpose else frame).assign(remark="fine").to_csv(tmp_path / "table.csv")
    pd.DataFrame({"tissue": "a"}, frame.index).to_csv(tmp_path / "sheet.csv")
    data = read_dataset(tmp_path / "table.csv", samples=tmp_path / "sheet.csv", label="tissue")
    pd.testing.assert_frame_equal(data.X, frame, rtol=1e-12)


@pytest.mark.parametrize(
    "table",
    [
        "Exported by,me\nDate,2024-01-01\n\ngene,A,B\ng1,1,2\ng2,3,4\n",
        ",before,before\ngene,A,B\ng1,1,2\ng2,3,4\n",
        "gene,A,B\n,ng,ng\ng1,1,2\ng2,3,4\nTotal,4,6\n",
        "#gene,A,B\ng1,1,2\ng2,3,4\n",
        "gene, A, B\n g1 , 1, 2\ng2, 3, 4 \n",
        'gene,about,A,B\ng1,"two\nlines",1,2\ng2,5" end,3,4\n',
        'gene,about,A,B\ng1,"open,1,2\ng2,shut",3,4\n',
    ],
)
@pytest.mark.filterwarnings("ignore:Took 1 row")
def test_what_surrounds_a_table_falls_away(tmp_path, table):
    sheet = write(tmp_path, "sheet.csv", "sample,tissue\nA,n\nB,t\n")
    data = read_dataset(write(tmp_path, "table.csv", table), samples=sheet, label="tissue")
    assert data.X.to_dict("list") == {"g1": [1, 2], "g2": [3, 4]}


@given(
    st.lists(st.floats(allow_nan=False).map(repr) | st.sampled_from(["NA", "x", "1_0"]), min_size=1)
)
def test_numbers_are_parsed_to_the_bit_whatever_lies_beside_them(cells):
    cells = cells + ["0.1"] * 2000 + cells
    values, text = _numbers.parse(pa.array(cells), _numbers.Notation(), ["NA"])
    assert_array_equal(values, [np.nan if c in ("NA", "x", "1_0") else float(c) for c in cells])
    assert_array_equal(text, np.isin(cells, ["x", "1_0"]))


def test_a_workbooks_sheet_is_chosen_by_name(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        X.assign(tissue=[1, 2, 1]).to_excel(book, sheet_name="First")
        (X * 2).assign(tissue=Y).to_excel(book, sheet_name="Second")
    read = partial(read_dataset, tmp_path / "book.xlsx", label="tissue")
    assert read().y.tolist() == ["1", "2", "1"]
    assert "'Second'" in read().notes[0]
    assert_array_equal(read(sheet="Second").X, X * 2)
    with pytest.raises(ValueError, match="Did you mean 'Second'"):
        read(sheet="second")
    with pytest.raises(ValueError, match="`samples` option"):
        read(sheet=str(write(tmp_path, "sheet.csv", "sample,tissue\n")))


def test_a_workbook_as_sample_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    sheet = pd.DataFrame({"ill": [True, False, True], "": ["", "re-run", ""]}, X.index)
    with pd.ExcelWriter(path) as book:
        X.to_excel(book, sheet_name="counts")
        sheet.to_excel(book, sheet_name="samples", index_label="sample")
    sheet.to_excel(tmp_path / "sheet.xlsx")
    data = read_dataset(path, samples=tmp_path / "sheet.xlsx", label="ill")
    assert data.y.tolist() == ["TRUE", "FALSE", "TRUE"]
    for options in [{}, {"sheet": "counts"}, {"sheet": "samples"}, {"samples_sheet": "samples"}]:
        same = read_dataset(path, samples=path, label="ill", **options)
        pd.testing.assert_frame_equal(same.X, data.X)
        assert_array_equal(same.y, data.y)
    with pytest.raises(ValueError, match="both the table and the sample sheet"):
        read_dataset(tmp_path / "sheet.xlsx", samples=tmp_path / "sheet.xlsx", label="ill")


@pytest.mark.parametrize("matrix", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_h5ad(tmp_path, matrix):
    anndata = pytest.importorskip("anndata")
    obs = pd.DataFrame({"tissue": pd.Categorical(Y), "pair": [1, 1, 2], "tube": list("xyz")})
    data = anndata.AnnData(matrix(X.to_numpy(np.float32)), obs.set_axis(X.index), X.T[[]])
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(tmp_path / "data.h5ad")
    read = read_dataset(tmp_path / "data.h5ad", label="tissue", group="pair")
    pd.testing.assert_frame_equal(read.X, X.astype(float))
    assert (read.y.tolist(), read.groups.tolist()) == (Y, ["1", "1", "2"])
    assert_array_equal(read_features(tmp_path / "data.h5ad", ["None"]).X, X[["None"]])
    sheet = write(tmp_path, "sheet.csv", "tube,state\nz,3\ny,2\nx,1\n")
    joined = read_dataset(tmp_path / "data.h5ad", samples=sheet, label="state")
    assert joined.y.tolist() == ["1", "2", "3"]


def test_h5ad_without_anndata_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "anndata", None)
    with pytest.raises(ValueError, match=r"vbgp_jax\[h5ad\]"):
        read_dataset(write(tmp_path, "data.h5ad", "x"), label="tissue")


@pytest.mark.parametrize("labels", ["1 0 1", "2 1 2", "ill well ill"])
def test_gct_with_cls(tmp_path, labels):
    cls = write(tmp_path, "labels.cls", f"3 2 1\n#well ill\n{labels}\n")
    with pytest.warns(UserWarning, match="GSEA .* first appear.* is well"):
        data = read_dataset(write(tmp_path, "data.gct", GCT), samples=cls)
    assert data.X.to_dict("list") == {"g1": [1, 2, 3], "g2": [4, 5, 6]}
    assert data.y.tolist() == ["ill", "well", "ill"]
    assert any("'id' in labels.cls" in note for note in data.notes)


def test_gct_that_describes_its_samples(tmp_path):
    gct = "#1.3\n1\t2\t1\t1\nid\tdepth\tA\tB\nstate\tna\t0\t1\ng1\t9\t1\t2\n"
    data = read_dataset(write(tmp_path, "data.gct", gct), label="state")
    assert (data.X.to_dict("list"), data.y.tolist()) == ({"g1": [1, 2]}, ["0", "1"])
    assert list(read_features(tmp_path / "data.gct", ["g1"]).X.index) == ["A", "B"]


@pytest.mark.parametrize(
    ("table", "labels", "message"),
    [
        (GCT, "2 2 1\n# a b\n0 1\n", "has 2 labels, while data.gct has 3"),
        (GCT, "3 2 1\n# a b\n0 1 2\n", "names the classes 'a', 'b'"),
        (GCT, "#numeric\n#age\n1 2 3\n", "not a CLS file"),
        (GCT.replace("2\t3\nName", "5\t3\nName"), "x", "states 5 genes"),
    ],
)
def test_gct_and_cls_must_agree(tmp_path, table, labels, message):
    with pytest.raises(ValueError, match=message):
        read_dataset(write(tmp_path, "data.gct", table), samples=write(tmp_path, "y.cls", labels))


def test_geo_series_matrix(tmp_path):
    path = write(tmp_path, "series.txt.gz", gzip.compress(GEO.encode()))
    data = read_dataset(path, label="state")
    assert_array_equal(data.X, [[1, 4], [2, np.nan], [3, 6]])
    assert data.y.tolist() == ["well", "ill: very", "well"]
    assert list(read_dataset(path, label="state", id="title").X.index) == ["one", "two", "three"]
    with pytest.raises(ValueError, match="'age', 'state'"):
        read_dataset(path, label="diagnosis")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", "gene,A\n".encode("utf-16-le"), "not plain text"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", "save it as CSV"),
        ("a.csv.gz", gzip.compress(b"gene,A\n" * 99)[:-12], "cut short"),
        ("a.csv.gz", gzip.compress(b"gene,A\n")[:10] + b"\xff" * 30, "damaged gzip"),
        ("a.csv.gz", gzip.compress(b""), "holds no table"),
        ("a.xlsx", b"gene,A\n", "not an xlsx or zip file"),
        ("a.zip", b"PK\x03\x04 and no more", "not an xlsx or zip file"),
        ("a.parquet", b"PAR1 and no more", "not a Parquet file"),
        ("a.h5ad", b"\x89HDF and no more", "h5ad"),
        ("a.cls", b"2 2 1", "only labels"),
        ("a.gct", b"#1.2\n", "numbers of genes and samples"),
        ("a.txt", GEO[:-30], "not a whole GEO"),
        ("a.txt", GEO.replace('"g1"\t1\t2\t3\n"g2"\t4\tnull\t6\n', ""), "supplementary table"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_unreadable_files_are_named(tmp_path, name, content, message):
    with pytest.raises(ValueError, match=message) as caught:
        read_dataset(write(tmp_path, name, content), label="tissue")
    assert name in str(caught.value)


def test_absent_files_are_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nothing\.csv"):
        read_dataset(tmp_path / "nothing.csv")
    with pytest.raises(OSError, match="folder"):
        read_dataset(tmp_path)


def test_a_file_over_the_size_limit_is_refused(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(ValueError, match="size limit of 1 GiB"):
        read_dataset(tmp_path / "huge.csv")


def test_the_size_limit_counts_what_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(_files, "MAX_BYTES", 10_000)
    whole = gzip.compress(b"g,1\n" * 3000)
    in_parts = gzip.compress(b"g,1\n" * 1000) * 3
    pd.DataFrame(np.zeros((500, 2))).to_excel(tmp_path / "book.xlsx", index=False)
    assert (tmp_path / "book.xlsx").stat().st_size < 12_000
    for path in [write(tmp_path, "a.gz", whole), write(tmp_path, "b.gz", in_parts)]:
        with pytest.raises(ValueError, match="size limit"):
            read_dataset(path)
    monkeypatch.setattr(_files, "MAX_BYTES", 12_000)
    with pytest.raises(ValueError, match="size limit"):
        read_dataset(tmp_path / "book.xlsx")


@pytest.mark.parametrize("name", ["plain.csv", "index.parquet"])
def test_too_many_cells_are_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(_files, "MAX_CELLS", 14)
    SAVERS[name](X, tmp_path / name)
    with pytest.raises(ValueError, match=r"over the limit of .*14"):
        read_dataset(tmp_path / name)


def test_importing_is_light():
    heavy = "{'jax', 'pooch', 'rdata', 'anndata'}"
    code = f"import sys, vbgp_jax.data; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_real_series_matrix(test_data):
    path = test_data / "files/GSE19161_series_matrix.txt.gz"
    data = read_dataset(path, time="survival in months", event="event indicator")
    assert_allclose(data.X, pd.read_csv(path, sep="\t", comment="!", index_col=0).T)
    assert np.bincount(data.y["event"]).tolist() == [29, 32]
    assert data.y[:3].tolist() == [(False, 66), (False, 12), (True, 55)]


def test_real_gct(test_data):
    path = test_data / "files/all_aml_train.gct.gz"
    data = read_dataset(path, samples=test_data / "files/all_aml_train.cls")
    assert_array_equal(data.X, pd.read_csv(path, sep="\t", skiprows=2).iloc[:, 2:].T)
    assert data.y.tolist() == ["ALL"] * 27 + ["AML"] * 11


def test_real_counts(test_data):
    path, sheet = test_data / "files/cervical.txt", test_data / "files/cervical_samples.csv"
    data = read_dataset(path, samples=sheet, label="tissue", group="pair")
    assert_array_equal(data.X, pd.read_csv(path, sep="\t", index_col=0).T)
    assert data.y.tolist() == ["normal" if name[0] == "N" else "tumour" for name in data.X.index]
    assert data.groups.tolist() == [f"p{name[1:]}" for name in data.X.index]


@pytest.mark.parametrize("options", [{}, {"id": "SampleID", "drop": "Idx,Diet"}])
def test_real_workbook(test_data, options):
    path = test_data / "files/MTBLS547.xlsx"
    data = read_dataset(path, label="Class", classes="0,1", **options)
    expected = pd.read_excel(path, index_col="SampleID", engine="openpyxl").query("Class < 2")
    pd.testing.assert_frame_equal(data.X, expected.loc[:, "M1":], check_names=False)
    assert data.y.tolist() == expected["Class"].astype(str).tolist()


def test_real_maxquant(test_data, tmp_path):
    path = test_data / "files/proteinGroups.txt.gz"
    table = pd.read_csv(path, sep="\t", index_col=0)
    is_protein = table[["Reverse", "Potential contaminant"]].isna().all(axis=1)
    expected = table[is_protein].filter(like="LFQ intensity").T
    pd.DataFrame({"dose": "any"}, expected.index).to_csv(tmp_path / "sheet.csv")
    data = read_dataset(path, samples=tmp_path / "sheet.csv", label="dose")
    assert_array_equal(data.X, expected.replace(0, np.nan))
    assert list(data.X.columns) == list(expected.columns)
