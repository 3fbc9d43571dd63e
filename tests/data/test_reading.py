"""The rules that pick samples, features and labels from a table and a sheet."""

import hashlib
import re
import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from vbgp_jax.data import SamplesLeftOutWarning, read_dataset, read_features

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TABLE = "gene,A,B,C\ng1,1,2,3\ng2,4,5,6\n"
SHEET = "sample,tissue,pair\nC,t,p2\nA,n,p1\nB,t,p1\n"
VALUES = [[1, 4], [2, 5], [3, 6]]
FEATURECOUNTS = (
    '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf" \n'
    "Geneid\tChr\tStart\tEnd\tStrand\tLength\tA\tB\tC\n"
    "g1\t1;1\t10;90\t50;120\t+;+\t72\t1\t2\t3\n"
    "g2\t2\t300\t900\t-\t601\t4\t5\t6\n"
)
MAXQUANT = (
    "Protein IDs\tGene names\tScore\tiBAQ A\tiBAQ B\tLFQ intensity A\tLFQ intensity B\tid\n"
    "P1;P2\tg1\t9.5\t7\t8\t1\t0\t0\n"
    "P3\tg2\t3.5\t9\t7\t4\t5\t1\n"
)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def read(write):
    def read(table=TABLE, sheet=SHEET, /, **options):
        samples = sheet and write("sheet.csv", sheet)
        options = {"label": "tissue"} | options
        return read_dataset(write("table.csv", table), samples=samples, **options)

    return read


def said(data):
    return " ".join(data.notes)


def warning_of(names):
    """Expect a warning that quotes these names, or with none, no warning."""
    return pytest.warns(UserWarning, match=names) if names else nullcontext()


@pytest.mark.parametrize(
    ("table", "guessed"),
    [
        (TABLE, ""),
        (FEATURECOUNTS, "'Start', 'End', 'Length'"),
        ("id,g1,g2\nA,1,4\nB,2,5\nC,3,6\n", ""),
        ("g1,site,g2,name\n1,x,4,A\n2,x,5,B\n3,y,6,C\n", ""),
        (",name,g1,g2\n1,A,1,4\n2,B,2,5\n3,C,3,6\n", ""),
        (",gene,A,B,C\n1,g1,1,2,3\n2,g2,4,5,6\n", ""),
        ("index,gene,A,B,C\n2,g1,1,2,3\n1,g2,4,5,6\n", "'index'"),
        ("Chr,gene,A,B,C\nchr1,g1,1,2,3\nchr1,g2,4,5,6\n", ""),
        (TABLE + "__no_feature,7,8,9\n__ambiguous,1,1,1\n", "'__no_feature', '__ambiguous'"),
        ("id,g1,g2,Total\nA,1,4,5\nB,2,5,7\nC,3,6,9\n", "'Total'"),
        ("id,Tissue,PAIR,g1,g2\nA,0,1,1,4\nB,1,1,2,5\nC,1,2,3,6\n", "'Tissue', 'PAIR'"),
        (TABLE + "Tissue,0,1,1\n", "'Tissue'"),
        ("A,B,C,gene\n1,2,3,g1\n4,5,6,g2\n", ""),
        ("gene,A,about,B,C\ng1,1,x,2,3\ng2,4,y,5,6\n", ""),
        ("sample,tissue,pair,g1,g2\nA,0,1,1,4\nB,1,1,2,5\nC,1,2,3,6\n", "'tissue', 'pair'"),
    ],
)
@pytest.mark.parametrize("sheet", [SHEET, ",pair,tissue,sample\n1,p2,t,C\n2,p1,n,A\n3,p1,t,B\n"])
def test_the_sheets_ids_decide_the_layout(read, table, guessed, sheet):
    with warning_of(guessed):
        data = read(table, sheet, group="pair")
    expected = pd.DataFrame(VALUES, list("ABC"), ["g1", "g2"], dtype=float)
    pd.testing.assert_frame_equal(data.X, expected)
    assert data.y.tolist() == ["n", "t", "t"]
    assert data.groups.tolist() == ["p1", "p1", "p2"]


