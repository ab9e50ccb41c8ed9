"""Hands keywords, failures, log lines and values to Robot, never as markup."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from robot.api import Failure, logger
from robot.libraries.BuiltIn import BuiltIn
from robot.utils import DotDict  # type: ignore[import-untyped, unused-ignore]

from playhead.client.block import Block
from playhead.project import settings
from playhead.project.secrets import project_secrets
from playhead_analysis.checks.verdicts import Status
from playhead_core.errors import PlayheadError, naming_files
from playhead_core.secrets import Secrets
from playhead_core.words import printable

# Robot shows a failure whose message begins like this as markup.
_MARKUP = "*HTML*"


def keyword[Method: Callable[..., Any]](name: str, tag: str) -> Callable[[Method], Method]:
    def decorate(method: Method) -> Method:
        @wraps(method)
        def in_plain_text(*arguments: Any, **named: Any) -> Any:
            try:
                with naming_files():
                    return method(*arguments, **named)
            except Exception as error:
                # The SDK's own errors can carry a server's words.
                if isinstance(error, AssertionError | PlayheadError) or _MARKUP in str(error):
                    raise Failure(plain(str(error))) from None
                raise

        vars(in_plain_text).update(robot_name=name, robot_tags=[tag])
        return cast(Method, in_plain_text)

    return decorate


def plain(message: str) -> str:
    return printable(f"playhead: {message}" if message.startswith(_MARKUP) else message)


def log(message: str) -> None:
    if message.strip():
        logger.info(printable(message.rstrip()))


def warn_of_bar(what: str) -> None:
    logger.warn(f"{what} is ignored, since the server has no --allow-record.")


def conclude(status: Status, message: str) -> None:
    """Log the message of a pass, and fail the keyword on any other status."""
    if status is not Status.PASS:
        raise AssertionError(message if status is Status.FAIL else f"{status}: {message}")
    log(message)


def variable(name: str) -> Any:
    """Return one of Robot's built-in variables, or None if it is not set."""
    return BuiltIn().get_variable_value(f"${{{name}}}")


def dotted(value: Any) -> Any:
    """Copy a value so that Robot can also reach its keys as `${value.key}`."""
    if isinstance(value, dict):
        return DotDict((key, dotted(each)) for key, each in value.items())
    return [*map(dotted, value)] if isinstance(value, list | tuple) else value


def scrubber_for(in_use: Block | None) -> Secrets:
    """Return a new scrubber for Robot's log, with the patterns of the cassette in use."""
    given = {name: in_use.setup[name] for name in ("secret", "not_secret")} if in_use else {}
    return project_secrets(settings.load(given))
