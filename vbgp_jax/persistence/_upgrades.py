"""How the files of earlier releases become today's.

A file must open in every later release. When an estimator's settings or fitted state change, in
name or in meaning: update its `__saved__`, add a function to `UPGRADES`, which raises the format
version, and run tests/fixtures/models/make.py. The earlier versions' files stay, and are tested.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from vbgp_jax.internal.overlap import Traces
from vbgp_jax.persistence._values import Arrays, add_array


def _to_version_2(header: dict, arrays: Arrays) -> None:
    for step in _steps(header, "Preparation"):
        step["settings"] |= {"floor": None, "ceiling": None, "detected": None, "impute": "median"}


def _to_version_3(header: dict, arrays: Arrays) -> None:
    for step in _steps(header, "Preparation"):
        step["settings"]["kind"] = None
        if "reference_" in step["state"]:
            step["state"]["_reference_is_a_sample"] = True
    for step in _steps(header, "BlockPreparation"):
        fills = arrays[step["state"]["covariate_fills_"]["array"]]
        step["state"]["covariate_scales_"] = add_array(np.ones_like(fills), arrays)
    for step in _steps(header, "PanelClassifier"):
        step["settings"]["pairs"] = None
    for step in _steps(header, "StackedGPClassifier"):
        _gather_ranked_samples(step["state"], arrays)
    for step in header["steps"]:
        if "_record" in step["state"]:
            _blur_digests(step["state"]["_record"]["fields"], arrays)


# The first edits the header and the arrays of a version 1 file into version 2; and so on.
UPGRADES: tuple[Callable[[dict, Arrays], None], ...] = _to_version_2, _to_version_3
FORMAT_VERSION = 1 + len(UPGRADES)


def _steps(header: dict, title: str) -> Iterator[dict]:
    for step in header["steps"]:
        yield from (part for part in (step, *step.get("blocks", ())) if part["class"] == title)


def _gather_ranked_samples(state: dict, arrays: Arrays) -> None:
    """Effects are now measured from an average sample's, so those move into the offset."""
    posterior = state["_posterior"]["fields"]
    names = "value_weights rank_weights radial_dual keys ranks rank_scale shares"
    own = {name: posterior.pop(name) for name in names.split()}
    own["roles"] = add_array(roles := arrays[posterior["roles"]["array"]], arrays)
    scaling = {name: state.pop(f"_{name}") for name in ("centre", "scale", "limits")}
    own["scaling"] = {"record": "Scaling", "fields": scaling}
    posterior["curves"] = {"record": "RankedSamples", "fields": own}

    dual, ranks, shares = (
        arrays[own[name]["array"]].astype(float) for name in ("radial_dual", "ranks", "shares")
    )
    squares = (roles == np.arange(dual.shape[1])[:, None]) @ (ranks**2 * shares).T
    by_part = np.sum(dual * np.exp(-squares), axis=2)
    offset, mean = posterior["offset"]["array"], posterior["doubt"]["fields"]["mean"]["array"]
    arrays[offset], arrays[mean] = arrays[offset] + by_part.sum(axis=1), arrays[mean] - by_part


def _blur_digests(record: dict[str, Any], arrays: Arrays) -> None:
    """Digests of values alone were mixed with those of IDs and values, so each goes in both."""
    of_values, of_ids = (arrays[record.pop(f"{name}_digests")["array"]] for name in ("value", "id"))
    traces = Traces.of_hashes(of_values, np.append(of_ids, of_values) if len(of_ids) else of_ids)
    fields = {name: add_array(array, arrays) for name, array in traces._asdict().items()}
    record["traces"] = {"record": "Traces", "fields": fields}
    record["class_patients"] = add_array(arrays[record["class_sizes"]["array"]], arrays)
