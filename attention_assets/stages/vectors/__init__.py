"""One vector space for words, queries, sites and attentions, from what they mean and how they are used.

`steps.py` fits it on the log's most used texts, with what `titled.py` finds of them in the catalogue. `stored.py` reads
it back, for later stages and for tagging.
"""
