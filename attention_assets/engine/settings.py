"""attention.toml and overrides.toml: reading them, and the settings that belong to no stage.

A stage declares its sections in its own `settings.py`. Code asks for one by its class: `settings[Clusters].threshold`.
"""

import difflib
import json
import os
import re
import tomllib
from datetime import date, time
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar
from zoneinfo import available_timezones

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    ValidationError,
    create_model,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_snake

from attention_assets.errors import UserError
from attention_assets.folder import DataFolder
from attention_assets.stages import modules_named


class Section(BaseModel):
    """A field's docstring is its documentation, in `attention init` and in docs/settings.md."""

    # A refused value may be a password, and Dagster records the errors behind an error.
    model_config = ConfigDict(
        frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    PUBLISHED: ClassVar[dict[str, Any]] = {}
    """What `preset = "published"` changes in this section."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                near = difflib.get_close_matches(key, cls._key_paths(), n=1, cutoff=0.6)
                hint = f"did you mean {cls._key_paths()[near[0]]}?" if near else f"use {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key `{key}`; {hint}")
        return given

    @classmethod
    def key(cls) -> str:
        """Its heading in attention.toml: `[busy_hours]` for `BusyHours`."""
        return to_snake(cls.__name__)

    @classmethod
    def sections(cls) -> dict[str, type["Section"]]:
        kinds = {name: field.annotation for name, field in cls.model_fields.items()}
        return {name: kind for name, kind in kinds.items() if isinstance(kind, type) and issubclass(kind, Section)}

    @classmethod
    def _key_paths(cls) -> dict[str, str]:
        nested = {key: f"`{key}` under [{name}]" for name, kind in cls.sections().items() for key in kind.model_fields}
        return nested | {key: f"`{key}`" for key in cls.model_fields}


S = TypeVar("S", bound=Section)


def read_toml(path: Path) -> dict[str, Any]:
    """A file that is not there is an empty one."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path.name} is not valid TOML: {error}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path.name} is not UTF-8 text; save it as UTF-8.") from None


def validated(kind: type[S], given: dict[str, Any], file_name: str) -> S:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        where = ", ".join(filter(None, [file_name, ".".join(map(str, first["loc"]))]))
        problem = first["msg"].removeprefix("Value error, ")
        raise UserError(f"{where}: {problem}{'' if problem.endswith('?') else '.'}") from None


LEAST_MEMORY = 256_000_000
MEMORY_PER_THREAD = 250_000_000
"""With less, DuckDB can run out: each of its threads holds pages that it cannot spill."""


class Window(Section):
    """Which days the models cover."""

    days: int | None = Field(default=None, ge=1, le=36_500, examples=[90])
    """Only the last so many days. Unset, all of them."""
    as_of: date | None = Field(default=None, examples=[date(2026, 3, 31)])
    """The last day to use. Unset, the last day of the log. `attention run --as-of` sets it for one run."""


class Fitting(Section):
    """When the models of a large log are fitted again. Until then, new days are read by the models as they are."""

    PUBLISHED: ClassVar[dict[str, Any]] = {"every_days": 1, "wait_days": 0}

    every_days: int = Field(default=7, ge=1, le=366)
    """The days from one fit to the next. A weekly fit learns from the days up to a Sunday."""
    wait_days: int = Field(default=3, ge=0, le=366)
    """A fit leaves out at least so many of the last days, since late rows still join them."""
    min_rows: int = Field(default=1_000_000, ge=1)
    """A log with fewer rows to learn from is fitted on all its days, whenever it changes."""


