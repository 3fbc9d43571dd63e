"""Users' files, read in steps.

`_formats` opens a file as a `Table`, with the margins that `_margins` or the format finds, and
`_inputs` gathers a study's tables. `_roles` finds the sample sheet, whose cells `_sheet` reads.
`_outcome` makes a response or a survival time of them, with `_quantities` and `_events`.
`_joining` joins each table to it by the rule of `_layout`. `_samples`, `_features` and `_naming`
choose the rows and columns, and `_values` reads them. `_study` and `_cohort` are the two readers.
"""

from vbgp_jax.data._reading._cohort import read_features
from vbgp_jax.data._reading._notes import SamplesLeftOutWarning
from vbgp_jax.data._reading._study import read_dataset

__all__ = ["SamplesLeftOutWarning", "read_dataset", "read_features"]
