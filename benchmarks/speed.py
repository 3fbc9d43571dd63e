"""The speed of the paper's classifier on this machine's default JAX device.

It prints tables, and writes speed.json and plots. It needs no network. Let nothing else run.
"""

import argparse
import json
import multiprocessing
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
from speed_suite.plots import draw_all

SECTIONS = ("fits", "first_fit", "profile", "scaling", "memory", "peers")
GPU_MINUTES = 7.5


def plan(section, on_cpu, public):
    """Each case of a section: the measurement, its arguments, and any further labels."""
    scale = 1 if on_cpu else 100  # A GPU needs many more folds to be kept busy.
    match section:
        case "fits":
            for dtype in "float32", "float64":
                for data, n_folds in ("colon", 10 * scale), ("prostate", 2 * scale):
                    yield (
                        "fits",
                        {"data": data, "dtype": dtype, "public": public, "n_folds": n_folds},
                        {},
                    )
        case "first_fit":
            for run in range(3 if on_cpu else 1):
                yield "first_fit", {"public": public, "run": run}, {}
        case "profile":
            for data in "colon", "prostate":
                yield "profile", {"data": data}, {}
        case "scaling":
            colon = {"n_rows": 56, "n_features": 2000, "n_draws": 300, "n_folds": 1}
            sizes = {
                "n_rows": (50, 200, 1000),
                "n_features": (1000, 5000, 50000),
                "n_draws": (30, 300, 3000),
                "n_folds": (2, 10, 40) if on_cpu else (10, 100, 1000),
            }
            for axis, values in sizes.items():
                for value in values:
                    max_iter = (
                        20 if axis == "n_folds" or not on_cpu else 2 if value == values[-1] else 10
                    )
                    yield "scaling", colon | {axis: value, "max_iter": max_iter}, {"varied": axis}
        case "memory":
            for n_rows, n_features in (500, 20000), (1000, 50000):
                yield "scaling", {"n_rows": n_rows, "n_features": n_features, "max_iter": 1}, {}
        case "peers":
            ours = ["VBGPClassifier", "VBGPClassifier, gradient", "SpikeSlabClassifier"]
            optional = ["GPyTorch, per feature"] if find_spec("gpytorch") else []
            others = ["scikit-learn, isotropic", "plain vmap", "NumPy loop", *optional]
            for name in [*ours, *others, "scikit-learn, per feature"]:
                yield "peer", {"name": name, "repeats": 5}, {}


def call(name, arguments):
    from speed_suite import measure

    return getattr(measure, name)(**arguments)


def in_new_process(name, arguments, timeout=None):
    """So that compile time and peak memory are the measurement's own."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply_async(call, (name, arguments)).get(timeout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument(
        "--public", action="store_true", help="fetch the real colon and prostate sets"
    )
    parser.add_argument(
        "--minutes", type=float, help=f"time limit ({GPU_MINUTES} on a GPU, else 60)"
    )
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)

    started = time.monotonic()
    machine = in_new_process("machine", {})
    on_cpu = machine["platform"] == "cpu"
    deadline = started + 60 * (options.minutes or (60 if on_cpu else GPU_MINUTES))
    hardware = f"{machine['cores']} cores of {machine['cpu']}" if on_cpu else machine["devices"][0]
    title = f"{hardware}, JAX {machine['versions']['jax']}"
    print(f"{title}: {machine['float32_gflops']:,.0f} GFLOP/s in a float32 product")

    tables, skipped = {}, []
    for section in options.only:
        rows = tables[section] = []
        for name, arguments, labels in plan(section, on_cpu, options.public):
            try:
                if time.monotonic() > deadline:
                    raise multiprocessing.TimeoutError
                rows.append(
                    labels
                    | arguments
                    | in_new_process(name, arguments, deadline - time.monotonic())
                )
            except (multiprocessing.TimeoutError, MemoryError) as error:
                skipped.append(f"{section} {arguments}: {str(error) or 'out of time'}")
        if rows:
            table = pd.DataFrame(rows).drop(columns="public", errors="ignore")
            text = table.to_string(
                index=False, float_format=lambda x: f"{x:,.0f}" if x > 100 else f"{x:.3g}"
            )
            print(f"\n{section}\n{text}", flush=True)
        report = {"machine": machine, "results": tables, "skipped": skipped}
        (options.out / "speed.json").write_text(json.dumps(report, indent=2))

    draw_all(tables, title, options.out)
    for case in skipped:
        print(f"Skipped {case}", file=sys.stderr)
    print(f"\nWrote speed.json and plots to {options.out}")


if __name__ == "__main__":
    main()
