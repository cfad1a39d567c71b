"""The base class of every object in a configuration, and the value types that they share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import (
    AliasGenerator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    model_validator,
)
from pydantic.alias_generators import to_camel

from gateway.config import values


@dataclass(frozen=True)
class Origin:
    """A config file's folder, and the values of the `.env` in it. Validation takes this as its context."""

    folder: Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)


def without_nulls(value: object) -> object:
    return {k: v for k, v in value.items() if v is not None} if isinstance(value, Mapping) else value


def _stripped(value: object) -> object:
    return value.strip() if isinstance(value, str) else value


def blank_as_none(value: object) -> object:
    return None if _stripped(value) == "" else _stripped(value)


def _boolean_as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


Text = Annotated[str, BeforeValidator(_boolean_as_text)]
Whole = Annotated[int, BeforeValidator(values.whole_number)]
Positive = Annotated[Whole, Field(ge=1)]
Switch = Annotated[bool, BeforeValidator(_stripped)]
Patterns = tuple[Annotated[str, BeforeValidator(_stripped)], ...]
OptionalText = Annotated[str | None, BeforeValidator(blank_as_none)]


class Section(BaseModel):
    """An object in the file. A null value in it stands for the default."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=AliasGenerator(validation_alias=to_camel),
        validate_by_name=True,
        hide_input_in_errors=True,
    )

    @classmethod
    def file_keys(cls) -> dict[str, str]:
        """The attribute name for each key as it is spelled in a file."""
        return {str(info.validation_alias): name for name, info in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: object) -> object:
        return without_nulls(data)


def section_or_switch(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Validate a section, where true means an empty one. A plain union would report each error twice."""
    return False if value is False else validate({} if value is True else value)
