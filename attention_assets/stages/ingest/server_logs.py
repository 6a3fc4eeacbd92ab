"""Logs of requests, where the query is a parameter: how their lines split, and which are searches and clicks."""

from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote_to_bytes

import polars as pl

from attention_assets.stages.ingest.notes import OTHER_EVENT
from attention_assets.stages.ingest.settings import Input

REMEMBERED_AGENTS = 50_000


@dataclass(frozen=True)
class LineFormat:
    """Text whose columns are the groups of a pattern. One of them is `time`."""

    name: str
    sign: str
    """What many of the file's first lines match."""
    pattern: str
    other_lines: str
    """Why a line that does not match is set aside."""

    def parts(self, lines: pl.Series) -> pl.DataFrame:
        return lines.str.extract_groups(self.pattern).struct.unnest()


_IN_QUOTES = r'[^"\\]*(?:\\.[^"\\]*)*'
_REQUEST = (
    r'^(?:[^ "]+ )??(?<remote_addr>[^ ",]+)(?:, [^ "]+)* [^ "]+ (?<remote_user>[^ ]+) \[(?<time>[0-9][^\]]+)\] '
    rf'"(?<request>{_IN_QUOTES})" (?<status>[0-9]{{3}})'
)
LINE_FORMATS = (
    LineFormat(
        "access log",
        _REQUEST,
        rf'{_REQUEST}(?: [^ ]+ "(?<http_referer>{_IN_QUOTES})" "(?<http_user_agent>{_IN_QUOTES})"'
        r'(?: "(?<http_x_forwarded_for>[0-9a-fA-F]*[.:][0-9a-fA-F]*[.:][0-9a-fA-F.:]+)[,"])?)?',
        "not a request",
    ),
    LineFormat(
        "Solr log",
        r"^(?:\d{4}-\d\d-\d\d[ T][\d:.,]+Z? +[A-Z]{4,5} |[A-Z]{4,5} +- \d{4}-)"
        r".* (?:o\.a\.[sz]|o\.e\.j|org\.apache\.solr)\.",
        r"(?<time>[0-9]{4}-[0-9-]{5}[ T][0-9:.,]+).* path=(?<path>[^ ]+) params=\{(?<params>.*)\}"
        r".* hits=(?<hits>[0-9]+) status=(?<status>-?[0-9]+) QTime=(?<QTime>[0-9]+)",
        OTHER_EVENT,
    ),
)
"""Apache's and nginx's common and combined formats, with or without the virtual host; and Solr's own log."""

_PARAMETERS = r"^(?:[A-Z]+ )?(?:https?://|/|\?)|^[\w.%\[\]-]+="
_NO_PAGE = (
    r"(?i)\.(?:css|m?js|map|png|jpe?g|gif|svg|webp|avif|ico|woff2?|ttf|eot|mp4|webm|webmanifest)$"
    r"|suggest|autocomplete|typeahead|^/_next/"
)
_BACKGROUND = r"(?i)/(?:api|graphql|ajax|wp-json|wp-admin|cdn-cgi|static|assets)(?:/|$)|\.(?:json|xml|txt)$"


def _parameter_pattern(names: list[str]) -> str:
    return rf"(?:^|[?&])(?:{'|'.join(map(pl.escape_regex, names))})=([^&#]*)"


def holds_requests(values: pl.Series, settings: Input) -> bool:
    """Whether a column holds addresses or their parameters, and some have a query among them."""
    filled = values.filter(values.str.len_bytes() > 1)
    is_shaped = filled.str.contains(_PARAMETERS).sum() > len(filled) / 2
    return is_shaped and bool(names_a_query(filled, settings).any())


def names_a_query(addresses: pl.Series, settings: Input) -> pl.Series:
    return addresses.str.contains(_parameter_pattern(settings.query_parameters))


def parameter(requests: pl.Series, names: list[str]) -> pl.Series:
    """The decoded value of the first of these parameters that each request has."""
    wanted = requests.set(~requests.str.contains(_parameter_pattern(names)).fill_null(True), None)
    found = [
        wanted.str.extract(_parameter_pattern([name]))
        for name in names
        if wanted.str.contains(f"{name}=", literal=True).any()
    ]
    values = pl.select(pl.coalesce([*found, wanted.clear(len(wanted))])).to_series()
    # Servers write a byte that is not ASCII as \xC3.
    values = values.str.replace_many({"+": " ", "%20": " ", "\\x": "%", '\\"': '"'})
    encoded = values.filter(values.str.contains("%", literal=True)).unique()
    return values.replace(encoded, [_decoded(text) for text in encoded]) if len(encoded) else values


