"""A trained extractor: a backbone, an embedding, and a score for each class."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from histo.encoders.extractor_config import CONFIG_FILE, WEIGHTS_FILE, ExtractorConfig, read_extractor_config
from histo.encoders.networks import TileNetwork, build_network
from labels.core.errors import InputError


class Extractor(nn.Module):
    """Takes (n, height, width, 3) RGB from 0 to 255; gives the embedding and a logit a class."""

    def __init__(self, config: ExtractorConfig, network: TileNetwork) -> None:
        """`network` is `build_network(config.backbone, ...)`, with whichever starting weights."""
        super().__init__()
        self.config = config
        self.network = network
        self.embedding = nn.Sequential(nn.Linear(network.width, config.width), nn.ReLU())
        self.classifier = nn.Linear(config.width, len(config.classes))

    def forward(self, tiles: Tensor) -> tuple[Tensor, Tensor]:
        """Embed and score a batch."""
        embedding = self.embedding(self.network(tiles))
        return embedding, self.classifier(embedding)


class ScoredEmbedding(nn.Module):
    """An extractor as an encoder: each row is the embedding, then each class's probability."""

    def __init__(self, extractor: Extractor) -> None:
        super().__init__()
        self.extractor = extractor

    def forward(self, tiles: Tensor) -> Tensor:
        """Embed and score a batch."""
        embedding, logits = self.extractor(tiles)
        return torch.cat([embedding.float(), logits.float().sigmoid()], dim=1)


def save_extractor(extractor: Extractor, folder: Path) -> None:
    """Write the two files that `histo embed --encoder FOLDER` reads into a staged folder."""
    state = {name: tensor.cpu().contiguous() for name, tensor in extractor.state_dict().items()}
    (folder / WEIGHTS_FILE).write_bytes(save(state))
    (folder / CONFIG_FILE).write_text(extractor.config.model_dump_json(indent=2), encoding="utf-8")


def load_extractor(folder: Path) -> Extractor:
    """Read an extractor, ready for inference. Nothing is downloaded and no stored code is run."""
    config = read_extractor_config(folder)
    extractor = Extractor(config, build_network(config.backbone, pretrained=False))
    try:
        extractor.load_state_dict(load_file(folder / WEIGHTS_FILE))
    except (RuntimeError, SafetensorError) as error:
        raise InputError(
            folder / WEIGHTS_FILE,
            problem=f"it does not fit {CONFIG_FILE} ({str(error).splitlines()[0]})",
            fix="Copy the extractor's folder again, whole.",
        ) from None
    return extractor.eval()
