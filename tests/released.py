"""The sweep behind fixtures/store_v1_models, which commit 32d61ff wrote. Never write it again."""

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from vbgp_jax import Preparation, SpikeSlabClassifier, VBGPClassifier, cross_validate
from vbgp_jax.baselines import PAM, PLSLDA, DefaultSVM, ShrinkageDA


def sweep(store):
    """Small intensities with gaps, so that each fold learns an offset, medians and a selection."""
    rows, columns = np.ogrid[:30, :40]
    y = rows.ravel() % 2
    X = ((rows * 37 + columns * 11) ** 2 % 101 + 40 * (rows % 2) * (columns < 4)) / 64
    X[(rows * 3 + columns) % 29 == 0] = np.nan
    classifiers = {
        "vbgp": VBGPClassifier(n_draws=8, max_iter=3, dtype="float64"),
        "spike-slab": SpikeSlabClassifier(dtype="float64"),
        "sdda": ShrinkageDA(diagonal=True),
        "pam": PAM(),
        "pls-lda": PLSLDA(),
        "svm": DefaultSVM(),
    }
    preparation = Preparation(method="log2", top=12)
    # A setting is part of a key, and scikit-learn 1.10 changed this one's default.
    models = {
        name: make_pipeline(preparation, model).set_params(transform_input=None)
        for name, model in classifiers.items()
    }
    table = pd.DataFrame(X).add_prefix("g")
    options = {"cv": 2, "groups": rows.ravel() % 14, "permutations": 1, "progress": False}
    return cross_validate(models, table, y, store=store, **options)
