"""The base class of a section whose paths and variables are filled in later, from its own file's folder."""

from typing import Any

from pydantic import PrivateAttr

from gateway.config.section import Origin, Section


class Located(Section):
    _origin: Origin = PrivateAttr(default=Origin())

    @property
    def origin(self) -> Origin:
        return self._origin

    def model_post_init(self, context: Any, /) -> None:
        if isinstance(context, Origin):
            self._origin = context
