"""Known exports need no settings, and mean the same in any container. All records here are generated."""

import json
from datetime import UTC
from urllib.parse import quote_plus

import polars as pl
import pytest

from attention_assets.errors import UserError
from attention_assets.sample.generator import write_sample
from attention_assets.stages.ingest import source
from attention_assets_tests.folders import build, make_folder, rows
from attention_assets_tests.ingest.reading import parsed
from attention_assets_tests.ingest.saving import WAYS, delimited, json_lines

NOON = 1_773_489_600
QUERY = 'café 27" c++'
BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
OTHER = "not a search or a click"


def iso(seconds):
    return f"2026-03-14T12:00:{seconds:02}.000Z"


def ga4(name, seconds, params=(), visitor="1.20", **more):
    typed = [
        {"key": key, "value": {"string_value": None, "int_value": None} | {f"{kind}_value": value}}
        for key, kind, value in [("page_title", "string", "Shop"), *params]
    ]
    event = {"event_date": "20260314", "event_timestamp": round((NOON + seconds) * 10**6), "event_name": name}
    return event | {"event_params": typed, "user_pseudo_id": visitor, "device": {"category": "mobile"}, **more}


def segment(name, seconds, **properties):
    call = {
        "type": "track",
        "event": name,
        "anonymousId": "1.20",
        "messageId": f"m{seconds}",
        "timestamp": iso(seconds),
    }
    return call | {"properties": properties | {"device": "mobile"}, "context": {"userAgent": BROWSER}}


def ubi(action, seconds, item):
    event = {"action_name": action, "query_id": "q1", "client_id": "1.20", "timestamp": iso(seconds)}
    return event | {"event_attributes": {"object": {"object_id": item}, "device": "mobile"}}


def algolia(kind, seconds, **more):
    event = {"eventType": kind, "index": "shop", "userToken": "1.20", "timestamp": (NOON + seconds) * 1000}
    return event | {"queryID": "q1", "device": "mobile", **more}


def visit(*actions):
    return {"idVisit": 5, "visitorId": "1.20", "visitIp": "192.0.2.1", "deviceType": "mobile", "actionDetails": actions}


EXPORTS = {
    "GA4": [
        ga4("page_view", 0, [("search_term", "string", "not typed")]),
        ga4("view_search_results", 1, [("search_term", "string", QUERY), ("results_count", "int", 2)]),
        ga4("select_item", 2, items=[{"item_id": "/p1", "item_list_name": "Search results"}], user_id="m7"),
        ga4("click", 3, [("link_url", "string", "https://elsewhere.example")]),
        ga4("purchase", 4, items=[{"item_id": "/p9"}], ecommerce={"purchase_revenue": 19.5}),
    ],
    "Segment": [
        segment("Product Viewed", 0, product_id="/p9"),
        segment("Products Searched", 1, query=QUERY, results=2),
        segment("Product Clicked", 2, product_id="/p1") | {"userId": "m7"},
        segment("Order Completed", 4, revenue=19.5, total=25.0),
    ],
    "UBI": [
        {"query_id": "q1", "client_id": "1.20", "user_query": QUERY, "timestamp": iso(1)}
        | {"query_response_hit_ids": ["/p1", "/p2"], "query_attributes": {"device": "mobile"}},
        ubi("impression", 1, "/p2") | {"user_query": QUERY},
        ubi("click", 2, "/p1"),
        ubi("purchase", 4, "/p1") | {"revenue": 19.5},
    ],
    "Matomo": [
        visit(
            {"type": "action", "url": "/", "timestamp": NOON},
            {"type": "search", "siteSearchKeyword": QUERY, "siteSearchCount": 2, "timestamp": NOON + 1},
            {"type": "event", "url": "/search", "timestamp": NOON + 1},
            {"type": "action", "url": "/p1", "timestamp": NOON + 2},
            {"type": "action", "url": "/p9", "timestamp": NOON + 3},
            {"type": "ecommerceOrder", "revenue": 19.5, "timestamp": NOON + 4},
        ),
        visit({"type": "action", "url": "/p9", "timestamp": NOON + 9}),
    ],
    "Algolia": [
        algolia("search", 1, query=QUERY, nbHits=2),
        algolia("view", 1, objectIDs=["/p1", "/p2"]),
        algolia("click", 2, objectIDs=["/p1"], positions=[1]),
        algolia("click", 3, objectIDs=["/p9"], queryID=None),
        algolia("conversion", 3, objectIDs=["/p1"], eventSubtype="addToCart", value=19.5),
        algolia("conversion", 4, objectIDs=["/p1"], eventSubtype="purchase", value=19.5),
    ],
}
EXPORTS = json.loads(json.dumps(EXPORTS))


