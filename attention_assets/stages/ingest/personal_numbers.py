"""Telling card, phone and social-security numbers from model numbers, years and sizes."""

import re
from collections.abc import Sequence

import polars as pl

_DASHES = r"\-‐-―−"
_GAP = rf"[ ./()+_*·{_DASHES}]{{1,3}}"
_RUN = re.compile(rf"(?:(?<!\+)\+ ?)?\(?\d+(?:{_GAP}\d+)*")
"""Groups of digits with nothing but spaces and punctuation between them."""
_GROUPINGS = re.compile(
    r"""3[234]4 | 2[45]4 | 44[34] | 433 | 333 | 3[23]22 | 2322 | 226 | 55 | 122233
    | [2-9][7-9] | [3-9]6 | 6[3-9] | [78][2-9]""",
    re.VERBOSE,
)
"""The lengths of successive groups: `324` is 078-05-1120, and `444` the start of most cards."""
_PHONE = re.compile(rf"(?:^| )\+(?:\D*\d){{8}}|(?:(?:^|[ (])0\d|\(\d\d(?=\d?\)))(?:(?:{_GAP})?\d){{7}}")
"""After a country code, a trunk prefix or an area code in brackets, any grouping will do."""
_ONE_WORD = re.compile(rf"\d(?:[._{_DASHES}]?\d){{8}}")
_YEAR = r"(?:19|20)\d\d"
_HARMLESS_WORDS = re.compile(
    rf"""(?<![^ (]) (?: (?:\d\d?[./-]){{2}}{_YEAR} | {_YEAR}(?:[./-]\d\d?){{2}}
        | (?:isbn|ean|upc|gtin|sku) (?:-?1[03])? [ :\#]* \d[\d-]{{7,16}}x? ) (?![^ ),])""",
    re.VERBOSE,
)
"""A date, or a code that says what it is."""
_HARMLESS_RUN = re.compile(
    rf"""\d{{5}}-\d{{4}} | (?:[1-9]\d{{0,3}}\ )? {_YEAR} (?:{_GAP}{_YEAR})+
    | [1-9]\d0 (?:[ /][1-9]\d0){{2}} | [1-9]\d\d0 (?:[ /][1-9]\d\d0){{2}}""",
    re.VERBOSE,
)
"""A ZIP+4 code, a model and its years, or three round sizes or models."""
_BARCODE = re.compile(r"97[89](?:[ -]?\d){10}|(?!0|234|491|521|549|55|628|861|880)\d{13}")
"""An ISBN, or an EAN that does not begin as the phone numbers of 13 digits do. Its check digit must fit too."""


def with_personal_numbers(
    texts: pl.Series, own_numbers: Sequence[re.Pattern[str]], are_items: bool = False
) -> pl.Series:
    """The distinct texts that hold a personal number, as opposed to a model number, a year or a size.

    It goes by how the digits are grouped, and not by a card's check digit: a mistyped card number is as private.
    What matches `own_numbers` is exempt.
    In an item's name, digits that are unbroken or joined to letters are its id.

    >>> with_personal_numbers(pl.Series(["rtx 4090 24gb", "call (202) 555-0100"]), []).to_list()
    ['call (202) 555-0100']
    """
    patterns = [rf"(?<!\w)(?:{own.pattern})(?!\w)" for own in own_numbers]
    patterns += [r"\S*[^\W\d]\S*|\d{9,}"] if are_items else []
    exempt = [*(re.compile(pattern, re.IGNORECASE) for pattern in patterns), _HARMLESS_WORDS]
    candidates = texts.filter(texts.str.contains(r"\d(?:[^\pL\d]{0,3}\d){7}")).unique()
    return pl.Series([text for text in candidates if _holds_one(text, exempt)], dtype=pl.String)


def _holds_one(text: str, exempt: list[re.Pattern[str]]) -> bool:
    for pattern in exempt:
        text = pattern.sub(",", text)
    return any(map(_is_personal, _RUN.findall(text)))


def _is_personal(run: str) -> bool:
    if _HARMLESS_RUN.fullmatch(run.lstrip("(")) or _is_barcode(run.lstrip("(")):
        return False
    lengths = "".join(str(min(len(group), 9)) for group in re.findall(r"\d+", run))
    return bool(_GROUPINGS.search(lengths) or _PHONE.search(run) or _ONE_WORD.search(run))


def _is_barcode(run: str) -> bool:
    digits = [int(digit) for digit in run if digit.isdecimal()]
    return bool(_BARCODE.fullmatch(run)) and (sum(digits[::2]) + 3 * sum(digits[1::2])) % 10 == 0
