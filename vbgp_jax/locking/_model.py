"""One fitted model, with all that it needs to predict."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from vbgp_jax.data.internal import HasSchema, Schema
from vbgp_jax.internal.columns import column_names, fitted_names, names_after, numbered
from vbgp_jax.internal.estimator import Estimator, Panel, kind_of, predict_survival
from vbgp_jax.internal.messages import listing
from vbgp_jax.internal.outcomes import Kind
from vbgp_jax.internal.protocol import own_traits, steps_of
from vbgp_jax.internal.record import TimesRecord, TrainingRecord
from vbgp_jax.locking._thresholded import ThresholdedClassifier
from vbgp_jax.locking._wrapper import unwrapped
from vbgp_jax.preparation import Alignment, Preparation
from vbgp_jax.preparation.internal import PreparingStep
from vbgp_jax.scoring.internal import stated_positive


@dataclass(eq=False, repr=False)
class LockedModel(HasSchema):
    """A fitted model, with what it remembers of its study. `lock_model` and `load_model` give one.

    It stands in for its scikit-learn `model`. So it has that model's methods and attributes, such
    as ``predict`` and ``classes_``, and a pipeline's steps are ``locked[0]`` and so on. ``clone``
    gives an unfitted copy of that model, so a cross-validation never reuses this fit.

    Attributes
    ----------
    model : estimator or Pipeline
    schema : object or None
        How the study's files were read. `read_features` follows it.
    record : object or None
        A summary of the training samples. `describe_model` puts it in words.
    written_by : str or None
        The release that wrote its file, if it came from one.
    """

    model: Any
    schema: Schema | None = None
    record: TrainingRecord | None = None
    written_by: str | None = None

    @property
    def kind(self) -> Kind:
        """What the model predicts: "classes", "numbers" or "survival"."""
        if isinstance(self.model, Preparation):  # One that was saved alone has its own `kind`.
            raise AttributeError("kind")
        return kind_of(self.classifier) or (self.record.kind if self.record else "classes")

    @property
    def horizon(self) -> float | None:
        """The time for which a survival model states its probabilities. Other models have none."""
        times = self.record and self.record.outcome
        if not isinstance(times, TimesRecord):
            return None
        # The default is rounded to the nearest, and the end of the follow-up downward.
        return min(times.horizon, float(getattr(self.classifier, "last_time_", np.inf)))

    @property
    def preparation(self) -> list[Any]:
        """The fitted steps before the classifier, without any alignment."""
        return [step for step in steps_of(self.model)[:-1] if step is not self.alignment]

    @property
    def alignment(self) -> Alignment | None:
        """The step before the classifier, if the model is from `align_model`."""
        return next((step for step in steps_of(self.model) if isinstance(step, Alignment)), None)

    @property
    def classifier(self) -> Any:
        """The last step, whatever it predicts, without any threshold, prevalence or tempering."""
        return unwrapped(self._last)

    @property
    def operating_point(self) -> ThresholdedClassifier | None:
        """The last step, if the model has a threshold or a prevalence."""
        return self._last if isinstance(self._last, ThresholdedClassifier) else None

    @property
    def positive(self) -> int | None:
        """The place in `classes_` of the class that the model is meant to find, if it has one."""
        point = self.operating_point
        return point.positive if point else self.record and self.record.positive

    @property
    def held_samples(self) -> str:
        """What the model holds of single patients, in words. It is empty if there is nothing."""
        steps = [*self.preparation, self.classifier]
        held = [own._held_samples() for own in steps if isinstance(own, Estimator | PreparingStep)]
        held += [f"the values of the only patient in class {listing([c])}" for c in self._lone]
        held += ["nearly the values of one patient, on whom it rests"] * self._rests_on_one
        if self.alignment and self.alignment._site.labelled.is_guessable:
            held += ["traces of the samples whose labels aligned it, which a guess could match"]
        return " and ".join(dict.fromkeys(filter(None, held)))

    @cached_property
    def features(self) -> pd.Index:
        """The names of the columns that the model reads, or x0, x1 and so on."""
        names = fitted_names(self.model)
        return numbered(self.n_features_in_) if names is None else pd.Index(names)

    @cached_property
    def inputs(self) -> pd.Index:
        """The names of the columns that the preparation passes to the classifier."""
        steps = [self.alignment] if self.alignment else self.preparation
        return names_after(steps, self.features, self.classifier.n_features_in_)

    @property
    def shares(self) -> pd.Series:
        """Each input's share of the model. They are equal if the classifier does not tell."""
        weights = getattr(self.classifier, "feature_importances_", np.ones(len(self.inputs)))
        return pd.Series(weights / (weights.sum() or 1), self.inputs)

    def fit(self, X: Any, y: Any = None, **arguments: Any) -> Self:
        """Fit the `model` afresh. With an `operating_point` or an `alignment`, that is an error."""
        # Those refuse before any other step has changed.
        (self.operating_point or self.alignment or self.model).fit(X, y, **arguments)
        renewed = wrapped(LockedModel(self.model, self.schema))
        vars(self).clear()
        vars(self).update(vars(renewed))
        return self

    @available_if(lambda self: self.kind == "survival")
    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> np.ndarray:
        """Each sample's probability of being free of the event at each time, samples x times."""
        return np.asarray(predict_survival(self.model, X, times))

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.model, name)
        if not (name.startswith("set_") and callable(found)):
            return found
        # These return the model, which alone would not know its record and its schema.
        return lambda *arguments, **options: (found(*arguments, **options), self)[1]

    def __setattr__(self, name: str, value: Any) -> None:
        if name in LockedModel.__dataclass_fields__:
            vars(self)[name] = value
        else:
            setattr(self.model, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self.model, name)

    def __copy__(self) -> Self:
        return type(self)(copy.copy(self.model), self.schema, self.record, self.written_by)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` sees the `model` too."""
        return type(self.model)

    def __getitem__(self, step: int | str | slice) -> Any:
        return self.model[step]

    def __len__(self) -> int:
        return len(self.model)

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return repr(self.model)

    def __reduce__(self) -> tuple[type, tuple]:
        return type(self), (self.model, self.schema, self.record, self.written_by)

    def __sklearn_clone__(self) -> Any:
        return clone(self.model)

    def __sklearn_is_fitted__(self) -> bool:
        return True

    @property
    def _last(self) -> Any:
        return steps_of(self.model)[-1]

    @property
    def _confidence(self) -> float:
        return self.alignment.confidence_ if self.alignment and self.kind == "classes" else 1.0

    @property
    def _declared(self) -> Estimator:
        return Estimator.or_default(self.classifier)

    @property
    def _panel(self) -> Panel | None:
        return self.classifier if isinstance(self.classifier, Panel) else None

    @property
    def _assays(self) -> list[Preparation]:
        """Each block's preparation, if the first step is one of this package's."""
        first = steps_of(self.model)[0]
        return first._assays() if isinstance(first, PreparingStep) else []

    @property
    def _stated_positive(self) -> int | None:
        """A threshold's own class proves nothing, since release 0.2.0 guessed it."""
        if self.kind != "classes":
            return None
        named = self.positive if self.record is None else self.record.positive
        return stated_positive(None, self.classes_) if named is None else named

    @property
    def _lone(self) -> list[Any]:
        """The classes of one patient."""
        if self.record is None or self.kind != "classes":
            return []
        return [*self.classes_[self.record.class_patients < 2]]

    @property
    def _rests_on_one(self) -> bool:
        """One event, or one response that differs from the rest, is like a class of one patient."""
        if self.record is None or (outcome := self.record.outcome) is None:
            return False
        is_one_event = isinstance(outcome, TimesRecord) and outcome.n_events < 2
        return is_one_event or bool(self.record.class_patients.min() < 2)

    @cached_property
    def _units(self) -> np.ndarray:
        """What 1 of each input is in the user's own unit. Only covariates were rescaled."""
        if self.alignment:
            return self.alignment._units
        if self.preparation and isinstance(last := self.preparation[-1], PreparingStep):
            return last._units()
        return np.ones(len(self.inputs))

    @property
    def _recorded(self) -> np.ndarray:
        """The places among the `inputs` of the record's columns."""
        return self._scored(np.zeros((1, len(self.inputs))))[0]

    def _scored(self, prepared: Any) -> tuple[np.ndarray, np.ndarray]:
        """The inputs that the record describes, and their values."""
        return self._declared._scored(np.asarray(prepared, float))

    def _is_unlike_training(self, prepared: Any) -> np.ndarray | None:
        if self.record is None or self.record.typicality is None:
            return None
        is_unlike = self.record.typicality.is_unlike(values := self._scored(prepared)[1])
        if self.alignment and (of_site := self.alignment._site.typicality):
            is_unlike &= of_site.is_unlike(values)
        if self._panel is not None:
            is_unlike |= self._panel._is_too_shallow(np.asarray(prepared, float))
        return is_unlike

    def _narrowed(self) -> Self:
        """For a panel, a copy that gives the same numbers from its own features. Or else itself."""
        panel, head = self._panel, self.preparation
        if panel is None or self.operating_point or fitted_names(self.model) is None:
            return self
        if self.model is panel:
            narrow = panel._narrowed()
        elif (
            type(self.model) is Pipeline
            and len(self.model) == len(head) + 1 == 2
            and isinstance(head[0], PreparingStep)
            and own_traits(head[0])
            and (first := head[0]._narrowed(panel.support_, panel._are_paired)) is not None
        ):
            narrow = Pipeline(list(zip(self.named_steps, [first, panel._narrowed()], strict=True)))
        else:
            return self
        schema = self.schema and self.schema.narrowed()
        return type(self)(narrow, schema, self.record, self.written_by)


def wrapped(model: Any) -> LockedModel:
    """An estimator of this package's keeps its own record, which every fit renews."""
    model = model.estimator if type(model) is FrozenEstimator else model
    own = model if isinstance(model, LockedModel) else LockedModel(model)
    record = own.classifier._record if isinstance(own.classifier, Estimator) else own.record
    return LockedModel(own.model, own.schema, record, own.written_by)


def locked_classifier(model: Any, X: Any = None) -> LockedModel:
    """As narrow as it can be, unless `X` has all its features and no names to choose them by."""
    if not hasattr(model, "predict"):
        raise ValueError(
            f"This needs a fitted model, not {model.__class__.__name__}. Open a model file "
            "with load_model."
        )
    check_is_fitted(model)
    whole = wrapped(model)
    is_needed_whole = column_names(X) is None and np.shape(X)[1:] == whole.features.shape
    return whole if is_needed_whole else whole._narrowed()
