"""The attention network: edges between attentions that the same users have, or that are alike.

`steps.py` gives each attention a vector, and writes the two kinds of edges. Co-occurrence edges are counted and weighed
by `numerics/pairs.py`, which has the paper's `edge_weight`. `combined.py` makes both kinds one graph for the topics.
"""
