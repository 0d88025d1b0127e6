"""Finding, naming, fingerprinting and safely writing files."""

import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labels.core.errors import InputError, UsageError

if TYPE_CHECKING:
    import pandas as pd

type PathLike = str | os.PathLike[str]
type Source = "PathLike | pd.DataFrame"
type Sources = "Source | Sequence[Source] | None"

TABLE_SUFFIXES = (".tsv", ".csv", ".txt", ".xlsx")
_BROKEN_LINK = "a broken link"
_HASHED_WHOLE = 64 << 20
_SAMPLE_COUNT, _SAMPLE_BYTES = 32, 1 << 16


def as_list(sources: Any) -> list[Any]:
    """None, one thing or several things, as a list."""
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def expand(sources: Sources, suffixes: Iterable[str] = TABLE_SUFFIXES) -> list[Any]:
    """Each file once; a folder gives the files below it that have one of the suffixes, `.gz` or not.

    DataFrames pass through.
    """
    suffixes = tuple(suffixes)
    found: dict[object, Any] = {}
    for source in as_list(sources):
        if not isinstance(source, str | os.PathLike):
            found[id(source)] = _frame(source)
            continue
        path = Path(source)
        if not path.exists():
            raise InputError(path, problem="there is no such file or folder", fix="Check the path.")
        files = _files_below(path, suffixes) if path.is_dir() else [path]
        if not files:
            raise InputError(
                path,
                problem=f"the folder has no file ending in {', '.join(suffixes)}",
                fix="Name the files themselves, or another folder.",
            )
        for file in files:
            found.setdefault(file.resolve(), file)
    return list(found.values())


def _frame(source: Any) -> "pd.DataFrame":
    import pandas as pd

    if not isinstance(source, pd.DataFrame):
        raise UsageError(
            f"An input is of the type {type(source).__name__}.\nGive a path, a DataFrame, or a list of those."
        )
    return source


def _files_below(folder: Path, suffixes: tuple[str, ...] = ("",)) -> list[Path]:
    files = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        # Hidden files and the lock files of an open spreadsheet are never data.
        visible = [name for name in names if not name.startswith((".", "~$"))]
        files += [
            Path(parent, name) for name in visible if name.lower().removesuffix(".gz").endswith(suffixes)
        ]
    return sorted(files)


def safe_name(text: str) -> str:
    """An id as one harmless file name. Ids that need changing get a hash, so that no two collide."""
    plain = re.sub(r"[^A-Za-z0-9._-]|^[.-]|\.$", "_", text)[:150]
    return text if text and plain == text else f"{plain}~{digest(text)[:10]}"


def digest(value: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def fingerprint(source: Source) -> str:
    """A hash of a file, a folder or a DataFrame.

    A file over 64 MiB is known by its size, its time of change and samples of its bytes.
    """
    if not isinstance(source, str | os.PathLike):
        return digest(_frame(source).to_csv())
    path = Path(source)
    if path.is_dir():
        return digest({str(file.relative_to(path)): fingerprint(file) for file in _files_below(path)})
    if not path.exists():
        return _BROKEN_LINK
    status = path.stat()
    with path.open("rb") as file:
        if status.st_size <= _HASHED_WHOLE:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
        sampled = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns}".encode())
        for offset in range(0, status.st_size, status.st_size // _SAMPLE_COUNT):
            file.seek(offset)
            sampled.update(file.read(_SAMPLE_BYTES))
    return sampled.hexdigest()[:32]


def signature(path: Path) -> str:
    """A hash of the names, sizes and times of change of a file or a folder's files. Nothing is read."""
    files = _files_below(path) if path.is_dir() else [path]
    return digest(
        [
            (file.name, file.stat().st_size, file.stat().st_mtime_ns) if file.exists() else _BROKEN_LINK
            for file in files
        ]
    )


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}.{path.name}.partial")
    try:
        yield partial
        publish(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def publish(finished: Path, path: Path) -> None:
    """Move a finished file into place, once its bytes are on the disk."""
    with finished.open("rb+") as file:
        os.fsync(file.fileno())
    finished.replace(path)


def write_json(path: Path, value: Any) -> None:
    """Write strict JSON atomically: NumPy values become plain ones, and NaN becomes null."""
    loose = json.dumps(value, default=lambda item: item.tolist() if hasattr(item, "tolist") else str(item))
    strict = json.loads(loose, parse_constant=lambda _: None)
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(strict, indent=2) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(
            path,
            problem=f"the file is damaged ({error})",
            fix="Restore it, or run the command that made it again.",
        ) from error
