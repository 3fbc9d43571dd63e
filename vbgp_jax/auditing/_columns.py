"""Columns of the sample sheet that go with the outcome."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats.contingency import expected_freq

from vbgp_jax.auditing._association import adjusted_p_values, describe_p, overlaps, strength
from vbgp_jax.auditing._results import Finding
from vbgp_jax.auditing._sheet import GAP, Column, same_split
from vbgp_jax.auditing._target import Target
from vbgp_jax.auditing._variation import Variation
from vbgp_jax.internal.messages import listing, quoted
from vbgp_jax.studies.internal import Study

# Beyond this squared correlation, less of a column varies within classes than between them. An
# effect that is large enough to tell the classes apart could then go unseen within them.
_CONFOUNDED = 0.5
# Lenient, since to clear a column wrongly is the worse mistake.
_MOVES_THE_DATA = 0.05
_PLAINLY = 0.001
_FIGURES = ["association", "p_adjusted", "variation", "variation_in_class"]


class ColumnTest(NamedTuple):
    """A column's figures, and the `way` of `Column.bases` that shows its tie to the outcome."""

    column: Column
    way: str
    association: float
    p_adjusted: float
    variation: float
    variation_in_class: float


def measure(columns: list[Column], variation: Variation, study: Study) -> list[ColumnTest]:
    """The most closely tied to the outcome come first."""
    tested, contrasts = [], Target(study.outcome).contrasts
    for column, own in _p_values(columns, variation, study):
        strengths = {way: strength(basis, contrasts) for way, basis in column.bases.items()}
        best = min(own, key=lambda way: (own[way], -round(strengths[way], 9)))
        # The ways are in order of simplicity, and the later ones include the gaps.
        way = next(way for way in own if strengths[way] >= 0.9 * strengths[best])
        total, in_class = (
            float(np.fmax.reduce([share(basis) for basis in column.bases.values()]))
            for share in (variation.share, variation.share_in_class)
        )
        tested.append(ColumnTest(column, way, strengths[best], own[best], total, in_class))
    return sorted(tested, key=lambda each: (each.p_adjusted, -round(each.association, 9)))


def _p_values(
    columns: list[Column], variation: Variation, study: Study
) -> Iterator[tuple[Column, dict[str, float]]]:
    """Each column's adjusted p-value in each of its ways.

    The columns that plainly move the data can do most harm. They get half of the error budget, so
    that idle columns do not hide them. The choice is made within classes, so it biases no test.
    """
    families = defaultdict(list)
    for column in columns:
        moves = any(variation.overall_p_value(basis) < _PLAINLY for basis in column.bases.values())
        families[moves].append(column)
    for family in families.values():
        bases = [basis for column in family for basis in column.bases.values()]
        p_values = iter(np.minimum(len(families) * adjusted_p_values(bases, study), 1))
        for column in family:
            yield column, {way: next(p_values) for way in column.bases}


def tabulate(tested: list[ColumnTest]) -> pd.DataFrame:
    names = pd.Index([each.column.name for each in tested], object, tupleize_cols=False)
    table = pd.DataFrame(tested, names, ColumnTest._fields)[_FIGURES].astype(float)
    table.insert(0, "kind", np.array([each.column.kind for each in tested], object))
    return table


def report(
    tested: list[ColumnTest], variation: Variation, target: Target, level: float
) -> Iterator[Finding]:
    """One finding for all the columns that split the samples alike."""
    alike = defaultdict(list)
    for each in sorted(tested, key=lambda each: not each.column.role):
        if _is_as_expected(each.column, target):
            continue
        if each.p_adjusted <= level or _mirrors_classes(each.column, target):
            alike[each.column.kind, pd.factorize(each.column.strata)[0].tobytes()].append(each)
    for first, *others in alike.values():
        yield _finding(first, [each.column.name for each in others], variation, target)


def _is_as_expected(column: Column, target: Target) -> bool:
    """Stage and age are given for the very reason that they go with a number or a time."""
    is_later = target.outcome.kind == "survival" and column.is_endpoint
    return column.role == "covariate" and not (target.are_classes or is_later)


def _mirrors_classes(column: Column, target: Target) -> bool:
    """Chance or not, nothing can then tell its effect from the classes'."""
    are_classes = target.are_classes and int(np.bincount(target.sets).min()) > 1
    return are_classes and same_split(column.codes, target.sets)


