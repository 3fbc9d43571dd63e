import numpy as np
import pandas as pd
import pytest
from scipy import stats

from vbgp_jax.data import read_dataset, write_example


def read(folder, prefix):
    blocks = {"rna": folder / f"{prefix}counts.tsv", "protein": folder / f"{prefix}protein.tsv"}
    sheet, roles = folder / f"{prefix}sheet.csv", {"batch": "site", "covariates": ["age", "sex"]}
    return read_dataset(blocks, samples=sheet, label="diagnosis", **roles)


@pytest.mark.filterwarnings("error")
def test_the_cohorts_read_cleanly_and_share_no_sample_or_site(tmp_path):
    files = write_example(tmp_path / "my" / "study")
    assert sorted(files) == sorted(files[0].parent.iterdir())
    old, new = read(files[0].parent, ""), read(files[0].parent, "new_")
    assert (len(old.y), len(new.y)) == (120, 80)
    assert old.X.columns.equals(new.X.columns)
    assert not set(old.X.index) & set(new.X.index)
    assert not set(old.batches) & set(new.batches)


def test_every_file_shows_that_it_is_simulated(tmp_path):
    for file in write_example(tmp_path):
        assert "sim" in "".join(file.read_text().splitlines()[:2]).lower()


def test_the_truth_is_what_differs(tmp_path):
    write_example(tmp_path)
    data, truth = read(tmp_path, ""), pd.read_csv(tmp_path / "truth.csv", index_col=0).iloc[:, 0]
    logs = np.log2(1 + data.X[data.blocks["rna"]]).rename(columns=lambda name: name[4:])
    logs = logs.sub(logs.mean(axis=1), axis=0)
    t = pd.Series(
        stats.ttest_ind(logs[data.y == "cancer"], logs[data.y == "benign"])[0], logs.columns
    )
    markers = truth[truth.index.isin(t.index)]
    assert (np.sign(t[markers.index]) == np.sign(markers)).all()
    assert t.abs().nlargest(5).index.isin(markers.index).all()


def test_it_can_be_written_again_but_replaces_nothing_else(tmp_path):
    first = {file: file.read_bytes() for file in write_example(tmp_path)}
    assert {file: file.read_bytes() for file in write_example(tmp_path)} == first

    (tmp_path / "truth.csv").unlink()
    (tmp_path / "sheet.csv").write_text("my own")
    with pytest.raises(FileExistsError, match=r"already has 'sheet\.csv'.*another folder"):
        write_example(tmp_path)
    assert (tmp_path / "sheet.csv").read_text() == "my own"
    assert not (tmp_path / "truth.csv").exists()
    with pytest.raises(FileExistsError, match="is a file, not a folder"):
        write_example(tmp_path / "sheet.csv")
