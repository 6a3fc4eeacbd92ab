"""What Dagster shows of this stage's assets."""

from attention_assets.engine.page import Page, Source


def catalogue(source: Source) -> Page:
    return {
        **source.figures('SELECT file, layout AS "read as" FROM catalogue_file'),
        "preview: the largest categories": source.grid(
            """SELECT category, count(*) AS items FROM catalogue WHERE category NOTNULL
               GROUP BY 1 HAVING items >= $min_users ORDER BY 2 DESC, 1 LIMIT 15"""
        ),
    }


def titles(source: Source) -> Page:
    return {
        "preview: the items with the most users": source.grid(
            "SELECT title, id, users FROM titles WHERE users >= $min_users ORDER BY users DESC, id LIMIT 15"
        )
    }
