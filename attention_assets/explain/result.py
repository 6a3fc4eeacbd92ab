"""What an explanation is made of: plain values, which `render` turns into text, JSON or Markdown."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

Kind = Literal["keyword", "topic", "cluster", "query", "site", "user"]
KINDS: tuple[Kind, ...] = get_args(Kind)

Row = dict[str, Any]
"""Values by name: text, numbers, dates, lists of text, or None."""


@dataclass(frozen=True)
class Section:
    title: str
    facts: Row = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    note: str = ""

    def __bool__(self) -> bool:
        return bool(self.facts or self.rows or self.note)


@dataclass(frozen=True)
class Correction:
    purpose: str
    toml: str
    """One line for overrides.toml."""
    about: str | None = None
    """The attention whose words it quotes, if that is not the one explained."""


@dataclass(frozen=True)
class Explanation:
    kind: Kind
    id: str
    """What to pass to `explain`, with the kind, to get this one again."""
    name: str
    users: int | None
    """Distinct users of a keyword, query or site."""
    sections: list[Section]
    corrections: list[Correction]
    examples: list[Row]
    """Input rows behind it, each with its `file` and `line`."""

    @property
    def title(self) -> str:
        return f"{self.kind.capitalize()} {self.id}" + (f": {self.name}" if self.name != self.id else "")

    def section(self, title: str) -> Section:
        return {section.title: section for section in self.sections}[title]


@dataclass(frozen=True)
class Match:
    kind: Kind
    id: str
    name: str


@dataclass(frozen=True)
class Answer:
    explanations: list[Explanation]
    more_matches: list[Match]
    """Matches beyond the few that are explained in full."""
    suggestions: list[Match]
    """Things with a similar name."""
