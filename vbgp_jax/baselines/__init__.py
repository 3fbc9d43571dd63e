"""The paper's competitors and today's usual comparators, as scikit-learn estimators."""

from vbgp_jax.baselines._cox import CoxElasticNet, CoxRidge
from vbgp_jax.baselines._forest import RandomForest
from vbgp_jax.baselines._linear import LinearElasticNet, LinearRidge
from vbgp_jax.baselines._logistic import LogisticElasticNet, LogisticRidge
from vbgp_jax.baselines._pam import PAM
from vbgp_jax.baselines._pls import PLSLDA
from vbgp_jax.baselines._pseudo_inverse import PseudoInverseLDA
from vbgp_jax.baselines._shrinkage_da import ShrinkageDA
from vbgp_jax.baselines._svm import DefaultSVM

__all__ = [
    "PAM",
    "PLSLDA",
    "CoxElasticNet",
    "CoxRidge",
    "DefaultSVM",
    "LinearElasticNet",
    "LinearRidge",
    "LogisticElasticNet",
    "LogisticRidge",
    "PseudoInverseLDA",
    "RandomForest",
    "ShrinkageDA",
]
