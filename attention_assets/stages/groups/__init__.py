"""User communities, site categories, and the sites to offer each user (thesis, section 6.4).

`steps.py` reads users and sites as rows of sparse matrices, a batch at a time. `grouping.py` runs k-means on those
rows and names the groups. `mappings.py` scores the sites for each user and keeps the best.
"""
