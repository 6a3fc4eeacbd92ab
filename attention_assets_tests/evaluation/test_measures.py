"""Each measure, on an example small enough to work by hand."""

from datetime import date
from math import log, log2

import duckdb
import polars as pl
import pytest

from attention_assets.errors import UserError
from attention_assets.evaluation.held_out import ClickTest, mean_npmi
from attention_assets.evaluation.labels import agreement, attention_agreement, read_labels
from attention_assets.evaluation.measures import wordnet_coverage


def database(**tables):
    db = duckdb.connect()
    for name, (columns, *rows) in tables.items():
        db.register(name, pl.DataFrame(rows, schema=columns.split(), orient="row"))
    return db


def test_only_new_and_known_sites_of_returning_users_are_tested():
    day = [date(2026, 3, n) for n in range(1, 5)]
    earlier = [(user, site, day[1]) for user in "abc" for site in "xy"] + [("a", "rare", day[1]), ("d", "x", day[1])]
    later = [("d", site, day[2]) for site in ["x", "y", "rare"]] + [("newcomer", "x", day[2]), ("a", "y", day[2])]
    outside = [("e", "x", day[0]), ("e", "y", day[2]), ("f", "x", day[1]), ("f", "y", day[3])]
    db = database(cleaned_log=["user_id site log_date", *earlier, *later, *outside])
    test = ClickTest.split(db, day[1], day[1], day[2])
    assert test == ClickTest({"d": {"x"}}, {"d": {"y"}}, ["x", "y", "rare"])
    assert test.of_popularity() == 1


def test_ndcg_passes_over_seen_sites_and_counts_a_missing_user_as_zero():
    test = ClickTest({"a": {"old"}, "b": {"old"}}, {"a": {"p", "q"}, "b": {"p"}}, [])
    expected = (1 / log2(3)) / (1 + 1 / log2(3)) / 2
    assert test.ndcg({"a": ["old", "miss", "p", *map(str, range(18)), "q"]}) == pytest.approx(expected)


def test_npmi_is_averaged_over_the_pairs_that_occur():
    members = pl.DataFrame({"topic_id": [0, 0, 0, 0, 1], "attention": ["a", "b", "c", "absent", "d"]})
    baskets = pl.DataFrame({"basket": [0, 0, 1, 2, 3], "attention": ["a", "b", "a", "c", "d"]})
    assert mean_npmi(members, baskets) == pytest.approx(log(2) / log(4) / 3)
    assert mean_npmi(members.head(0), baskets) is None


def test_coverage_counts_searches_and_not_their_clicks():
    searched = [("zorp ice cream", 1), ("zorp ice cream", 1), ("zorp ice cream", 2), ("of", 3)]
    db = database(
        window_log=[
            "query search_id log_date user_id searches clicked",
            *((query, search, "2025-03-01", "ann", 1, True) for query, search in searched),
        ],
        query_keywords=[
            "query first_word last_word synset",
            ("zorp ice cream", 0, 0, None),
            ("zorp ice cream", 1, 2, "ice_cream.n.01"),
        ],
    )
    assert list(wordnet_coverage(db).figures.values()) == pytest.approx([2 / 3, 1 / 2, 4 / 7, 2 / 7])


def test_leaving_items_out_gains_nothing():
    labels = dict(zip("abcdef", "xxyyzz", strict=True))
    assert agreement(labels, dict(zip("abcdef", [1, 1, 2, 2, 3, 3], strict=True))) == 1
    assert agreement(labels, {"a": 1, "b": 1}) < 0.7


def test_a_shallow_leaf_stays_a_group_at_greater_depths():
    db = database(
        louvain_hierarchy=["topic_id depth", (0, 0), (1, 1), (2, 1), (3, 2), (4, 2)],
        topic_paths=["topic_id ancestor_id", (1, 1), (1, 0), *[(leaf, up) for leaf in (3, 4) for up in (leaf, 2, 0)]],
        topic_members=["topic_id attention", *zip([1, 1, 3, 3, 4, 4], "abcdef", strict=True)],
    )
    scores = attention_agreement(db, dict(zip("abcdef", "xxyyzz", strict=True)))
    assert list(scores) == [1, 2]
    assert 0 < scores[1] < scores[2] == 1


@pytest.mark.parametrize("content", [b"", b"site,label\n", b"site\na.example\n", b"site,label\n\xff,x\n"])
def test_an_unusable_label_file_is_named(tmp_path, content):
    (path := tmp_path / "mine.csv").write_bytes(content)
    with pytest.raises(UserError, match=r"mine\.csv"):
        read_labels(path, "site")
