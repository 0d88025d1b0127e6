"""Notes and progress bars. Both go to standard error; notes use the `genoslide` logger."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

log = logging.getLogger("genoslide")


def note(message: str) -> None:
    log.info(message)


def warn(message: str) -> None:
    log.warning(message)


def progress(
    items: Iterable[Any] | None = None, *, what: str, total: float | None = None, unit: str = "it"
) -> Any:
    """A tqdm bar that appears only for slow work, and prints rarely into a log file."""
    from tqdm import tqdm

    pause = 0.5 if sys.stderr.isatty() else 15
    return tqdm(items, desc=what, total=total, unit=unit, delay=2 * pause, mininterval=pause, leave=False)
