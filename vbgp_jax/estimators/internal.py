"""What other packages may use of `estimators`, beyond its public names. Users may not."""

from vbgp_jax.estimators._devices import find_devices
from vbgp_jax.estimators._links import NormalScores, StandardScores
