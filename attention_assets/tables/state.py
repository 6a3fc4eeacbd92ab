"""Tables about the build itself."""

from attention_assets.tables.table import LOG_DATE, Column, Table

STEP = Column("step", "VARCHAR", "The step, named after its first asset")

BUILD_STEPS = Table(
    "build_steps",
    "What each table was built from. A step, or one day of a daily step, runs again when that has changed.",
    [
        STEP,
        Column("log_date", "DATE", "The day of a daily step; NULL for a model"),
        Column("inputs", "VARCHAR", "Digest of the files and tables read"),
        Column("settings", "VARCHAR", "Digest of the settings and corrections used"),
        Column("code", "VARCHAR", "Digest of the logic"),
        Column("built_at", "TIMESTAMP", "When, in UTC"),
        Column("output", "VARCHAR", "Digest of the rows written, as far as later steps read them"),
        Column("content", "VARCHAR", "Digest of all the rows written, with their files and lines"),
    ],
)
BUILD_NOTES = Table(
    "build_notes",
    "What a step has to tell you: why a table is empty, or that a correction matched nothing.",
    [STEP, Column("note", "VARCHAR", "One sentence")],
)
MODEL_DAYS = Table("model_days", "The days that the models cover.", [LOG_DATE])
ISSUED_IDS = Table(
    "issued_ids",
    "The highest id given out so far, so that none is used twice.",
    [Column("kind", "VARCHAR", "The id column"), Column("last_id", "INTEGER", "Its highest value")],
    remembered=True,
    accumulates=True,
)
