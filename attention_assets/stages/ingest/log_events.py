"""Which of a log's rows are searches, clicks and purchases, with a row for each event and each thing clicked."""

import re

import polars as pl

from attention_assets.stages.ingest import columns
from attention_assets.stages.ingest.columns import present
from attention_assets.stages.ingest.exports import ANY_CLICK, ANY_SEARCH, Export
from attention_assets.stages.ingest.nested import Place, as_lists, has_lists, key_of
from attention_assets.stages.ingest.notes import OTHER_EVENT, OTHER_LIST, REPEATED_PURCHASE
from attention_assets.stages.ingest.server_logs import names_a_query
from attention_assets.stages.ingest.settings import Input

FLAGS = {"1": 1, "true": 1, "t": 1, "yes": 1, "y": 1, "0": 0, "false": 0, "f": 0, "no": 0, "n": 0}
_ITEM_KEYS = ("item_id", "product_id", "object_id", "doc_id", "sku", "id", "url")
"""In a list of objects for clicks, the first of these keys gives what was clicked."""
_PURCHASE = "purchased?|order(completed|placed)?|conversion"
_NO_SEARCH = r".*(impression|hover|scroll|cart|checkout|suggest|autocomplete).*"
"""In a plain log, events that are neither searches nor clicks, though they may name a query and an item."""


def declared_events(rows: pl.DataFrame, export: Export, settings: Input) -> pl.DataFrame:
    """The rows of a known export, each as its event's name says."""
    event, has_query = present("event"), present("query").is_not_null()
    patterns = (export.search, export.click, export.purchase)
    is_named_search, is_click, is_purchase = (is_event(rows["event"], pattern) for pattern in patterns)
    # UBI's searches have no event name.
    is_search = event.is_null() & has_query | is_named_search
    lists = present("list", *columns.NO_USER, "[]")
    elsewhere = (
        is_click
        & ~has_query
        & ~lists.str.to_lowercase().str.contains_any([part.lower() for part in settings.result_lists])
    )
    return rows.with_columns(
        follows=pl.when(is_click | is_purchase).then(True),
        click=pl.when(is_click).then(pl.coalesce("item", "click")).when(~is_purchase).then("click"),
        clicks=pl.when(is_click & pl.coalesce("item", "click").is_null()).then(pl.lit("1")).otherwise("clicks"),
        revenue=pl.when(is_purchase)
        .then(pl.coalesce(present("amount"), present("revenue"), pl.lit("1")))
        .when(is_search)
        .then("revenue"),
        results=pl.when(is_search).then("results"),
        problem=pl.coalesce(
            "problem",
            pl.when(~(is_search | is_click | is_purchase)).then(pl.lit(OTHER_EVENT)),
            pl.when(elsewhere).then(pl.lit(OTHER_LIST)),
        ),
    )


def without_repeated_orders(rows: pl.DataFrame, seen: set[int]) -> pl.DataFrame:
    """A reloaded thank-you page logs its purchase again. `seen` gathers the orders of the file's blocks."""
    order = present("order", *columns.NO_USER)
    is_order = pl.col("follows") & pl.col("revenue").is_not_null() & order.is_not_null()
    keys = rows.select(pl.when(is_order).then(pl.struct("user", order).hash())).to_series()
    repeats = []
    for at, key in zip(keys.is_not_null().arg_true(), keys.drop_nulls(), strict=True):
        repeats += [at] if key in seen else []
        seen.add(key)
    return rows.with_columns(rows["problem"].scatter(repeats, REPEATED_PURCHASE)) if repeats else rows


