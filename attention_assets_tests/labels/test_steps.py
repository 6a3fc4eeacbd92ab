"""The label steps on given topics, so that no result hangs on what Louvain finds."""

from types import SimpleNamespace

import duckdb
import numpy as np
import polars as pl
import pytest

from attention_assets.engine.registry import TABLES
from attention_assets.engine.settings import parse_settings
from attention_assets.engine.step import Build
from attention_assets.numerics.vectors import DIMENSIONS
from attention_assets.stages.labels.knowledge_base import readable_names
from attention_assets.stages.labels.steps import STEPS
from attention_assets.wordnet.lexicon import load_lexicon
from attention_assets_tests.folders import rows
from attention_assets_tests.labels.test_choice import FIGURE_5

LEAF_LABELS = "SELECT concept FROM bkb_labels WHERE topic_id = 1 ORDER BY rank"


def labelled(leaves, knowledge=(), kinds=None, preset="default", users=None, vectors=None):
    """Leaves 1, 2… under root 0. A member is a synset, a name from `kinds`, or else a supplied item.

    It has one user unless `users` says otherwise. `vectors` gives members and words one of the axes.
    """
    db = duckdb.connect()
    for table in TABLES:
        db.execute(f"CREATE TABLE {table.name} ({table.definition})")
    build = Build(db, None, None, None, parse_settings({"preset": preset}), SimpleNamespace(), [], "", 1, None, print)
    kinds = kinds or {}
    members = pl.DataFrame(
        [
            (topic, member, kinds.get(member), (users or {}).get(member, 1))
            for topic, leaf in enumerate(leaves, start=1)
            for member in leaf
        ],
        {"topic_id": pl.Int32, "attention": pl.String, "kind_synset": pl.String, "users": pl.Int32},
        orient="row",
    ).with_row_index("attention_id")
    db.register("given", members.to_arrow())
    db.execute("""
        INSERT INTO attentions BY NAME
        SELECT attention_id, attention, users, if(attention LIKE '%._.__', attention, NULL) AS synset,
               if(synset IS NOT NULL OR kind_synset IS NOT NULL, attention_id, NULL) AS keyword_id FROM given;
        INSERT INTO names BY NAME SELECT attention_id AS keyword_id, kind_synset FROM given WHERE kind_synset NOTNULL;
        INSERT INTO topic_members BY NAME SELECT topic_id, attention FROM given;
        INSERT INTO topic_paths SELECT DISTINCT topic_id, unnest([0, topic_id]) FROM given;
        INSERT INTO louvain_hierarchy BY NAME
        SELECT ancestor_id AS topic_id, count(*) AS size FROM given JOIN topic_paths USING (topic_id) GROUP BY 1""")
    for text, axis in (vectors or {}).items():
        vector = [127 * (at == axis) for at in range(DIMENSIONS)]
        db.execute("INSERT INTO attention_vectors (attention, vector) VALUES (?, ?)", [text, vector])
        db.execute("INSERT INTO general_word_vectors VALUES (?, 1, ?)", [text, vector])
    for edge in knowledge:
        db.execute("INSERT INTO knowledge_base (child, parent) VALUES (?, ?)", edge)
    for step in STEPS:
        step.build(build)
    return build


def column(build, sql):
    return build.frame(sql).to_series().to_list()


@pytest.mark.parametrize("preset", ["default", "published"])
def test_figure_5_labels_and_relates_war_movie_and_battle(preset):
    build = labelled([[child for child, _ in FIGURE_5[-7:]]], FIGURE_5, preset=preset)
    labels = build.frame("SELECT domain, concept, covered, in_domain FROM bkb_labels WHERE topic_id = 1 ORDER BY 1")
    assert labels.rows() == [("Culture", "war movie", 3, 4), ("Life", "battle", 3, 3)]
    assert build.frame("FROM related_concepts").rows() == [("battle", "war movie", pytest.approx(2 / np.log2(7)), 2)]


@pytest.mark.parametrize("preset", ["default", "published"])
def test_policeman_and_chef_are_persons(preset):
    build = labelled([["policeman.n.01", "chef.n.01"]], preset=preset)
    found = build.frame("SELECT domain, concept, synset, coverage FROM bkb_labels WHERE topic_id = 1")
    assert found.rows() == [("noun.person", "person", "person.n.01", 1)]


