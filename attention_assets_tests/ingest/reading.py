"""Reading one file or a folder of them, and writing the formats that no installed library writes."""

import io
import zipfile
from xml.sax.saxutils import escape

import polars as pl

from attention_assets.engine.database import attach
from attention_assets.engine.registry import STEP_OF
from attention_assets.engine.runner import Pipeline
from attention_assets.stages.ingest.log_rows import parse_log
from attention_assets.stages.ingest.parsing import Parse
from attention_assets.stages.ingest.settings import Input
from attention_assets.stages.ingest.source import Source
from attention_assets.stages.ingest.store import Forgotten
from attention_assets.stages.ingest.supplied_profiles import parse_profiles
from attention_assets_tests.folders import rows

TABLES = ["source_files", "source_days", "raw_log", "cleaned_log", "rejected_rows"]


def day(number, user="1", query="kite", hour=12):
    return (user, query, f"2026-03-{number:02} {hour:02}:00:00")


def update(folder):
    """Returns the days of the month that were cleaned."""
    pipeline = Pipeline(folder)
    fates = "(SELECT file, log_date FROM cleaned_log UNION ALL SELECT file, log_date FROM rejected_rows)"
    by_day = "SELECT file, log_date, count(*) FROM {} WHERE log_date IS NOT NULL GROUP BY ALL ORDER BY ALL"
    with pipeline.connect() as db:
        pipeline.update(db, STEP_OF["source_files"])
        days = pipeline.update(db, STEP_OF["cleaned_log"]).days
        assert (
            db.sql(f"SELECT file, count(*) FROM {fates} GROUP BY 1 ORDER BY 1").fetchall()
            == db.sql("SELECT file, rows FROM source_files WHERE rows > 0 ORDER BY 1").fetchall()
        )
        listed = db.sql("SELECT file, log_date, rows FROM source_days ORDER BY ALL").fetchall()
        assert db.sql(by_day.format(fates)).fetchall() == db.sql(by_day.format("raw_log")).fetchall() == listed
        assert db.sql("SELECT file, line FROM raw_log GROUP BY ALL HAVING count(*) > 1").fetchall() == []
    return [cleaned.day for cleaned in days]


def tables(folder, names=TABLES):
    with attach(folder.working, read_only=True) as db:
        return {name: db.sql(f"FROM {name} ORDER BY ALL").fetchall() for name in names}


def notes(folder):
    return " ".join(note for (note,) in rows(folder, "SELECT note FROM build_notes"))


def parsed(folder, content, parse=parse_log, zone="UTC", **settings):
    path, target = folder / "input", folder / "rows.parquet"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    parse(Parse(Source(path, "logs/input", Input(**settings)), zone, Forgotten(), target))
    return pl.read_parquet(target)


def searches(folder, content, **settings):
    rows = parsed(folder, content, **settings)
    return rows.select("user_id", "query", pl.col("searched_at").dt.strftime("%F %T"), "click").rows()


def profiles(folder, content, **settings):
    return parsed(folder, content, parse_profiles, **settings)


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def parquet(frame):
    data = io.BytesIO()
    frame.write_parquet(data)
    return data.getvalue()


def workbook(*sheets, from_1904=False):
    """An xlsx file. Each sheet is a list of rows; a float is styled as a date."""

    def cell(name, value):
        if isinstance(value, str):
            return f'<c r="{name}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "" if value is None else f'<c r="{name}" s="{int(isinstance(value, float))}"><v>{value}</v></c>'

    def sheet(rows):
        cells = ["".join(cell(f"{chr(65 + at)}{n}", v) for at, v in enumerate(row)) for n, row in enumerate(rows, 1)]
        listed = "".join(f'<row r="{n}">{row}</row>' for n, row in enumerate(cells, 1))
        return f"<worksheet><sheetData>{listed}</sheetData></worksheet>"

    numbers = range(1, len(sheets) + 1)
    names = "".join(f'<sheet name="S{n}" sheetId="{n}" r:id="r{n}"/>' for n in numbers)
    links = "".join(
        f'<Relationship Id="r{n}" Type="{_SCHEMA}/worksheet" Target="worksheets/{n}.xml"/>' for n in numbers
    )
    system = '<workbookPr date1904="1"/>' * from_1904
    root = f'<Relationship Id="r" Type="{_SCHEMA}/officeDocument" Target="xl/workbook.xml"/>'
    return zipped(
        {
            "_rels/.rels": f"<Relationships>{root}</Relationships>",
            "xl/workbook.xml": f'<workbook xmlns:r="{_SCHEMA}">{system}<sheets>{names}</sheets></workbook>',
            "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
            "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>',
            **{f"xl/worksheets/{n}.xml": sheet(rows) for n, rows in zip(numbers, sheets, strict=True)},
        }
    )


_SCHEMA = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
