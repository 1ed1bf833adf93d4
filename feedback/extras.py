"""Libraries that only an extra installs."""

from importlib import import_module
from typing import Any

from feedback.settings import InputError


def import_extra(module: str, extra: str) -> Any:
    """The module. Raises `InputError`, with the command that installs it, if it is missing."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f'{error.name} is not installed; pip install "csi-linksim[{extra}]"') from None