def test_annotation_and_inputs_are_recorded(read):
    with warning_of("'Chr', 'Start', 'End', 'Length'"):
        data = read(FEATURECOUNTS)
    assert "of annotation: 'Strand'" in said(data)
    assert data.features.loc["g2", ["Chr", "Strand", "Length"]].tolist() == ["2", "-", 601]
    assert "# Program:featureCounts" in said(data)
    assert list(data.checksums) == ["table.csv", "sheet.csv"]
    assert data.checksums["sheet.csv"] == hashlib.sha256(SHEET.encode()).hexdigest()


def test_names_stay_as_typed(read):
    table = "gene,01,1,1e3,NA\n007,1,2,3,4\nNA,5,6,7,8\nnan,1,1,1,1\n1.10,2,2,2,2\n=1+1,0,0,0,1\n"
    sheet = "sample,tissue,pair\n1,None,01\n01,ND,1\n1e3,1.0,1.0\nNA,TRUE,none\n"
    data = read(table, sheet, group="pair")
    assert list(data.X.index) == ["01", "1", "1e3", "NA"]
    assert list(data.X.columns) == ["007", "NA", "nan", "1.10", "=1+1"]
    assert data.y.tolist() == ["ND", "None", "1.0", "TRUE"]
    assert data.groups.tolist() == ["1", "01", "1.0", "none"]


@pytest.mark.parametrize("transpose", [False, True])
def test_samples_and_genes_may_both_be_numbered(read, transpose):
    frame = pd.DataFrame(np.arange(15.0).reshape(3, 5) ** 2, range(1, 4), range(1, 6))
    table = (frame.T if transpose else frame).to_csv()
    with pytest.warns(UserWarning, match="numbers the rows") if transpose else nullcontext():
        data = read(table, "sample,tissue\n3,t\n1,n\n2,t\n")
    assert_array_equal(data.X, frame)
    assert data.y.tolist() == ["n", "t", "t"]


@pytest.mark.parametrize("title", ["", "no"])
def test_row_numbers_never_stand_in_for_ids_that_differ(read, title):
    with pytest.raises(ValueError, match="'B-1' is there as 'B_1'"):
        read(",name,g1\n1,A_1,5\n2,B_1,3\n", f"{title},sample,tissue\n1,B-1,t\n2,A-1,n\n")


@pytest.mark.parametrize(
    ("table", "options", "ids"),
    [
        ("name,tissue,g1,g2\nA,n,1,4\nB,t,2,5\nC,t,3,6\n", {}, "ABC"),
        ("Sample No,tissue,g1,g2\n4,n,1,4\n7,t,2,5\n9,t,3,6\n", {}, "479"),
        ("g1,g2,tissue\n1,4,n\n2,5,t\n3,6,t\n", {}, "123"),
        ("patient,tissue,g1,g2\nx,n,1,4\nx,t,2,5\ny,t,3,6\n", {"group": "patient"}, "123"),
        (
            "k,age,tissue,g1,g2\n7,50,n,1,4\n8,6,t,2,5\n9,7,t,3,6\n",
            {"id": "k", "drop": "age"},
            "789",
        ),
        ("gene,A,B,C\ntissue,n,t,t\ng1,1,2,3\ng2,4,5,6\n", {}, "ABC"),
    ],
)
def test_labels_in_the_table(read, table, options, ids):
    data = read(table, None, **options)
    assert_array_equal(data.X, VALUES)
    assert list(data.X.index) == list(ids)
    assert data.y.tolist() == ["n", "t", "t"]


def test_a_column_that_counts_the_rows_is_no_feature(read):
    rows = [f"{n},s{n},{'nt'[n > 6]},{n % 4}\n" for n in range(1, 15) if n != 5]
    with warning_of("row numbers.*'Idx'"):
        data = read("Idx,sample,tissue,g1\n" + "".join(rows), None)
    assert list(data.X.columns) == ["g1"]


