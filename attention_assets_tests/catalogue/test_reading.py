"""Reading the catalogue, and finding the log's sites and the profiles' items in it."""

import gzip
import io

import polars as pl
import pytest

from attention_assets.errors import UserError
from attention_assets.stages.catalogue import reading
from attention_assets_tests.folders import build, make_folder, rows

ITEMS = [("7", "Dome Tent, Green", "Tents"), ("b-2", "Café Stove", None)]
CSV = 'item,title,category\n7,"Dome Tent, Green",Tents\nb-2,Café Stove,\n'
SEMICOLONS = 'Stock\nProduct Name;SKU;Product Type\nDome  Tent, Green;7.0;Tents\n"Caf&eacute; Stove"; b-2;N/A\n'
JSON_LINES = '{"id":7,"name":"Dome Tent, Green","category":"Tents"}\n{"id":"b-2","name":"Café Stove"}\n'


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(file := io.BytesIO())
    return file.getvalue()


def notes(folder, step):
    return " ".join(note for (note,) in rows(folder, "SELECT note FROM build_notes WHERE step = ?", step))


def clicks(*targets):
    lines = [f"u{number},tent,2026-03-01 10:00:00,{target}\n" for number, target in enumerate(targets)]
    return "".join(["user,query,time,click\n", *lines])


def built(root, files, asset="titles"):
    build(folder := make_folder(root, files), asset)
    return folder


@pytest.mark.parametrize(
    "files",
    [
        {"Catalog.CSV": SEMICOLONS},
        {"catalogue.csv.gz": gzip.compress(CSV.encode("cp1252")), "catalogue.csv.bak": "old"},
        {"catalogue.jsonl": JSON_LINES},
        {"catalog.parquet": parquet(id=["7", "b-2"], name=[each[1] for each in ITEMS], category=["Tents", None])},
        {
            "catalogue.csv": CSV.replace("item,title,category", "no,label,aisle"),
            "attention.toml": '[input.catalogue_columns]\nitem = "no"\ntitle = "label"\ncategory = "aisle"',
        },
    ],
)
def test_usual_names_and_every_container_give_the_same_items(tmp_path, files):
    assert rows(built(tmp_path, files, "catalogue"), "FROM catalogue ORDER BY item") == ITEMS


@pytest.mark.parametrize("step", [1, -1])
def test_a_repeated_item_and_wrong_rows_are_noted_and_their_order_does_not_matter(tmp_path, step):
    lines = ["1,Tent (red),Tents", "1,Tent,Sale", "2,Stove,", "2,Stove,", "3,,Tents", ",Mat,", "4,Pot, large,Pots"]
    folder = built(tmp_path, {"catalogue.csv": "\n".join(["item,title,category", *lines[::step]])}, "catalogue")
    assert rows(folder, "FROM catalogue ORDER BY item") == [("1", "Tent", "Sale"), ("2", "Stove", None)]
    for said in ("several titles to 1 of", "several categories to 1 of", "(no title)", "(no item)", "too many fields"):
        assert said in notes(folder, "catalogue")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"catalogue.csv": CSV, "catalog.csv": CSV}, "two catalogues"),
        ({"catalogue.csv": "sku,label\n1,Tent\n"}, r'\[input.catalogue_columns\]\ntitle = "label"'),
        ({"catalogue.csv": CSV + "9,Mat,\n"}, "catalogue.csv has over 2 rows"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cure(tmp_path, monkeypatch, files, message):
    monkeypatch.setattr(reading, "MAX_ROWS", 2)
    with pytest.raises(UserError, match=message):
        built(tmp_path, files, "catalogue")


def test_ids_and_addresses_match_as_cleaning_spells_them(tmp_path):
    listed = """url,title
        7,Id
        HTTP://Shop.example/Tents/Dome/?utm_source=feed,Page
        https://shop.example/view?id=5&ref=feed,Parameter
        /stoves,Path
        https://www.shop.example/mats,Address of a path
        https://other.example/pots,Another host
        8,Supplied
        9,Nobody's"""
    pages = ["tents/dome#top", "view?id=5", "view?id=6", "stoves", "pots"]
    log = clicks("7.0", "/mats/", "https://other.example/stoves", *(f"https://www.shop.example/{p}" for p in pages))
    files = {"catalogue.csv": listed, "logs/a.csv": log, "attention.toml": '[cleaning]\nsite = "item"'}
    folder = built(tmp_path, files | {"profiles/a.csv": "user,item\nu0,7\nu1,7\nu1,8.0\nu1,0\n"})
    assert rows(folder, "SELECT id, title, supplied, users FROM titles ORDER BY id") == [
        ("/mats", "Address of a path", False, 1),
        ("7", "Id", True, 2),
        ("8.0", "Supplied", True, 1),
        ("shop.example/stoves", "Path", False, 1),
        ("shop.example/tents/dome", "Page", False, 1),
        ("shop.example/view?id=5", "Parameter", False, 1),
    ]
    assert (
        notes(folder, "titles") == "catalogue.csv gives a title to 62.5% of the clicks and 75% of the profiles' rows."
    )


@pytest.mark.parametrize(
    ("targets", "advice"),
    [(["x1", "x2"], "input.catalogue_columns"), (["http://a.example/7", "http://b.example/7"], "cleaning.site")],
)
def test_a_catalogue_that_matches_nothing_is_told_with_the_likely_cure(tmp_path, targets, advice):
    said = notes(built(tmp_path, {"catalogue.csv": CSV, "logs/a.csv": clicks(*targets)}), "titles")
    assert "matches next to nothing" in said
    assert "item = item" in said
    assert advice in said
