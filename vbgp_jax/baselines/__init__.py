"""The paper's competitors, as scikit-learn classifiers that match their R originals."""

from vbgp_jax.baselines._pam import PAM
from vbgp_jax.baselines._pls import PLSLDA
from vbgp_jax.baselines._pseudo_inverse import PseudoInverseLDA
from vbgp_jax.baselines._shrinkage_da import ShrinkageDA
from vbgp_jax.baselines._svm import DefaultSVM

__all__ = ["PAM", "PLSLDA", "DefaultSVM", "PseudoInverseLDA", "ShrinkageDA"]