def test_a_run_order_is_not_taken_for_numbered_samples(read):
    sheet = "sample,tissue,run\n1,n,3\n2,t,1\n3,t,2\n"
    table = "gene,1,2,3\ng1,5,6,7\n"
    with pytest.raises(ValueError, match="Both 'sample' and 'run'"):
        read(table, sheet)
    assert read(table, sheet, id="sample").y.tolist() == ["n", "t", "t"]
    assert read("sample,g1\n1,5\n2,6\n3,7\n", sheet).y.tolist() == ["n", "t", "t"]


def test_features_that_give_the_labels_away_are_named(read):
    rows = [f"s{n},{'nt'[n > 5]},{n * n},{int(n > 5)},{n % 4},0\n" for n in range(12)]
    with pytest.warns(UserWarning, match="`drop` option") as caught:
        read("sample,tissue,tube,code,g1,g2\n" + "".join(rows), None)
    rising, copy = (str(warning.message) for warning in caught)
    assert "of 'tube' rise with every row" in rising
    assert "of 'code' follow the labels" in copy


def test_row_numbers_are_no_feature_names(read, write):
    rows = [f"{n},{100 + 7 * n},{n % 3},2,5\n" for n in range(1, 11)]
    with warning_of("'No'"):
        data = read("No,entrez,A,B,C\n" + "".join(rows))
    assert list(data.X.columns[:2]) == ["107", "114"]
    rows = [f"{n},{row.partition(',')[2]}" for n, row in enumerate(reversed(rows), 1)]
    new = write("new.csv", "No,entrez,A,B,C\n" + "".join(rows))
    with warning_of("'No'"):
        pd.testing.assert_frame_equal(read_features(new, data.X.columns).X, data.X)


@pytest.mark.parametrize(("names", "doubt"), [("12", "numbers the rows"), ("xx", "are repeated")])
def test_doubtful_feature_names_ask_for_the_id_option(read, names, doubt):
    table = "k,A,B,C\n{},1,2,3\n{},4,5,6\n".format(*names)
    with pytest.warns(UserWarning, match=f"{doubt}.*`id` option"):
        read(table)
    read(table, id="k")


def test_a_class_may_be_named_total(read):
    data = read("tissue,g1\nTotal,5\nPartial,3\nTotal,4\n", None)
    assert data.y.tolist() == ["Total", "Partial", "Total"]


@pytest.mark.parametrize(("separator", "mark"), ["\t.", ";,"])
def test_thousands_are_not_read_as_decimals(read, separator, mark):
    def table(text):
        return f"gene A B C\n{text}\n".replace(" ", separator).replace(".", mark)

    with pytest.raises(ValueError, match="separate thousands"):
        read(table("g1 865 5.505 810\ng2 1.020 990 7"))
    assert read(table("g1 0 5.505 0\ng2 1.020 0 7\ng3 100 200 300")).X.loc["B", "g1"] == 5.505
    assert read(table("g1 865 5.505 810\ng2 1.02 990 7")).X.loc["B", "g1"] == 5.505


def test_nearly_empty_samples_and_cohorts_are_named(write):
    genes = [f"g{n}" for n in range(8)]

    def cohort(*rows, **options):
        text = "\n".join([",".join(["id", *genes]), *rows])
        return read_features(write("new.csv", text), genes, **options)

    with pytest.warns(UserWarning, match="at most 1 of 8: 'B'"):
        cohort("A,1,2,3,4,5,6,7,8", "B,1,,,,,,,")
    with pytest.warns(UserWarning, match="4 features: 'g4', 'g5'"):
        cohort("A,1,2,3,4,NA,NA,NA,NA")
    assert "4 features" in said(cohort("A,1,2,3,4,0,0,0,0", missing=0))


def test_maxquant_with_zero_as_missing(read):
    sheet = "id,tissue\nLFQ intensity B,t\nLFQ intensity A,n\n"
    with warning_of("'Score', 'iBAQ A', 'iBAQ B', 'id'"):
        data, by_gene = (read(MAXQUANT, sheet, missing=0, id=id) for id in ("id", "Gene names"))
    assert_array_equal(data.X, [[1, 4], [np.nan, 5]])
    assert list(data.X.columns) == ["P1;P2", "P3"]
    assert list(by_gene.X.columns) == ["g1", "g2"]


