"""Cutting a panel's pipeline down to the features that the panel needs."""

from typing import Any

from sklearn.pipeline import Pipeline

from vbgp_jax.preparation import BlockPreparation, Preparation


def narrowed(model: Any) -> Any:
    """A copy that gives the same numbers from those features alone, or else the model itself."""
    *head, classifier = [step for _, step in model.steps] if type(model) is Pipeline else [model]
    if not (hasattr(classifier, "_narrowed") and hasattr(model, "feature_names_in_")):
        return model
    if not head:
        narrow = classifier._narrowed()
    elif len(head) == 1 and type(head[0]) in (Preparation, BlockPreparation):
        if (preparation := head[0]._narrowed(classifier.support_)) is None:
            return model
        names = (name for name, _ in model.steps)
        narrow = Pipeline(list(zip(names, [preparation, classifier._narrowed()], strict=True)))
    else:
        return model
    if hasattr(model, "_schema"):
        narrow._schema = model._schema.narrowed()
    return narrow
