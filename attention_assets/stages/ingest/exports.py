"""The known exports. Each says how it is recognised, where its fields are, and what its events are called.

Names are separated by spaces. They match in any container, as `nested.py` describes.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from attention_assets.stages.ingest.columns import present
from attention_assets.stages.ingest.nested import Names
from attention_assets.stages.ingest.server_logs import parameter, solr_events, web_events
from attention_assets.stages.ingest.settings import Input


@dataclass(frozen=True)
class Export:
    name: str
    signs: tuple[str, ...]
    """A file is this export if it has all the names of one of these."""
    fields: dict[str, str]
    """Where each field may be. Beside a log's own fields there are `item` and `amount`, which count only in a click or
    a purchase, `list`, in which the item was clicked, a purchase's `order`, and whatever `prepare` needs."""
    search: str = "search"
    click: str = "click"
    purchase: str = "purchase"
    """Patterns for the names of these events, in lower case and without spaces or punctuation."""
    holders: str = ""
    """Where an event keeps its own properties. Segments and result counts are looked for there too."""
    prepare: Callable[[pl.DataFrame, Input], pl.DataFrame] | None = None
    """Works out the fields that no column gives."""

    def fits(self, names: Names) -> bool:
        return any(all(map(names.has, signs.split())) for signs in self.signs)


ANY_SEARCH = r"viewsearchresults|(site|on|products?)?search(ed|performed|submitted|executed)?"
ANY_CLICK = r"selectitem|clickthrough|(item|product|result|search|searchresult)?click(ed)?"

GA4 = Export(
    "GA4",
    tuple(
        f"event_name user_pseudo_id {more}"
        for more in ("event_params", "event_params.search_term", "search_term", "items.item_id", "item_id")
    ),
    {
        "user": "user_pseudo_id user_id",
        "account": "user_id",
        "event": "event_name",
        "query": "event_params.search_term search_term",
        "item": "items.item_id items.item_name event_params.item_id item_id item_name",
        "list": "items.item_list_name items.item_list_id event_params.item_list_name item_list_name",
        "amount": "ecommerce.purchase_revenue purchase_revenue event_params.value",
        "order": "ecommerce.transaction_id event_params.transaction_id transaction_id",
        "segment device": "device.category",
        "segment country": "geo.country",
    },
    search=ANY_SEARCH,
    # A plain `click` is one on a link to another site.
    click="selectitem|searchresultclick",
    holders="event_params user_properties",
)
SEGMENT = Export(
    "Segment",
    ("messageId type", "event properties. anonymousId", "event properties. userId", "event event_text"),
    {
        "user": "anonymousId userId",
        "account": "userId",
        "event": "event",
        "query": "properties.query query",
        "time": "timestamp originalTimestamp sentAt receivedAt",
        "query_id": "properties.query_id properties.queryID query_id",
        "item": "properties.product_id properties.sku properties.url product_id sku",
        "list": "properties.list_id properties.list list_id",
        "amount": "properties.revenue properties.total revenue total",
        "order": "properties.order_id order_id",
        "agent": "context.userAgent",
    },
    search=ANY_SEARCH,
    click=ANY_CLICK,
    purchase="ordercompleted|completedorder",
    holders="properties context",
)
UBI = Export(
    "UBI",
    ("timestamp query_id user_query", "timestamp query_id action_name", "timestamp client_id action_name"),
    {
        "user": "client_id user_id session_id",
        "account": "user_id event_attributes.user_id",
        "event": "action_name",
        "query": "user_query",
        "time": "timestamp",
        "item": "event_attributes.object.object_id object.object_id object_id event_attributes.object.url",
        "results": "query_response_hit_ids query_response_object_ids",
    },
    search=ANY_SEARCH,
    click=ANY_CLICK,
    holders="query_attributes event_attributes",
)


