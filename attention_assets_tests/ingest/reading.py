"""Reading one file with no warehouse, and writing the formats that no installed library writes."""

import io
import zipfile
from xml.sax.saxutils import escape

import polars as pl

from attention_assets.forgotten import Forgotten
from attention_assets.ingest.log_file import Parse, parse_log
from attention_assets.ingest.profile_file import parse_profiles
from attention_assets.ingest.source import Source
from attention_assets.settings.ingest import Input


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


def workbook(*sheets):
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
    root = f'<Relationship Id="r" Type="{_SCHEMA}/officeDocument" Target="xl/workbook.xml"/>'
    return zipped(
        {
            "_rels/.rels": f"<Relationships>{root}</Relationships>",
            "xl/workbook.xml": f'<workbook xmlns:r="{_SCHEMA}"><sheets>{names}</sheets></workbook>',
            "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
            "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>',
            **{f"xl/worksheets/{n}.xml": sheet(rows) for n, rows in zip(numbers, sheets, strict=True)},
        }
    )


_SCHEMA = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
