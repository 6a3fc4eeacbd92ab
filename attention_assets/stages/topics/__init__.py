"""The hierarchy of topics, their names, and the topic of every search.

1. `hierarchy.py` is the step that writes the topics. It has `tree.py` split the network with Louvain, `naming.py` name
   each topic, and `history.py` keep the build and compare it with earlier ones.
2. `tagger.py` gives a query the nearest leaf. With it, `steps.py` gives topics to queries, searches and users.
3. `summaries.py` counts each topic's users, searches and sites.

`views.py` has the SQL that the readers of topics share, and the check of whether the topics are useful.
"""
