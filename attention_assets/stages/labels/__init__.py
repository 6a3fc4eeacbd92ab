"""Labelling topics with the concepts of a knowledge base, and relating the concepts that label the same topic.

`knowledge_base.py` reads WordNet or the user's own file, finds each attention's concept in it, and has the paper's
rule for a label. `steps.py` leaves out the labels that say nothing, and relates the concepts.
"""
