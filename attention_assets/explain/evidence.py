"""From attentions back to the rows of the input files."""

from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Row

EXAMPLES = 5
EXAMPLE_COLUMNS = "file, line, log_date AS date, user_id, query, site"
LEAST_SEARCHES = 20


def gather_searches(reader: Reader, attentions: list[str], most: int = 2_000, span: int = 2_000_000) -> None:
    """Fill the temporary table `evidence` with the log rows of each attention's latest searches.

    Reading scattered rows costs as much as reading all that lie between. So beyond its latest few, a search must be
    within so many days of the attention's last as hold about `span` rows.
    """
    days = reader.value("SELECT $span * count(DISTINCT log_date) // sum(rows) FROM source_days", span=span)
    reader.run(
        f"""CREATE OR REPLACE TEMP TABLE evidence AS
        WITH wanted AS MATERIALIZED (
            SELECT keyword_id, attention, keyword FROM keywords
            WHERE attention IN (SELECT unnest($attentions::TEXT[]))),
        latest AS MATERIALIZED (
            SELECT keyword_id, search_id FROM search_keywords SEMI JOIN wanted USING (keyword_id)
            WINDOW newest AS (PARTITION BY keyword_id ORDER BY search_id DESC)
            QUALIFY row_number() OVER newest <= least(
                $most, CASE WHEN first(log_date) OVER newest - log_date > $days THEN {LEAST_SEARCHES} END))
        SELECT * FROM cleaned_log JOIN latest USING (search_id) JOIN wanted USING (keyword_id)""",
        attentions=attentions,
        most=most,
        days=days,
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
    gather_searches(reader, chosen, most=100, span=500_000)
    return example_rows(reader, chosen)
