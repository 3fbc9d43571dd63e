"""A folder that keeps a sweep's results as they finish. See docs/reference/formats.md."""

import hashlib
import json
import math
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from vbgp_jax.internal.archive import DamagedFileError, read_archive, write_archive
from vbgp_jax.internal.outcomes import SURVIVAL
from vbgp_jax.internal.versions import __version__
from vbgp_jax.internal.writing import PARTIAL
from vbgp_jax.scoring import ChanceTest
from vbgp_jax.scoring.internal import Aim, stated_positive
from vbgp_jax.studies.internal import Classes, ColumnRoles, Design, Numbers, Outcome, Times
from vbgp_jax.sweeps import _rows
from vbgp_jax.sweeps._fits import Fits
from vbgp_jax.sweeps._plan import UNALIGNED, Folds, LookAlikes, Plan, site_numbers
from vbgp_jax.sweeps._specification import Provenance, Specification

_PLAN_VERSION, _PIECE_VERSION = 3, 1
_PLAN, _PIECE = "vbgp_jax sweep plan", "vbgp_jax sweep piece"
_ABANDONED_SECONDS = 3600
# Folds are held padded to the longest. No real sweep's padding comes near these limits.
_MOST_PADDING, _ALWAYS_ALLOWED_CELLS = 20, 2**26


class Store:
    """Plans, one for each different call, and pieces, filed by the fingerprint of their model."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()

    def write_plan(self, plan: Plan, fingerprints: Mapping[str, str]) -> None:
        folds = plan.folds
        header: dict[str, Any] = {
            "models": dict(fingerprints),
            "samples": plan.samples.tolist(),
            "features": plan.features.tolist(),
            "classes": plan.outcome.levels.tolist(),
            "groups": _as_list(plan.design.groups),
            "positive": getattr(plan.outcome, "positive", None),
            "details": plan.details,
            "batches": _as_list(plan.design.batches),
            "sites": _as_list(plan.design.sites),
            "identical_rows": plan.identical_rows,
        }
        arrays = _as_arrays(folds, "") | {"labels": folds.labels[folds.split == 0].astype(np.int64)}
        for name, aside in plan.asides.items():
            header.setdefault("asides", []).append(name)
            arrays |= _as_arrays(aside, f"{name}_")
        content = json.dumps([header, folds.digests.tolist()], default=str)
        digest = hashlib.sha256(content.encode()).hexdigest()[:16]
        # These two are no part of the digest, so with them this is the same sweep.
        if plan.look_alikes is not None:
            arrays["look_alike_sets"], test, header["look_alike_is_exact"] = plan.look_alikes
            if test is not None:
                header["look_alike_test"] = test._asdict()
                arrays["look_alike_null"] = header["look_alike_test"].pop("null")
        if plan.short_test is not None:
            header["short_test"] = plan.short_test._asdict()
            arrays["null"] = header["short_test"].pop("null")
        repeated = list(self.folder.glob(f"plans/*-{digest}.npz"))
        with self._writing(f"plans/{time.time_ns():020d}-{digest}.npz") as path:
            write_archive(path, _PLAN, _PLAN_VERSION, header, arrays)
        for older in repeated:
            older.unlink(missing_ok=True)
        for partial in self.folder.rglob(PARTIAL):
            with suppress(OSError):  # Another process may be using the store.
                if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                    partial.unlink()

    def plans(self) -> list[Path]:
        """From the oldest to the newest."""
        return sorted(self.folder.glob("plans/[0-9]*.npz"))

    def read_plan(self, path: Path) -> tuple[Plan, dict[str, str]]:
        try:
            header, arrays = read_archive(path, _PLAN, _PLAN_VERSION)
            with _as_damage(path):
                return _as_plan(header, arrays), header["models"]
        except DamagedFileError as error:
            raise DamagedFileError(
                f"{error} The fits are kept apart from it: the same cross_validate call writes it "
                "again, and reuses them."
            ) from error

    def write_piece(self, fingerprint: str, plan: Plan, numbers: np.ndarray, fits: Fits) -> None:
        """The fits of the plan's folds of these numbers."""
        digests, is_done = plan.folds.digests[numbers], fits.done
        done, is_tested = fits.take(is_done), plan.folds.test[numbers[is_done]] >= 0
        n_ranked = np.bincount(done.ranking[:, 0], minlength=len(is_tested))
        columns = digests[is_done], is_tested.sum(axis=1), n_ranked, done.has_probabilities
        header = {
            "written_by": __version__,
            "folds": list(zip(*(column.tolist() for column in columns), strict=True)),
            "failures": dict(zip(digests[~is_done], fits.causes[~is_done], strict=True)),
        }
        arrays = {
            "predicted": done.predicted[is_tested],
            "scores": done.scores[is_tested],
            "ranking": done.ranking[np.argsort(done.ranking[:, 0], kind="stable"), 1:],
        }
        with self._writing(f"fits/{fingerprint}/{uuid.uuid4().hex}.npz") as path:
            write_archive(path, _PIECE, _PIECE_VERSION, header, arrays if is_done.any() else {})

    def read_pieces(self, fingerprint: str, plan: Plan, fits: Fits) -> set[str]:
        """Fill in one model's fits, and return the releases that fitted them.

        A damaged piece counts as missing.
        """
        wanted = {digest: number for number, digest in enumerate(plan.folds.digests.tolist())}
        releases = set()
        for path in sorted(self.folder.glob(f"fits/{fingerprint}/*.npz")):
            try:
                header, arrays = read_archive(path, _PIECE, _PIECE_VERSION)
                with _as_damage(path):
                    stored = _as_fits(header, arrays) if header["folds"] else None
            except DamagedFileError:
                continue
            for digest, cause in header["failures"].items():
                if digest in wanted:
                    fits.causes[wanted[digest]] = cause
            numbers = np.array([wanted.pop(digest, -1) for digest, *_ in header["folds"]], int)
            if stored is not None and (is_wanted := numbers >= 0).any():
                fits.put(numbers[is_wanted], stored.take(is_wanted))
                releases.add(header["written_by"])
        return releases

    @contextmanager
    def _writing(self, name: str) -> Iterator[Path]:
        path = self.folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield path
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write to the store {self.folder}: {error.strerror}. What it already holds "
                "is kept: free some disk space or mend the folder, and run the same call again.",
            ) from error


