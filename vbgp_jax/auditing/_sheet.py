"""Which columns of the sample sheet are worth testing, and what each holds."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from vbgp_jax.auditing import _parsing
from vbgp_jax.auditing._association import level_basis, trend_basis
from vbgp_jax.data import Dataset
from vbgp_jax.data.internal import find_leaks, in_words
from vbgp_jax.internal.outcomes import as_times
from vbgp_jax.studies.internal import Classes, Outcome

GAP = -1
_RUN_LENGTH = 5
# Whole numbers or dates with so few values, each this often on average, may be batches.
_MOST_CODES, _SAMPLES_PER_CODE = 12, 3
_MOST_BINS, _SAMPLES_PER_BIN = 12, 8
_FEWEST_PATIENTS, _SAMPLES_PER_PATIENT = 6, 8
_NEARLY_ALL = 0.8
_ID = re.compile(
    r"(.*[\W_]|sample|patient|subject)?(id|no\.?|nr|barcode)|idx|index|row|sample|unnamed: 0|x?"
    r"|(sample|patient|subject|donor)([\W_]?number)?",
    re.IGNORECASE,
)
_LABEL = re.compile(r"label|class|^y$|target|outcome|diagnosis|status", re.IGNORECASE)
# Classes that are called so may share their names with batches.
_CODE = re.compile(r".?|[\W\d_]+|yes|no|true|false", re.IGNORECASE)
# The title, `in_words`, of what happened during follow-up, or of when it did.
ENDPOINT = re.compile(
    r"\b(os|dss|css|pfi|dfi|tt[pr]|[a-z]{1,3}fs|events?|cens\w*|cnsr|vital|dead|died|death|deceased"
    r"|alive|surv|surviv\w+|survtime|futime|(?<!5 )fu|follow ?up|last (contact|seen|visit)"
    r"|relapsed?|recurr\w+|progress\w+)\b"
)
# The reader has given each of GEO's "key: value" cells a column of its own.
_GEO_CHARACTERISTICS = re.compile(r"characteristics_ch\d")


@dataclass(frozen=True, eq=False)
class Column:
    """`codes` are positions in `levels`, or `GAP`. Numbers and dates also have `numbers`."""

    name: Hashable
    role: str  # "batch", "covariate" or ""
    levels: np.ndarray
    codes: np.ndarray
    numbers: np.ndarray | None = None
    is_date: bool = False

    @property
    def may_be_codes(self) -> bool:
        return self.numbers is None or self.is_date or not (np.nan_to_num(self.numbers) % 1).any()

    @property
    def may_name_patients(self) -> bool:
        """Whether it has many small levels, and no other part to play."""
        fewest = max(_FEWEST_PATIENTS, np.count_nonzero(self.codes != GAP) / _SAMPLES_PER_PATIENT)
        return self.may_be_codes and not (self.role or self.is_date) and len(self.levels) >= fewest

    @property
    def is_nearly_id(self) -> bool:
        """Such text may show a few repeated patients, but is too fine to go with anything."""
        is_name = (self.numbers is None or self.is_named_as_id) and not self.role
        return is_name and len(self.levels) > _NEARLY_ALL * len(self.codes)

    @property
    def is_named_as_id(self) -> bool:
        return _ID.fullmatch(str(self.name)) is not None and not _parsing.names_an_order(self.name)

    @property
    def is_endpoint(self) -> bool:
        return ENDPOINT.search(in_words(str(self.name))) is not None

    @property
    def kind(self) -> str:
        most = min(_MOST_CODES, len(self.codes) / _SAMPLES_PER_CODE)
        are_few = len(self.levels) <= 2 or (self.may_be_codes and len(self.levels) <= most)
        return "category" if self.numbers is None or are_few else "number"

    @property
    def strata(self) -> np.ndarray:
        if self.numbers is None or self.kind == "category":
            return np.unique(self.codes, return_inverse=True)[1]
        return runs(self.numbers)

    @cached_property
    def bases(self) -> dict[str, sparse.csr_array]:
        """The ways in which it may go with something else."""
        bases, n_levels, n = {}, len(self.levels), len(self.codes)
        if n_levels > 1 and (self.codes == GAP).any():
            bases["gaps"] = level_basis(self.codes == GAP)
        if self.numbers is not None and n_levels > 2:
            bases["trend"] = trend_basis(self.numbers)
        if self.kind == "category" or (self.may_be_codes and n_levels <= n / _SAMPLES_PER_CODE):
            bases["levels"] = level_basis(self.codes)
        elif self.numbers is not None and n >= 3 * _SAMPLES_PER_BIN:
            # Classes that were run in alternating stretches show no trend.
            length = max(_SAMPLES_PER_BIN, n // _MOST_BINS)
            bases["stretches"] = level_basis(runs(self.numbers, length))
        return bases


def runs(numbers: np.ndarray, length: int = _RUN_LENGTH) -> np.ndarray:
    """Strata of about `length` neighbouring samples. Ties share one, and so do the gaps."""
    values, codes, sizes = np.unique(numbers, return_inverse=True, return_counts=True)
    strata, stratum, filled = np.empty(len(values), int), 0, 0
    n_left = int(np.count_nonzero(~np.isnan(numbers)))
    for position, size in enumerate(sizes.tolist()):
        is_full = filled >= length or filled + size > length + 1
        if filled and (np.isnan(values[position]) or (is_full and n_left > length // 2)):
            stratum, filled = stratum + 1, 0
        strata[position] = stratum
        filled, n_left = filled + size, n_left - size
    return strata[codes]


def same_split(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two sets of codes divide the samples alike."""
    return np.array_equal(pd.factorize(a)[0], pd.factorize(b)[0])


