"""The one spelling of a query and of a site. Each rule is here twice, for Python and for SQL, and tested equal."""

import re
import unicodedata

# Spaces of every width, line ends and other control characters. Python and RE2 both read this class.
_BLANKS = "[\\x00-\\x20\\x7f-\\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]+"
_ADDRESS = r"^(?:[a-z][a-z0-9+.-]*://|//)?(?:[^/?#@ ]*@)?(?:www\.)?(\[[^\]]*\]|[^/?#:]*)[^/?#]*([^?#]*)"


def normalise(text: str) -> str:
    """Lower case with single spaces.

    >>> normalise("  Cheap   FLIGHTS ")
    'cheap flights'
    """
    # DuckDB lowers one letter at a time; these are the two letters for which Python does otherwise.
    lowered = unicodedata.normalize("NFC", text).replace("İ", "i").replace("Σ", "σ").lower()
    return re.sub(_BLANKS, " ", lowered).strip(" ")


def normalise_sql(text: str) -> str:
    """`normalise` over an SQL expression. Plain ASCII, which is most of a log, skips the costly part."""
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
    [(host, path)] = re.findall(_ADDRESS, normalise(address))
    return "/".join([host, *[part for part in path.split("/") if part][:path_depth]])


def site_sql(address: str, path_depth: int = 0) -> str:
    """`site_of` over an SQL expression."""
    host, path = (f"regexp_extract({normalise_sql(address)}, '{_ADDRESS}', {group})" for group in (1, 2))
    # Extracting is slow, and most addresses are plain.
    third = f"split_part({address}, '/', 3)"
    bare = f"if(starts_with({third}, 'www.'), {third}[5:], {third})"
    host = f"if(regexp_full_match({address}, 'https?://[a-z0-9.-]+(?:/[!-~]*)?'), {bare}, {host})"
    if not path_depth:
        return host
    return f"array_to_string([{host}] || list_filter(split({path}, '/'), lambda part: part != '')[:{path_depth}], '/')"