def events(folder, content, **settings):
    found = parsed(folder, content, **settings).filter(pl.col("reason").is_null())
    return found.select("user_id", pl.col("searched_at").dt.second(), "query", "click", "results", "revenue", "follows")


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("way", ["json lines", *WAYS])
def test_an_export_means_the_same_in_every_container(tmp_path, export, way):
    content = WAYS.get(way, json_lines)(EXPORTS[export])
    assert events(tmp_path, content, segments=["device"]).rows() == [
        ("1.20", 1, QUERY, None, 2, None, None),
        ("1.20", 2, None, "/p1", None, None, True),
        ("1.20", 4, None, None, None, 19.5, True),
    ]
    found = pl.read_parquet(tmp_path / "rows.parquet")
    assert set(found["segments"].drop_nulls()) == {'{"device":"mobile"}'}
    assert set(found["reason"].drop_nulls()) == {OTHER}


def test_a_click_in_a_list_of_recommendations_is_no_click_on_a_result(tmp_path):
    log = json_lines([ga4("select_item", 2, items=[{"item_id": "p1", "item_list_name": "Also bought"}])])
    assert parsed(tmp_path, log)["reason"].to_list() == ["click in another list"]
    assert parsed(tmp_path, log, result_lists=["bought"])["click"].to_list() == ["p1"]


def test_ga4_as_the_bigquery_console_saves_it(tmp_path):
    records = [
        each | {"event_params": json.dumps({"event_params": each["event_params"]}, indent=2)} for each in EXPORTS["GA4"]
    ]
    assert events(tmp_path, delimited(records))["query"][0] == QUERY


def test_a_click_whose_query_is_blank_names_none(tmp_path):
    log = delimited([ubi("click", 2, "p1") | {"user_query": blank} for blank in (" ", "(not set)", "NULL")])
    assert events(tmp_path, log).select("query", "click").rows() == [(None, "p1")] * 3


def test_an_export_whose_searches_have_no_query_is_refused(tmp_path):
    log = "event_name,user_pseudo_id,event_timestamp,item_id,typed\nsearch,1.2,1773489600,,red kite\n"
    with pytest.raises(UserError, match='query = "typed"'):
        parsed(tmp_path, log)


def test_matomo_gives_the_clock_of_the_site_and_not_an_instant(tmp_path):
    assert parsed(tmp_path, json.dumps(EXPORTS["Matomo"]), zone="Asia/Tokyo")["searched_at"][0].hour == 12


def test_algolia_events_join_the_searches_of_its_log(tmp_path):
    search = {"timestamp": iso(1), "answer_code": "200", "ip": "192.0.2.1", "query_nb_hits": "7"}
    search |= {"query_params": "query=red%20kite&page=0", "inner_queries": [{"query_id": "q1", "user_token": "1.20"}]}
    clicks = {"events": [algolia("click", 2, objectIDs=["p1", "p2"])]}
    folder = make_folder(tmp_path, {"logs/a": json.dumps({"logs": [search]}), "logs/b": json.dumps(clicks)})
    build(folder, "cleaned_log")
    assert rows(folder, "SELECT user_id, query, site, results FROM cleaned_log ORDER BY ALL") == [
        ("1.20", "red kite", item, 7) for item in ("p1", "p2")
    ]