def _decoded(text: str) -> str:
    try:
        return unquote_to_bytes(text).decode()
    except UnicodeError:
        return unquote_to_bytes(text).decode("cp1252", "replace")


def _path(addresses: pl.Series) -> pl.Series:
    return addresses.str.extract(r"^(?:https?://[^/?#]*)?(/[^?#]*)")


def _searched(addresses: pl.Series, paths: pl.Series, settings: Input) -> pl.Series:
    """The query of each address that is a search."""
    query, path = pl.col("query"), pl.col("path").fill_null("")
    if settings.search_paths:
        is_search = pl.any_horizontal(path == "", *map(path.str.starts_with, settings.search_paths))
    else:
        # Elsewhere than on a search page, `q=80` is an image's quality, and `s=96` its size.
        is_number = query.str.contains(r"^\d+$") & ~path.str.contains("(?i)search|^/?s?$")
        is_search = ~path.str.contains(_NO_PAGE) & ~is_number
    found = pl.DataFrame({"query": parameter(addresses, settings.query_parameters), "path": paths})
    return found.select(pl.when(is_search).then(query)).to_series()


def web_events(fields: pl.DataFrame, settings: Input) -> pl.DataFrame:
    """A request with a query is a search, and a page that was reached from its results is a click."""
    request = fields["request"].str.replace(r" HTTP/[0-9.]+$", "")
    address = request.str.replace(r"^[A-Z]+ ", "")
    fields = fields.with_columns(
        method=pl.coalesce("method", request.str.extract(r"^([A-Z]+) "), pl.lit("GET")),
        path=pl.coalesce(_path(address), _path(fields["path"])),
    )
    query = _searched(address, fields["path"], settings)
    came_from = _searched(fields["referrer"], _path(fields["referrer"]), settings)
    method, path = pl.col("method"), pl.col("path").fill_null("")
    is_served = ~pl.col("status").str.contains("^[45]").fill_null(False)
    is_search = is_served & query.is_not_null() & method.is_in(["GET", "POST"])
    is_page = is_served & (method == "GET") & ~path.str.contains(f"{_NO_PAGE}|{_BACKGROUND}") & (address != "/")
    is_click = is_page & came_from.is_not_null() & (pl.col("user").is_not_null() | pl.col("address").is_not_null())
    return fields.with_columns(
        event=pl.when(is_search).then(pl.lit("search")).when(is_click).then(pl.lit("click")).otherwise(pl.lit("other")),
        query=query,
        item=pl.when(address.str.contains("^(?:/|https?:)")).then(address).otherwise(path),
        # A click joins a search of this log by its text, so that one from another site's results joins none.
        query_id=pl.coalesce("query_id", pl.when(is_search).then(query).otherwise(came_from).str.to_lowercase()),
    )


def solr_events(fields: pl.DataFrame, _: Input) -> pl.DataFrame:
    """A search is the first page of a query that came from outside: no shard's share, warming or match-all."""
    request = fields["request"]
    query = parameter(request, ["q"]).str.replace(r"^\{![^}]*\}", "")
    is_own = request.str.contains(r"(?:^|&)(?:isShard=true|shards\.purpose=|event=(?:first|new)Searcher|start=[1-9])")
    is_other = fields["path"].str.contains(r"admin|update|suggest|terms|spell|export|^/get$|^null$")
    is_search = ~is_own & ~is_other & (fields["status"] == "0") & ~query.is_in(["*:*", "*", ""])
    return fields.with_columns(
        event=pl.when(is_search).then(pl.lit("search")).otherwise(pl.lit("other")),
        query=query,
        user=parameter(request, ["user_id", "userId", "user", "uid", "client_id", "session_id", "sessionId"]),
        # Solr logs in UTC unless it is told otherwise.
        time=pl.col("time").str.replace(" ", "T").str.replace(",", ".") + "Z",
    )


def is_crawler(agents: pl.Series) -> pl.Series:
    crawlers = [agent for agent in agents.drop_nulls().unique() if _is_crawler(agent)]
    return agents.is_in(pl.Series(crawlers, dtype=pl.String).implode()).fill_null(False)


@lru_cache(REMEMBERED_AGENTS)
def _is_crawler(agent: str) -> bool:
    import crawleruseragents

    return bool(crawleruseragents.is_crawler(agent))
