"""How each file that a command writes begins, in every release. That is how it is known again."""

import re
from typing import NamedTuple

from vbgp_jax.catalogue import MODEL_NAMES


class Format(NamedTuple):
    description: str
    start: re.Pattern[bytes]


def _format(description: str, start: str) -> Format:
    return Format(description, re.compile(start.encode(), re.DOTALL))


def _table(description: str, header: str) -> Format:
    """The whole header must match, so a table to which a user added a column is theirs."""
    return _format(description, rf"{header}\r?\n")


def _by_class(prefix: str) -> str:
    return rf'(,{prefix}[^,\r\n]*|,"{prefix}([^"]|"")*")*'


def _page(description: str, title: str) -> Format:
    head = r'<!DOCTYPE html>\s<html lang="en">\s<head>\s(<meta [^>]*>\s){2}'
    return _format(description, rf"{head}<title>{title}[^<]*</title>\s<style>\s:root")


_MODELS = rf"(,({'|'.join(MODEL_NAMES)}|panel-\d+))"
_SCORES = (
    r"(,\w*(error|auc|log_loss|brier|sensitivity|specificity|positive|negative|splits|failed_fits"
    r"|prevalence|ppv|npv|calibration|samples|gain|p_value|r2|mae|rmse|bias|coverage"
    r"|concordance|event_free|horizon|rank_correlation)\w*)+"
)
_SUMMARY = f"model,error,balanced_error,auc,log_loss,brier{_SCORES}"
_FORECAST_SUMMARY = f"model,(r2,mae,rmse|concordance,brier,brier_skill){_SCORES}"
_CALLS = f"predicted{_by_class('p_')}"

_TESTED = f"(true,{_CALLS}|true,predicted,low,high|time,event,risk,risk_group,event_free)"

MODEL = _format("a model file", r'PK\x03\x04.{26}header\.npy.{0,256}\{"kind": "vbgp_jax model"')
PREDICTIONS = _table(
    "a table from vbgp predict",
    f"sample,({_CALLS}|predicted,low,high|risk,risk_group,horizon,event_free,median_time)"
    r"(,unlike_training)?"
    r"((,toward,against,log_odds)?,baseline(,feature_\d+,effect_\d+)*,other_effects)?(,lacking)?",
)
CURVES = {
    ".csv": _table("a table from vbgp predict", r"sample(,event_free_at_[\d.e+-]+)+"),
    ".png": _format("a picture from vbgp predict", r"\x89PNG.{0,128}Software\0vbgp predict"),
}
GENE_TABLE = _table(
    "a table from vbgp describe",
    f"feature,role(,share)?(,weight)?{_by_class('weight_')}(,low,high)?(,relative_to)?"
    "(,prepared_as,if_missing)?(,site_gain,site_shift)?(,training_mean,training_sd)?",
)


def _tables(command: str, **headers: str) -> dict[str, Format]:
    description = f"a table from vbgp {command}"
    return {f"{name}.csv": _table(description, header) for name, header in headers.items()}


_VERDICT = {"verdict.json": _format("a verdict", r'\{\s*"answer": "[a-z ]+",')}
_SITES = f"model,site,samples,(error|r2|concordance){_SCORES}"

# The report comes last in each, since it vouches for the other files.
COMPARISON = _tables(
    "compare",
    summary=f"({_SUMMARY}(?<!true_positives)|{_FORECAST_SUMMARY},failed_fits)",
    predictions=f"model,split,repeat,fold,sample,{_TESTED}(,batch)?(,site)?",
    features=f"feature({_MODELS}+|{_MODELS}*,symbol,direction,effect_size)",
    added_value=r"model,input,metric,alone,without,gain,low,high,p_value(,score_\w+)+",
    panels=f"feature{_MODELS}+(,role)?,symbol,direction,replacements",
    thresholds="model,split,positive,threshold",
    learning_curve=f"model,share,n_train{_SCORES}",
    look_alikes="sample,set,has_look_alike",
    sites=_SITES,
) | {
    **_VERDICT,
    "features-read-me.txt": _format("a note from vbgp compare", "Do not run compare again"),
    "report.html": _page(
        "a report from vbgp compare", "(Classification|Regression|Survival) report"
    ),
}
VALIDATION = (
    _tables(
        "validate",
        summary=f"({_SUMMARY},true_positives|{_FORECAST_SUMMARY},samples)",
        predictions=f"model,sample,{_TESTED}(,batch)?(,unlike_training)?(,in_training)?"
        "(,used_to_align)?",
        confusion=f"true(?=,){_by_class('called_')}",
        classes=f"class,samples,auc{_SCORES}",
        sites=_SITES,
        shift="feature,share,training_mean,training_sd,cohort_mean,shift,chance",
    )
    | _VERDICT
    | {"report.html": _page("a report from vbgp validate", "Validation report")}
)

ERRORS = _table("a table from vbgp reproduce", "model,repeat(,fold)?,error")
# One of 975 x 520 pixels, by Matplotlib.
BOX_PLOT = _format(
    "a picture from vbgp reproduce", r"\x89PNG.{8}IHDR\0\0\x03\xcf\0\0\x02\x08.{0,64}Matplotlib"
)
