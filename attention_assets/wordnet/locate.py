"""Finding the files of WordNet 3.0, and opening them with NLTK."""

import io
import json
import os
import re
import sys
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from attention_assets.errors import UserError
from attention_assets.folder import replacing, write_text
from attention_assets.wordnet.cache import cache_folder, cache_lock

SYSTEM_FOLDERS = [Path("/usr/share/wordnet"), Path("/usr/share/wordnet-3.0/dict"), Path("/usr/local/WordNet-3.0/dict")]
DOWNLOAD_TIMEOUT_SECONDS = 20

_PARTS_OF_SPEECH = ["noun", "verb", "adj", "adv"]
FILES = [
    "cntlist.rev",
    "index.sense",
    *(name for pos in _PARTS_OF_SPEECH for name in (f"data.{pos}", f"index.{pos}", f"{pos}.exc")),
]
_NOUN_FILES = """Tops act animal artifact attribute body cognition communication event feeling food group location
motive object person phenomenon plant possession process quantity relation shape state substance time"""
_VERB_FILES = """body change cognition communication competition consumption contact creation emotion motion perception
possession social stative weather"""
_LEXNAMES = [
    *(("adj.all", 3), ("adj.pert", 3), ("adv.all", 4)),
    *((f"noun.{name}", 1) for name in _NOUN_FILES.split()),
    *((f"verb.{name}", 2) for name in _VERB_FILES.split()),
    ("adj.ppl", 3),
]


def find_wordnet() -> Traversable:
    """The folder of WordNet's files: WNSEARCHDIR, NLTK's, the system's, or else a download."""
    if named := os.environ.get("WNSEARCHDIR"):
        if not _is_wordnet(Path(named)):
            raise UserError(
                f"WNSEARCHDIR is {named}, which does not hold all of WordNet 3.0 (data.noun, index.sense and the rest);"
                " correct it or unset it."
            )
        return Path(named)
    found = _installed()
    if found is None:
        _download()
        found = _installed()
    if found is None:
        raise UserError(
            "WordNet 3.0 is not installed and could not be downloaded; run `apt install wordnet-base"
            " wordnet-sense-index` or `python -m nltk.downloader wordnet`, or set WNSEARCHDIR to its `dict` folder."
        )
    return found


@cache
def nltk_wordnet() -> Any:
    """NLTK's reader. It takes seconds to open and is not thread-safe; the pipeline uses `load_lexicon`."""
    import nltk
    from nltk.corpus.reader.wordnet import WordNetCorpusReader

    class Reader(WordNetCorpusReader):
        def map_wn(self, version: str = "wordnet") -> None:
            """This is 3.0 already, so there is nothing to map other languages from."""

    folder = _own_copy()
    nltk.data.path.append(str(folder))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The multilingual functions")
        return Reader(str(folder), None)


def _own_copy() -> Path:
    """NLTK follows no links, and wants a `lexnames` file that system packages lack."""
    folder = cache_folder() / "wordnet-3.0"
    with cache_lock("wordnet"):
        record = folder / "checksums.json"
        if not record.exists() or record.read_bytes() != _checksums(folder).encode():
            source = find_wordnet()
            for name in FILES:
                with replacing(folder / name) as partial, _reading(source):
                    partial.write_bytes((source / name).read_bytes())
            lines = [f"{number:02d}\t{name}\t{pos}\n" for number, (name, pos) in enumerate(_LEXNAMES)]
            write_text(folder / "lexnames", "".join(lines))
            write_text(record, _checksums(folder))
    return folder


def _checksums(folder: Path) -> str:
    files = [folder / name for name in (*FILES, "lexnames")]
    return json.dumps({file.name: zlib.crc32(file.read_bytes()) for file in files if file.exists()})


@contextmanager
def _reading(folder: Traversable) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error):
        archive = Path(str(folder)).parent
        raise UserError(f"{archive} is damaged; delete it and run again, which downloads WordNet anew.") from None


def _installed() -> Traversable | None:
    import nltk

    corpora = [Path(root) / "corpora" for root in [*nltk.data.path, cache_folder() / "nltk_data"]]
    archives = [folder / "wordnet.zip" for folder in corpora]
    places: list[Traversable] = [
        *(folder / "wordnet" for folder in corpora),
        *(zipfile.Path(archive, "wordnet/") for archive in archives if zipfile.is_zipfile(archive)),
        *SYSTEM_FOLDERS,
    ]
    return next(filter(_is_wordnet, places), None)


def _is_wordnet(folder: Traversable) -> bool:
    if not all((folder / name).is_file() for name in FILES):
        return False
    with _reading(folder), (folder / "data.adj").open("rb") as file:
        return bool(re.search(rb"Word[Nn]et 3\.0 Copyright", file.read(4096)))


def _download() -> None:
    import nltk.downloader

    print("Downloading WordNet 3.0, once.", file=sys.stderr)
    nltk.downloader.NETWORK_TIMEOUT = DOWNLOAD_TIMEOUT_SECONDS
    target = cache_folder() / "nltk_data"
    nltk.data.path.append(str(target))
    nltk.download("wordnet", download_dir=str(target), quiet=True, print_error_to=io.StringIO())
