"""Labelling topics with the concepts of a knowledge base, and relating the concepts that label the same topic.

`knowledge_base.py` reads WordNet or the user's own file, and finds each attention's concept in it. `steps.py` has the
paper's two rules, `label_topics` and `build_related_concepts`, and the filters that leave out labels that say nothing.
"""
