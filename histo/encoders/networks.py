"""Build an encoder as a torch module that takes uint8 tiles."""

import difflib
import json
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from histo.encoders.registry import ENCODERS, EncoderSpec, canonical_name
from histo.encoders.weights import hub_file, local_weights
from labels.core.errors import InputError, UsageError


class TileNetwork(nn.Module):
    """A backbone with its own resizing, normalisation and pooling.

    Takes (n, height, width, 3) RGB from 0 to 255 and gives (n, `width`) features.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, backbone: Any, spec: EncoderSpec) -> None:
        super().__init__()
        self.backbone = backbone
        self.spec = spec
        for name, colour in (("mean", spec.mean), ("std", spec.std)):
            self.register_buffer(name, 255 * torch.tensor(colour).view(3, 1, 1), persistent=False)

    @property
    def width(self) -> int:
        """The length of a tile's feature vector."""
        if self.spec.architecture == "transformers":
            return int(self.backbone.config.hidden_size)
        return int(self.backbone.head_hidden_size) * (1 if self.spec.pooling == "model" else 2)

    def forward(self, tiles: Tensor) -> Tensor:
        """Embed a batch."""
        images = self._resized(tiles.permute(0, 3, 1, 2).float())
        output = self.backbone((images - self.mean) / self.std)
        if self.spec.architecture == "transformers":
            output = output.last_hidden_state[:, 0]
        elif self.spec.pooling == "class_and_mean":
            patches = output[:, self.backbone.num_prefix_tokens :]
            output = torch.cat([output[:, 0], patches.mean(dim=1)], dim=1)
        features: Tensor = output
        return features

    def _resized(self, images: Tensor) -> Tensor:
        side = self.spec.resize_px or self.spec.input_px
        if images.shape[-1] == side == self.spec.input_px:
            return images
        images = nn.functional.interpolate(images, (side, side), mode="bicubic", antialias=True)
        start = (side - self.spec.input_px) // 2
        centre = slice(start, start + self.spec.input_px)
        return images[:, :, centre, centre].clamp(0, 255)


def build_network(name: str, weights: str | Path | None = None, *, pretrained: bool = True) -> TileNetwork:
    """Build a registry or timm encoder, with its published weights, local ones, or random ones."""
    spec = find_spec(name)
    file = None
    if weights is not None:
        file = local_weights(Path(weights))
    elif pretrained:
        if not spec.repository:
            raise UsageError(f"timm has no published weights for {name}. Give some with --weights.")
        file = hub_file(spec.repository)
    if spec.architecture == "transformers":
        return TileNetwork(_transformers_model(spec, file, weights is None), spec).eval()
    swiglu = {"mlp_layer": timm.layers.SwiGLUPacked, "act_layer": nn.SiLU} if spec.swiglu else {}
    backbone = timm.create_model(spec.architecture, **{**spec.arguments, **swiglu, "num_classes": 0})
    if file is not None:
        _load_weights(backbone, file, name)
    return TileNetwork(backbone, spec).eval()


def find_spec(name: str) -> EncoderSpec:
    """The registry's entry, or one made from what timm or the model's repository says."""
    if spec := ENCODERS.get(canonical_name(name)):
        return spec
    if name.startswith("hf-hub:"):
        repository = name.removeprefix("hf-hub:")
        config = json.loads(hub_file(repository, ("config.json",)).read_bytes())
        if not timm.is_model(config.get("architecture", "")):
            raise UsageError(f"{repository} is not a timm model.")
        arguments = dict(config.get("model_args", {}))
        if "global_pool" in config:
            arguments.setdefault("global_pool", config["global_pool"])
        # Only the architecture may be configured: these would load a file of the config's choice.
        arguments = {k: v for k, v in arguments.items() if not k.startswith(("pretrained", "check"))}
        settings = config.get("pretrained_cfg", config)
        return _timm_spec(config["architecture"], repository, settings, arguments)
    try:
        known = timm.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        close = difflib.get_close_matches(name, [*ENCODERS, *timm.list_pretrained()], n=1)
        raise UsageError(
            f"There is no encoder {name}{f' (did you mean {close[0]}?)' if close else ''}. "
            f"Give one of {', '.join(ENCODERS)}, a timm name, or a trained extractor's folder."
        ) from None
    assert known is not None
    return _timm_spec(name, known.hf_hub_id or "", known.to_dict(), {})


def _timm_spec(
    architecture: str, repository: str, settings: dict[str, Any], arguments: dict[str, Any]
) -> EncoderSpec:
    side = settings["input_size"][-1] if settings.get("fixed_input_size") else 224
    mean, std = tuple(settings["mean"]), tuple(settings["std"])
    side = arguments.get("img_size", side)
    return EncoderSpec(architecture, repository, arguments, mean=mean, std=std, input_px=side)


def _load_weights(backbone: Any, file: Path, name: str) -> None:
    """Load every tensor but the classifier's: a partial match would embed noise in silence."""
    try:
        state = timm.models.load_state_dict(str(file), weights_only=True)
        if isinstance(backbone, timm.models.VisionTransformer):
            state = timm.models.vision_transformer.checkpoint_filter_fn(state, backbone)
        missing, unexpected = backbone.load_state_dict(state, strict=False)
    except Exception as error:  # a file of the wrong kind fails in many ways
        raise _wrong_weights(file, name, str(error).partition("\n")[0]) from None
    classifier = backbone.pretrained_cfg.get("classifier") or ()
    unexpected = [key for key in unexpected if not key.startswith(classifier)]
    if missing or unexpected:
        raise _wrong_weights(file, name, f"{len(missing)} missing, {len(unexpected)} left over")


def _wrong_weights(file: Path, name: str, detail: str) -> InputError:
    return InputError(
        file,
        problem=f"these are not weights for {name} ({detail})",
        fix="Give that model's safetensors or state-dict file, or name the --encoder they are for.",
    )


def _transformers_model(spec: EncoderSpec, file: Path | None, from_hub: bool) -> Any:
    try:
        import transformers
    except ImportError:
        raise UsageError(f"{spec.repository} needs transformers: pip install transformers") from None
    if file is None:
        config = transformers.Dinov2Config(
            hidden_size=1024, num_hidden_layers=24, num_attention_heads=16, patch_size=16
        )
        return transformers.Dinov2Model(config)
    if from_hub:
        hub_file(spec.repository, ("config.json",))
    try:
        model, report = transformers.AutoModel.from_pretrained(
            file.parent, local_files_only=True, trust_remote_code=False, output_loading_info=True
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise _wrong_weights(file, spec.repository, str(error).splitlines()[0]) from None
    if report["missing_keys"]:
        raise _wrong_weights(file, spec.repository, f"{len(report['missing_keys'])} missing")
    return model