@pytest.mark.parametrize("block_bytes", [50, 10**6])
def test_a_json_array_is_streamed_and_its_lines_lead_to_its_records(tmp_path, monkeypatch, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    queries = ['a "}] b', "back\\", "{[", "天气"] * 2
    records = [{"user": "1", "query": query, "time": iso(0), "more": [{}]} for query in queries]
    text = json.dumps(records, indent=1, ensure_ascii=False)
    starts = [number for number, line in enumerate(text.split("\n"), 1) if line == " {"]
    assert parsed(tmp_path, text).select("line", "query").rows() == list(zip(starts, queries, strict=True))
    assert parsed(tmp_path, json.dumps(records)).select("line", "query").rows() == list(enumerate(queries, 1))


# Logs of requests


def request(address, time="14/Mar/2026:12:00:00", ip="192.0.2.1", referrer="-", agent=BROWSER, status=200):
    return f'{ip} - - [{time} +0000] "GET {address} HTTP/1.1" {status} 512 "{referrer}" "{agent}"\n'


def test_an_access_log_gives_searches_and_the_pages_opened_from_them(tmp_path):
    results = "https://shop.example/search?page=2&q=caf%C3%A9+c%2B%2B"
    log = [
        request("/search?page=2&q=caf%C3%A9+c%2B%2B"),
        request("/p/1", referrer=results),
        *(request(address, referrer=results) for address in ["/a.css", "/api/cart", "/", "/suggest?q=caf"]),
        *(request(address) for address in ["/p/2", "/resize?url=a&q=80"]),
        request("/search?q=gone", status=500),
        request("/p/3", referrer="https://engine.example/search?q=shop"),
        request("/search?q=spider", agent="Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"),
        "shop.example:443 " + request("/?s=th\\xC3\\xA9", ip="2001:db8::1"),
        "a line of something else\n",
    ]
    folder = make_folder(tmp_path, {"logs/access.log": "".join(log)})
    build(folder, "cleaned_log")
    assert rows(folder, "SELECT query, site FROM cleaned_log ORDER BY 1") == [("café c++", "/p/1"), ("thé", None)]
    assert dict(
        rows(folder, "SELECT reason, count(*) FROM rejected_rows WHERE reason NOT LIKE 'counted%' GROUP BY 1")
    ) == {
        OTHER: 7,
        "click without its search": 1,
        "crawler": 1,
        "not a request": 1,
    }


def test_settings_name_the_parameter_and_the_path_of_searches(tmp_path):
    log = request("/find?text=kite") + request("/translate?text=hello")
    assert parsed(tmp_path, log, query_parameters=["text"], search_paths=["/find"])["query"].to_list() == ["kite", None]


def test_behind_a_proxy_the_forwarded_address_is_the_user(tmp_path):
    log = "".join(request("/?q=kite")[:-1] + f' "{ips}"\n' for ips in ["198.51.100.1, 10.0.0.1", "198.51.100.1", "-"])
    first, second, direct = parsed(tmp_path, log)["user_id"]
    assert first == second != direct


@pytest.mark.parametrize("column", ["query_string", "query", "url", "request_uri"])
def test_a_query_that_is_a_parameter_is_taken_out_of_any_column(tmp_path, column):
    start = "/search?" * ("u" in column[:1] or "uri" in column)
    log = delimited([{"uid": "1", "time": iso(0), column: f"{start}q=trail+shoes&page=2"}])
    assert parsed(tmp_path, log).select("query", "click").rows() == [("trail shoes", None)]


def test_a_column_of_plain_queries_stays_whole_whatever_its_name(tmp_path):
    log = delimited([{"uid": "1", "time": iso(0), "query_string": text} for text in ["e=mc2", "q=1", "kite", "a b"]])
    assert parsed(tmp_path, log)["query"].to_list() == ["e=mc2", "q=1", "kite", "a b"]


def test_a_solr_log_gives_each_search_once_with_its_hits(tmp_path):
    start = "2026-03-14 12:00:00.123 INFO  (qtp1-42) [c:shop x:shop_1] o.a.s.c.S.Request webapp=/solr path="
    requests = ["q=red+kite&fq={!tag=a}b", "q={!edismax}tent", "q=tent&isShard=true", "q=tent&start=10", "q=*:*"]
    log = "".join(f"{start}/select params={{{each}}} rid=7 hits=0 status=0 QTime=3\n" for each in requests)
    found = parsed(tmp_path, log + "\tat org.apache.solr.Some.thing(Some.java:1)\n", zone="Asia/Tokyo")
    assert found.select("user_id", "query", "results", pl.col("searched_at").dt.hour()).rows()[:2] == [
        (None, query, 0, 21) for query in ["red kite", "tent"]
    ]
    assert found["reason"].to_list()[2:] == [OTHER] * 4


# The sample log, written out again


def as_ga4(user, query, time, url):
    seconds = time.timestamp() - NOON
    yield ga4("view_search_results", seconds, [("search_term", "string", query)], user)
    yield ga4("select_item" if url else "scroll", seconds + 0.001, visitor=user, items=[{"item_id": url}])


def as_segment(user, query, time, url):
    own = {"anonymousId": user, "timestamp": time.isoformat()}
    yield segment("Products Searched", 0, query=query) | own
    yield segment("Product Clicked" if url else "Cart Viewed", 0, product_id=url) | own


def as_ubi(user, query, time, url):
    search = {"query_id": f"{user} {time} {query}", "client_id": user, "timestamp": time.isoformat()}
    yield search | {"user_query": query}
    yield search | {"user_query": query, "action_name": "impression", "object_id": "http://shown.example"}
    yield search | {"action_name": "click" if url else "hover", "object_id": url}


def as_requests(user, query, time, url):
    where = {"time": f"{time:%d/%b/%Y:%H:%M:%S}", "ip": f"2001:db8::{int(user) >> 16:x}:{int(user) & 0xFFFF:x}"}
    yield request(f"/search?q={quote_plus(query)}", **where)
    yield request(url or "/logo.png", referrer=f"https://shop.example/search?q={quote_plus(query)}", **where)


def searches_of(folder):
    """Each user's searches, without the user's id."""
    build(folder, "cleaned_log")
    histories = (
        "SELECT list((searched_at, query, site) ORDER BY searched_at, query, site) FROM cleaned_log GROUP BY user_id"
    )
    return rows(folder, f"{histories} ORDER BY 1")


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = make_folder(tmp_path_factory.mktemp("plain"), {})
    write_sample(folder.logs, rows=3000, days=2)
    searches = searches_of(folder)
    log = rows(folder, "SELECT user_id, coalesce(query, ''), searched_at, click FROM raw_log ORDER BY file, line")
    return [(user, query, time.replace(tzinfo=UTC), url) for user, query, time, url in log], searches


@pytest.mark.parametrize(
    ("written", "save"), [(as_ga4, json_lines), (as_segment, json_lines), (as_ubi, delimited), (as_requests, "".join)]
)
def test_the_sample_as_an_export_gives_the_searches_of_the_plain_file(tmp_path, sample, written, save):
    log, expected = sample
    folder = make_folder(tmp_path, {"logs/export": save([event for row in log for event in written(*row)])})
    assert len(expected) > 100
    assert searches_of(folder) == expected
