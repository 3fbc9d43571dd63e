"""What each model is, for the Methods of a paper."""

import re

_STACK = (
    "a stack (Wolpert 1992) of Gaussian process models, some that select features and some that "
    "use them all, weighted by their held-out predictions of the training samples"
)
_PANEL = (
    "formula in a few features, which forward selection chose to imitate a stack of Gaussian "
    "process models (projection predictive selection; Piironen, Paasiniemi and Vehtari 2020)"
)
_KINDS = {
    "StackedGPClassifier": "a stack (Wolpert 1992) of four Gaussian process models, two that "
    "select features and two that use them all, weighted and calibrated by their held-out "
    "predictions of the training samples",
    "SpikeSlabClassifier": "Bayesian linear probit regression, fitted by expectation propagation "
    "(Minka 2001) and averaged over two spike-and-slab priors and a dense one",
    "VBGPClassifier": "the Gaussian process classifier of Ahdesmäki and Strimmer, a probit model "
    "that is fitted by variational Bayes (Girolami and Rogers 2006)",
    "PanelClassifier": f"a logistic {_PANEL}",
    "StackedGPRegressor": f"{_STACK}, with a Gaussian likelihood",
    "StackedGPSurvival": f"{_STACK}, with a censored Gaussian likelihood for the normal scores of "
    "the training samples' Kaplan-Meier curve",
    "PanelRegressor": f"a linear {_PANEL}",
    "PanelSurvival": f"a linear {_PANEL}",
    "LinearElasticNet": "linear regression with the elastic net penalty (Zou and Hastie 2005)",
    "LinearRidge": "linear regression with the ridge penalty (Hoerl and Kennard 1970)",
    "CoxElasticNet": "a Cox model with the elastic net penalty (Simon et al. 2011)",
    "CoxRidge": "a Cox model with the ridge penalty (Verweij and van Houwelingen 1994)",
    "LogisticElasticNet": "logistic regression with the elastic net penalty (Zou and Hastie 2005)",
    "LogisticRidge": "logistic regression with the ridge penalty (Hoerl and Kennard 1970)",
    "ShrinkageDA": "shrinkage discriminant analysis (Ahdesmäki and Strimmer 2010)",
    "PAM": "a nearest shrunken centroids classifier (Tibshirani, Hastie, Narasimhan and Chu 2002)",
    "PLSLDA": "linear discriminant analysis of partial least squares components (Boulesteix 2004)",
    "PseudoInverseLDA": "linear discriminant analysis (Fisher 1936) with a pseudo-inverse",
    "DefaultSVM": "an untuned support vector machine with a radial kernel (Cortes and Vapnik 1995)",
    "RandomForest": "a random forest (Breiman 2001)",
}
# By a pattern in the settings of one of those.
_OPTIONS = {
    "diagonal=True": ", ignoring correlations",
    "selection='hc'": ", with features selected by higher criticism (Donoho and Jin 2008)",
    "selection='fndr'": ", with features selected by their false non-discovery rate",
    "relative=": ", with counts taken as log ratios to one steady feature",
    "pairs=": ", with each term saying which of two features is the higher",
    r"class_weight=(\{.*?\}|'\w+')": r", with the class weights \1",
}


def describe(settings: str) -> str:
    """From an estimator's repr."""
    if (kind := settings.partition("(")[0]) not in _KINDS:
        return f"a model of the Python class {kind}"
    found = ((re.search(pattern, settings), words) for pattern, words in _OPTIONS.items())
    return _KINDS[kind] + "".join(match.expand(words) for match, words in found if match)
