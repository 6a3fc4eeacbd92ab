"""The filters between users' attentions and the network. Each records itself in `attentions.excluded`."""

from attention_assets.step import Build


def apply_filters(build: Build) -> None:
    """Leaves in the temporary table `weights` only what may enter a basket."""
    settings, min_users = build.settings.attentions, build.settings.min_users
    if not build.value("SELECT count(*) FROM weights"):
        build.notes.append("There are no attentions: the window holds no search with a keyword and no profile row.")
        return
    _record(build, f"among the lightest of a user with too many (attentions.max_per_user = {settings.max_per_user})")
    drop(
        build,
        f"weight < {settings.min_weight}",
        f"too light for every user (attentions.min_weight = {settings.min_weight})",
    )
    drop(
        build,
        f"attention_id IN (SELECT attention_id FROM weights GROUP BY ALL HAVING count(*) < {min_users})",
        f"too few users (min_users = {min_users})",
    )
    drop(
        build,
        f"user_number IN (SELECT user_number FROM weights GROUP BY ALL HAVING count(*) < {settings.min_per_user})",
        f"its users have too few attentions (attentions.min_per_user = {settings.min_per_user})",
    )


def drop(build: Build, condition: str, reason: str) -> None:
    if not build.value(f"DELETE FROM weights WHERE {condition}"):
        return
    _record(build, reason)
    if not build.value("SELECT count(*) FROM weights"):
        build.notes.append(f"No attention enters the network, so there are no topics. The last to go: {reason}.")


def _record(build: Build, reason: str) -> None:
    build.db.execute(
        """UPDATE attentions SET excluded = ?
        WHERE excluded IS NULL AND attention_id NOT IN (SELECT DISTINCT attention_id FROM weights)""",
        [reason],
    )
