"""What a person needs to judge each asset: figures, a preview and pictures. Dagster shows them on the asset's page.

Nothing here holds a user id, or a word, query or site of fewer than `min_users` users.
Pictures hold none of the users' text at all.
"""