def _matomo_events(actions: pl.DataFrame, _: Input) -> pl.DataFrame:
    """As in Matomo's own reports, a click is the page that follows a search."""
    event = pl.col("event")
    before = pl.when(event.is_in(["search", "action", "outlink", "download"])).then(event).forward_fill().shift()
    opened = event.is_in(["action", "outlink", "download"]) & (before.over("line") == "search")
    # Matomo's timestamp of an action is the clock of the site's zone, written as if it were UTC.
    seconds = pl.col("time").str.extract(r"^([0-9]{9,10})(?:\.0)?$").cast(pl.Int64)
    clock = pl.from_epoch(seconds).dt.to_string("%F %T").fill_null(pl.col("time"))
    return actions.with_columns(event=pl.when(opened).then(pl.lit("click")).otherwise(event), time=clock)


MATOMO = Export(
    "Matomo",
    ("idVisit actionDetails.", "visitorId actionDetails."),
    {
        "user": "visitorId userId idVisit",
        "account": "userId",
        "event": "actionDetails.type",
        "query": "actionDetails.siteSearchKeyword",
        "time": "actionDetails.timestamp",
        "item": "actionDetails.url",
        "results": "actionDetails.siteSearchCount",
        "amount": "actionDetails.revenue",
        "segment device": "deviceType",
    },
    purchase="ecommerceorder",
    prepare=_matomo_events,
)


def _algolia_events(fields: pl.DataFrame, _: Input) -> pl.DataFrame:
    """An event without a query's id was not made in a search's results, and putting in the cart is no purchase."""
    counts = pl.coalesce(present("query_id"), present("query")).is_not_null() & pl.col("subtype").ne_missing(
        "addToCart"
    )
    return fields.with_columns(event=pl.when(counts).then("event").otherwise(pl.lit("other")))


ALGOLIA_EVENTS = Export(
    "Algolia events",
    ("eventType userToken",),
    {
        "user": "userToken",
        "account": "authenticatedUserToken",
        "event": "eventType",
        "subtype": "eventSubtype",
        "query": "query",
        "time": "timestamp receivedAt",
        "query_id": "queryID objectData.queryID",
        "item": "objectIDs objectID",
        "results": "nbHits",
        "amount": "value",
    },
    purchase="conversion",
    prepare=_algolia_events,
)


def _algolia_searches(fields: pl.DataFrame, _: Input) -> pl.DataFrame:
    request = fields["request"]
    return fields.with_columns(
        query=parameter(request, ["query"]), user=pl.coalesce("user", parameter(request, ["userToken"]))
    )


ALGOLIA_SEARCHES = Export(
    "Algolia searches",
    ("answer_code query_body", "answer_code query_params"),
    {
        "user": "inner_queries.user_token",
        "address": "ip",
        "request": "query_params",
        "query_id": "inner_queries.query_id",
        "results": "query_nb_hits",
    },
    prepare=_algolia_searches,
)
SOLR = Export(
    "Solr requests",
    ("params hits QTime",),
    {"request": "params", "path": "path", "status": "status", "results": "hits"},
    prepare=solr_events,
)
WEB_REQUESTS = Export(
    "web requests",
    ("request status remote_addr", "request_uri status remote_addr"),
    {
        "request": "request_uri request query_string args cs_uri_query page_location page_url url uri path",
        "path": "cs_uri_stem uri path url",
        "method": "request_method method cs_method",
        "status": "status sc_status status_code",
        "referrer": "http_referer referer referrer cs_referer page_referrer",
        "account": "remote_user",
    },
    prepare=web_events,
)
"""Also any other log whose query is a parameter of an address."""

EXPORTS = (GA4, SEGMENT, UBI, MATOMO, ALGOLIA_EVENTS, ALGOLIA_SEARCHES, SOLR, WEB_REQUESTS)


def is_excite(cells: list[str | None]) -> bool:
    """Excite's logs have no header: a user, a time of twelve digits, and a query."""
    return 1 < len(cells) <= 3 and bool(re.fullmatch(r"\d{12}", cells[1] or ""))


SEARCH_CONSOLE_TABLES = (
    *(f"{by} Impressions CTR" for by in ("Top_pages", "Country", "Device", "Date", "Search_Appearance")),
    "Filter Value",
)
"""Search Console's download has tables of pages, countries and so on beside its queries. They are passed over."""
