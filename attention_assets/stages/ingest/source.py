"""One input file as bytes or as numbered lines, whatever its compression, encoding and line ends."""

import codecs
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl
import pyarrow as pa

from attention_assets.errors import UserError
from attention_assets.folder import file_stamp
from attention_assets.stages.ingest.settings import Input

BLOCK_BYTES = 8_000_000
"""A text file is read this many bytes at a time."""
SAMPLED_ROW_BYTES = 400
"""To read only the first rows of a text file, this many bytes are read for each."""
MAX_LINE_BYTES = 1_000_000
"""A longer line is set aside unread."""
START_BYTES = 4096
"""This much of a file's start tells its container, or its kind of UTF-16."""
UTF16_BYTES, UTF16_ZERO_SHARE = 400, 1 / 8
"""Text is UTF-16 if more than this share of its first bytes are zero."""
ENCODING_LINES = 2000
"""Any other encoding is told from this many lines that are not ASCII."""

_ARROW_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4", b"BZh": "bz2"}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass
class Source:
    path: Path
    name: str
    """The file's name in tables and messages."""
    settings: Input
    layout: str = ""
    """The format and the columns, once they are known."""
    notes: set[str] = field(default_factory=set)
    """What the user should know of how the file was read. Each continues a sentence that starts with the name."""
    title: str = ""
    """The rows above the header."""
    has_addresses: bool = False
    is_dated_by_name: bool = False
    """Its rows depend on the salt for addresses, or on the date in its name."""
    most_rows: int | None = None
    """If set, only about so many rows are read, and `is_partly_read` tells whether there are more."""
    is_partly_read: bool = False
    unfinished: tuple[int, str] = (0, "")
    """The number and text of a last line that has no line end, once it has been read."""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, decompressed."""
        with ExitStack() as stack:
            with self.reading():
                file: IO[bytes] = stack.enter_context(self.path.open("rb"))
                start = file.read(6)
                file.seek(0)
                if codec := next((name for magic, name in _ARROW_CODECS.items() if start.startswith(magic)), None):
                    file = stack.enter_context(pa.input_stream(self.path, compression=codec))
                elif start == b"\xfd7zXZ\x00":
                    file = stack.enter_context(lzma.open(file))
                elif start.startswith(b"PK\x03\x04"):
                    file = stack.enter_context(self._unzipped(file))
            yield file

    @contextmanager
    def reading(self, *damage: type[Exception]) -> Iterator[None]:
        """Turn a failure to read into a message of ours. A library's own message might quote a row."""
        try:
            yield
        except FileNotFoundError:
            raise self.changed() from None
        except PermissionError:
            raise UserError(f"{self.name} may not be read by this user; change its permissions.") from None
        except (*_DAMAGE, *damage):
            raise UserError(f"{self.name} is cut off or damaged; copy it again, or remove it.") from None

    def changed(self) -> UserError:
        return UserError(f"{self.name} changed while it was being read; run again once it is complete.")

    def stamp(self) -> str:
        with self.reading():
            return file_stamp(self.path)

    def require_stamp(self, stamp: str) -> None:
        if self.stamp() != stamp:
            raise self.changed()

    def start(self) -> bytes:
        with self.open() as file, self.reading():
            return file.read(START_BYTES)

    def lines(self, pieces: Iterator[str]) -> Iterator[pl.DataFrame]:
        """The pieces of its text as blocks of `line` and `text`, which is NULL for a line that is too long."""
        number, rest = 1, ""
        for text in chain(pieces, [None]):
            if text is None and self.is_partly_read:
                return
            if text is None:
                self.unfinished, text = (number, rest), "\n"
            whole, end, rest = (rest + text).rpartition("\n")
            rest = rest[: MAX_LINE_BYTES + 1]
            if end:
                # An empty line goes first, so that polars finds no signature of a compression or an encoding.
                block = pl.read_lines(f"\n{whole}\n".encode(), name="text")[1:]
                yield block.select(
                    line=pl.int_range(number, number + block.height),
                    text=pl.when(pl.col("text").str.len_bytes() <= MAX_LINE_BYTES).then("text"),
                )
                number += block.height

    def text(self) -> Iterator[str]:
        """The decoded content in pieces. The first block that is not plain ASCII settles the encoding."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        decoder, most_bytes = None, (self.most_rows or 0) * SAMPLED_ROW_BYTES
        with self.open() as file, self.reading(UnicodeError):
            while block := file.read(most_bytes or BLOCK_BYTES):
                if decoder is None and (self.settings.encoding or not block.isascii() or b"\0" in block):
                    decoder = codecs.getincrementaldecoder(self.settings.encoding or self._encoding(block))("replace")
                text = newlines.decode(decoder.decode(block) if decoder else block.decode())
                # Drop byte-order marks, also those of files joined end to end, and the padding of fixed-width exports.
                yield text.replace("\ufeff", "").replace("\0", "")
                if most_bytes and file.read(1):
                    self.is_partly_read = True
                    return
        yield newlines.decode(decoder.decode(b"", final=True) if decoder else "", final=True)

    def _encoding(self, block: bytes) -> str:
        from charset_normalizer import from_bytes

        if block[:UTF16_BYTES].count(0) > UTF16_ZERO_SHARE * len(block[:UTF16_BYTES]):
            sample, candidates = block[:START_BYTES], ["utf_16", "utf_16_le", "utf_16_be"]
        else:
            sample = b"\n".join([line for line in block.splitlines() if not line.isascii()][:ENCODING_LINES])
            # Text that is UTF-8 but for a few broken bytes would be taken for Windows-1252, and garbled throughout.
            sound = len(sample.decode(errors="ignore"))
            if len(sample.decode(errors="replace")) - sound <= sound - len(sample.decode("ascii", "ignore")):
                return "utf_8"
            candidates = ["cp1252", "gb18030"]
        best = from_bytes(sample, cp_isolation=candidates, threshold=10, preemptive_behaviour=False).best()
        if best is None:
            raise UserError(f"{self.name} is not text in a known encoding; set `encoding` under [input], or remove it.")
        if not best.encoding.startswith("utf"):
            self.notes.add(f"was read as {best.encoding}; if its letters look wrong, set input.encoding")
        return best.encoding

    def _unzipped(self, file: IO[bytes]) -> IO[bytes]:
        """The one file in a zip archive. A workbook is an archive too, and stays whole."""
        archive = zipfile.ZipFile(file)
        if "xl/workbook.xml" in archive.namelist():
            file.seek(0)
            return file
        members = [m for m in archive.infolist() if not m.is_dir() and not Path(m.filename).name.startswith(".")]
        try:
            # Search Console's download has its queries beside other tables.
            [member] = [m for m in members if Path(m.filename).name == "Queries.csv"] or members
            return archive.open(member)
        except (ValueError, RuntimeError):
            raise UserError(f"{self.name} is not an archive of one plain file; unpack it first.") from None
