import hashlib
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
import rdata
from scipy.io import savemat

from vbgp_jax.data import PUBLIC_DATASETS, _public, fetch_dataset, read_dataset

VALUES = np.array([[1.0, 32.0, 50000.0], [3.0, 64.0, 1024.0]])


@pytest.fixture(autouse=True)
def closed_port(monkeypatch):
    """Point every set at a local port that refuses connections, so no test can go online."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        for name, source in _public._SOURCES.items():
            monkeypatch.setitem(_public._SOURCES, name, source._replace(address=address))
        yield


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VBGP_DATA_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder of small stand-ins for three sets, served on the loopback interface."""
    folder = tmp_path / "served"
    folder.mkdir()
    content = {"x": pd.DataFrame(VALUES, columns=list("abc")), "y": pd.Categorical(["t", "n"])}
    for stem in ["alon", "golub"]:
        rdata.write_rda(folder / f"{stem}.RData", {stem: content})
    savemat(folder / "arcene.mat", {"X": VALUES.astype(np.uint16), "Y": [[1], [-1]]})
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for name in ["colon", "leukemia", "arcene"]:
        source = _public._SOURCES[name]
        digest = hashlib.sha256((folder / source.file).read_bytes()).hexdigest()
        stand_in = source._replace(address=f"http://127.0.0.1:{server.server_port}", sha256=digest)
        monkeypatch.setitem(_public._SOURCES, name, stand_in)
    yield folder
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", PUBLIC_DATASETS)
def test_published_files_give_the_panel(name, test_data, monkeypatch):
    monkeypatch.setenv("VBGP_DATA_DIR", str(test_data / "sources"))
    panel = np.load(test_data / "panel" / f"{name}.npz")
    data = fetch_dataset(name)
    np.testing.assert_allclose(data.X, panel["X"], rtol=1e-7)
    np.testing.assert_array_equal(data.y, panel["y"])
    assert data.X.columns.is_unique
    assert "et al." in data.citation


@pytest.mark.parametrize(
    ("name", "expected", "labels", "note"),
    [
        ("colon", np.log2(VALUES), ["t", "n"], "log2"),
        ("leukemia", np.log2([[20, 32, 16000], [20, 64, 1024]]), ["t", "n"], "clipped"),
        ("arcene", np.log2(1 + VALUES), ["cancer", "normal"], "1 + x"),
    ],
)
def test_download_is_transformed_and_kept(name, expected, labels, note, served, cache):
    data = fetch_dataset(name)
    np.testing.assert_allclose(data.X, expected)
    assert data.y.tolist() == labels
    assert note in data.notes[0]

    (file,) = data.checksums
    (served / file).unlink()
    before = cache.stat().st_mtime_ns
    published = fetch_dataset(name, raw=True)
    np.testing.assert_array_equal(published.X, VALUES)
    assert "no transform" in published.notes[0]
    assert cache.stat().st_mtime_ns == before


def test_no_network_says_which_file_to_put_where(cache):
    with pytest.raises(OSError, match="no network") as caught:
        fetch_dataset("colon")
    assert f"/alon.RData and save it as {cache / 'alon.RData'}" in str(caught.value)


def test_damaged_download_is_not_kept(served, cache):
    (served / "alon.RData").write_text("Please log in")
    with pytest.raises(OSError, match="wrong checksum"):
        fetch_dataset("colon")
    assert not list(cache.iterdir())


def test_damaged_copy_is_reported_and_left_alone(served, cache):
    cache.mkdir()
    (cache / "alon.RData").write_text("my own work")
    with pytest.raises(OSError, match="checksum differs"):
        fetch_dataset("colon")
    assert (cache / "alon.RData").read_text() == "my own work"


def test_unusable_folder_is_named(served, cache):
    cache.write_text("a file, not a folder")
    with pytest.raises(OSError, match=r"cannot write there.*VBGP_DATA_DIR"):
        fetch_dataset("colon")


def test_unknown_name_lists_the_sets():
    with pytest.raises(ValueError, match="colon, leukemia"):
        fetch_dataset("Colon")


def test_a_public_set_can_be_read_by_name(served, cache):
    data = read_dataset("colon", classes="n")
    np.testing.assert_allclose(data.X, np.log2(VALUES[1:]))
    assert data.y.tolist() == ["n"]
    assert data.citation.startswith("Alon")
    with pytest.raises(ValueError, match="only the `classes` option"):
        read_dataset("colon", label="tissue")
