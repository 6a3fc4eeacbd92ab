"""The is-a taxonomy of the searched nouns, and its clusters (thesis, sections 5.2 to 6.2).

`steps.py` merges the hypernym paths of the searched senses. `tree.py` weighs their edges and measures distances.
`clustering.py` chooses a threshold, cuts the tree into clusters, and links and names those.
"""