def test_missing_values(read):
    data = read("gene,A,B,C\ng1,,NA,3\ng2,<LOD,-Inf,NaN\ng3,1,2,0\n", missing="<LOD,-inf")
    assert_array_equal(data.X.isna(), [[1, 1, 0], [1, 1, 0], [0, 1, 0]])
    assert "Missing values: 5 of 9" in said(data)


@pytest.mark.parametrize(
    ("table", "sheet"),
    [
        (TABLE, "sample,tissue\nA,n\nB,NA\nC,t\n"),
        (TABLE, "sample,tissue\nA,n\nB,\nC,t\n"),
        (TABLE, "sample,tissue\nA,n\nC,t\n"),
        ("id,g1\nA,1\nB,2\nC,3\n", "sample,tissue\nA,n\nC,t\n"),
        ("id,tissue,g1\nA,n,1\nB,,2\nC,t,3\n", None),
    ],
)
def test_no_sample_is_lost_in_silence(read, table, sheet):
    with pytest.warns(SamplesLeftOutWarning, match="'B'") as caught:
        data = read(table, sheet)
    assert list(data.X.index) == ["A", "C"]
    assert [str(warning.message) in data.notes for warning in caught] == [True]
    assert caught[0].filename == __file__


@pytest.mark.parametrize("options", [{"classes": "0,1"}, {"classes": [0, 1]}, {"drop": ["B", "Z"]}])
def test_samples_left_out_on_request_are_only_noted(read, options):
    data = read(TABLE, "sample,tissue\nA,0\nB,2\nC,1\nZ,2\n", **options)
    assert list(data.X.index) == ["A", "C"]
    assert "'B', 'Z'" in said(data)


def test_repeated_genes_are_averaged_in_any_order(read, write):
    with warning_of("no name: 'table.csv, row 5'"):
        data = read("gene,A,B,C\ng1,1,2,3\ng2,4,5,6\ng1,3,NA,7\n,9,9,9\n", id="gene")
    assert_array_equal(data.X, [[2, 4], [2, 5], [5, 6]])
    assert "share a name: 'g1'" in said(data)
    new = write("new.csv", "id,g2,g1,g1\nA,4,3,1\nB,5,NA,2\nC,6,7,3\n")
    pd.testing.assert_frame_equal(read_features(new, data.X.columns).X, data.X)


def test_suspect_names_are_noted(read):
    assert "into dates: '2-Sep'" in said(read(TABLE.replace("g1", "2-Sep")))


