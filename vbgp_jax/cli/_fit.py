"""`vbgp fit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from vbgp_jax.catalogue import FORECASTERS, MODEL_NAMES, STACKED, check_device, make_model
from vbgp_jax.cli import _options as options
from vbgp_jax.cli._blocks import parse_tables
from vbgp_jax.cli._cache import compilation_cache, needs_jax
from vbgp_jax.cli._options import option
from vbgp_jax.cli._terminal import say, warn
from vbgp_jax.internal.messages import listing


def fit(
    table: options.Table = None,
    *,
    out: Annotated[Path, option("FILE", "The model file to write, such as model.vbgp.")],
    block: options.Blocks = None,
    roles: options.RoleOptions,
    align: Annotated[
        str | None,
        option(
            "COLUMN",
            "The column of sites or platforms. All are first brought to the largest one's scale.",
        ),
    ] = None,
    positive: Annotated[
        str | None,
        option(
            "CLASS",
            "The class to detect, such as the disease. A threshold or a prevalence needs it, "
            "unless the labels are 0/1 or true/false.",
        ),
    ] = None,
    operating: options.Operating,
    horizon: options.Horizon = None,
    reading: options.Reading,
    preparing: options.Preparing,
    weighing: options.Weighing,
    model: Annotated[
        str | None,
        option(
            "NAME",
            f"One of {', '.join(MODEL_NAMES)}. For a number or survival, one of "
            f"{', '.join(FORECASTERS)}.  [default: {STACKED}]",
        ),
    ] = None,
    panel: Annotated[
        int | None, option("N", "In place of --model, a formula that needs only N features.", min=1)
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = None,
    no_cache: options.NoCache = False,
) -> None:
    """Fit one model to all the samples, and save it.

    The file holds the preparation, the feature names, what is predicted, and any threshold or
    horizon. It holds no training sample, unless you choose vbgp, spike-slab or svm. Lists are
    comma-separated.
    """
    from vbgp_jax.cli._training import preparations, read_training
    from vbgp_jax.comparison.internal import make_pipelines, sample_weights, sheet_column
    from vbgp_jax.locking import describe_model, lock_model
    from vbgp_jax.locking.internal import refuse_lone_patients, sharing_in_words
    from vbgp_jax.outputs.internal import Outputs, formats
    from vbgp_jax.persistence import save_model
    from vbgp_jax.studies.internal import Classes, refuse_for
    from vbgp_jax.sweeps.internal import each_warning_once, naming_model

    tables = parse_tables(table, block)
    if panel is not None and model not in (None, STACKED):
        raise ValueError(f"A panel is always drawn from {STACKED}. Leave out --model or --panel.")
    model = f"panel-{panel}" if panel else STACKED if model is None else model
    is_compiled = needs_jax(make_model(model))
    check_device(device)
    outputs = Outputs.claim_file(out, formats.MODEL, [*tables.files.values(), reading.samples])
    # Read as the batch, the sites are checked, and are no feature.
    data = read_training(tables, replace(roles, batch=roles.batch or align), reading, positive)
    refuse_for((outcome := data.outcome).kind, horizon=horizon, **vars(operating))
    if isinstance(outcome, Classes):
        patients = outcome.n_units(data.design)
        refuse_lone_patients(patients.index[patients < 2].tolist())
    weights = sample_weights(data, weighing.sample_weight, [model])
    asked = preparations(data, tables, preparing)
    pipeline = make_pipelines(data, [model], asked, weighing.by_class(), device)[0][model]
    if "random_state" in pipeline[-1].get_params():
        pipeline[-1].set_params(random_state=seed)
    with (
        compilation_cache(needed=is_compiled, off=no_cache),
        each_warning_once(),
        naming_model(model),
    ):
        locked = lock_model(
            pipeline,
            data,
            sample_weight=weights,
            align=None if align is None else sheet_column(data, align, "site").to_numpy(str),
            positive=positive,
            horizon=horizon,
            random_state=seed,
            **vars(operating),
        )
    classifier = locked.classifier
    if locked._panel is not None:
        say(f"The panel needs {listing(locked.feature_names_in_, 25)}.")
    else:
        _say_features_used(model, classifier)
    if align is not None:
        say(describe_model(locked).facts["Sites"])
    if operating.specificity or operating.sensitivity:
        say(describe_model(locked).facts["Threshold"])
    elif operating.prevalence:
        from vbgp_jax.report.internal import PREVALENCE_ALONE  # Its package needs matplotlib.

        say(f"Note: {PREVALENCE_ALONE}")
    if locked.horizon is not None and horizon is None:
        say(f"The model's horizon is {locked.horizon:g}. --horizon sets another.")
    if len(shares := getattr(classifier, "block_shares_", {})) > 1:
        listed = ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
        say(f"Shares of the model's score: {listed}.")
    outputs.prepare()
    save_model(locked, out)
    say(f"Wrote the {model} model to {out}.")
    if locked.held_samples:
        warn(f"{sharing_in_words(locked)} Only you can read it. {STACKED} holds no sample.")


def _say_features_used(name: str, classifier: Any) -> None:
    """A selective model can end up with one feature of thousands, or none."""
    if not hasattr(classifier, "coef_"):
        return
    is_used = classifier.coef_.any(axis=0)
    if not is_used.any():
        warn(
            f"Model {name!r}: It uses no feature, so every sample gets the same "
            "prediction. Run vbgp compare to see whether another --model finds a signal."
        )
    elif not is_used.all():
        say(f"Note: The model uses {is_used.sum():,} of {len(is_used):,} features.")