def test_only_the_published_preset_keeps_a_label_that_says_nothing():
    leaves = [["shirt.n.01", "bridge.n.01", "poodle.n.01", "beagle.n.01", "run.v.01"]]
    assert column(labelled(leaves, preset="published"), LEAF_LABELS) == ["dog", "artifact"]
    assert column(labelled(leaves), LEAF_LABELS) == ["dog"]
    assert "informative_only" in labelled([leaves[0][:2]]).notes[0]


def test_a_concept_as_common_everywhere_is_no_label():
    knowledge = [(f"item {n}", "odd" if n % 2 else "even") for n in range(1200)]
    items = [child for child, _ in knowledge]
    build = labelled([items[:20], items[20:60:2], items[60:]], knowledge)
    assert build.frame("SELECT topic_id, concept FROM bkb_labels").rows() == [(2, "even")]


def test_a_name_counts_as_its_kind_and_the_stored_edges_lead_to_the_top():
    build = labelled([["grand plaza", "sleepwell"]], kinds={"grand plaza": "hotel.n.01", "sleepwell": "motel.n.01"})
    assert column(build, LEAF_LABELS) == ["hotel"]
    reached = column(
        build,
        """WITH RECURSIVE up AS (SELECT concept FROM attention_concepts WHERE attention = 'sleepwell'
                                 UNION SELECT parent FROM up JOIN concept_edges USING (concept)) FROM up""",
    )
    assert {"motel", "hotel", "building", "entity"} <= set(reached)


TOWNS = ["dayton.n.01", "akron.n.01"]


def test_two_minor_members_do_not_label_a_topic():
    leaves = [[*TOWNS, "zzq"]]
    assert column(labelled(leaves), LEAF_LABELS) == ["city"]
    assert column(labelled(leaves, users={"zzq": 20}), LEAF_LABELS) == []


@pytest.mark.parametrize(("axis", "expected"), [(0, ["city"]), (1, [])])
def test_a_label_lies_near_its_topic_in_the_vectors(axis, expected):
    vectors = {"urban": 0, "metropolis": 0} | dict.fromkeys(TOWNS, axis)
    assert column(labelled([TOWNS], vectors=vectors), LEAF_LABELS) == expected


def test_supplied_items_are_read_as_nouns_only_if_many_are():
    assert column(labelled([["Violin", "cello", "zzq"]]), LEAF_LABELS) == ["bowed stringed instrument"]
    bands = labelled([["Violin", "cello", *(f"zzq {n}" for n in range(8))]])
    assert column(bands, LEAF_LABELS) == []
    assert "knowledge-base.csv" in bands.notes[0]


def test_the_knowledge_base_is_matched_in_any_letter_case():
    assert column(labelled([["SIEGE 0", "Siege 1"]], FIGURE_5), LEAF_LABELS) == ["battle"]


def test_smaller_topics_relate_concepts_more_strongly():
    knowledge = [(f"{kind}{n}", kind) for kind in "abcd" for n in range(5)]
    items = [child for child, _ in knowledge]
    build = labelled([["a0", "a1", "b0", "b1"], items[10:]], knowledge)
    assert column(build, "SELECT source || target FROM related_concepts ORDER BY strength DESC LIMIT 2") == ["ab", "cd"]


def test_no_topics_give_no_labels_and_a_note():
    assert "no topics" in labelled([]).notes[0]


def test_every_noun_has_a_name_of_its_own():
    lexicon = load_lexicon()
    nouns = [name for name, pos in zip(lexicon.names, lexicon.pos, strict=True) if pos == "n"]
    assert len(set(readable_names(lexicon, nouns))) == len(nouns)


def test_the_stored_edges_bear_out_each_coverage_on_the_sample(sample_folder):
    recounted = rows(
        sample_folder,
        """WITH RECURSIVE up AS (SELECT attention, domain, concept FROM attention_concepts
                                 UNION SELECT attention, domain, parent FROM up JOIN concept_edges USING (concept))
           SELECT any_value(coverage), count(*) FILTER (up.concept = label.concept) / count(DISTINCT attention)
           FROM bkb_labels label JOIN topic_paths paths ON ancestor_id = label.topic_id
           JOIN topic_members members ON members.topic_id = paths.topic_id JOIN up USING (attention, domain)
           GROUP BY label.topic_id, domain""",
    )
    assert len(recounted) > 10
    assert all(stored == counted > 0.5 for stored, counted in recounted)
