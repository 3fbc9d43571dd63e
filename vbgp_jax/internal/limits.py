"""The largest sweep. Its plan is made before the first fit, and lists the rows of every split."""

MOST_REPEATS, MOST_PERMUTATIONS, MOST_SPLITS = 10_000, 100_000, 1_000_000
# Each repeat of the paper's simulation is a table of its own.
MOST_SIMULATIONS = 1_000
# A site's patients that it takes to align it, without their labels and with all of them.
FEWEST_TO_ALIGN, FEWEST_LABELLED = 10, 6


def check_sweep_size(n_splits: int, n_permutations: int) -> None:
    if (total := n_splits * (1 + n_permutations)) > MOST_SPLITS:
        raise ValueError(
            f"That is {total:,} fits of each model, and a sweep may have {MOST_SPLITS:,}. Use "
            "fewer folds, repeats or permutations."
        )
