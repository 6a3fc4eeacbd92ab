"""Word breaks for the scripts that are written without spaces."""

import re

import polars as pl

BREAK = "\x1f"
"""Marks a break. It is no letter, and normalised text never holds it."""

_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
_KANA_THAI_LAO_BURMESE_KHMER = "\u3041-\u30fa\u30fc-\u30ff\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff"
UNSPACED = f"[{_HAN}{_KANA_THAI_LAO_BURMESE_KHMER}]+"
"""A run of such letters."""
_RUN, _ONLY_HAN = re.compile(UNSPACED), re.compile(f"[{_HAN}]+")


def with_breaks(texts: pl.Series) -> pl.Series:
    """
    >>> with_breaks(pl.Series(["usb机械键盘", "oak"])).str.replace_all(BREAK, "|").to_list()
    ['usb|机械|键盘|', 'oak']
    """
    at = texts.str.contains(UNSPACED).arg_true()
    if at.is_empty():
        return texts
    return texts.clone().scatter(at, [_RUN.sub(_broken, text) for text in texts.gather(at)])


def _broken(run: re.Match[str]) -> str:
    # The dictionaries take time and memory to load, and most logs need neither.
    # jieba knows simplified Chinese, the letters of GB 2312, much better than ICU does, and nothing else.
    if _ONLY_HAN.fullmatch(run[0]) and b"?" not in run[0].encode("gb2312", "replace"):
        import rjieba

        words = rjieba.cut(run[0])
    else:
        from icu4py.breakers import WordBreaker

        words = list(WordBreaker(run[0], "und"))
    return BREAK + BREAK.join(words) + BREAK
