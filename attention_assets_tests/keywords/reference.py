"""Algorithms 5.1 and 5.3 written plainly on NLTK and networkx. The tests and the benchmark hold the kernel to this."""

from functools import cache
from itertools import combinations

import networkx as nx
from nltk.stem.porter import PorterStemmer

from attention_assets.language.stopwords import STOP_WORDS
from attention_assets.wordnet.locate import nltk_wordnet

SYNSET_RELATIONS = """hypernyms instance_hypernyms member_holonyms substance_holonyms part_holonyms attributes
entailments causes also_sees verb_groups similar_tos topic_domains region_domains usage_domains""".split()  # noqa: SIM905


def neighbours(synset):
    """Every relation has its inverse in WordNet or is taken as undirected, so one direction of each is enough."""
    found = [other for relation in SYNSET_RELATIONS for other in getattr(synset, relation)()]
    for lemma in synset.lemmas():
        for symbol in ["!", "+", "\\", "<", "^", "$", ";c", ";r", ";u"]:
            found += [other.synset() for other in lemma._related(symbol)]
    return {other.name() for other in found} - {synset.name()}


def wordnet_graph():
    graph = nx.Graph()
    for synset in nltk_wordnet().all_synsets():
        graph.add_node(synset.name())
        graph.add_edges_from((synset.name(), other) for other in neighbours(synset))
    return graph


class PlainTree:
    def __init__(self, graph):
        self.graph = graph
        self.component = {node: at for at, nodes in enumerate(nx.connected_components(graph)) for node in nodes}
        self.wordnet = nltk_wordnet()
        self.stem, self.senses, self.distance = map(cache, (PorterStemmer().stem, self._senses, self._distance))

    def tag(self, query):
        """The synset of each keyword, by position. The query has only letters and spaces."""
        words = {at: word for at, word in enumerate(query.split()) if word not in STOP_WORDS and len(word) > 1}
        lemmas = {at: lemma for at, word in words.items() if (lemma := self.wordnet.morphy(word))}
        stems = {at: self.stem(words[at]) for at in lemmas}
        senses = {
            at: self.senses(form) for at, form in (stems if all(map(self.senses, stems.values())) else lemmas).items()
        }
        chosen = {}
        for part in {self.component[options[0]] for options in senses.values()}:
            chosen |= self._descend(
                {at: options for at, options in senses.items() if self.component[options[0]] == part}
            )
        return chosen

    def _descend(self, senses):
        choice, moving = dict.fromkeys(senses, 0), set(senses)

        def cost(choice):
            graph = nx.Graph()
            for one, other in combinations(choice, 2):
                graph.add_edge(one, other, weight=self.distance(*sorted(senses[at][choice[at]] for at in (one, other))))
            return nx.minimum_spanning_tree(graph).size("weight")

        while moving:
            now = cost(choice)
            moving = {
                at for at in moving if choice[at] + 1 < len(senses[at]) and cost(choice | {at: choice[at] + 1}) < now
            }
            choice |= {at: choice[at] + 1 for at in moving}
        return {at: senses[at][number] for at, number in choice.items()}

    def _senses(self, form):
        return list(dict.fromkeys(lemma.synset().name() for lemma in self.wordnet.lemmas(form)))

    def _distance(self, one, other):
        if self.component[one] != self.component[other]:
            return float("inf")
        return nx.shortest_path_length(self.graph, one, other)
