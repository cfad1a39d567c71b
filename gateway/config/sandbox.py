"""The `sandbox` key, at the top level and in a server's entry."""

from typing import Annotated, Literal, Self

from pydantic import ValidateAs, WrapValidator, model_validator

from gateway.config.located import Located
from gateway.config.section import Patterns, Switch, section_or_switch
from gateway.config.variables import PERSON, mentions_personal, person_variables_in


class SandboxConfig(Located):
    """What a launched server may use beyond the system, its own program and its private folder."""

    read: Patterns = ()
    write: Patterns = ()
    network: Switch = True

    @model_validator(mode="after")
    def _check_paths(self) -> Self:
        paths = (*self.read, *self.write)
        if not all(paths):
            raise ValueError("has an empty path. Remove it.")
        if any(map(mentions_personal, paths)) or not person_variables_in(paths) <= {*PERSON}:
            raise ValueError("has a variable that no path can have. Use ${NAME} or ${person:name}.")
        return self


SandboxSetting = Annotated[
    SandboxConfig | Literal[False] | None,
    ValidateAs(SandboxConfig, lambda section: section),
    WrapValidator(section_or_switch),
]
