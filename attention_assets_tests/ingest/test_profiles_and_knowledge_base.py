import gzip
from datetime import date

import pytest

from attention_assets.errors import UserError
from attention_assets_tests.folders import build, make_folder, rows
from attention_assets_tests.ingest.reading import profiles, workbook


def weights(folder, spellings, **settings):
    text = "user;attention;weight\n" + "".join(f"1;a;{weight}\n" for weight in spellings)
    return profiles(folder, text, **settings)["weight"].to_list()


def test_weights_with_either_decimal_mark(tmp_path):
    assert weights(tmp_path, ["1,250", "0.5", "1e3", "50%", "1 000", ""]) == [1250, 0.5, 1000, 0.5, 1000, None]
    assert weights(tmp_path, ["1,250", "0,5", "1.250,5", "2.000"]) == [1.25, 0.5, 1250.5, 2000]
    assert weights(tmp_path, ["1,250"], decimal_mark=",") == [1.25]


@pytest.mark.parametrize("spellings", [["1,250"], ["1.250"], ["0.5", "0,5"]])
def test_an_ambiguous_weight_gets_a_message(tmp_path, spellings):
    with pytest.raises(UserError, match=r"line 2.*decimal_mark"):
        weights(tmp_path, spellings)


def test_no_wrong_profile_row_vanishes(tmp_path):
    lines = {
        '1,"Salt, Pepper",2,2026-03-01': None,
        "1,None,,": None,
        ",a,1,": "no user",
        "1,,1,": "no attention",
        "1,a,many,": "unreadable weight",
        "1,a,inf,": "unreadable weight",
        "1,a,-1,": "weight not above 0",
        "1,a,1,soon": "unreadable date",
        "1,Salt, Pepper,2,2026-03-01": "too many fields",
        "qa,a,1,": "blocked user",
    }
    text = "\n".join(["User,Interest,Score,Date", *lines])
    folder = make_folder(tmp_path, {"profiles/p.csv": text, "overrides.toml": 'blocked_users = ["qa"]'})
    build(folder, "supplied_profiles")
    assert rows(folder, "SELECT line, attention, weight, log_date FROM supplied_profiles") == [
        (2, "Salt, Pepper", 2, date(2026, 3, 1)),
        (3, "None", None, None),
    ]
    assert rows(folder, "SELECT line, reason FROM rejected_profile_rows") == list(enumerate(lines.values(), 2))[2:]
    assert len(rows(folder, "FROM build_notes WHERE step = 'supplied_profiles'")) == 6


def test_profiles_saved_twice_count_once(tmp_path):
    text = "user,attention\n1,a\n1,a\n2,b\n"
    folder = make_folder(tmp_path, {"profiles/a.csv": text, "profiles/b.csv.gz": gzip.compress(text.encode())})
    build(folder, "supplied_profiles")
    assert rows(folder, "SELECT file, count(*) FROM supplied_profiles GROUP BY 1") == [("profiles/a.csv", 3)]


def test_retention_drops_old_profile_rows(tmp_path):
    text = "user,attention,date\n1,old,2026-03-01\n1,new,2026-03-02\n1,newest,2026-03-03\n1,undated,\n"
    folder = make_folder(tmp_path, {"profiles/a.csv": text, "attention.toml": "retention_days = 2"})
    build(folder, "supplied_profiles")
    assert rows(folder, "SELECT attention FROM supplied_profiles") == [("new",), ("newest",), ("undated",)]


def test_profiles_without_a_header_are_mapped_and_never_quoted(tmp_path):
    with pytest.raises(UserError, match=r"\[input.profile_columns\]\nuser = 1\nattention = 2\nweight = 3") as error:
        profiles(tmp_path, "zoë,kites,3\n")
    assert "zoë" not in str(error.value)
    assert profiles(tmp_path, "zoë,kites,3\n", profile_columns={"user": 1, "attention": 2})["attention"][0] == "kites"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("knowledge-base.csv", "Toys\nParent;Child\ntoy; kite\ntoy;kite\n;toy\n"),
        ("knowledge-base.xlsx", workbook([["child", "parent"], ["kite", "toy"], ["toy"]])),
    ],
    ids=["csv", "xlsx"],
)
def test_a_knowledge_base_with_a_repeated_edge_and_a_top_concept(tmp_path, name, content):
    folder = make_folder(tmp_path, {name: content, "knowledge-base.csv.bak": "old"})
    build(folder, "knowledge_base")
    assert rows(folder, "FROM knowledge_base") == [("kite", "toy")]
    assert "no parent on 1 of" in rows(folder, "FROM build_notes WHERE step = 'knowledge_base'")[0][1]


@pytest.mark.parametrize(
    ("edges", "cycle"), [("a,b\nb,a", "a → b → a"), ("a,a", "a → a"), ("x,b\nb,c\nc,a\na,b", "a → b → c → a")]
)
def test_a_cycle_is_named(tmp_path, edges, cycle):
    with pytest.raises(UserError, match=f"has a cycle, {cycle};"):
        build(make_folder(tmp_path, {"knowledge-base.csv": f"child,parent\n{edges}"}), "knowledge_base")


@pytest.mark.parametrize("row", [",toy", "kite, red,toy"])
def test_a_wrong_knowledge_base_row_is_refused(tmp_path, row):
    with pytest.raises(UserError, match=r"knowledge-base\.csv, line 3"):
        build(make_folder(tmp_path, {"knowledge-base.csv": f"child,parent\na,b\n{row}"}), "knowledge_base")


def test_a_knowledge_base_that_is_too_deep_is_refused_with_its_line(tmp_path):
    def chain(levels):
        edges = "".join(f"c{level},c{level + 1}\n" for level in range(1, levels))
        return make_folder(tmp_path, {"knowledge-base.csv": f"child,parent\n{edges}"})

    build(chain(500), "knowledge_base")
    for levels in (501, 10_000):
        with pytest.raises(UserError, match=r"knowledge-base\.csv, line 501: .* over 500 levels"):
            build(chain(levels), "knowledge_base")
