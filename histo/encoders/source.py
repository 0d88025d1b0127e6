"""Which encoder a name, a weights file or an extractor's folder means. This needs no torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from histo.encoders import extractor_config
from histo.encoders.extractor_config import ExtractorConfig, read_extractor_config
from histo.encoders.registry import ENCODERS, canonical_name
from histo.encoders.weights import checksum, hub_file, local_weights
from labels.core.errors import InputError, UsageError
from labels.core.files import PathLike

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class EncoderSource:
    """All that is needed to build one encoder."""

    identity: str
    """Features are comparable only when this is equal. Local weights add their checksum."""
    name: str
    """A registry or timm name, or an extractor's folder."""
    weights: str | None = None
    extractor: ExtractorConfig | None = None

    @property
    def classes(self) -> list[str]:
        """What an extractor scores each tile for."""
        return self.extractor.classes if self.extractor else []

    def require_known(self) -> None:
        """Raise if timm has no such model. Only a name outside the registry costs its import."""
        if not self.extractor and self.name not in ENCODERS and not self.name.startswith("hf-hub:"):
            from histo.encoders.networks import find_spec

            find_spec(self.name)

    def download(self) -> None:
        """Put published weights in the cache now, for compute nodes that have no network."""
        if not self.extractor and not self.weights:
            from histo.encoders.networks import find_spec

            if repository := find_spec(self.name).repository:
                hub_file(repository)
                if self.name in ENCODERS and ENCODERS[self.name].architecture == "transformers":
                    hub_file(repository, ("config.json",))

    def build(self) -> "nn.Module":
        """The torch module: uint8 tiles in; features out, with an extractor's scores after them."""
        from histo.encoders.extractor import ScoredEmbedding, load_extractor
        from histo.encoders.networks import build_network

        if self.extractor:
            return ScoredEmbedding(load_extractor(Path(self.name))).eval()
        return build_network(self.name, self.weights)


def find_encoder(encoder: PathLike = "resnet34", weights: PathLike | None = None) -> EncoderSource:
    """Resolve `--encoder` and `--weights`."""
    name, path = canonical_name(str(encoder)), Path(encoder)
    is_path = path.exists() or ("/" in name and not name.startswith("hf-hub:"))
    if name not in ENCODERS and is_path:
        return _find_extractor(path, weights)
    if weights is None:
        return EncoderSource(name, name)
    file = local_weights(Path(weights)).absolute()
    found = checksum(file)
    published = name in ENCODERS and found == ENCODERS[name].checksum
    return EncoderSource(name if published else f"{name}@{found}", name, str(file))


def _find_extractor(folder: Path, weights: PathLike | None) -> EncoderSource:
    if not folder.is_dir():
        raise InputError(
            folder,
            problem="this is not the folder of a trained extractor",
            fix="For a weights file, name its architecture with --encoder and give the file with --weights. "
            "For a timm model on Hugging Face, write hf-hub:OWNER/NAME.",
        )
    config = read_extractor_config(folder)
    if weights is not None:
        raise UsageError("A trained extractor has its own weights: leave out --weights.")
    identity = f"extractor@{checksum(folder / extractor_config.WEIGHTS_FILE)}"
    return EncoderSource(identity, str(folder.absolute()), extractor=config)
