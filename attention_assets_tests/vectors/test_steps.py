"""What the vectors learn from text, clicks and sessions, and the settings that choose the encoder."""

from pathlib import Path

import huggingface_hub
import pytest

from attention_assets.engine.runner import Pipeline
from attention_assets.errors import UserError
from attention_assets.language.encoder import DEFAULT_ENCODER, MULTILINGUAL_ENCODER, PINNED, Encoder
from attention_assets.wordnet.cache import read_arrays
from attention_assets_tests.folders import build, make_folder, rows

SUBJECTS = {
    "baking": ["sourdough bread", "cake recipe", "muffin tin", "pastry flour"],
    "camping": ["camping tent", "sleeping bag", "hiking boots", "camp stove"],
    "music": ["electric guitar", "violin strings", "piano lessons", "drum kit"],
}
TOPS = "SELECT query, top_id FROM query_topics LEFT JOIN topic_centres USING (topic_id)"


def searched_once(queries, users=4, site=lambda _: ()):
    return [
        (f"{query}-{user}", query, "2026-03-01 10:00:00", *site(query)) for query in queries for user in range(users)
    ]


def built(root, log, settings="", asset="query_topics"):
    build(folder := make_folder(root, {"logs/a.tsv": log, "attention.toml": settings}), asset)
    return folder


def every_query():
    return [query for queries in SUBJECTS.values() for query in queries]


def groups(folder):
    tops = dict(rows(folder, TOPS))
    return sorted(sorted(query for query in tops if tops[query] == top) for top in set(tops.values()))


def test_visitors_who_search_once_and_click_nothing_get_topics_by_meaning(tmp_path):
    found = groups(built(tmp_path, searched_once(every_query())))
    assert all(any(set(group) <= set(queries) for queries in SUBJECTS.values()) for group in found)
    assert {"cake recipe", "pastry flour", "sourdough bread"} <= set(found[0])


def test_a_thousand_users_of_one_unclicked_query_get_a_topic(tmp_path):
    folder = built(tmp_path, searched_once(every_query()) + searched_once(["beagle puppy"], users=1000))
    [(name,)] = rows(
        folder, "SELECT name FROM query_topics JOIN louvain_hierarchy USING (topic_id) WHERE query[:3] = 'bea'"
    )
    assert any(word in name.lower() for word in ("beagle", "pupp", "dog"))
    assert ["beagle puppy"] in groups(folder)


@pytest.mark.parametrize("evidence", ["clicks", "sessions"])
def test_a_word_that_means_nothing_is_placed_by_its_use(tmp_path, evidence):
    if evidence == "clicks":
        home = {query: (f"{name}.example",) for name, queries in SUBJECTS.items() for query in queries}
        log = searched_once([*home, "qzvrx"], site=lambda query: home.get(query, ("camping.example",)))
    else:
        log = searched_once(every_query())
        log += [(user, "qzvrx", "2026-03-01 10:01:00") for user, query, _ in log if query in SUBJECTS["camping"]]
    cosine = """SELECT list_cosine_similarity(a.vector::FLOAT[], b.vector::FLOAT[]) FROM text_vectors a, text_vectors b
        WHERE a.text = 'qzvrx' AND b.text = 'camping tent'"""
    assert sorted([*SUBJECTS["camping"], "qzvrx"]) in groups(folder := built(tmp_path / "with", log))
    without = built(tmp_path / "without", log, f"[vectors]\n{evidence} = 0", "word_vectors")
    assert rows(folder, cosine)[0][0] > 0.5 > rows(without, cosine)[0][0]


def test_the_encoder_sees_a_bounded_number_of_queries_and_the_rest_go_by_their_words(tmp_path, monkeypatch):
    seen, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, texts, *more: seen.append(texts) or encode(self, texts, *more))
    monkeypatch.setattr("attention_assets.stages.vectors.sample.MOST_QUERIES", 14)
    rare = {
        "guitar strings": "music",
        "cake flour": "baking",
        "tent stove": "camping",
        "violn": "music",
        "bread": "baking",
    }
    folder = built(
        tmp_path, searched_once(every_query(), 5) + searched_once(rare, 1), "[vectors]\nencoded_queries = 12"
    )
    assert sorted(seen[0]) == sorted(every_query())
    tops = dict(rows(folder, TOPS))
    assert {query: tops[query] for query in rare} == {query: tops[SUBJECTS[name][0]] for query, name in rare.items()}


