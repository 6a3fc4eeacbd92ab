"""Each user's weighted attentions, and the baskets in which they co-occur (paper, sections III A and B).

`steps.py` takes a shard of users at a time from their searches and supplied profiles to weights, through the filters,
and into baskets. `weights.py` holds the formulas that it applies to each shard.
"""
