"""Making the automatic choice once for a study, so that all its folds and models share it."""

from typing import Any

import pandas as pd
from sklearn.base import clone

from vbgp_jax.preparation._blocks import BlockPreparation
from vbgp_jax.preparation._scale import naming_block
from vbgp_jax.preparation._transformer import Preparation


def settled(step: Any, X: Any) -> Any:
    """With the settings that "auto" chooses for `X` in its place. Other steps stay as they are."""
    if isinstance(step, Preparation):
        return step._settled(X)
    if not isinstance(step, BlockPreparation):
        return step
    step._check_settings()
    table, blocks = pd.DataFrame(X).rename(columns=str), {}
    for name, (own, columns) in step.blocks.items():
        with naming_block(name):
            blocks[name] = own._settled(table[list(map(str, columns))]), columns
    return clone(step).set_params(blocks=blocks)
