"""Looking for faults in a study before any model is fitted.

`_scale` puts each block on a scale that suits distances. `_duplicates` and `_outliers` read those
from `_neighbours`. `_sheet` reads the sample sheet, and `_patients`, `_columns` and `_coverage`
judge it with the tests of `_association` and `_variation`. `_target` is the outcome as they see it,
and `_outcome` looks for its own faults. `_audit` runs them all.
`_look_alikes` serves the sweep, which has to fit again to weigh them.
"""

from vbgp_jax.auditing._audit import audit
from vbgp_jax.auditing._results import Audit, Finding

__all__ = ["Audit", "Finding", "audit"]