def read_columns(data: Dataset, outcome: Outcome, units: np.ndarray) -> list[Column]:
    """All but the outcome, the groups, IDs, constants, and the outcome spelt again."""
    is_covariate = data.features.get("role") == "covariate"
    covariates = {*data.covariates, *data.features.loc[is_covariate].get("feature", ())}
    names, texts = data.samples.columns, [_text(cells) for _, cells in data.samples.items()]
    classes = outcome if isinstance(outcome, Classes) else None
    label, columns = classes and _find_label(data, texts, classes), []
    for position, (name, cells) in enumerate(zip(names, texts, strict=True)):
        role = "batch" if name == data.batch else "covariate" if name in covariates else ""
        if position == label or cells.nunique(dropna=False) < 2:
            continue
        if role == "batch":
            columns.append(_category(name, role, cells))
        elif role or not _repeats_something(name, cells, data, classes):
            column = _read(name, role, _without_class_names(cells, classes) if classes else cells)
            if len(np.unique(column.codes)) > 1 and not _is_id(column, units):
                columns.append(column)
    return [own for own in columns if classes or own.role or not _is_outcome(own, data, outcome)]


def _is_outcome(column: Column, data: Dataset, outcome: Outcome) -> bool:
    """A number or a time in any unit, or an event in any coding. Another endpoint is no batch."""
    if column.name in (data._label, data._event):
        return True
    events, values = as_times(outcome.values)
    if outcome.kind == "survival" and (column.is_endpoint or same_split(column.codes, events)):
        return True
    if column.numbers is None or column.is_date or _parsing.names_a_run(column.name):
        return False
    is_copy = find_leaks(pd.DataFrame(column.numbers), outcome.values)
    return bool(is_copy) or np.array_equal(column.numbers, values)


def _text(cells: pd.Series) -> pd.Series:
    text = [str(cell).strip() for cell in cells]
    return pd.Series(text, dtype=object).where(cells.notna().to_numpy() & (np.array(text) != ""))


def _find_label(data: Dataset, texts: list[pd.Series], classes: Classes) -> int | None:
    """A batch coded 1 and 2 may equal a label coded so. The reader keeps the label as text."""
    spelt = np.char.strip(classes.levels)[classes.codes]
    return max(
        (position for position, cells in enumerate(texts) if (cells == spelt).all()),
        key=lambda position: (
            data.samples.columns[position] != data.batch,
            not pd.api.types.is_numeric_dtype(data.samples.dtypes.iloc[position]),
            _LABEL.search(str(data.samples.columns[position])) is not None,
        ),
        default=None,
    )


def _repeats_something(
    name: Hashable, cells: pd.Series, data: Dataset, classes: Classes | None
) -> bool:
    if _GEO_CHARACTERISTICS.match(str(name)) and cells.dropna().str.contains(":").all():
        return True
    if not _parsing.names_an_order(name) and cells.tolist() == list(map(str, data.samples.index)):
        return True
    if data.groups is not None and cells.tolist() == list(map(str, data.groups)):
        return True
    if classes is None:
        return False
    if name == data._label and pd.Series(classes.codes).groupby(cells).nunique().max() == 1:
        return True  # Its classes were renamed or merged since.
    rest = _without_class_names(cells, classes)
    return rest is not cells and rest.groupby(classes.codes).nunique().max() == 1


def _without_class_names(cells: pd.Series, classes: Classes) -> pd.Series:
    """The rest of cells such as "tumour, plate 2", or `cells` unless each names its own class."""
    are_words = not any(map(_CODE.fullmatch, classes.levels))
    rest = cells.copy()
    for label, name in enumerate(classes.levels):
        spelling = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]+|\+|-$", name)))
        pattern = rf"(?i)(?<![a-z]){spelling}(?![a-z])" if are_words else rf": {re.escape(name)}$"
        own = cells[classes.codes == label].dropna()
        if own.empty or not own.str.contains(pattern).all():
            return cells
        rest[own.index] = own.str.replace(pattern, "*", n=1, regex=True)
    return rest


def _read(name: Hashable, role: str, cells: pd.Series) -> Column:
    days = _parsing.as_days(cells)
    numbers = _parsing.as_numbers(cells, name) if days is None else days
    if numbers is None:
        return _category(name, role, cells)
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    codes, _ = pd.factorize(numbers, sort=True)
    spellings = cells[codes != GAP].groupby(codes[codes != GAP]).min()
    levels = spellings.str.replace(r"\.0$| 00:00:00$", "", regex=True).to_numpy()
    return Column(name, role, levels, codes, numbers, is_date=days is not None)


def _category(name: Hashable, role: str, cells: pd.Series) -> Column:
    codes, levels = pd.factorize(cells, sort=True)
    return Column(name, role, levels.to_numpy(), codes)


def _is_id(column: Column, units: np.ndarray) -> bool:
    """Whether it only names the samples or their groups."""
    if column.numbers is not None and not (column.may_be_codes and column.is_named_as_id):
        return False
    known = column.codes != GAP
    are_distinct = len(column.levels) == known.sum() > 1
    return are_distinct or (known.all() and same_split(column.codes, units))
