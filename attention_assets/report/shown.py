"""What the explorer may show, as temporary tables. Every word on the page passes through here or a count of users."""

import duckdb

from attention_assets.stages.topics.views import shown_topics

OTHER_ID = -1
"""On the page, the searches without a topic are one more topic under the root."""

_ATTENTIONS = """CREATE OR REPLACE TEMP TABLE shown_attentions AS
SELECT (row_number() OVER (ORDER BY users DESC, attention) - 1)::INTEGER AS number,
    attention, keyword_id, users, topic_id, cluster_id, gloss
FROM attentions LEFT JOIN topic_members USING (attention) LEFT JOIN clusters USING (synset)
LEFT JOIN (SELECT synset, gloss FROM taxonomy_synsets) USING (synset)
WHERE users >= $min_users AND (topic_id IS NOT NULL OR cluster_id IS NOT NULL)"""

# A cluster's name is a list of attentions without their brackets: `bank, loan` or `fruit: apple, pear`.
_PARTS = r"""CREATE OR REPLACE TEMP MACRO name_parts(name) AS
string_split(replace(regexp_replace(name, ' \([^()]*\)$', ''), ': ', ', '), ', ')"""

_RARE_PARTS = """CREATE OR REPLACE TEMP TABLE rare_parts AS
WITH names AS (SELECT name FROM cluster_summaries UNION SELECT concept FROM bkb_labels)
SELECT part FROM (SELECT unnest(name_parts(attention)) AS part, users FROM attentions)
SEMI JOIN (SELECT unnest(name_parts(name)) AS part FROM names) USING (part)
GROUP BY part HAVING max(users) < $min_users"""

# The build names things from common words only, but `min_users` may have been raised since.
_CLUSTER_NAMES = """CREATE OR REPLACE TEMP TABLE cluster_names AS
WITH parts AS (
    SELECT cluster_id, name, unnest(name_parts(name)) AS part, generate_subscripts(name_parts(name), 1) AS place
    FROM cluster_summaries)
SELECT cluster_id, if(count(rare.part) = 0, name,
    coalesce(string_agg(parts.part, ', ' ORDER BY place) FILTER (rare.part IS NULL), '#' || cluster_id)) AS name
FROM parts LEFT JOIN rare_parts rare ON rare.part = parts.part GROUP BY cluster_id, name"""


def choose_shown(db: duckdb.DuckDBPyConnection, min_users: int) -> None:
    """Creates `shown_attentions`, `shown_topics`, `rare_parts` and `cluster_names`."""
    db.execute(_ATTENTIONS, {"min_users": min_users})
    db.execute(f"CREATE OR REPLACE TEMP TABLE shown_topics AS FROM {shown_topics(min_users)}")
    db.execute(_PARTS)
    db.execute(_RARE_PARTS, {"min_users": min_users})
    db.execute(_CLUSTER_NAMES)
