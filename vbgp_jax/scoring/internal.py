"""What other packages may use of `scoring`, beyond its public names. Users may not."""

from vbgp_jax.scoring._batches import batch_alone, within_batches
from vbgp_jax.scoring._chance import (
    SIGNS,
    approximate_test,
    choose_statistic,
    count_unshuffled,
    variance_inflation,
    within_stratum_aucs,
)
from vbgp_jax.scoring._choice import class_merits, without_optimism
from vbgp_jax.scoring._correlation import (
    CORRELATION,
    centred_standings,
    correlation_terms,
    correlation_test,
)
from vbgp_jax.scoring._fixed import FixedScorer
from vbgp_jax.scoring._forecasts import (
    ForecastScorer,
    NumberScorer,
    TimeScorer,
    prediction_interval,
)
from vbgp_jax.scoring._inference import (
    LEVEL,
    OVERLAP,
    holm,
    interval_over_sites,
    paired_test,
    permutation_p_value,
    sign_flip_p_value,
)
from vbgp_jax.scoring._metrics import fold_aucs, means_of_known, measure
from vbgp_jax.scoring._operating import (
    Aim,
    calls,
    confidences,
    positive_keys,
    require_positive,
    with_shifted_odds,
)
from vbgp_jax.scoring._positive import stated_positive
from vbgp_jax.scoring._predictive import predictive_values
from vbgp_jax.scoring._scorer import CLASS_RATES, SCORES, ClassScorer, Scorer
from vbgp_jax.scoring._shuffling import (
    Pool,
    combine,
    effective_size,
    exchangeable_pools,
    keep_units_whole,
    shuffle_labels,
)
from vbgp_jax.scoring._survival import event_free, status_at
