"""The rows of a table that are fit to share: its declared condition, over the sets of texts that enough users have."""

from attention_assets.engine.table import Table
from attention_assets.explain.privacy import USERS_OF


def shared_rows(table: Table, min_users: int) -> str | None:
    """A query, or None for a table about single users. Other ids would not hide anyone: a history tells who it is."""
    if table.shared is None:
        return None
    public = {kind: f"(SELECT text FROM ({sql}) WHERE users >= {min_users})" for kind, sql in USERS_OF.items()}
    rare = {
        kind: f"(SELECT text FROM ({sql}) WHERE users BETWEEN 1 AND {min_users - 1})" for kind, sql in USERS_OF.items()
    }
    return f"SELECT {table.shared_columns} FROM {table.name} WHERE {table.shared}".format(
        min_users=min_users,
        attentions=public["attention"],
        rare_attentions=rare["attention"],
        queries=public["query"],
        sites=public["site"],
        # An ancestor that nobody searched for would give away the rare word that brought it in.
        synsets=f"""(WITH RECURSIVE above(synset) AS (
            FROM {public["synset"]} UNION SELECT parent FROM above JOIN taxonomy USING (synset))
            FROM above EXCEPT FROM {rare["synset"]})""",
        concepts=f"""(WITH RECURSIVE above AS (
            SELECT concept FROM attention_concepts WHERE attention IN {public["attention"]}
            UNION SELECT parent FROM above JOIN concept_edges USING (concept))
            FROM above EXCEPT FROM {rare["attention"]})""",
    )
