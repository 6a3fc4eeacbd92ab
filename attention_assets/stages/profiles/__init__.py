"""The profiles of users and sites over the clusters (thesis, section 6.3).

`searches.py` reads the searches back in shards and weighs them by age; later stages use it too.
`steps.py` counts each owner's searches per cluster, and `weights.py` turns those counts into profiles.
"""
