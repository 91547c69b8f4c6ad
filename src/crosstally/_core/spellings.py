"""Words that differ only in letter case, or in the spaces around them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from .errors import show

#: What a spreadsheet saves for a formula that failed. Unless it is declared as a class, it means "no value".
FORMULA_ERRORS = frozenset(("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"))
#: Among numbers these mean "no value". Among words only an empty cell and a formula's error do.
MISSING = FORMULA_ERRORS | {"", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "null", "NULL", "None", r"\N"}
_MOST_NAMED = 5
#: More distinct words than this are a vocabulary, and not classes that someone has typed.
MOST_TYPED_CLASSES = 200


def may_be_alike(words: Sequence[str]) -> bool:
    """Whether `alike` would find any among distinct words. This is far quicker."""
    return len(set(map(str.casefold, map(str.strip, words)))) < len(words)


def alike(words: Iterable[str]) -> list[list[str]]:
    groups = defaultdict(list)
    for word in sorted(words):
        groups[word.strip().casefold()].append(word)
    return [group for group in groups.values() if len(group) > 1]


def listed(spellings: Sequence[str]) -> str:
    return " and ".join(map(show, spellings[:_MOST_NAMED]))


def other_spellings(truth: set[str], pred: set[str]) -> list[list[str]]:
    """The words that are like one of the truth. There are none if both sides use all of one such set, as in OCR."""
    if len(truth | pred) > MOST_TYPED_CLASSES:
        return []
    groups = alike(truth | pred)
    if any(set(group) <= truth & pred for group in groups):
        return []
    return [group for group in groups if truth.intersection(group)]


def spelling_problem(group: Sequence[str]) -> str:
    spaces = " or in spaces"
    if len({word.casefold() for word in group}) == 1:
        spaces = ""
    return f"The labels {listed(group)} differ only in letter case{spaces}. Are they one class, or several?"


def case_notes(words: Sequence[str], subject: str) -> list[str]:
    """A warning, if any of these distinct labels or slices differ only in letter case."""
    if len(set(map(str.casefold, words))) == len(words):
        return []
    groups = [group for group in alike(words) if len(set(map(str.casefold, group))) < len(group)]
    named = "; ".join(map(listed, groups[:_MOST_NAMED]))
    more = ""
    if len(groups) > _MOST_NAMED:
        more = f" (and {len(groups) - _MOST_NAMED:,} more such sets)"
    return [f"The {subject} {named}{more} differ only in letter case, and stay distinct."]
