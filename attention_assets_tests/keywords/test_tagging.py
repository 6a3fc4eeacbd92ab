import random

import networkx as nx
import numpy as np
import polars as pl
import pytest

from attention_assets.language.tokens import tokenise
from attention_assets.numerics.hashing import Keys, hash_texts
from attention_assets.stages.keywords.senses import tag
from attention_assets.stages.keywords.settings import Senses
from attention_assets.wordnet.lexicon import load_lexicon
from attention_assets_tests.keywords.reference import PlainTree

PUBLISHED = Senses(**Senses.PUBLISHED)


def senses(*queries, settings=None):
    found = [[] for _ in queries]
    for query, first, last, synset, _ in tag(pl.Series(queries), settings or Senses()).rows():
        found[query].append((first, last, load_lexicon().names[synset]))
    return found


def synsets(query, settings=None):
    return [name for *_, name in senses(query, settings=settings)[0]]


def random_queries(count):
    rng, lexicon = random.Random(0), load_lexicon()
    uses = np.add.reduceat(lexicon.sense_uses, lexicon.word_senses.indptr[:-1])
    words = [word for word, used in zip(lexicon.words, uses, strict=True) if used > 20 and word.isalpha()]
    words = [*rng.sample(words, 150), *(word + "s" for word in rng.sample(words, 30)), "the", "zzyx"]
    return [" ".join(rng.choices(words, k=rng.randint(1, 5))) for _ in range(count)]


def test_the_worked_example_takes_senses_1_2_1():
    lexicon = load_lexicon()
    wanted = [lexicon.senses(word)[number - 1].synset for word, number in [("paper", 1), ("line", 2), ("border", 1)]]
    assert synsets("paper line border", PUBLISHED) == [lexicon.names[synset] for synset in wanted]
    assert synsets("paper line border", Senses(method="first"))[1] == "line.n.01"


def test_the_tree_agrees_with_nltk_and_networkx():
    lexicon, queries = load_lexicon(), random_queries(250)
    plain = PlainTree(
        nx.Graph({name: [lexicon.names[n] for n in lexicon.relations.of(at)] for at, name in enumerate(lexicon.names)})
    )
    found = senses(*queries, settings=Senses(method="tree", word_forms="stems"))
    assert [{first: name for first, _, name in query} for query in found] == [plain.tag(query) for query in queries]
    assert found != senses(*queries, settings=Senses(method="first", word_forms="stems"))


def test_published_forms_are_stems_only_if_all_are_words():
    assert synsets("wedding", PUBLISHED) == ["wednesday.n.01"]
    assert synsets("wedding vaccine", PUBLISHED)[0] == "wedding.n.01"


def test_published_lemmas_follow_the_order_of_wordnets_rules():
    first = Senses(method="first", word_forms="stems")
    assert synsets("vaccine crosses cookies", first) == ["vaccine.n.01", "crosse.n.01", "cookie.n.01"]


def test_published_drops_a_query_with_half_its_words_unknown():
    assert synsets("zzyx violin", PUBLISHED) == []
    assert synsets("zzyx violin") == ["violin.n.01"]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("real estate in new york city", [(0, 1, "real_property.n.01"), (3, 5, "new_york.n.01")]),
        ("women's t-shirts", [(0, 0, "woman.n.01"), (1, 1, "jersey.n.03")]),
        ("house plants", [(0, 1, "houseplant.n.01")]),
        ("geese", [(0, 0, "goose.n.01")]),
        ("www.violin.com", []),
    ],
)
def test_phrases_and_base_forms(query, wanted):
    assert senses(query) == [wanted]


def test_the_other_words_and_the_place_in_the_query_count():
    assert synsets("bank money lending")[0] == "depository_financial_institution.n.01"
    assert synsets("river bank")[-1].startswith(("bank.n.01", "riverbank"))
    assert synsets("free violin")[0] == "free.a.01"
    assert ".v." in synsets("how to paint")[0]
    assert ".n." in synsets("paint")[0]


def test_a_query_gets_the_same_senses_in_any_batch():
    queries = random_queries(200)
    assert senses(*queries) == senses(*queries[:7]) + senses(*queries[:6:-1])[::-1]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("c++ at&t u.s.a. salt & pepper", ["c++", "att", "usa", "salt", "and", "pepper"]),
        ("http://shop.example.org/a?b=1", ["example", "com"]),
        ('27" monitor, +cheap', ["27", "monitor", "cheap"]),
        ("👍🏽 ?!", ["👍🏽"]),
    ],
)
def test_tokens(query, wanted):
    tokens = tokenise(pl.Series([query]))
    assert tokens.words.texts.gather(tokens.word).to_list() == wanted


def test_runs_are_found_by_their_letters_and_never_across_queries():
    tokens = tokenise(pl.Series(["red pine", "a redpine", "red", "pine"]))
    runs = Keys(hash_texts(pl.Series(["oak", "redpine"])).value).runs(tokens.words.joined, tokens.word, tokens.room)
    assert runs.rows() == [(0, 2, 1), (3, 1, 1)]
