"""From what a caller names to what the warehouse holds, or to one clear sentence."""

from attention_assets.errors import UserError
from attention_assets.explain.matching import find, near
from attention_assets.explain.reader import Reader
from attention_assets.explain.result import Kind, plain


def known_user(reader: Reader, user: str) -> str:
    return _one(reader, "user", user)


def known_site(reader: Reader, site: str) -> str:
    return _one(reader, "site", site)


def known_topic(reader: Reader, topic: int | str) -> int:
    """By id, by name, or by an attention in it."""
    return int(_one(reader, "topic", str(topic)))


def _one(reader: Reader, kind: Kind, text: str) -> str:
    matches = find(reader, text, kind)
    if len(matches) == 1 or (matches and matches[0].id == text):
        return matches[0].id
    if matches:
        raise UserError(f"That names several {kind}s; give one of their ids: {', '.join(m.id for m in matches[:10])}.")
    nearest = [plain(match.name) for match in near(reader, text, kind)[:1]]
    hint = f"did you mean `{nearest[0]}`?" if nearest else f"`attention explain {kind} …` says if a filter removed it."
    raise UserError(f"The models have no such {kind}; {hint}")
