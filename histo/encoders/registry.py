"""The encoders known by name. Any other timm name works too."""

from dataclasses import dataclass, field
from typing import Any, Literal

Colour = tuple[float, float, float]
IMAGENET_MEAN: Colour = (0.485, 0.456, 0.406)
IMAGENET_STD: Colour = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class EncoderSpec:
    """How to build an encoder, where its weights are, and what it expects."""

    architecture: str
    """A timm architecture, or `transformers` for a model that only that library builds."""
    repository: str
    """On Hugging Face."""
    arguments: dict[str, Any] = field(default_factory=dict)
    swiglu: bool = False
    mean: Colour = IMAGENET_MEAN
    std: Colour = IMAGENET_STD
    input_px: int = 224
    resize_px: int | None = None
    """Tiles are scaled to this before the centre `input_px` are cut out."""
    pooling: Literal["model", "class_and_mean"] = "model"
    pathology: bool = False
    checksum: str | None = None
    """Of the published weights, so that a local copy of them counts as the same encoder."""


_VIT = {"img_size": 224, "init_values": 1e-5}
_GIANT = {**_VIT, "embed_dim": 1536, "num_heads": 24, "mlp_ratio": 5.33334}

ENCODERS = {
    "resnet34": EncoderSpec("resnet34", "timm/resnet34.tv_in1k", checksum="0bb82595a564"),
    "resnet50": EncoderSpec("resnet50", "timm/resnet50.tv_in1k", checksum="5d061a3c593d"),
    "dinov2-small": EncoderSpec(
        "vit_small_patch14_dinov2",
        "timm/vit_small_patch14_dinov2.lvd142m",
        {"img_size": 224},
        checksum="04d27f3400d0",
    ),
    "uni": EncoderSpec("vit_large_patch16_224", "MahmoodLab/UNI", _VIT, pathology=True),
    "uni2-h": EncoderSpec(
        "vit_giant_patch14_224",
        "MahmoodLab/UNI2-h",
        {**_GIANT, "depth": 24, "no_embed_class": True, "reg_tokens": 8},
        swiglu=True,
        pathology=True,
    ),
    "virchow2": EncoderSpec(
        "vit_huge_patch14_224",
        "paige-ai/Virchow2",
        {**_VIT, "mlp_ratio": 5.3375, "reg_tokens": 4, "global_pool": ""},
        swiglu=True,
        pooling="class_and_mean",
        pathology=True,
    ),
    "h-optimus-0": EncoderSpec(
        "vit_giant_patch14_reg4_dinov2",
        "bioptimus/H-optimus-0",
        _VIT,
        mean=(0.707223, 0.578729, 0.703617),
        std=(0.211883, 0.230117, 0.177517),
        pathology=True,
    ),
    "prov-gigapath": EncoderSpec(
        "vit_giant_patch14_dinov2",
        "prov-gigapath/prov-gigapath",
        {**_GIANT, "patch_size": 16, "depth": 40},
        resize_px=256,
        pathology=True,
    ),
    "phikon-v2": EncoderSpec("transformers", "owkin/phikon-v2", pathology=True),
}


def canonical_name(name: str) -> str:
    """The registry's name for an encoder given in any letter case or by its repository."""
    wanted = name.removeprefix("hf-hub:").removeprefix("hf_hub:").lower()
    for known, spec in ENCODERS.items():
        repository = spec.repository.lower()
        if wanted in (known, repository, repository.partition("/")[2]):
            return known
    return name