@pytest.mark.parametrize(
    ("table", "sheet", "options", "message"),
    [
        (TABLE, SHEET, {"label": "tisue"}, "no column 'tisue'.*Did you mean 'tissue'"),
        (TABLE, SHEET, {"label": None}, "`label` option.*'sample', 'tissue', 'pair'"),
        (TABLE, None, {}, "`samples` option"),
        (TABLE, SHEET, {"group": "pairs"}, "`group` option. Did you mean 'pair'"),
        (TABLE, SHEET, {"id": "smaple"}, "^sheet.csv has no .*`id` option. Did you mean 'sample'"),
        (TABLE, SHEET, {"drop": "g3"}, "'g3' for the `drop` option"),
        (TABLE, SHEET, {"drop": "g1,g2"}, "no features"),
        (TABLE, SHEET, {"classes": "n,x"}, "class 'x'. Choose from 't', 'n'"),
        (TABLE, SHEET, {"sheet": "Data"}, "table.csv has no sheet 'Data' for the `sheet` option"),
        (
            TABLE,
            SHEET,
            {"samples_sheet": "Data"},
            "sheet.csv has no sheet .* `samples_sheet` option",
        ),
        (TABLE, SHEET, {"id": "genes"}, "^table.csv has no .*`id` option. Did you mean 'gene'"),
        (TABLE, SHEET, {"id": "x"}, "^table.csv or sheet.csv has no .*`id` option"),
        (TABLE, SHEET + "D,t,p3\n", {}, "1 sample that table.csv lacks: 'D'"),
        (TABLE, SHEET + "A,n,p1\n", {}, "sheet.csv repeats the sample ID 'A'"),
        (TABLE, SHEET + ",n,p1\n", {}, "Sample 4 of sheet.csv has no ID"),
        (TABLE, SHEET.replace("p2", ""), {"group": "pair"}, "no group for 'C'"),
        (TABLE, "a,tissue,b\nA,n,B\nB,t,C\nC,t,A\n", {}, "Both 'a' and 'b'.*`id` option"),
        ("gene,A,B,C,A\ng1,1,2,3,4\n", SHEET, {}, "table.csv repeats the sample ID 'A'"),
        ("gene,x,y\ng1,1,2\n", SHEET, {}, "No column of sheet.csv holds sample IDs"),
        ("gene,X1.a,X2.a\ng1,1,2\n", "id,tissue\n1-a,n\n2-a,t\n", {}, "'X1.a'.*check.names"),
        ("gene,001,002\ng1,1,2\n", "id,tissue\n1,n\n2,t\n", {}, "'001'.*leading zeros"),
        (MAXQUANT, SHEET, {}, "part of 'LFQ intensity A'"),
        (",1,2\n1,5,6\n2,7,8\n", "sample,tissue\n2,n\n1,t\n", {}, "Both the rows and the col"),
        ("A,B,C\n1,2,3\n", SHEET, {}, "no column of feature names"),
        (TABLE.replace("5", "5x"), SHEET, {}, r"row 3 \(sample 'B', feature 'g2'\) holds '5x'"),
        (TABLE.replace("5", "inf"), SHEET, {}, "row 3.*infinite"),
        (TABLE.replace("5", '"5,000"'), SHEET, {}, "'5,000'.*thousands"),
        ("gene;A;B;C\ng1;1.000;12;3\n", SHEET, {}, "'1.000'.*thousands"),
        ("gene;A;B;C\ng1;1,5;2,5;3.5\n", SHEET, {}, "'3.5'.*decimal mark"),
        ("gene\tA\tB\tC\ng1\t1\t2\t3\ng2\t1,200\t3,400\t5,600\n", SHEET, {}, "thousands"),
        ("gene,A,B,C\ng1,1,,3\ng2,4,NA,6\n", SHEET, {}, "no values for 'B'"),
        (TABLE + "g3,7,8", SHEET, {}, "row 4 has 3 cells, but the header"),
        (TABLE + "g3,7,8,9,10\n", SHEET, {}, "row 4 has '10' beyond"),
        ("gene,A,B,C\n", SHEET, {}, "no rows of data"),
        ("\n \n", SHEET, {}, "holds no table"),
    ],
)
def test_mistakes_are_named(read, table, sheet, options, message):
    with pytest.raises(ValueError, match=message):
        read(table, sheet, **options)


@pytest.mark.parametrize(
    ("table", "ids"),
    [
        (TABLE + "g3,bad,8,9\n", "ABC"),
        (FEATURECOUNTS, "ABC"),
        ("entrez,symbol,A,B,C\n11,g1,1,2,3\n12,g2,4,5,6\n", "ABC"),
        ("age,g2,name,g1\n50,4,A,1\n60,5,B,2\n70,6,C,3\n", "ABC"),
        ("g1,g2\n1,4\n2,5\n3,6\n", "123"),
        ("tube,g1,g2\n2,1,4\n1,2,5\n", "21"),
        ("Site,Barcode,g1,g2\nOslo,A,1,4\n", "A"),
        ("gene,A,log2FC,padj\ng1,1,1.5,0.01\ng2,4,-2,0.5\n", "A"),
        ("gene,A\ng2,4\ng1,1\n", "A"),
        ('"A"\n"g1" 1\n"g2" 4\n', "A"),
        ("gene;7\ng1;1,0\ng2;4,0\n", "7"),
        ("id,g1,g2\nA,1,4\n", "A"),
    ],
)
def test_a_new_cohort_gives_the_models_features_in_order(write, table, ids):
    with warning_of("|".join(re.findall("Length|entrez|padj", table))):
        cohort = read_features(write("new.csv", table), ["g2", "g1"])
    expected = pd.DataFrame(VALUES[: len(ids)], list(ids), ["g1", "g2"], dtype=float)
    pd.testing.assert_frame_equal(cohort.X, expected[["g2", "g1"]])