def test_a_second_fit_encodes_only_new_texts_and_comes_out_as_a_first_one(tmp_path, monkeypatch):
    folder = built(tmp_path, searched_once([*every_query(), "leaving"]), asset="word_vectors")
    seen, encode = [], Encoder.encode
    monkeypatch.setattr(Encoder, "encode", lambda self, texts: seen.extend(texts) or encode(self, texts))
    built(tmp_path, searched_once(["tuba", *every_query()]), asset="word_vectors")
    assert seen == ["tuba"]
    assert len(read_arrays(folder.encodings)["keys"]) == len(every_query()) + 1

    vectors = rows(folder, "FROM text_vectors ORDER BY text")
    folder.encodings.write_bytes(folder.encodings.read_bytes()[:-99])
    Pipeline(folder).warehouse.reset()
    build(folder, "word_vectors")
    assert len(seen) == len(every_query()) + 2
    assert rows(folder, "FROM text_vectors ORDER BY text") == vectors

    folder.settings.write_text('[vectors]\nencoder = "none"')
    build(folder, "word_vectors")
    assert not folder.encodings.exists()


@pytest.mark.parametrize("settings", ['preset = "published"', '[vectors]\nencoder = "none"'])
def test_without_an_encoder_none_is_loaded(tmp_path, monkeypatch, settings):
    monkeypatch.setattr("attention_assets.stages.vectors.steps.load_encoder", None)
    log = [
        (f"{name}{user}", query, f"2026-03-01 10:0{minute}:00", f"{name}.example")
        for name, queries in SUBJECTS.items()
        for minute, query in enumerate(queries)
        for user in range(4)
    ]
    folder = built(tmp_path, log, f"{settings}\n[attentions]\nmin_per_user = 2\n")
    assert groups(folder) == sorted(map(sorted, SUBJECTS.values()))


def test_a_missing_encoder_stops_the_run(tmp_path):
    with pytest.raises(UserError, match="models/absent cannot be used"):
        built(tmp_path, searched_once(every_query()), '[vectors]\nencoder = "./models/absent"')


def test_a_local_encoder_gives_the_same_and_its_files_are_in_the_fingerprint(tmp_path):
    folder = built(tmp_path, searched_once(every_query()), asset="word_vectors")
    from_hub = rows(folder, "FROM word_vectors ORDER BY word")
    cached = huggingface_hub.try_to_load_from_cache(DEFAULT_ENCODER, "config.json", revision=PINNED[DEFAULT_ENCODER])
    (tmp_path / "model").mkdir()
    for file in Path(cached).parent.iterdir():
        (tmp_path / "model" / file.name).symlink_to(file)
    folder.settings.write_text('[vectors]\nencoder = "model"')
    assert build(folder, "word_vectors") == ["word_vectors"]
    assert rows(folder, "FROM word_vectors ORDER BY word") == from_hub
    (tmp_path / "model/config.json").unlink()
    (tmp_path / "model/config.json").write_text("{}")
    assert Pipeline(folder).stage().stale()["word_vectors"] == "its inputs changed"


def test_a_log_in_another_language_is_told_of_the_multilingual_encoder(tmp_path, sample_folder):
    kinds, things = ["günstige", "gebrauchte", "kleine", "rote", "wasserdichte"], "schuhe jacken fahrräder töpfe stühle"
    queries = [f"{kind} {thing} {end}" for kind in kinds for thing in things.split() for end in ("kaufen", "bestellen")]
    notes = "SELECT note FROM build_notes WHERE step = 'word_vectors'"
    [(note,)] = rows(built(tmp_path, searched_once(queries, 1), asset="word_vectors"), notes)
    assert MULTILINGUAL_ENCODER in note
    assert rows(sample_folder, notes) == []


def test_general_subjects_count_in_a_log_of_everything_and_not_in_one_of_a_trade(tmp_path, sample_folder):
    weight = "SELECT max(weight) FROM subject_vectors"
    trade = [
        f"{kind} {thing}" for kind in ("red", "wool", "long", "cheap") for thing in ("coat", "scarf", "sock", "skirt")
    ]
    assert rows(built(tmp_path, searched_once(trade), asset="word_vectors"), weight) == [(0,)]
    assert rows(sample_folder, weight)[0][0] > 1


def test_filler_joins_no_topic_and_a_word_of_two_subjects_does(sample_folder):
    filler = {
        word for (word,) in rows(sample_folder, "SELECT attention FROM unplaced_attentions WHERE reason[:6] = 'filler'")
    }
    assert filler >= {"best", "free", "online", "picture"}
    assert len(filler) < 50
    assert not {word.split(" (")[0] for word in filler} & {"python", "bass", "mouse"}
