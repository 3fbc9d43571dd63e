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
    kind : {"column", "duplicates", "outliers", "library-size", "missingness", "leak", "events", \
"cut", "censoring"}
    subject : str
        A short noun phrase for a headline, such as "column 'site'".
    message, advice : str
        What was found, and what to do about it.
    strata : (samples,) int or None
        Given if the fault could pass for a signal. Samples that are alike in it, such
        as those of one site, have the same number. See `Results.approximate_test`.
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
        A row for each tested column of the sheet.

        - ``kind``: "category" or "number".
        - ``association``: how closely the column goes with the outcome, from 0 to 1.
        - ``p_adjusted``: the p-value of that tie, allowing for the number of columns.
        - ``variation``: the share of the data's variance that the column explains beyond chance.
        - ``variation_in_class``: the same share within the classes. It is NaN if the column and the
          label cannot be separated. For a number or a time, it is the share beyond a trend in that.
    duplicates : DataFrame
        A row for each pair of duplicates that is not in one group.

        - ``sample_a``, ``sample_b``: the pair.
        - ``correlation``: that of their departures from the average sample. It is near 0 for
          unrelated samples.
        - ``identical``, ``same_class``: whether their values, and their outcomes, are the same.
    values : DataFrame, samples x features
        The measurements as they were audited: logged where apt, with gaps filled, and not
        standardised. Constant and filtered features are absent.
    scale : str
        That scale in a few words.
    components : DataFrame
        Each sample's place on the first two principal components, PC1 and PC2, or on fewer if the
        data have no more. Blocks have equal weight.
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
