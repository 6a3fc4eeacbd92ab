"""The one spelling of a query, of a site and of a page. It imports polars only when a query needs it."""

import html
import re
import unicodedata
from html.entities import html5
from typing import TYPE_CHECKING
from urllib.parse import unquote

if TYPE_CHECKING:
    import polars as pl

FEW_QUERIES = 32
"""Up to this many plain queries take less time in Python than the calls to polars would."""
MOST_ENCODINGS = 3
"""A query is decoded at most this often. Each program that handled it may have encoded it again."""

WEB_ADDRESS = r"(?i)^(?:[a-z][a-z0-9+.-]*://|//|(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?(?:[/?#]|$))"
"""A click that matches this is a web address, and not an item id or a bare path."""
_ITEM_PARAMETER = r"(?i)[?&]((?:id|pid|p|v|sku|(?:item|product|article|doc)s?_?(?:id)?)=[^&#]+)"
_WHOLE_PATH = 100
"""A path depth that keeps all of any real path."""
# Spaces of every width, line ends and other control characters. Python, polars and RE2 all read this class.
_BLANKS = "[\\x00-\\x20\\x7f-\\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]+"
_ADDRESS = r"^(?:[a-z][a-z0-9+.-]*://|//)?(?:[^/?#@ ]*@)?(?:www\.)?(\[[^\]]*\]|[^/?#:]*)[^/?#]*([^?#]*)"
# Printable ASCII with single spaces and no `%`, `+` or `;`. That is most of a log, and it only needs lowering.
_PLAIN = r"[!-$&-*,-:<-~]+(?: [!-$&-*,-:<-~]+)*"
_LOWER_AND_PLAIN = _PLAIN.replace("<-~", r"<-@\[-~")
# A joiner before an emoji is part of its picture. NFKC would make letters of a trade mark sign.
_INVISIBLE = r"(\x{200D}\p{Extended_Pictographic})|[\p{Default_Ignorable_Code_Point}™℠®©]"
_BEFORE_NFKC = {"´": "'", "‘": "'", "’": "'", "İ": "i"} | {fraction: f" {fraction}" for fraction in "¼½¾⅓⅔⅛⅜⅝⅞"}
# NFKC gives a fraction a slash of its own, and splits one vowel of Thai and of Lao.
_AFTER_NFKC = {"\u2044": "/", "\u0e4d\u0e32": "\u0e33", "\u0ecd\u0eb2": "\u0eb3"}
_ESCAPES = r"(?:%[0-9a-f]{2})+"
_ENTITY = r"&(#[0-9]{1,7}|#x[0-9a-f]{1,6}|[a-z][a-z0-9]+);"
# A plus that stands for a space, which those of `c++`, `a+` and `1+1` do not.
_PLUS_FOR_SPACE = r"[^+0-9]\+[^+]|[^+]\+[^+0-9]"
_LONE_PLUS = r"([^+])\+([^+])"


def normalise(text: str) -> str:
    """`normalise_all` for one query.

    >>> normalise("  Cheap   FLIGHTS ")
    'cheap flights'
    """
    if re.fullmatch(_PLAIN, text):
        return text.lower()
    import polars as pl

    # Bytes of a command line that were not UTF-8 are lone surrogates, which polars refuses.
    return normalise_all(pl.Series([text.encode(errors="replace").decode()]))[0]


def normalise_all(queries: "pl.Series") -> "pl.Series":
    """All that cleaning does to a query's text: decoded, in NFKC and lower case, with single spaces.

    >>> import polars as pl
    >>> normalise_all(pl.Series(["Salt+%26+Pepper", "ＵＳＢ&nbsp;hub", "c++", None])).to_list()
    ['salt & pepper', 'usb hub', 'c++', None]
    """
    if len(queries) <= FEW_QUERIES and all(q and re.fullmatch(_LOWER_AND_PLAIN, q) for q in queries.to_list()):
        return queries
    at = (~queries.str.contains(f"^{_LOWER_AND_PLAIN}$")).arg_true()
    if at.is_empty():
        return queries
    texts = queries.gather(at)
    lower, is_plain = queries.clone().scatter(at, texts.str.to_lowercase()), texts.str.contains(f"^{_PLAIN}$")
    if (at := at.filter(~is_plain)).is_empty():
        return lower
    texts = _one_form(texts.filter(~is_plain))
    for _ in range(MOST_ENCODINGS):
        if (decoded := _decoded(texts)).equals(texts):
            break
        texts = _one_form(decoded)
    return lower.scatter(at, texts)