@contextmanager
def _as_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError) as error:
        raise DamagedFileError(f"{path} is damaged: its header and arrays disagree.") from error


def _check_lengths(lengths: np.ndarray, joined: np.ndarray, width: int = 0) -> None:
    """Before a row for each length is made, as wide as the longest or as `width`."""
    declared = lengths.tolist()
    n_cells = len(declared) * max(*declared, width) * math.prod(joined.shape[1:])
    is_in_proportion = n_cells <= max(_MOST_PADDING * joined.size, _ALWAYS_ALLOWED_CELLS)
    if min(declared) < 0 or sum(declared) != len(joined) or not is_in_proportion:
        raise ValueError("the declared lengths are not those of the array")


def _as_arrays(folds: Folds, prefix: str) -> dict[str, np.ndarray]:
    places = folds.permutation, folds.split, folds.repeat, folds.fold, folds.seed
    sizes = _rows.lengths_of(folds.train), _rows.lengths_of(folds.test)
    return {
        f"{prefix}folds": np.column_stack([*places, *sizes]),
        f"{prefix}train": folds.train[folds.train >= 0],
        f"{prefix}test": folds.test[folds.test >= 0],
    }


def _as_folds(arrays: dict[str, np.ndarray], prefix: str, sites: np.ndarray | None) -> Folds:
    permutation, split, repeat, fold, seed, n_train, n_test = arrays[f"{prefix}folds"].T
    _check_lengths(n_train, arrays[f"{prefix}train"], arrays["labels"].shape[1])
    _check_lengths(n_test, arrays[f"{prefix}test"])
    train = _rows.from_joined(arrays[f"{prefix}train"], n_train)
    test = _rows.from_joined(arrays[f"{prefix}test"], n_test)
    labels = arrays["labels"].astype(np.int32)[np.maximum(permutation, 0)]
    numbers = site_numbers(None if prefix.startswith(UNALIGNED) else sites, len(seed))
    return Folds(permutation, split, repeat, fold, seed, train, test, labels, numbers)


