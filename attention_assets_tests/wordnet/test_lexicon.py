import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from attention_assets.wordnet import cache
from attention_assets.wordnet.lexicon import load_lexicon
from attention_assets.wordnet.locate import nltk_wordnet
from attention_assets_tests.keywords.reference import neighbours


def test_synsets_agree_with_nltk():
    lexicon, wordnet = load_lexicon(), nltk_wordnet()
    assert len(lexicon) == 117_659
    assert lexicon.names == sorted(lexicon.names)
    for number in random.Random(0).sample(range(len(lexicon)), 300):
        synset = wordnet.synset(lexicon.names[number])
        parents = sorted(parent.name() for parent in synset.hypernyms() + synset.instance_hypernyms())
        assert [lexicon.names[parent] for parent in lexicon.hypernyms.of(number)] == parents
        assert lexicon.is_instance[number] == bool(synset.instance_hypernyms())
        assert lexicon.level[number] == (synset.max_depth() + 1 if synset.pos() == "n" else 0)
        assert (lexicon.lexnames[number], lexicon.glosses[number]) == (synset.lexname(), synset.definition())
        assert neighbours(synset) <= {lexicon.names[other] for other in lexicon.relations.of(number)}
        assert all(number in lexicon.relations.of(other) for other in lexicon.relations.of(number))


def test_senses_come_in_wordnets_order_with_their_counts():
    lexicon = load_lexicon()
    found = [(lexicon.names[synset], uses) for synset, uses in lexicon.senses("bank")]
    assert found == [(lemma.synset().name(), lemma.count()) for lemma in nltk_wordnet().lemmas("bank")]
    assert lexicon.senses("banks of") == []
    assert lexicon.exceptions["n"]["mice"] == ["mouse"]


def test_lexicographer_files_have_their_names():
    lexicon = load_lexicon()
    wanted = {
        "entity.n.01": "noun.Tops",
        "hour.n.01": "noun.time",
        "rain.v.01": "verb.weather",
        "avenged.a.01": "adj.ppl",
    }
    assert {name: lexicon.lexnames[lexicon.index[name]] for name in wanted} == wanted


def test_a_cached_lexicon_loads_without_nltk():
    load_lexicon()
    code = "from attention_assets.wordnet.lexicon import *; import sys; load_lexicon(); print('nltk' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_arrays_are_made_once_however_many_ask(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    calls = []

    def make():
        calls.append(1)
        return {"numbers": np.arange(500_000)}

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda _: cache.cached_arrays("trial", make), range(6)))
    assert [result["numbers"][-1] for result in results] == [499_999] * 6
    assert len(calls) == 1
