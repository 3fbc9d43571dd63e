"""Users' files, read in steps.

`_formats` opens a file as a table of cells, and `_inputs` gathers a study's tables. `_layout` finds
which way each lies, and `_joining` joins them to the sample sheet, which `_roles` and `_sheet`
read. `_samples` and `_features` choose a table's rows and columns, and `_values` turns those into
numbers. `_study`, with `_block`, and `_cohort` are the two readers.
"""

from vbgp_jax.data._reading._cohort import Cohort, read_features
from vbgp_jax.data._reading._notes import SamplesLeftOutWarning
from vbgp_jax.data._reading._study import read_dataset

__all__ = ["Cohort", "SamplesLeftOutWarning", "read_dataset", "read_features"]
