"""From attentions back to the rows of the input files."""

from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Row

EXAMPLES = 5
LATEST_SEARCHES = 2_000
"""A keyword's queries and sites are counted over so many of its searches, which bounds the time on any log."""
EXAMPLE_COLUMNS = "file, line, log_date AS date, user_id, query, site"


def gather_searches(reader: Reader, attentions: list[str], each: int = LATEST_SEARCHES) -> None:
    """Fill the temporary table `evidence` with the log rows of each attention's latest searches."""
    reader.run(
        f"""CREATE OR REPLACE TEMP TABLE evidence AS
        WITH wanted AS MATERIALIZED (
            SELECT keyword_id, attention, keyword FROM keywords
            WHERE attention IN (SELECT unnest($attentions::TEXT[]))),
        latest AS MATERIALIZED (
            SELECT keyword_id, unnest(max(search_id, {each})) AS search_id
            FROM search_keywords SEMI JOIN wanted USING (keyword_id) GROUP BY 1)
        SELECT * FROM cleaned_log JOIN latest USING (search_id) JOIN wanted USING (keyword_id)""",
        attentions=attentions,
    )


def example_rows(reader: Reader, attentions: list[str]) -> list[Row]:
    """Rows of `evidence` and of supplied profiles, the attentions taking turns, each with its commonest queries."""
    searched = reader.rows(
        f"""WITH queries AS (
            SELECT *, count(DISTINCT user_id) OVER (PARTITION BY attention, query) AS users,
                row_number() OVER (PARTITION BY attention, query ORDER BY site IS NULL, file, line) AS repeat
            FROM evidence)
        SELECT {EXAMPLE_COLUMNS} FROM (
            SELECT *, row_number() OVER (
                PARTITION BY attention ORDER BY repeat, NOT contains(query, keyword), users DESC, query) AS turn
            FROM queries QUALIFY row_number() OVER (PARTITION BY file, line ORDER BY attention) = 1)
        ORDER BY turn, list_position($attentions::TEXT[], attention) LIMIT {EXAMPLES}""",
        attentions=attentions,
    )
    return searched or reader.rows(
        f"""SELECT file, line, user_id, attention, weight FROM supplied_profiles
        WHERE attention IN (SELECT unnest($attentions::TEXT[]))
        ORDER BY row_number() OVER (PARTITION BY attention ORDER BY weight DESC, file, line),
            list_position($attentions::TEXT[], attention)
        LIMIT {EXAMPLES}""",
        attentions=attentions,
    )


def member_rows(reader: Reader, attentions: list[str]) -> list[Row]:
    """Example rows for a group, from the first of these members."""
    chosen = list(dict.fromkeys(attentions))[:EXAMPLES]
    gather_searches(reader, chosen, each=100)
    return example_rows(reader, chosen)
