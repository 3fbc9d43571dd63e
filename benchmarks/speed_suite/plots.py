"""Pictures of the measurements."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

AXES = {"n_rows": "Samples N", "n_features": "Features P", "n_draws": "Draws S", "n_folds": "Folds"}
PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:,g}")


def draw_all(tables, title, folder):
    for name, draw in ("scaling", draw_scaling), ("profile", draw_profile), ("peers", draw_peers):
        if tables.get(name):
            figure = Figure(
                figsize=(11, 3.2) if name == "scaling" else (7.5, 3.4), layout="constrained"
            )
            draw(pd.DataFrame(tables[name]), figure)
            figure.suptitle(title, fontsize=9, color="0.35")
            for ax in figure.axes:
                ax.spines[["top", "right"]].set_visible(False)
            figure.savefig(folder / f"{name}.png", dpi=110)


def draw_scaling(table, figure):
    for ax, (axis, label) in zip(figure.subplots(1, 4), AXES.items(), strict=True):
        rows = table[table["varied"] == axis]
        if len(rows):
            ax.loglog(rows[axis], 1e3 * rows["iteration_seconds"], "o-", label="measured")
            ax.loglog(rows[axis], 1e3 * rows["floor_seconds"], "--", color="0.5", label="floor")
            ax.set_xticks(rows[axis])
            ax.set_ylim(250 * rows["floor_seconds"].min(), 4e3 * rows["iteration_seconds"].max())
            for side in ax.xaxis, ax.yaxis:
                side.set_major_formatter(PLAIN_NUMBERS)
                side.set_minor_formatter(NullFormatter())
            ax.legend(frameon=False)
        ax.set_xlabel(label)
    figure.axes[0].set_ylabel("Milliseconds an iteration of a fit")


def draw_profile(table, figure):
    table = table.set_index("data")
    parts = table[["gram_matrices", "cholesky", "random_numbers", "rest"]].clip(lower=0)
    shares = parts.div(table["floor"], axis=0).rename(columns=lambda name: name.replace("_", " "))
    ax = shares.plot.barh(stacked=True, ax=figure.subplots(), legend=False)
    ax.axvline(1, color="black", linestyle="--", label="floor")
    ax.set(xlabel="Time of a lone fit, in floors", ylabel="")
    figure.legend(loc="outside right center", frameon=False)


def draw_peers(table, figure):
    table = table.sort_values("seconds", ascending=False)
    ax = figure.subplots()
    bars = ax.barh(table["name"], table["seconds"], log=True)
    ax.bar_label(bars, [f"{error:.1f}% error" for error in table["error_percent"]], padding=4)
    ax.set(
        xlabel="Seconds a fit on the simulation (50 x 1,000)",
        xlim=(None, 8 * table["seconds"].max()),
    )
    ax.xaxis.set_major_formatter(PLAIN_NUMBERS)