def test_a_cohorts_doubtful_samples_are_named(write):
    with pytest.warns(UserWarning, match="numbered by row.*`id` option"):
        cohort = read_features(write("new.csv", "tube,age,g1\n2,50,1\n1,60,2\n"), ["g1"])
    assert list(cohort.X.index) == ["row 1", "row 2"]
    with pytest.warns(SamplesLeftOutWarning, match="'B'"):
        read_features(write("new.csv", "gene,A,B\ng1,1,failed\ng2,4,failed\n"), ["g1"])


@pytest.mark.parametrize("top", ['"","A"\n"g0",NA', '"A"\n"g0"\tNA', '"","A"\n"g0",-Inf'])
def test_a_first_row_without_numbers_is_not_the_header(write, top):
    separator = "," if "," in top else "\t"
    cohort = read_features(write("new.txt", f'{top}\n"g1"{separator}3\n'), ["g1"])
    assert cohort.X.to_dict() == {"g1": {"A": 3}}
    sheet = write("sheet.csv", '"","tissue","age"\n"A","n",NA\n"B","t",5\n"C","t",6\n')
    assert len(read_features(write("new.csv", TABLE), ["g1"], samples=sheet).X) == 3
    sheet = write("sheet.csv", '"","tissue"\n"A","n"\n"B",NA\n"C","t"\n')
    assert len(read_features(write("new.csv", TABLE), ["g1"], samples=sheet).X) == 3


def test_a_cohorts_samples_can_be_named(write):
    table = write("new.csv", "gene,depth,A,B\ng1,80,1,2\ng2,90,4,5\n")
    assert "as samples: 'depth', 'A', 'B'" in said(read_features(table, ["g1"]))
    assert list(read_features(table, ["g1"], drop="depth").X.index) == ["A", "B"]
    sheet = write("sheet.csv", "sample\nLFQ intensity B\nLFQ intensity A\n")
    with warning_of("'iBAQ A'"):
        cohort = read_features(
            write("new.txt", MAXQUANT), ["P3", "P1;P2"], samples=sheet, missing=0
        )
    assert_array_equal(cohort.X, [[4, 1], [5, np.nan]])
    with warnings.catch_warnings(record=True, action="always") as caught:
        read_features(table, ["g1"], samples=write("sheet.csv", "sample\nA\n"))
    assert "'depth', 'B'" in str(caught[0].message)


@pytest.mark.parametrize(
    ("table", "features", "message"),
    [
        (TABLE, ["z", "g1", "y"], "lacks 2 of the model's 3 features: 'z', 'y'"),
        (TABLE, ["G1"], "there as 'g1'"),
        ("g1\t5\ng2\t6\n", ["g1", "g2"], "taken as the header"),
        (MAXQUANT, ["P3"], "seem to be annotation.*`samples` option"),
        ("gene,depth,about,A\ng1,5,x,1\n", ["g1"], "seem to be annotation"),
        ("gene,A,A\ng1,1,2\n", ["g1"], "repeats the sample ID 'A'"),
        ('gene,A,B\ng1,1,"2,000"\n', ["g1"], "thousands"),
        ("id,g1,g2\nA,1,x\n", ["g1", "g2"], "holds 'x'"),
    ],
)
def test_a_cohorts_mistakes_are_named(write, table, features, message):
    with pytest.raises(ValueError, match=message):
        read_features(write("new.csv", table), features)
