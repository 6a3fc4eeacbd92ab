"""The sets within which attentions co-occur: a search session, a supplied profile, or all that a user has."""

from attention_assets.step import Build
from attention_assets.tables.attentions import BASKETS


def fill_baskets(build: Build) -> None:
    settings = build.settings.attentions
    whole_users = "SELECT user_number, -1::BIGINT AS session_id, attention_id, weight FROM weights"
    sessions = """SELECT DISTINCT user_number, session_id, attention_id, weight
        FROM searched JOIN weights USING (user_number, attention_id)"""
    items = whole_users if settings.basket == "user" else f"{whole_users} WHERE is_supplied UNION ALL {sessions}"
    build.db.execute(f"CREATE TEMP TABLE items AS {items}")
    build.db.execute(
        """CREATE TEMP TABLE numbered_baskets AS
        SELECT user_number, session_id, size, row_number() OVER (ORDER BY user_number, session_id) - 1 AS basket_id
        FROM (SELECT user_number, session_id, count(*) AS size FROM items GROUP BY ALL)"""
    )
    numbered = (
        "SELECT user_number, basket_id, attention_id FROM items JOIN numbered_baskets USING (user_number, session_id)"
    )
    build.insert(
        BASKETS,
        f"""{numbered} WHERE size <= $most
        UNION ALL
        {numbered} WHERE size > $most
        QUALIFY row_number() OVER (PARTITION BY basket_id ORDER BY weight DESC, attention_id) <= $most""",
        most=settings.max_per_basket,
    )
    build.db.execute(
        """UPDATE attentions SET excluded = ?
        WHERE excluded IS NULL AND attention_id NOT IN (SELECT DISTINCT attention_id FROM baskets)""",
        [f"among the lightest of every basket it is in (attentions.max_per_basket = {settings.max_per_basket})"],
    )
