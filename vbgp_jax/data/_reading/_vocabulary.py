"""What the field's programs and people mean by certain titles, names and marks."""

import re
from collections.abc import Sequence
from functools import partial

_words = partial(re.compile, flags=re.IGNORECASE)

# Titles of rows and columns
ID_TITLE = _words(r"samples?[ ._]?(id|name)?|id")
SUBJECT_TITLE = _words(
    r"(sample|patient|subject|donor|animal|mouse|barcode)[ ._]?(id|no\.?|nr\.?|num|number|#)?"
)
SAMPLE_FIELD = _words(
    rf"{ID_TITLE.pattern}|{SUBJECT_TITLE.pattern}|age|sex|gender|bmi|batch|plate|pair|volume"
    r"|(sub)?class|group|(injection|run).?order|qc\W.*|normscale.*"
)
FEATURE_TITLE = _words(r"^(?!.*index).*(entrez|gene|probe|feature|.ids?$|id_ref)")
ANNOTATION = _words(
    r"((gene|transcript|tx|exon|effective|sequence)[ ._]?)?"
    r"(length|len|width|start|end|stop|strand|chr|chrom|chromosome|gc([ ._]?content)?|id)"
    r"|entrez[ ._]?(gene)?[ ._]?(id)?|idx|index|unnamed: 0|(base)?mean|total|sum"
    r"|log2?[ ._]?(fc|fold[ ._]?change)|fold[ ._]?change|lfcse|stat|logcpm|aveexpr"
    r"|(adj[ ._]?)?[pq][ ._-]?val(ue)?|p[ ._]?adj|fdr"
    r"|m/?z|rt|mass|score|peptides|mol\. weight \[kda\]"
    r"|reverse|(potential.)?contaminant|only.identified.by.site"
)
TOTAL = _words(r"(grand )?(totals?|sum):?")

# MaxQuant writes several columns for each sample, told apart by a prefix. It writes 0 for a value
# that it did not measure, and + under these titles for what is no protein of the sample.
INTENSITY = re.compile(r"(LFQ.intensity|iBAQ|Intensity|Reporter.intensity(.corrected)?)[ ._]")
DECOY_TITLE = _words(r"(C: )?(reverse|decoy|(potential.)?contaminant)")
DECOY_PREFIXES = ("REV__", "CON__")

# What stands for no label, name or covariate. The last are GCT's and a spreadsheet's own.
NO_VALUE = _words(
    r"[\[<]?(n[./]?a\.?|n[./]d\.?|nan|(?-i:NaT|null|NULL)|missing(:.*|.data|.value)?|no.data|tbd"
    r"|unk(nown)?|unspecified|undetermined|pending|restricted.?access|not.?(applicable|available"
    r"|collected|determined|evaluated|known|provided|recorded|reported|specified|stated))[\]>]?"
    r"|\[(discrepancy|completed)\]|'?[-–—]+|\?+|\.||\\N|-666|#N/?[A-Z]{1,2}|#[^\s#]+[!?]|Err:\d+"
)
DATE = re.compile(r"\d\d?-(Mar|Sep|Oct|Dec)|(\d{4}-\d\d-\d\d )?\d\d:\d\d:\d\d(\.\d+)?")

# The titles and the values of a column of events, once they are `in_words`.
DEATH = re.compile(r"\b(dead|died?|deaths?|deceased|expired|dod)\b")
YES = re.compile(r"1|true|t|yes|y")
NEGATION = re.compile(r"\b(no|not|non\w*|never|without|un\w+)\b|free")
# Registries write 1 for the living under "vital status", and trials 1 for the censored under CNSR.
EVENT_FREE = re.compile(
    r"(?<!un)cens|cnsr|alive|\bliv(e|ed|ing)\b|vital|surviv(e|ing|or)|remission|\blost\b"
    r"|\b(no|not|non|never|without)\b|(free|survival)(?!.*(event|status|death|dead|died))"
    r"|\b0 (is )?(event|dead|death|died|deceased)"
)

# What read counters write among the genes, however a program has since respelt it.
_UNASSIGNED = re.compile(
    r"[xn]?(nofeature|ambiguous|toolowaqual|notaligned|alignmentnotunique|unmapped|multimapping)"
    r"|assigned|unassigned(?!other)[a-z]+|unintegrated|lib(rary)?size|total[a-z]*(count|read)s?"
)
_DIGIT = re.compile(r"\d")
_TAXA_TITLE = _words(r"(?<![a-z])(otu|asv|tax(on|a|onomy)|clade|species|genus|lineage)(?![a-hj-z])")
_TAXON = _words(
    r"\b[dkpcofgs]__|^([zm]?otu|asv|sv|taxon|taxa)[\W_]?\d|^[0-9a-f]{32}$|^[acgt]{50,}$"
    r"|bacter(?!ial)|bacill|cocc(us|aceae)|aceae|clostrid|monas"
    r"|(?-i:^[A-Z][a-z]+(ia|ella|us|oides|spira|myces|vibrio|ister|ipes))([ _.]|$)"
)


def in_words(name: str) -> str:
    """Such as "is alive" for "isAlive" or "IS_ALIVE"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def is_total(name: str) -> bool:
    if _DIGIT.search(name):  # Most names have one, which spares them the rest.
        return False
    return bool(TOTAL.fullmatch(name) or _UNASSIGNED.fullmatch(re.sub(r"[\W_]", "", name).lower()))


def are_taxa(names: Sequence[str], title: str) -> bool:
    """Programs that count microbes write a row only for those that they found."""
    some = names[:: 1 + len(names) // 200]
    return bool(_TAXA_TITLE.search(title)) or 4 * len([*filter(_TAXON.search, some)]) > len(some)
