"""Small files that claim to hold a great deal."""

import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from vbgp_jax import load_model, load_results
from vbgp_jax.internal import archive
from vbgp_jax.internal.archive import DamagedFileError, read_archive, write_archive

FIXTURES = Path(__file__).parents[1] / "fixtures"
MODEL = FIXTURES / "models" / "v1" / "pam.vbgp"


def npy(shape, descr="<f8", data=b""):
    stream = io.BytesIO()
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue() + data


def rezip(folder, members, compression=zipfile.ZIP_DEFLATED):
    path = folder / "zipped.vbgp"
    with zipfile.ZipFile(MODEL) as old, zipfile.ZipFile(path, "w", compression) as new:
        for name, content in ({n: old.read(n) for n in old.namelist()} | members).items():
            new.writestr(name, content)
    return path


def test_an_honest_file_that_was_zipped_again_loads(tmp_path):
    path = rezip(tmp_path, {"__MACOSX/._header.npy": b"junk", ".DS_Store": b"junk"})
    np.testing.assert_array_equal(load_model(path)[1].coef_, load_model(MODEL)[1].coef_)


@pytest.mark.parametrize(
    ("name", "limit"), [("extra.npy", "_ALWAYS_ALLOWED"), ("header.npy", "_ALWAYS_ALLOWED_HEADER")]
)
def test_a_member_that_expands_hugely_is_never_opened(name, limit, tmp_path, monkeypatch):
    path = rezip(tmp_path, {name: npy((2**17,), data=bytes(2**20))})
    monkeypatch.setattr(archive, limit, 2**19)
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("opened"))
    with pytest.raises(DamagedFileError, match=r"zipped\.vbgp .*would expand to 1,05"):
        load_model(path)


def test_compression_whose_size_cannot_be_bounded_is_refused(tmp_path):
    with pytest.raises(DamagedFileError, match=r"zipped\.vbgp .*unusual way"):
        load_model(rezip(tmp_path, {}, zipfile.ZIP_BZIP2))


@pytest.mark.parametrize(
    "member",
    [
        npy((10**6, 10**6), data=bytes(96)),
        npy((1,), data=bytes(96)),
        npy((-3, -4), data=bytes(96)),
        npy((10**15,), "|S0"),
        npy((10**15,), []),
        npy((10**12, 0)),
    ],
    ids=["huge", "short", "negative", "empty text", "empty record", "empty axis"],
)
def test_a_declared_shape_must_match_its_member(member, tmp_path):
    with pytest.raises(DamagedFileError, match=r"zipped\.vbgp is damaged"):
        load_model(rezip(tmp_path, {"array_0.npy": member}))


def test_a_store_that_declares_absurd_folds(tmp_path):
    store = shutil.copytree(FIXTURES / "store_v1", tmp_path / "store")
    for piece in store.glob("fits/*/*.npz"):
        header, arrays = read_archive(piece, "vbgp_jax sweep piece", 1)
        for fold in header["folds"]:
            fold[1] = 10**12
        write_archive(piece, header["kind"], 1, header, arrays)
    with pytest.warns(match="has no result"):
        load_results(store)

    (plan,) = store.glob("plans/*.npz")
    header, arrays = read_archive(plan, "vbgp_jax sweep plan", 1)
    arrays["folds"][0, 5] = 2**31 - 1
    write_archive(plan, header["kind"], 1, header, arrays)
    with pytest.raises(DamagedFileError, match=f"{plan.name} is damaged"):
        load_results(store)
