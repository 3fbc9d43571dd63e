"""A folder that keeps a sweep's results as they finish. docs/formats.md describes its files."""

import hashlib
import json
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from vbgp_jax import __version__
from vbgp_jax._archive import DamagedFileError, read_archive, write_archive
from vbgp_jax.evaluation._outcomes import Failure, Outcome
from vbgp_jax.evaluation._plan import Fold, Plan

_VERSION = 1
_PLAN, _PIECE = "vbgp_jax sweep plan", "vbgp_jax sweep piece"


class Store:
    """Plans, one for each different call, and pieces, filed by the fingerprint of their model."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()

    def write_plan(self, plan: Plan, fingerprints: Mapping[str, str]) -> None:
        folds = plan.folds
        header = {
            "models": dict(fingerprints),
            "samples": plan.samples.tolist(),
            "features": plan.features.tolist(),
            "classes": plan.classes.tolist(),
            "groups": None if plan.groups is None else plan.groups.tolist(),
            "positive": plan.positive,
            "details": plan.details,
        }
        arrays = {
            "folds": [
                (f.permutation, f.split, f.repeat, f.fold, f.seed, len(f.train), len(f.test))
                for f in folds
            ],
            "train": np.concatenate([fold.train for fold in folds]),
            "test": np.concatenate([fold.test for fold in folds]),
            "labels": [fold.labels for fold in folds if fold.split == 0],
        }
        content = json.dumps([header, [fold.digest() for fold in folds]], default=str)
        digest = hashlib.sha256(content.encode()).hexdigest()[:16]
        repeated = list(self.folder.glob(f"plans/*-{digest}.npz"))
        with self._writing(f"plans/{time.time_ns():020d}-{digest}.npz") as path:
            write_archive(path, _PLAN, _VERSION, header, arrays)
        for older in repeated:
            older.unlink(missing_ok=True)

    def plans(self) -> list[Path]:
        """From the oldest to the newest."""
        return sorted(self.folder.glob("plans/[0-9]*.npz"))

    def read_plan(self, path: Path) -> tuple[Plan, dict[str, str]]:
        try:
            header, arrays = read_archive(path, _PLAN, _VERSION)
        except DamagedFileError as error:
            raise DamagedFileError(
                f"{error} The fits are kept apart from it: the same cross_validate call writes it "
                "again, and reuses them."
            ) from error
        table, labels = arrays["folds"], list(arrays["labels"])
        trains, tests = _unjoin(arrays["train"], table[:, 5]), _unjoin(arrays["test"], table[:, 6])
        folds = [
            Fold(permutation, split, repeat, fold, train, test, labels[permutation], seed)
            for (permutation, split, repeat, fold, seed, _, _), train, test in zip(
                table.tolist(), trains, tests, strict=True
            )
        ]
        plan = Plan(
            folds,
            samples=_as_index(header["samples"]),
            features=_as_index(header["features"]),
            classes=np.array(header["classes"]),
            groups=None if header["groups"] is None else np.array(header["groups"]),
            positive=header["positive"],
            details=header["details"],
        )
        return plan, header["models"]

    def write_piece(self, fingerprint: str, by_digest: Mapping[str, Outcome | Failure]) -> None:
        done = {key: o for key, o in by_digest.items() if isinstance(o, Outcome)}
        header = {
            "written_by": __version__,
            "folds": [
                (key, len(o.predicted), len(o.ranking), o.has_probabilities)
                for key, o in done.items()
            ],
            "failures": {key: o.cause for key, o in by_digest.items() if isinstance(o, Failure)},
        }
        arrays = {
            name: np.concatenate([getattr(outcome, name) for outcome in done.values()])
            for name in ("predicted", "scores", "ranking")
            if done
        }
        with self._writing(f"fits/{fingerprint}/{uuid.uuid4().hex}.npz") as path:
            write_archive(path, _PIECE, _VERSION, header, arrays)

    def read_pieces(self, fingerprint: str) -> tuple[dict[str, Outcome | Failure], dict[str, str]]:
        """One model's results, and the release that fitted each, by the digest of their fold.

        A damaged piece counts as missing.
        """
        found: dict[str, Outcome | Failure] = {}
        releases: dict[str, str] = {}
        for path in sorted(self.folder.glob(f"fits/{fingerprint}/*.npz")):
            try:
                header, arrays = read_archive(path, _PIECE, _VERSION)
            except DamagedFileError:
                continue
            for key, cause in header["failures"].items():
                found.setdefault(key, Failure(cause))
            if header["folds"]:
                keys, n_rows, n_ranked, has_probabilities = zip(*header["folds"], strict=True)
                outcomes = map(
                    Outcome,
                    _unjoin(arrays["predicted"], n_rows),
                    _unjoin(arrays["scores"], n_rows),
                    has_probabilities,
                    _unjoin(arrays["ranking"], n_ranked),
                )
                found.update(zip(keys, outcomes, strict=True))
                releases.update(dict.fromkeys(keys, header["written_by"]))
        return found, releases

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


def _unjoin(joined: np.ndarray, lengths: np.ndarray | tuple[int, ...]) -> list[np.ndarray]:
    return np.split(joined, np.cumsum(lengths)[:-1])


def _as_index(labels: list) -> pd.Index:
    """JSON turned a MultiIndex's tuples into lists."""
    return pd.Index([tuple(label) if isinstance(label, list) else label for label in labels])
