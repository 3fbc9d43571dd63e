"""A command's help, with its flags in groups."""

from typing import Any

from typer.core import TyperCommand

# By the parameters' names. Any other comes last.
_GROUPS = {
    "Arguments": "model_file table folder experiment",
    "Common options": "samples label response time event positive group batch out",
    "More about the study": "block covariates classes leave_out class_weight sample_weight",
    "Models": "models model panel",
    "Calls and thresholds": "specificity sensitivity prevalence horizon explain abstain",
    "Cross-validation": "folds repeats permutations learning_curve",
    "Preparing the values": "transform floor ceiling detected impute top fill_missing",
    "Reading the files": "matched_only id drop missing sheet samples_sheet long orientation sep "
    "decimal encoding",
}


class GroupedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = {own.name: row for own in self.get_params(ctx) if (row := own.get_help_record(ctx))}
        groups = {
            title: [rows.pop(name) for name in names.split() if name in rows]
            for title, names in _GROUPS.items()
        }
        for title, own in (groups | {"Other options": list(rows.values())}).items():
            if own:
                with formatter.section(title):
                    formatter.write_dl(own)
