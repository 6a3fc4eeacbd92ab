"""attention.toml: every setting, its default, and the published preset."""

from datetime import date, time
from typing import Any, Literal
from zoneinfo import available_timezones

from pydantic import Field, field_validator

from attention_assets.folder import DataFolder
from attention_assets.settings.attentions import Attentions
from attention_assets.settings.groups import Groups, Mappings
from attention_assets.settings.ingest import Cleaning, Input
from attention_assets.settings.labels import Labels
from attention_assets.settings.network import Hierarchy, Network
from attention_assets.settings.operation import Compute, Window
from attention_assets.settings.profiles import Profiles
from attention_assets.settings.section import Section, read_toml, validated
from attention_assets.settings.senses import Names, Senses
from attention_assets.settings.taxonomy import Clusters
from attention_assets.stages.vectors.settings import Similarity, Vectors


class Settings(Section):
    """Settings for the whole data folder."""

    preset: Literal["default", "published"] = "default"
    """`published` starts from both methods as printed. Any setting you write still wins."""
    timezone: str = "UTC"
    """The zone in which days begin and times are shown, by its IANA name. Times without an offset are read in it."""
    min_users: int = Field(default=3, ge=1)
    """Words and queries of fewer users stay out of topics, Dagster, reports and shared exports."""
    retention_days: int | None = Field(default=None, ge=1, le=36_500, examples=[365])
    """Keep only so many days, counted back from the log's last day. Unset, all of them."""
    daily_run_at: time = time(3)
    """When Dagster's schedule runs each day, in `timezone`."""
    seed: int = Field(default=0, ge=0, lt=2**31)
    """Seeds every random choice."""

    input: Input = Input()
    cleaning: Cleaning = Cleaning()
    window: Window = Window()
    vectors: Vectors = Vectors()
    senses: Senses = Senses()
    names: Names = Names()
    clusters: Clusters = Clusters()
    profiles: Profiles = Profiles()
    groups: Groups = Groups()
    mappings: Mappings = Mappings()
    attentions: Attentions = Attentions()
    network: Network = Network()
    similarity: Similarity = Similarity()
    hierarchy: Hierarchy = Hierarchy()
    labels: Labels = Labels()
    compute: Compute = Compute()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name not in available_timezones() - {"localtime", "Factory"}:
            raise ValueError(f"`{name}` is not a time zone; use a name such as UTC or America/New_York")
        return name


def parse_settings(given: dict[str, Any]) -> Settings:
    if given.get("preset") == "published":
        given = given | {
            name: section.PUBLISHED | given.get(name, {})
            for name, section in Settings.sections().items()
            if isinstance(given.get(name, {}), dict)
        }
    return validated(Settings, given, "attention.toml")


def load_settings(folder: DataFolder, as_of: date | None = None) -> Settings:
    settings = parse_settings(read_toml(folder.settings))
    if as_of is None:
        return settings
    return settings.model_copy(update={"window": settings.window.model_copy(update={"as_of": as_of})})