def _finding(tested: ColumnTest, aliases: list, variation: Variation, target: Target) -> Finding:
    column, name = tested.column, quoted(tested.column.name)
    subject = f"{column.role or 'column'} {name}"
    opening = subject[0].upper() + subject[1:]
    if aliases:
        opening += f", like {listing(aliases, 3)},"
    is_mirror, could_explain = _mirrors_classes(column, target), True
    if is_mirror:
        message = (
            f"{opening} splits the samples exactly as the classes do: "
            f"{_contrast(tested, target)}. Its effect cannot be told from theirs."
        )
    else:
        effect, could_explain = _effect(tested, variation, target)
        message = (
            f"{opening} is tied to {target.name} ({describe_p(tested.p_adjusted)}): "
            f"{_contrast(tested, target)}. {effect}"
        )
    advice = _advice(column, aliases, target, is_mirror=is_mirror, could_explain=could_explain)
    strata = column.strata if could_explain and not column.role else None
    return Finding("column", subject, message, advice, strata)


def _effect(tested: ColumnTest, variation: Variation, target: Target) -> tuple[str, bool]:
    """What the column does to the measurements, and whether that could explain a result."""
    bases = tested.column.bases.values()
    tests = variation.overall_p_value, variation.any_feature_p_value
    p_values = np.array([test(basis) for test in tests for basis in bases])
    in_one, in_all, theirs = "within a class", "within classes", "theirs"
    if not target.are_classes:
        in_one, in_all, theirs = "at a given outcome", "at a given outcome", "the outcome's"
    if (p_values <= _MOVES_THE_DATA).any():
        if min(tested.variation, tested.variation_in_class) < 0.01:
            return f"Even {in_one}, some measurements are linked to it.", True
        within = f"{tested.variation_in_class:.0%} of the variation {in_all}"
        return f"It explains {tested.variation:.0%} of the data's variation, and {within}.", True
    is_close = any(overlaps(basis, target.contrasts)[0] > _CONFOUNDED for basis in bases)
    if is_close or np.isnan(p_values).any():
        return f"The tie is too close to tell its effect from {theirs}.", True
    return f"It has no visible effect on the measurements {in_one}.", False


def _contrast(tested: ColumnTest, target: Target) -> str:
    """The plainest figures that show the tie."""
    column = tested.column
    if tested.way == "stretches" or (tested.way == "levels" and column.kind == "number"):
        alike = "be of one class" if target.are_classes else "have similar outcomes"
        return f"samples with similar values tend to {alike}"
    if tested.way == "trend" and column.kind == "number" and column.numbers is not None:
        medians = target.by_set(column.numbers, "median")
        if len(medians) > 1:
            high, low = (_spell(value, column) for value in medians.iloc[[0, -1]])
            return f"its median is {high} in {medians.index[0]} and {low} in {medians.index[-1]}"
    code = GAP
    if column.kind == "category" and tested.way != "gaps":
        observed = pd.crosstab(column.codes, target.sets)
        expected = expected_freq(observed)
        misfit = ((observed - expected) ** 2 / expected).sum(axis=1)
        code = misfit.round(9)[::-1].idxmax()  # Of equals, a level says more than a gap.
    means = target.by_set(column.codes == code, "mean")
    return (
        f"it is {'missing' if code == GAP else quoted(column.levels[code])} for "
        f"{means.iloc[0]:.0%} of {means.index[0]} and {means.iloc[-1]:.0%} of {means.index[-1]}"
    )


def _spell(value: float, column: Column) -> str:
    if column.is_date:
        return str(np.datetime64(int(value), "D"))
    return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def _advice(
    column: Column, aliases: list, target: Target, *, is_mirror: bool, could_explain: bool
) -> str:
    name = quoted(column.name)
    drop = " ".join(f"--drop {quoted(each)}" for each in [column.name, *aliases])
    if column.role == "covariate" and not target.are_classes:
        return "If it was not known when follow-up began, leave it out of --covariates."
    if column.role == "covariate":
        return (
            "It is in the model on purpose. With stacked-gp, compare shows what the covariates add."
        )
    if is_mirror:
        remedy = "only new samples, with the classes mixed in each batch, can settle the matter."
        if column.role == "batch":
            return remedy.capitalize()
        return f"If it is only the diagnosis recoded, use {drop}. If it is a batch, {remedy}"
    if column.role == "batch":
        return "The verdict allows for it. Scores that pool the batches may still be flattered."
    clinical = "If it is clinical, name it in --covariates to see what the measurements add."
    if not could_explain:
        first = "Mention the imbalance when you report the study."
        return f"{first if target.are_classes else clinical} To dismiss it, use {drop}."
    dismissal = f"{clinical} If it follows from the outcome, dismiss it with {drop}."
    if target.are_classes:
        dismissal = f"If it follows from the diagnosis, dismiss it with {drop}."
    if column.kind == "category":
        return f"If it is a batch or site, use --batch {name} or --leave-out {name}. {dismissal}"
    return f"To allow for it, put ranges of it in a new column, and use --batch COLUMN. {dismissal}"
