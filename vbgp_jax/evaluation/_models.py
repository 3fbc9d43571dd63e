"""The models of a sweep: naming them, and seeding a copy for each fold."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import ParameterGrid

from vbgp_jax.evaluation._splits import seeded_splitter


def grid(estimator: BaseEstimator, /, **values: Sequence[Any]) -> dict[str, BaseEstimator]:
    """A named copy of `estimator` for every combination of settings, for `cross_validate`.

    Parameters
    ----------
    estimator : classifier or pipeline
    **values : lists
        The values of each setting, named as for `set_params`.

    Examples
    --------
    >>> from vbgp_jax import VBGPClassifier
    >>> list(grid(VBGPClassifier(), max_iter=[10, 20]))
    ['VBGPClassifier(max_iter=10)', 'VBGPClassifier(max_iter=20)']
    """
    models = {}
    for settings in ParameterGrid(values):
        listed = ", ".join(f"{name}={settings[name]}" for name in values)
        name = " ".join(f"{type(estimator).__name__}({listed})".split())
        if name in models:
            raise ValueError(f"Two settings are both called {name}. Remove the repeated value.")
        models[name] = clone(clone(estimator).set_params(**settings))
    return models


def name_models(models: Any) -> dict[str, Any]:
    """Unfitted copies of one estimator or a dict of them, by name."""
    named = dict(models) if isinstance(models, Mapping) else {type(models).__name__: models}
    if not named:
        raise ValueError("There are no models. Pass a classifier, or a dict of them.")
    for name, model in named.items():
        if not isinstance(name, str):
            raise ValueError(f"Models must be named by strings, not by {name!r}.")
        if isinstance(model, type) or not all(hasattr(model, m) for m in ("fit", "predict")):
            raise ValueError(
                f"Model {name!r} must be an instance of a scikit-learn classifier, not {model!r}. "
                "Pass several as a dict of them."
            )
    return {name: clone(model) for name, model in named.items()}


def seeded_copy(model: Any, seed: int) -> Any:
    """A clone in which every unset `random_state`, an inner splitter's too, is `seed`."""
    model = clone(model)
    changes: dict[str, Any] = {}
    for path, value in model.get_params().items():
        name = path.rpartition("__")[2]
        if name == "random_state" and value is None:
            changes[path] = seed
        elif name == "cv" and hasattr(value, "get_n_splits"):
            changes[path] = seeded_splitter(value, seed)
    return model.set_params(**changes)