def _one_form(texts: "pl.Series") -> "pl.Series":
    """The texts without invisible characters, in NFKC and lower case, with single spaces."""
    visible = texts.str.replace_all(_INVISIBLE, "$1").str.replace_many(_BEFORE_NFKC)
    lower = visible.str.normalize("NFKC").str.replace_many(_AFTER_NFKC).str.to_lowercase()
    return lower.str.replace_all(_BLANKS, " ").str.strip_chars(" ")


def _decoded(texts: "pl.Series") -> "pl.Series":
    """The texts with one layer of URL encoding and HTML entities undone."""
    if not texts.str.contains("[%+;]").any():
        return texts
    # An encoder writes every space one way, so beside a space or `%20` a plus is a plus.
    has_pluses = texts.str.contains(_PLUS_FOR_SPACE) & ~texts.str.contains(" |%20")
    # The replacement runs twice, because the matches in `a+b+c` overlap.
    spaced = texts.str.replace_all(_LONE_PLUS, "$1 $2").str.replace_all(_LONE_PLUS, "$1 $2")
    texts = spaced.zip_with(has_pluses, texts)
    # Most encoded queries have no escape but the space, and need no Python.
    texts = texts.zip_with(texts.str.contains("%[89a-f]"), texts.str.replace_all("%20", " ", literal=True))
    encoded = texts.filter(texts.str.contains(f"{_ESCAPES}|{_ENTITY}")).unique()
    return texts.replace(encoded, [_unescape(text) for text in encoded]) if len(encoded) else texts


def _unescape(text: str) -> str:
    text = re.sub(_ESCAPES, _unquoted, text)
    return re.sub(_ENTITY, lambda m: html.unescape(m[0]) if m[1][0] == "#" else html5.get(m[1] + ";", m[0]), text)


def _unquoted(escapes: re.Match[str]) -> str:
    """Decode a run of percent escapes, if it is one. `100%acrylic` is no UTF-8, and `5%50` would escape a letter."""
    text = unquote(escapes[0])
    if "\ufffd" in text:
        return unquote(escapes[0], "cp1252") if "%20" in escapes.string else escapes[0]
    return escapes[0] if re.fullmatch(r"[A-Za-z0-9\x00-\x08\x0e-\x1f]", text) else text


def lowered(text: str) -> str:
    """Lower case with single spaces, for text that is no query. Like `site_of`, it has a twin in SQL, tested equal."""
    # DuckDB lowers one letter at a time; these are the two letters for which Python does otherwise.
    lower = unicodedata.normalize("NFC", text).replace("İ", "i").replace("Σ", "σ").lower()
    return re.sub(_BLANKS, " ", lower).strip(" ")


def lowered_sql(text: str) -> str:
    """`lowered` over an SQL expression. Plain ASCII, which is most of a log, skips the costly part."""
    return (
        f"CASE WHEN regexp_full_match({text}, '[!-~]+(?: [!-~]+)*') THEN lower({text}) "
        f"ELSE trim(regexp_replace(lower(nfc_normalize({text})), '{_BLANKS}', ' ', 'g'), ' ') END"
    )


def site_of(address: str, path_depth: int = 0) -> str:
    """The host in lower case, without `www.` or port, and then so many parts of the path.

    >>> site_of("https://WWW.Example.com:8080/shoes/red?page=2")
    'example.com'
    >>> site_of("https://www.example.com/shoes/red?page=2", path_depth=1)
    'example.com/shoes'
    """
    [(host, path)] = re.findall(_ADDRESS, lowered(address))
    return "/".join([host, *[part for part in path.split("/") if part][:path_depth]])


def site_sql(address: str, path_depth: int = 0) -> str:
    """`site_of` over an SQL expression."""
    host, path = (f"regexp_extract({lowered_sql(address)}, '{_ADDRESS}', {group})" for group in (1, 2))
    # Extracting is slow, and most addresses are plain.
    bare = f"split_part(replace({address}, '//www.', '//'), '/', 3)"
    host = f"if(regexp_full_match({address}, 'https?://[a-z0-9.-]+(?:/[!-~]*)?'), {bare}, {host})"
    if not path_depth:
        return host
    return f"array_to_string([{host}] || list_filter(split({path}, '/'), lambda part: part != '')[:{path_depth}], '/')"


def page_sql(click: str) -> str:
    """SQL for the page of an address: its host and path, and of its parameters only one that names an item."""
    parameter = f"nullif(regexp_extract({click}, '{_ITEM_PARAMETER}', 1), '')"
    return f"concat_ws('?', {site_sql(click, _WHOLE_PATH)}, {parameter})"
