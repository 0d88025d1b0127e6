"""Find an encoder's weights, asking the network only for what is not on this machine."""

import hashlib
from pathlib import Path

from labels.core.errors import InputError

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
OFFLINE = "On a machine without a network, download the weights elsewhere and give them with --weights."
LONGEST_WAIT_SECONDS = 86_400


def checksum(file: Path) -> str:
    """The start of a file's SHA-256, which is the same for a copy on any machine."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:12]


def local_weights(path: Path) -> Path:
    """The weights file that `--weights` names, itself or as a downloaded model's folder."""
    for file in (path, *(path / name for name in WEIGHT_FILES)):
        if file.is_file():
            return file
    raise InputError(
        path,
        problem="there are no weights here",
        fix=f"Give a weights file, or a folder that holds {' or '.join(WEIGHT_FILES)}.",
    )


def hub_file(repository: str, names: tuple[str, ...] = WEIGHT_FILES) -> Path:
    """The first of `names` in a Hugging Face repository, from the cache if it is there."""
    from huggingface_hub import constants, errors, hf_hub_download, try_to_load_from_cache

    for name in names:
        if isinstance(cached := try_to_load_from_cache(repository, name), str):
            return Path(cached)
    # Mirrors set a wait of years to mean "for ever", and the HTTP client overflows on it.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_SECONDS)
    page = f"https://huggingface.co/{repository}"
    for name in names:
        try:
            return Path(hf_hub_download(repository, name))
        except errors.RemoteEntryNotFoundError:
            continue
        except OSError as error:
            raise InputError(
                repository,
                problem=f"the model is gated or cannot be reached ({type(error).__name__})",
                fix=f"If it is gated, ask for access at {page} and run `hf auth login`. {OFFLINE}",
            ) from None
    raise InputError(
        repository,
        problem=f"the model could not be downloaded (no {' or '.join(names)} was found)",
        fix=f"Check {page}; if it is gated, ask for access and run `hf auth login`. {OFFLINE}",
    )