def _as_plan(header: dict, arrays: dict[str, np.ndarray]) -> Plan:
    def read_test(name: str, null: str) -> ChanceTest | None:
        return ChanceTest(**header[name], null=arrays[null]) if name in header else None

    look_alikes = None
    if (sets := arrays.get("look_alike_sets")) is not None:
        test = read_test("look_alike_test", "look_alike_null")
        look_alikes = LookAlikes(sets, test, header["look_alike_is_exact"])
    details = header["details"]
    # Version 1 has no batches or sites, and nothing that follows the provenance.
    groups, batches, sites = (
        _as_array(header.get(name)) for name in ("groups", "batches", "sites")
    )
    aligned = sites if details.get("align") else None
    folds = _as_folds(arrays, "", aligned)
    return Plan(
        folds,
        _as_index(header["samples"]),
        _as_index(header["features"]),
        _as_outcome(header, folds.labels[0]),
        Design(len(header["samples"]), groups, None, batches, sites),
        ColumnRoles(covariates=details.get("covariates", ())),
        Specification(
            seed=details["random_state"],
            align=aligned is not None,
            permutations=int(folds.permutation[-1]),
            primary=details.get("primary"),
            families=details.get("parts", {}),
            learning_curve=details.get("learning_curve", False),
        ),
        Provenance(**{name: details[name] for name in Provenance._fields if name in details}),
        identical_rows=header.get("identical_rows", []),
        short_test=read_test("short_test", "null"),
        look_alikes=look_alikes,
        asides={name: _as_folds(arrays, f"{name}_", aligned) for name in header.get("asides", [])},
    )


def _as_outcome(header: dict, codes: np.ndarray) -> Outcome:
    levels, details, positive = header["classes"], header["details"], header["positive"]
    if details.get("kind") == "numbers":
        return Numbers(np.array(levels, float), codes, details["outcome"])
    if details.get("kind") == "survival":
        levels = np.array(list(map(tuple, levels)), SURVIVAL)
        return Times(levels, codes, details["outcome"], details["horizon"])
    classes = np.array(levels)
    aim = Aim(**details["operating_point"]) if "operating_point" in details else None
    stated = positive if details.get("positive_was_named") else stated_positive(None, classes)
    return Classes(classes, codes, stated if stated == positive else None, aim, positive)


def _as_fits(header: dict, arrays: dict[str, np.ndarray]) -> Fits:
    _, n_rows, n_ranked, has_probabilities = map(np.array, zip(*header["folds"], strict=True))
    for lengths, name in (n_rows, "predicted"), (n_rows, "scores"), (n_ranked, "ranking"):
        _check_lengths(lengths, arrays[name])
    return Fits(
        _rows.from_joined(arrays["predicted"], n_rows),
        _rows.from_joined(arrays["scores"], n_rows, np.nan),
        has_probabilities,
        np.full(len(n_rows), "", object),
        np.column_stack([np.arange(len(n_rows)).repeat(n_ranked), arrays["ranking"]]),
    )


def _as_list(column: np.ndarray | None) -> list | None:
    return None if column is None else column.tolist()


def _as_array(column: list | None) -> np.ndarray | None:
    return None if column is None else np.array(column)


def _as_index(labels: list) -> pd.Index:
    """JSON turned a MultiIndex's tuples into lists."""
    return pd.Index([tuple(label) if isinstance(label, list) else label for label in labels])
