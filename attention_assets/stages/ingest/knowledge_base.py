"""The `knowledge_base` step. The file is edited by hand, so a wrong row is refused rather than set aside."""

from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import polars as pl

from attention_assets.engine.step import Build
from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.stages.ingest.columns import KNOWLEDGE
from attention_assets.stages.ingest.containers import read_rows
from attention_assets.stages.ingest.notes import file_notes
from attention_assets.stages.ingest.settings import Input
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.ingest.tables import KNOWLEDGE_BASE

_SUFFIXES = {".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet", ".xlsx"}
_SUFFIXES |= {".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip"}
_SHOWN_OF_CYCLE = 20
"""The message about a cycle names at most this many concepts."""
MAX_LEVELS = 500
"""A deeper hierarchy is refused, as labelling takes memory by the square of the depth. WordNet has 20 levels."""


def knowledge_base_files(folder: DataFolder) -> list[Path]:
    """`knowledge-base.csv`, or the same name in another format."""
    return files_named(folder, folder.knowledge_base.stem)


def files_named(folder: DataFolder, *stems: str) -> list[Path]:
    """The files at the top of the folder that have one of these names, in any letter case and any format we read."""
    named = (path for path in folder.root.glob("*.*") if path.name.partition(".")[0].lower() in stems)
    return sorted(path for path in named if path.is_file() and _SUFFIXES.issuperset(map(str.lower, path.suffixes)))


def build_knowledge_base(build: Build) -> None:
    paths = knowledge_base_files(build.folder)
    if len(paths) > 1:
        raise UserError(f"There are two knowledge bases, {paths[0].name} and {paths[1].name}; keep one.")
    for path in paths:
        source = Source(path, path.name, build.settings[Input])
        stamp, edges = source.stamp(), _edges(source)
        source.require_stamp(stamp)
        _check_shape(edges, source.name)
        build.insert(KNOWLEDGE_BASE, edges.select("child", "parent"))
        if edges.is_empty():
            source.notes.add("has no row with a child and a parent, so labels come from WordNet")
        build.notes += file_notes({source.name: sorted(source.notes)})


def _edges(source: Source) -> pl.DataFrame:
    schema = {"line": pl.Int64, "problem": pl.String, "child": pl.String, "parent": pl.String}
    blocks = [block.select(*schema) for block in read_rows(source, KNOWLEDGE)]
    rows = pl.concat([pl.DataFrame(schema=schema), *blocks]).with_columns(
        pl.col("child", "parent").str.strip_chars().str.normalize("NFC").replace("", None)
    )
    no_child = pl.when(pl.col("child").is_null()).then(pl.lit("no child"))
    for line, problem in rows.select("line", pl.coalesce("problem", no_child)).drop_nulls().head(1).iter_rows():
        raise UserError(
            f"{source.name}, line {line}: {problem}; a row is one child and its parent, in quotes if they hold a comma."
        )
    if len(tops := rows.filter(pl.col("parent").is_null())["line"]):
        source.notes.add(f"gives no parent on {len(tops):,} of its lines, first on line {tops[0]}; these add no edge")
    return rows.drop_nulls("parent").group_by("child", "parent").agg(pl.min("line")).sort("child", "parent")


def _check_shape(edges: pl.DataFrame, name: str) -> None:
    """Refuses a cycle, and too many levels."""
    # Only a concept that has children can be on a cycle, and most rows are leaves.
    inner = edges.filter(pl.col("child").is_in(edges["parent"].implode()))
    lines = {(child, parent): line for child, parent, line in inner.iter_rows()}
    order: TopologicalSorter[str] = TopologicalSorter()
    for child, parent in lines:
        order.add(parent, child)
    try:
        order.prepare()
    except CycleError as error:
        ring = error.args[1][:-1]
        start = ring.index(min(ring))
        cycle = [*ring[start:], *ring[: start + 1]]
        shown = cycle if len(cycle) <= _SHOWN_OF_CYCLE else [*cycle[: _SHOWN_OF_CYCLE - 1], "…", cycle[-1]]
        line = lines[cycle[-2], cycle[-1]]
        raise UserError(
            f"{name} has a cycle, {' → '.join(shown)}; remove one of its rows, such as line {line}."
        ) from None
    # The order starts one level above the leaves.
    for _ in range(MAX_LEVELS - 1):
        order.done(*order.get_ready())
    if above := set(order.get_ready()):
        line = min(line for (_, parent), line in lines.items() if parent in above)
        raise UserError(
            f"{name}, line {line}: its parent is over {MAX_LEVELS} levels above a leaf; make the hierarchy flatter."
        )
