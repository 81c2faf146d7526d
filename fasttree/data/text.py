"""Recognise text that must not pass for levels unremarked: numbers, dates, slips of typing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from fasttree._warn import warn
from fasttree.tree.schema import Label

SAMPLE_SIZE = 500
MIN_SHARE = 0.9  # of the distinct values: a few typing errors do not make numbers into levels
MAX_LEVELS_WITH_UNIT = 50  # "36 months" and "60 months" are levels; weights in "kg" are not
MAX_LEVELS_TYPED = 1000  # more than these are names or codes, where near twins are normal
MAX_LENGTH = 64  # nothing longer is a number or a date, which bounds the patterns' work

_PLACEHOLDER = re.compile(
    r"[-?.*_\u2013\u2014]*|#.*[!?]|#?n[./]?a\.?|n\.?d\.?|nan|nat|null|none|nil|missing|unknown|\\n",
    re.IGNORECASE,
)

_SIGN = r"[-+\u2212]?"
_CURRENCY = r"(?:[$\u00a2-\u00a5\u20a0-\u20bf]|R\$|US\$|USD|EUR|GBP|CHF)"
_DIGITS = r"(?:\d{1,3}(?:[,.'\u2019\s]\d{2,3})*[,.'\u2019\s]\d{3}|\d+)(?:[.,]\d*)?|[.,]\d+"
_AMOUNT = rf"{_SIGN}(?:{_CURRENCY}\s?)?{_SIGN}(?:(?:{_DIGITS})(?:e[-+]?\d+)?|inf|infinity)"
_NUMBER = rf"['(]?{_AMOUNT}(?:\s?(?:%|{_CURRENCY}))?[-)]?"

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?"
_YEAR = r"(?:1[6-9]|2\d)\d\d"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[ap]m)?"
_ZONE = r"(?:\s?(?:[a-z]{1,4})?(?:[-+]\d\d(?::?\d\d)?)?)"
_CALENDAR = "|".join(
    [
        rf"{_YEAR}[-/.]\s?[01]?\d[-/.]\s?{_DAY}\.?",
        rf"{_DAY}[-/.]\s?{_DAY}[-/.]\s?(?:{_YEAR}|\d\d)",
        rf"{_YEAR}[-/](?:0[1-9]|1[0-2])|[01]?\d/{_YEAR}",
        rf"(?:{_DAY}\.?[-/\s]?)?{_MONTH}[-/,\s]*(?:{_DAY},?\s)?(?:{_YEAR}|\d\d)",
        rf"{_YEAR}[-/\s]{_MONTH}[-/\s]{_DAY}",
        rf"{_YEAR}\u5e74\d\d?\u6708\d\d?\u65e5",
    ]
)
_DATE = rf"(?:[a-z]{{3,9}},?\s)?(?:{_CALENDAR})(?:(?:T|,?\s+){_CLOCK}{_ZONE})?"

_PATTERNS = {
    meaning: re.compile(pattern, re.IGNORECASE)
    for meaning, pattern in {"dates": _DATE, "numbers": _NUMBER, "times": _CLOCK}.items()
}
_WITH_UNIT = re.compile(rf"{_AMOUNT}\s?([^\d\s.,]\S{{0,9}})", re.IGNORECASE)
_REMEDIES = {
    "numbers": 'pandas.to_numeric(column, errors="coerce") for plain numbers with blanks, or the '
    "CSV reader's options for the decimal mark, thousands separator and missing values",
    "dates": "pandas.to_datetime(column, format=...) or Polars' column.str.to_datetime(...)",
    "times": "pandas.to_timedelta(column) for times written as hh:mm:ss",
}


def refuse_disguised_values(levels: list[str], title: str) -> None:
    """Raise if a text column's sorted `levels` spell numbers, dates or times."""
    sample = levels[:: len(levels) // SAMPLE_SIZE + 1]
    values = [level.strip()[:MAX_LENGTH] for level in sample]
    values = [text for text in values if not _PLACEHOLDER.fullmatch(text)]
    meaning = _meaning(values) if values else None
    if meaning is None:
        return
    shown = ", ".join(map(repr, values[len(values) // 8 :: len(values) // 4 + 1]))
    pattern = _PATTERNS[meaning]
    strays = [level[:MAX_LENGTH] for level in levels[:SAMPLE_SIZE] + levels[-SAMPLE_SIZE:]]
    strays = [text for text in dict.fromkeys(strays) if not pattern.fullmatch(text.strip())]
    beside = f", beside {', '.join(map(repr, strays[:3]))}" if 0 < len(strays) < len(values) else ""
    raise ValueError(
        f"{title} is text that looks like {meaning}: {shown}{beside}. As text, its "
        f"{len(levels)} values would be levels with no order. Convert it, as with "
        f"{_REMEDIES[meaning]}. If the values are labels, give the column a category dtype or "
        "list it in categorical_features."
    )


def warn_of_respellings(levels: list[str], title: str) -> None:
    """Warn of levels that differ only in case, spacing or Unicode form."""
    if len(levels) > MAX_LEVELS_TYPED:
        return
    first_spelling: dict[str, str] = {}
    for level in levels:
        plain = " ".join(unicodedata.normalize("NFKC", level).split())
        if len(plain) > 2:  # in a short code, such as "mW" or "Aa", case carries meaning
            plain = plain.casefold()
        if first_spelling.setdefault(plain, level) != level:
            warn(
                f"{title} has levels that differ only in case, spacing or Unicode form, such as "
                f"{first_spelling[plain]!a:.80} and {level!a:.80}. They are kept apart. Respell "
                "them if they mean the same, or give the column a category dtype if they do not.",
            )
            return


def refuse_unsplit_lines(name: str, levels: Sequence[Label]) -> None:
    """Raise if a frame's only column is whole lines of a file, read with the wrong separator."""
    for separator in ";\t|,":
        if separator in name and levels and all(separator in str(level) for level in levels):
            raise ValueError(
                f"X has one column, {name!r:.200}, whose name and values all contain "
                f"{separator!r}. Read the file again with that as its separator."
            )


def _meaning(values: list[str]) -> str | None:
    """Name what nearly all of the distinct `values` spell, if anything."""
    enough = MIN_SHARE * len(values)
    with_digits = [text for text in values if any(map(str.isdigit, text))]
    if len(with_digits) < enough:
        return None
    for meaning, pattern in _PATTERNS.items():
        if sum(bool(pattern.fullmatch(text)) for text in with_digits) >= enough:
            return meaning
    if len(values) > MAX_LEVELS_WITH_UNIT:
        units = Counter(match[1] for match in map(_WITH_UNIT.fullmatch, with_digits) if match)
        if max(units.values(), default=0) >= enough:
            return "numbers"
    return None
