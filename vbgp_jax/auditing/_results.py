"""What an audit returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from vbgp_jax.internal.messages import count


@dataclass(frozen=True, eq=False)
class Finding:
    """One alarm.

    Attributes
    ----------
    kind : {"column", "duplicates", "outliers", "library-size", "missingness"}
    subject : str
        A short noun phrase for a headline, such as "column 'site'".
    message, advice : str
        What was found, and what to do about it.
    strata : (samples,) int or None
        If it could make the classes look different: equal for samples that are alike in it.
    suspects : (samples,) bool or None
        The samples whose test results it could flatter, since a relative may be in training.
    """

    kind: str
    subject: str
    message: str
    advice: str
    strata: np.ndarray | None = None
    suspects: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Audit:
    """The alarms, and the figures behind them.

    Attributes
    ----------
    findings : tuple of Finding
        The gravest first. A clean study has none.
    columns : DataFrame
        A row for each tested column of the sheet. `kind` is "category" or "number". `association`
        with the label runs from 0 to 1, and `p_adjusted` allows for the number of columns.
        `variation` is the share of the data's variance that the column explains beyond chance.
        `variation_in_class` is its share of what the label leaves, or NaN if they are inseparable.
    duplicates : DataFrame
        A row for each pair that is not in one group: `sample_a`, `sample_b`, the `correlation` of
        their departures from the average sample, `identical` and `same_class`.
    values : DataFrame, samples x features
        The measurements as they were audited: logged where apt, with gaps filled, and not
        standardised. Constant and filtered features are absent.
    scale : str
        That scale in a few words.
    components : DataFrame
        Each sample's PC1 and PC2, or fewer if the rank is lower. Blocks have equal weight.
    explained : ndarray
        The components' shares of the variance.
    """

    findings: tuple[Finding, ...]
    columns: pd.DataFrame
    duplicates: pd.DataFrame
    values: pd.DataFrame
    scale: str
    components: pd.DataFrame
    explained: np.ndarray

    def __repr__(self) -> str:
        subjects = ", ".join(finding.subject for finding in self.findings) or "no findings"
        return f"<Audit of {count(len(self.values), 'sample')}: {subjects}>"
