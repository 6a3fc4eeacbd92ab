import pytest

from attention_assets.engine.database import attach
from attention_assets.stages.taxonomy.tree import Tree, with_ancestors
from attention_assets.wordnet.lexicon import load_lexicon
from attention_assets_tests.folders import build, make_folder, rows
from attention_assets_tests.taxonomy.logs import noun_log


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = make_folder(tmp_path_factory.mktemp("taxonomy"), {"logs/a.tsv": noun_log()})
    build(folder, "clusters")
    return folder


def test_a_synset_is_at_no_distance_from_itself():
    lexicon = load_lexicon()
    numbers = with_ancestors([lexicon.index["dog.n.01"]], lexicon.hypernyms.of)
    tree = Tree(
        [[numbers.index(parent) for parent in lexicon.hypernyms.of(n)] for n in numbers], lexicon.level[numbers]
    )
    dog, canine = (numbers.index(lexicon.index[name]) for name in ("dog.n.01", "canine.n.02"))
    assert tree.distance(dog, dog) == 0
    assert tree.distance(dog, canine) == pytest.approx(1 / 14)


def test_the_taxonomy_has_a_row_for_each_parent_and_counts_searches(folder):
    [(searches,)] = rows(folder, "SELECT count(DISTINCT search_id) FROM cleaned_log WHERE query = 'dog'")
    assert rows(folder, "SELECT parent, level, frequency FROM taxonomy WHERE synset = 'dog.n.01' ORDER BY 1") == [
        ("canine.n.02", 14, searches),
        ("domestic_animal.n.01", 14, searches),
    ]
    assert rows(folder, "FROM taxonomy WHERE parent IS NULL") == [("entity.n.01", None, 1, 0)]
    levels = [level for _, level in rows(folder, "SELECT DISTINCT synset, level FROM taxonomy")]
    depth = sum(levels) / len(levels)
    assert rows(folder, "FROM taxonomy_shape") == [
        pytest.approx((len(levels), max(levels), depth, len(levels) / depth))
    ]


def test_the_cluster_tables_agree(folder):
    [(threshold, count)] = rows(folder, "SELECT threshold, clusters FROM threshold_sweep WHERE chosen")
    from_members = rows(
        folder,
        """SELECT cluster_id, arg_min(synset, distance), count(*), min(level), sum(frequency)
           FROM clusters JOIN taxonomy_synsets USING (synset) GROUP BY 1 ORDER BY 1""",
    )
    assert len(from_members) == count
    summaries = rows(folder, "SELECT cluster_id, seed, size, top_level, frequency FROM cluster_summaries ORDER BY 1")
    assert summaries == from_members
    assert rows(folder, "SELECT max(distance) FROM clusters")[0][0] <= threshold + 1e-9
    inherited = rows(folder, "SELECT cluster_id, inherited_frequency FROM cluster_summaries WHERE inherited_frequency")
    from_links = """SELECT parent_id, sum((frequency + inherited_frequency) / distance)
                    FROM cluster_links JOIN cluster_summaries USING (cluster_id) GROUP BY 1"""
    assert inherited
    assert dict(inherited) == pytest.approx(dict(rows(folder, from_links)))


def test_clusters_keep_their_ids_and_a_new_one_gets_a_new_id(tmp_path):
    folder = make_folder(tmp_path, {"logs/a.tsv": noun_log(), "attention.toml": "[clusters]\nthreshold = 0.2"})
    build(folder, "clusters")
    before = dict(rows(folder, "SELECT synset, cluster_id FROM clusters"))
    with attach(folder.working) as db:
        db.execute("INSERT INTO previous.clusters FROM clusters; INSERT INTO previous.issued_ids FROM issued_ids")
    make_folder(tmp_path, {"logs/b.tsv": [("u1", "heifer", "2024-03-05 10:00:00")]})
    build(folder, "clusters")
    after = dict(rows(folder, "SELECT synset, cluster_id FROM clusters"))
    assert all(after[synset] == before[synset] for synset in ("guitar.n.01", "dentist.n.01", "poodle.n.01"))
    assert after["heifer.n.01"] > max(before.values())


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"logs/a.tsv": noun_log(), "attention.toml": "[clusters]\nmin_synsets = 5000"}, "min_synsets is 5000"),
        ({"logs/a.tsv": [(n, f"zzq{n}x", "2024-03-01 10:00:00") for n in range(9)]}, "enough WordNet words"),
    ],
)
def test_an_empty_taxonomy_says_why(tmp_path, files, reason):
    folder = make_folder(tmp_path, files)
    build(folder, "user_profiles")
    assert rows(folder, "SELECT synset FROM taxonomy UNION ALL SELECT user_id FROM user_profiles") == []
    assert reason in rows(folder, "SELECT note FROM build_notes WHERE step = 'taxonomy'")[0][0]
