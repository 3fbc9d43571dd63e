"""Time `read_dataset` against a bare `pandas.read_csv`. The target is at most twice as long.

python benchmarks/reading.py [--values counts|decimals] [--genes-in rows|columns]
"""

import argparse
import itertools
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from vbgp_jax.data import read_dataset

TARGET = 2.0


def write_files(folder, kind, genes_in, n_samples, n_genes):
    """Write a table and its sample sheet, with cells drawn from a pool of formatted values."""
    rng = np.random.default_rng(0)
    levels = rng.lognormal(4, 2, 100_000)
    pool = [f"{x:.0f}" if kind == "counts" else f"{np.log2(x):.5f}" for x in levels]
    cells = np.array(pool, dtype=object)
    samples = [f"sample{i}" for i in range(n_samples)]
    genes = [f"ENSG{j:011}" for j in range(n_genes)]
    rows, columns = (genes, samples) if genes_in == "rows" else (samples, genes)
    with open(folder / "table.csv", "w") as file:
        print(",".join(["id", *columns]), file=file)
        for name in rows:
            print(",".join([name, *rng.choice(cells, len(columns))]), file=file)
    sheet = pd.DataFrame({"sample": samples, "tissue": rng.choice(["a", "b"], n_samples)})
    sheet.to_csv(folder / "sheet.csv", index=False)
    return folder / "table.csv", folder / "sheet.csv"


def seconds(function, *args, **kwargs):
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def peak_megabytes(table, sheet):
    """Of a new process, so with the libraries."""
    read_dataset(table, samples=sheet, label="tissue")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    kinds, axes = ["counts", "decimals"], ["rows", "columns"]
    parser.add_argument("--values", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--genes-in", nargs="+", choices=axes, default=axes)
    parser.add_argument("--samples", type=int, default=500)
    parser.add_argument("--genes", type=int, default=60_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()

    print(f"{args.samples} samples x {args.genes} genes, pandas {pd.__version__}")
    print("values    genes in    MB  read_csv  read_dataset  ratio  peak MB")
    ratios = []
    for kind, genes_in in itertools.product(args.values, args.genes_in):
        with tempfile.TemporaryDirectory() as folder:
            table, sheet = write_files(Path(folder), kind, genes_in, args.samples, args.genes)
            megabytes = table.stat().st_size / 1e6
            with multiprocessing.get_context("forkserver").Pool(1) as pool:
                peak = pool.apply(peak_megabytes, (table, sheet))
            bare, ours = [], []
            for _ in range(args.repeats):
                bare.append(seconds(pd.read_csv, table))
                ours.append(seconds(read_dataset, table, samples=sheet, label="tissue"))
        floor, taken = statistics.median(bare), statistics.median(ours)
        ratios.append(taken / floor)
        print(
            f"{kind:9} {genes_in:8} {megabytes:5.0f} {floor:7.2f} s {taken:11.2f} s "
            f"{ratios[-1]:6.2f} {peak:8.0f}"
        )
    if max(ratios) > TARGET:
        sys.exit(f"Over the target ratio of {TARGET}.")


if __name__ == "__main__":
    main()
