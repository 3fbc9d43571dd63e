"""Users' files, read in four steps.

`_formats` opens a file as a table of cells, `_layout` finds which way it lies, `_samples` and
`_features` choose its rows and columns, and `_values` turns those into numbers.
"""

from vbgp_jax.data._reading._messages import SamplesLeftOutWarning
from vbgp_jax.data._reading._readers import Cohort, read_dataset, read_features

__all__ = ["Cohort", "SamplesLeftOutWarning", "read_dataset", "read_features"]
