"""The `options` of `torch.compile`."""

from collections.abc import Mapping
from typing import NamedTuple

import tilery as tl


class Settings(NamedTuple):
    fallback: bool
    freeze: bool
    options: dict[str, object]  # Tilery's own.


def settings_from(given: Mapping[str, object]) -> Settings:
    options = dict(given)
    fallback, freeze = options.pop("fallback", True), options.pop("freeze", False)
    if not isinstance(fallback, bool) or not isinstance(freeze, bool):
        raise tl.Error(f"the options fallback and freeze are True or False, not {fallback!r} and {freeze!r}")
    try:
        with tl.options(**options):
            return Settings(fallback, freeze, options)
    except tl.Error as error:
        raise tl.Error(f"{error.cause}. The back end also has the options fallback and freeze") from None
