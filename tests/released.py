"""The sweeps behind the stores in fixtures/, which releases wrote. Never write those again."""

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from vbgp_jax import (
    Preparation,
    SpikeSlabClassifier,
    StackedGPClassifier,
    VBGPClassifier,
    cross_validate,
)
from vbgp_jax.baselines import PAM, PLSLDA, DefaultSVM, LogisticRidge, ShrinkageDA


def sweep(store, version):
    """Small intensities with gaps, so that each fold learns an offset, medians and a selection.

    Commit 32d61ff wrote store_v1_models, with groups. Commit c3bab4a wrote store_v2, with batches.
    """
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
    if version == 2:
        classifiers |= {
            "stacked-gp": StackedGPClassifier(dtype="float64"),
            "ridge": LogisticRidge(),
        }
        del classifiers["vbgp"]
    preparation = Preparation(method="log2", top=12)
    # A setting is part of a key, and scikit-learn 1.10 changed this one's default.
    models = {
        name: make_pipeline(preparation, model).set_params(transform_input=None)
        for name, model in classifiers.items()
    }
    table = pd.DataFrame(X).add_prefix("g")
    design = {"groups": rows.ravel() % 14} if version == 1 else {"batches": rows.ravel() // 15}
    options = {"cv": 2, "permutations": 1, "progress": False, **design}
    return cross_validate(models, table, y, store=store, **options)
