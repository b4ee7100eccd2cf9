"""Matching of names that differ only in spelling, such as Yield and yield."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping

# Punctuation is retained wherever it may be significant: A+ is not A-, and 1.5 is not 15.
_SEPARATOR_PATTERN = re.compile(r"(?<!\d)[\s_]+|[\s_]+(?!\d)|(?<=[^\W\d])[.-](?=[^\W\d])")


def _normalize_name(name: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", name) if not "\u0300" <= c <= "\u036f")
    return _SEPARATOR_PATTERN.sub("", "".join(letters).casefold())


def find_similar_columns(name: str, columns: Iterable[str]) -> list[str]:
    """Return the `columns` that differ from `name` at most in case, accents and word separators."""
    return [column for column in columns if _normalize_name(column) == _normalize_name(name)]


def match_spellings(names: Iterable[str], targets: Mapping[str, str]) -> dict[str, str]:
    """Map each of `names` to its value in `targets`, by exact or else by normalized spelling.

    A name is omitted if it matches no key, or if its matching keys have different values.
    """
    targets_by_key = defaultdict(set)
    for name, target in targets.items():
        targets_by_key[_normalize_name(name)].add(target)
    candidates = {
        name: {targets[name]} if name in targets else targets_by_key[_normalize_name(name)] for name in names
    }
    return {name: min(matches) for name, matches in candidates.items() if len(matches) == 1}


def find_spelling_corrections(names: Iterable[str], known_names: Iterable[str]) -> dict[str, str]:
    """Map each of `names` that is not in `known_names` to its match there, if that is unique."""
    matches = match_spellings(names, {name: name for name in known_names})
    return {name: match for name, match in matches.items() if name != match}
