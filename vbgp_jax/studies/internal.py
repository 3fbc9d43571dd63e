"""What other packages may use of `studies`. Users may not."""

from vbgp_jax.studies._classes import Classes, ask_classifier
from vbgp_jax.studies._design import Design
from vbgp_jax.studies._kinds import KIND_WORDS, evident_kind, outcome_of, refuse_for
from vbgp_jax.studies._numbers import Numbers
from vbgp_jax.studies._ordered import Ordered
from vbgp_jax.studies._outcome import Outcome
from vbgp_jax.studies._roles import ColumnRoles
from vbgp_jax.studies._study import Study, as_column, as_table
from vbgp_jax.studies._tested import Tested
from vbgp_jax.studies._times import Times