class Compute(Section):
    """The machines and memory to use. No result depends on these."""

    threads: int | None = Field(default=None, ge=1, examples=[4])
    """Unset, every core for which `memory` has 250 MB."""
    memory: ByteSize = Field(default=ByteSize(4_000_000_000), ge=LEAST_MEMORY, examples=["4GB"])
    """For the rows that a build works on; the rest wait on disk. Libraries and models come on top."""
    scheduler: str | None = Field(default=None, examples=["tcp://127.0.0.1:8786"])
    """A Dask scheduler whose workers parse files, disambiguate queries and count pairs. Needs the `dask` extra."""

    @property
    def thread_count(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return self.threads or min(cores, int(self.memory) // MEMORY_PER_THREAD)

    @property
    def database_memory(self) -> int:
        """Two fifths, or of little memory half, and a quarter for batches: what is freed is not handed back at once."""
        return max(int(self.memory) * 2 // 5, min(int(self.memory) // 2, 10**9), LEAST_MEMORY)

    @property
    def batch_memory(self) -> int:
        return int(self.memory) // 4


VARIABLE_NAME = re.compile(r"\$?\{?([A-Za-z_][A-Za-z0-9_]*)\}?")
BOUND = re.compile(r"(?<![:\w]):(start|end|day)\b")
"""A day's bound in a source's query."""
_SECRET_NAME = r"(?:pass|pwd|secret|token|sig|key|credential|connection_string|odbc_connect)"
SECRET = re.compile(rf"(?i)://[^/@]*:(?!\d+/).*@|https?://[^/]*@|(?:^|[?&; ])[\w-]*{_SECRET_NAME}\w*=")


class RemoteSource(Section):
    """A log outside the data folder, under a name of your choice: a `url`, or a `database` with a `query`."""

    url: str | None = Field(default=None, min_length=1, examples=["s3://shop-exports/searches/*.csv.gz"])
    """A file, folder or pattern that fsspec can reach, or the name of an environment variable that holds one."""
    options: dict[str, str | bool | int] = Field(default={}, examples=[{"profile": "analytics"}])
    """For a `url`: options of its fsspec file system, other than credentials."""
    database: str | None = Field(default=None, min_length=1, examples=["SHOP_DATABASE_URL"])
    """A SQLAlchemy URL without a password, the name of an environment variable that holds a URL, or a DuckDB file."""
    query: str | None = Field(default=None, examples=["SELECT * FROM searches WHERE at >= :start AND at < :end"])
    """Selects one day's rows. `:start` and `:end` are its midnights in `timezone`, and `:day` is its date."""
    first_day: date | None = Field(default=None, examples=[date(2026, 3, 1)])
    """The first day to ask the database for."""
    last_day: date | None = Field(default=None, examples=[date(2026, 3, 31)])
    """The last day to ask for, if the log has ended. Unset, yesterday."""
    include_today: bool = False
    """Also ask for today's rows so far."""
    refetch_days: int = Field(default=3, ge=0, le=36_500)
    """Each run asks again for so many of the last days, since late rows still join them."""
    timeout_seconds: float = Field(default=120, gt=0, le=86_400)
    """The longest wait for a listing, a query's first rows, or the next block of an answer."""

    @field_validator("url", "database")
    @classmethod
    def _holds_no_secret(cls, address: str) -> str:
        if SECRET.search(address):
            raise ValueError("this holds a password or token; put it in an environment variable, and write its name")
        return address

    @field_validator("options")
    @classmethod
    def _names_no_secret(cls, options: dict[str, Any]) -> dict[str, Any]:
        for key, value in options.items():
            if re.search(_SECRET_NAME, key.lower()) or SECRET.search(str(value)):
                raise ValueError(f"`{key}` is or holds a credential; set it in the environment instead")
        return options

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> "RemoteSource":
        if bool(self.url) == bool(self.database):
            raise ValueError("give either a `url` of files, or a `database` with a `query` and a `first_day`")
        own = {"url", "options", "timeout_seconds"} if self.url else type(self).model_fields.keys() - {"options"}
        if stray := sorted(self.model_fields_set - own):
            raise ValueError(f"`{stray[0]}` does not go with a `{'url' if self.url else 'database'}`; remove it")
        if self.url:
            return self
        if not (self.query and self.first_day):
            raise ValueError("a `database` needs a `query` and a `first_day`")
        bounds = set(BOUND.findall(self.query))
        if "day" not in bounds and bounds != {"start", "end"}:
            raise ValueError("the query must select one day; add `WHERE time >= :start AND time < :end`, or use `:day`")
        if self.first_day > (self.last_day or date.max):
            raise ValueError("`last_day` is before `first_day`; swap them")
        return self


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

    window: Window = Window()
    fitting: Fitting = Fitting()
    compute: Compute = Compute()
    sources: dict[str, RemoteSource] = {}

    def __getitem__(self, section: type[S]) -> S:
        return getattr(self, section.key())

    def only(self, keys: list[str]) -> "Settings":
        """A copy in which reading any other key is an error."""
        copy = self.model_copy()
        for key in vars(self).keys() - set(keys):
            del vars(copy)[key]
        return copy

    def replace(self, *sections: Section) -> "Settings":
        return self.model_copy(update={section.key(): section for section in sections})

    @field_validator("sources", mode="before")
    @classmethod
    def _named_plainly(cls, sources: Any) -> Any:
        """A name becomes a folder's and an asset's."""
        for name, source in sources.items() if isinstance(sources, dict) else ():
            if not isinstance(source, dict):
                raise ValueError("give each source a name, as in [sources.shop]")
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
                raise ValueError("name each source with up to 40 small letters, digits and _, as in [sources.web_shop]")
        return sources

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name not in available_timezones() - {"localtime", "Factory"}:
            raise ValueError(f"`{name}` is not a time zone; use a name such as UTC or America/New_York")
        return name


@cache
def all_settings() -> type[Settings]:
    """`Settings`, with the sections of every stage."""
    kinds = [
        value for module in modules_named("settings") for value in vars(module).values() if isinstance(value, type)
    ]
    sections: dict[str, Any] = {
        kind.key(): (kind, kind()) for kind in kinds if issubclass(kind, Section) and kind is not Section
    }
    return create_model("Settings", __base__=Settings, __doc__=Settings.__doc__, **sections)


def parse_settings(given: dict[str, Any]) -> Settings:
    if given.get("preset") == "published":
        given = given | {
            name: section.PUBLISHED | given.get(name, {})
            for name, section in all_settings().sections().items()
            if isinstance(given.get(name, {}), dict)
        }
    return validated(all_settings(), given, "attention.toml")


def load_settings(folder: DataFolder, as_of: date | None = None) -> Settings:
    settings = parse_settings(read_toml(folder.settings))
    if as_of is None:
        return settings
    return settings.replace(settings.window.model_copy(update={"as_of": as_of}))


MOST_PARTS = 20
"""A topic is split automatically into at most so many."""


def _as_topic(value: Any) -> str:
    if isinstance(value, dict):
        raise ValueError('put quotes around a text with a dot in it, as in query_topics."example.com" = 12')
    if type(value) not in (int, str) or not str(value).strip():
        raise ValueError("give a topic's id, its name, or a keyword in it")
    return str(value).strip()


def _as_split(value: Any) -> Any:
    lists = [*value.values()] if isinstance(value, dict) else [value]
    are_keywords = lists and all(isinstance(each, list) and {*map(type, each)} == {str} for each in lists)
    if not (are_keywords or value in ("children", "auto") or (type(value) is int and 2 <= value <= MOST_PARTS)):
        raise ValueError(
            f'write "children", "auto", a number of parts from 2 to {MOST_PARTS}, a list of keywords,'
            ' or named lists such as { Boats = ["canoe", "kayak"] }'
        )
    return value


TopicReference = Annotated[str, BeforeValidator(_as_topic)]
Split = Annotated[str | int | list[str] | dict[str, list[str]], BeforeValidator(_as_split)]


class Overrides(Section):
    """Corrections that survive every rebuild."""

    blocked_users: list[str] = Field(default=[], examples=[["load-test"]])
    """Users whose rows are set aside."""
    blocked_sites: list[str] = Field(default=[], examples=[["ads.example.com"]])
    """Sites whose clicks are ignored."""
    blocked_keywords: list[str] = Field(default=[], examples=[["login", "bank (financial institution)"]])
    """Words, names or attentions that count for nothing."""
    blocked_rewrites: list[str] = Field(default=[], examples=[["marten => martin", "tv, television", "kombi"]])
    """Spelling corrections and synonyms that are wrong, as lines of synonyms.txt, or a term that gets no rule."""
    senses: dict[str, str] = Field(default={}, examples=[{"mouse": "mouse.n.04"}])
    """A word or phrase, and the synset it always means."""
    names: dict[str, list[str]] = Field(default={}, examples=[{"red pine outfitters": ["redpine", "rpo"]}])
    """A name, and its other spellings if it has any."""
    topic_names: dict[str, str] = Field(default={}, examples=[{"sourdough": "Home baking"}])
    """A topic and its new name. Here and below, a topic is an id, a name, or a keyword for the leaf it is in."""
    query_topics: dict[str, TopicReference] = Field(default={}, examples=[{"gift card": 12, "test": "Other"}])
    """A query, and the topic to move it to, or `Other`."""
    keyword_topics: dict[str, TopicReference] = Field(default={}, examples=[{"putter": "Golf"}])
    """A keyword, and the topic to move it to, or `Other`. The queries that have it follow."""
    topic_merges: dict[str, TopicReference] = Field(default={}, examples=[{"13": 12}])
    """A topic, and the topic to merge it into."""
    topic_parents: dict[str, TopicReference] = Field(default={}, examples=[{"14": "Travel"}])
    """A topic, and the topic to move it under. `All topics` makes it a top topic."""
    topic_splits: dict[str, Split] = Field(default={}, examples=[{"15": "auto", "16": {"Boats": ["canoe", "kayak"]}}])
    """A topic, and how to split it: into its `children`, `auto` or a number of parts, or by lists of keywords."""

    @field_validator("topic_merges", "topic_parents")
    @classmethod
    def _has_no_circle(cls, targets: dict[str, str]) -> dict[str, str]:
        try:
            TopologicalSorter({topic: [target] for topic, target in targets.items()}).prepare()
        except CycleError as error:
            places = sorted({[*targets].index(topic) + 1 for topic in error.args[1]})
            which = (
                f"entries {', '.join(map(str, places))} lead in a circle"
                if places[1:]
                else f"entry {places[0]} leads to itself"
            )
            raise ValueError(f"{which}; remove or change one") from None
        return targets

    @field_validator("topic_names")
    @classmethod
    def _gives_names(cls, names: dict[str, str]) -> dict[str, str]:
        if not all(map(str.strip, names.values())):
            raise ValueError("a name is empty; write one, or remove the entry")
        return names


def load_overrides(folder: DataFolder) -> Overrides:
    return validated(Overrides, read_toml(folder.overrides), folder.overrides.name)


def toml_value(value: Any) -> str:
    """
    >>> print(toml_value({"red pine": ["rpo", 2, True]}))
    { "red pine" = ["rpo", 2, true] }
    """
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml_value(key)} = {toml_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, ByteSize):
        return toml_value(value.human_readable(decimal=True))
    return str(value) if isinstance(value, date | time) else json.dumps(value, ensure_ascii=False)
