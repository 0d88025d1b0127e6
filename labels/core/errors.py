"""Errors that the user can mend. Commands print them without a traceback; bugs keep theirs."""

from functools import partial
from typing import Any


class GenoslideError(Exception):
    """The base of every error that is the user's to mend."""


class UsageError(GenoslideError):
    """Options or inputs that cannot work together. The message says what to do."""


class InputError(GenoslideError):
    """A fault in one input, with its place, its cause and its fix."""

    def __init__(
        self, source: object, *, problem: str, fix: str, line: int | None = None, column: str | None = None
    ) -> None:
        self.source, self.problem, self.fix, self.line, self.column = str(source), problem, fix, line, column
        place = self.source + (f", line {line}" if line else "") + (f", column {column}" if column else "")
        super().__init__(f"{place}: {problem.rstrip('.')}.\n{fix}")

    def __reduce__(self) -> tuple[Any, ...]:
        # Keyword arguments would be lost on the way back from a worker process.
        rebuild = partial(InputError, problem=self.problem, fix=self.fix, line=self.line, column=self.column)
        return rebuild, (self.source,)


def listing(items: Any, most: int = 5) -> str:
    """The first few items for a message: `a, b, c and 4 more`."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
