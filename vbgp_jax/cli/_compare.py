"""`vbgp compare`."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from vbgp_jax._catalogue import MODEL_NAMES, check_device, make_model
from vbgp_jax.cli import _options as options
from vbgp_jax.cli._blocks import parse_tables
from vbgp_jax.cli._cache import compilation_cache, needs_jax
from vbgp_jax.cli._options import option
from vbgp_jax.cli._terminal import say, show, show_paragraph

if TYPE_CHECKING:
    import pandas as pd

_OUTPUTS = ("summary.csv", "predictions.csv", "features.csv", "report.html")
_CONNECT_SECONDS = 10


def compare(
    table: options.Table = None,
    *,
    out: Annotated[Path, option("FOLDER", "For the report, the tables and the finished fits.")],
    block: options.Blocks = None,
    roles: options.Roles,
    positive: Annotated[
        str | None, option("CLASS", "The class for sensitivity.  [default: the later of two]")
    ] = None,
    reading: options.Reading,
    preparing: options.Preparing,
    models: Annotated[
        list[str] | None, option("LIST", f"Of {', '.join(MODEL_NAMES)}.  [default: all]")
    ] = None,
    folds: Annotated[int, option("N", "Folds in each repeat.", min=2)] = 5,
    repeats: Annotated[int, option("N", "Repeats of the cross-validation.", min=1)] = 10,
    permutations: Annotated[
        int, option("N", "Repeat it all on N shuffles of the labels, for p-values.", min=0)
    ] = 0,
    seed: options.Seed = 0,
    device: options.Device = None,
    scheduler: Annotated[
        str | None, option("ADDRESS", "Fit on a Dask cluster, such as tcp://host:8786.")
    ] = None,
    no_cache: options.NoCache = False,
) -> None:
    """Find out whether the classes can be told apart, and how.

    Cross-validates the models, prints a verdict, and writes report.html, summary.csv,
    predictions.csv and features.csv. Run it again to resume. Lists are comma-separated.
    """
    from sklearn.base import clone

    from vbgp_jax.cli._files import check_outputs, write_csv
    from vbgp_jax.cli._training import join, make_preparation, read_training
    from vbgp_jax.evaluation import RepeatedStratifiedGroupKFold, cross_validate
    from vbgp_jax.preparation import ScaleWarning
    from vbgp_jax.report._verdict import verdict

    tables = parse_tables(table, block)
    names = options.split(models) or models or MODEL_NAMES
    classifiers = {name: make_model(name, device=device) for name in names}
    out = out.expanduser()
    check_outputs([out / name for name in _OUTPUTS], [*tables.files.values(), reading.samples])

    compiles_here = scheduler is None and needs_jax(*classifiers.values())
    with (
        _cluster(scheduler, device) as client,
        compilation_cache(needed=compiles_here, off=no_cache),
    ):
        data = read_training(tables, roles, reading, positive)
        preparation = make_preparation(data, tables, preparing, reading)
        pipelines = {name: join(preparation, model) for name, model in classifiers.items()}
        # This fit only refuses or warns, once and for all samples. Each fold then learns its own.
        clone(preparation).fit(data.X)
        with warnings.catch_warnings(action="ignore", category=ScaleWarning):
            results = cross_validate(
                pipelines,
                data.X,
                data.y,
                cv=RepeatedStratifiedGroupKFold(n_splits=folds, n_repeats=repeats),
                groups=data.groups,
                positive=positive,
                permutations=permutations,
                store=out / "store",
                client=client,
                random_state=seed,
            )

    summary = results.summary()
    write_csv(summary.reset_index(), out / "summary.csv")
    write_csv(results.predictions, out / "predictions.csv")
    write_csv(results.stability().reset_index(), out / "features.csv")
    results.report(out / "report.html", data=data)

    finding = verdict(results)
    show_paragraph(finding.headline)
    show_paragraph(finding.explanation)
    show(f"\n{_summary_table(summary)}\n")
    say(f"Wrote {', '.join(_OUTPUTS)} in {out}.")


@contextmanager
def _cluster(address: str | None, device: str | None) -> Iterator[Any]:
    """A client of the scheduler, or None for this machine, once the device is found there."""
    if address is None:
        check_device(device)
        yield None
        return

    from distributed import Client

    # They would log tracebacks for a lost scheduler, which the sweep reports in one line.
    for name in ("distributed", "distributed.client"):  # Dask gives the second its own level.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(
            f"Cannot reach a Dask scheduler at {address!r}. Check that it is running, and give "
            "its address as tcp://host:port."
        ) from error
    with client:
        if not client.nthreads():
            say("Waiting for the scheduler's first worker.")
        client.submit(check_device, device, pure=False).result()
        yield client


def _summary_table(summary: "pd.DataFrame") -> str:
    """The main scores, within 80 columns."""
    columns = {
        "error": _formatted(summary["error"], "{:.1%}").replace("-", "failed"),
        "95% interval": (
            _formatted(summary["error_low"], "{:.0%} to ")
            + _formatted(summary["error_high"], "{:.0%}")
        ).replace("--", "-"),
        "balanced": _formatted(summary["balanced_error"], "{:.1%}"),
        "AUC": _formatted(summary["auc"], "{:.3f}"),
        "log loss": _formatted(summary["log_loss"], "{:.3f}"),
    }
    if "balanced_error_p_adjusted" in summary:
        columns["adjusted p"] = _formatted(summary["balanced_error_p_adjusted"], "{:.2g}")
    table = summary[[]].assign(**columns).rename_axis(index=None, columns="model")
    majority = f"Always guessing the largest class: {summary['majority_error'].iloc[0]:.1%} error."
    return f"{table.to_string()}\n{majority}"


def _formatted(scores: "pd.Series", pattern: str) -> "pd.Series":
    return scores.map(pattern.format).where(scores.notna(), "-")