def plain_events(rows: pl.DataFrame, places: columns.Places, settings: Input) -> pl.DataFrame:
    """In a log of no known export, a row is a search unless it says otherwise."""
    is_address = "click" in places and key_of(places["click"][0].name) == "url"
    if is_address:
        # A plain `url` may be that of the results themselves.
        rows = rows.with_columns(click=pl.when(~names_a_query(rows["click"], settings)).then("click"))
    if "clicks" in places:
        # A column called `clicks` may hold what was clicked, and not how often.
        text = present("clicks", *columns.NO_USER, "NA", "N/A", "n/a", "None", "none")
        is_count = text.str.contains(r"^[^\pL\[/]*$") | text.str.to_lowercase().is_in(list(FLAGS))
        rows = rows.with_columns(
            click=pl.coalesce(present("click"), pl.when(~is_count).then(text)), clicks=pl.when(is_count).then(text)
        )
    if "event" not in places:
        is_apart = present("query").is_null() & present("query_id").is_not_null() & present("click").is_not_null()
        return rows.with_columns(follows=pl.when(is_apart).then(True) if "query_id" in places else None)
    is_click, is_purchase, is_other = (is_event(rows["event"], name) for name in (ANY_CLICK, _PURCHASE, _NO_SEARCH))
    # With a column that says whether it was clicked, an impression's row is the only record of its search.
    is_other &= "clicks" not in places
    # A report by event counts other events under the same query, such as the views of its results.
    if "searches" in places and (is_search := is_event(rows["event"], ANY_SEARCH)).any():
        is_other = ~is_search
    return rows.with_columns(
        follows=pl.when(is_click | is_purchase).then(True),
        click=pl.when(is_click if is_address else ~is_purchase).then("click"),
        revenue=pl.when(is_purchase).then(present("revenue").fill_null("1")).otherwise("revenue"),
        problem=pl.coalesce("problem", pl.when(is_other).then(pl.lit(OTHER_EVENT))),
    )


def is_event(events: pl.Series, pattern: str) -> pl.Series:
    """Whether each event's name fits, whatever its case and punctuation."""
    fitting = [name for name in events.drop_nulls().unique() if re.fullmatch(pattern, key_of(name))]
    return events.is_in(pl.Series(fitting, dtype=pl.String).implode()).fill_null(False)


def counted(values: pl.Series) -> pl.Series:
    """A list of results stands for its length."""
    if values.dtype == pl.List:
        return values.list.drop_nulls().list.len().cast(pl.String)
    is_list = values.str.starts_with("[").fill_null(False)
    return as_lists(values).list.len().cast(pl.String).zip_with(is_list, values) if is_list.any() else values


def as_json(values: pl.Series) -> pl.Series:
    """Lists as JSON text, as containers give them, and NULL for an empty one."""
    if values.dtype != pl.List:
        return values
    filled = values.list.eval(pl.element().filter(~pl.element().is_in([*columns.NO_VALUE, *columns.NO_USER])))
    text = filled.to_frame("v").to_struct().struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    return text.replace(["[]", "null"], None)


def one_for_each(
    events: pl.Series, rows: pl.DataFrame, values: dict[Place, pl.Series]
) -> tuple[pl.DataFrame, dict[Place, pl.Series]]:
    """A row for each event of a row that lists several. Its other lists are taken to run alongside."""
    steps = pl.DataFrame({"event": events}).with_row_index("row").explode("event", empty_as_null=True, keep_nulls=True)
    steps = steps.with_columns(step=pl.int_range(pl.len()).over("row"))
    steps = steps.filter((pl.col("step") == 0) | (pl.col("event") != ""))

    def spread(column: pl.Series) -> pl.Series:
        if column.dtype != pl.List:
            return column.gather(steps["row"])
        elements = column.to_frame("value").with_row_index("row").explode("value", empty_as_null=True, keep_nulls=True)
        elements = elements.with_columns(step=pl.int_range(pl.len()).over("row"))
        return steps.join(elements, ["row", "step"], "left", maintain_order="left")["value"]

    return rows[steps["row"]], {place: spread(column) for place, column in values.items()}


def one_for_each_click(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each element of a list of clicks. What can be added up stays on the first."""
    if not has_lists(rows["click"]):
        return rows
    rows = rows.with_columns(click=as_lists(rows["click"])).with_row_index("row")
    rows = rows.explode("click", empty_as_null=True, keep_nulls=True)
    click = pl.col("click")
    if rows["click"].str.starts_with("{").any():
        named = pl.coalesce(click.str.json_path_match(f"$.{key}") for key in _ITEM_KEYS)
        is_object = click.str.starts_with("{")
        rows = rows.with_columns(
            click=pl.when(is_object).then(named).otherwise(click),
            clicks=pl.when(is_object & named.is_null()).then(pl.lit("1")).otherwise("clicks"),
        )
    return rows.with_columns(pl.when(pl.col("row").is_first_distinct()).then(pl.col("revenue")).name.keep()).drop("row")
