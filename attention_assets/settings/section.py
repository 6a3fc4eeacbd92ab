"""What every section of a settings file has in common."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from attention_assets.errors import UserError


class Section(BaseModel):
    """A field's docstring is its documentation, in `attention init` and in docs/settings.md."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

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
