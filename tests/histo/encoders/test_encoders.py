import json
import os
import socket
import subprocess
import sys
import threading

import httpx2
import huggingface_hub
import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from histo.encoders.compiled import compiled_model
from histo.encoders.cpu import OpenVinoBackend
from histo.encoders.cuda import TorchBackend
from histo.encoders.encoder import load_encoder
from histo.encoders.networks import TileNetwork, build_network
from histo.encoders.registry import ENCODERS, EncoderSpec
from histo.encoders.source import find_encoder
from histo.encoders.weights import hub_file
from labels.core.errors import InputError, UsageError
from tests.builders.slides import tiny_encoder, tissue

TILES = np.stack([tissue(224, 224, seed, nuclei=seed / 8) for seed in range(7)])


def cosines(a, b):
    return torch.cosine_similarity(torch.as_tensor(a), torch.as_tensor(b)).numpy()


def by_hand(model, tiles, mean, std):
    images = torch.from_numpy(tiles).permute(0, 3, 1, 2) / 255 - torch.tensor(mean).view(3, 1, 1)
    with torch.no_grad():
        return model.eval()(images / torch.tensor(std).view(3, 1, 1))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    options = tiny_encoder(tmp_path_factory.mktemp("weights"))
    model = timm.create_model(options["encoder"], num_classes=0, checkpoint_path=options["weights"])
    return find_encoder(**options), by_hand(
        model, TILES, model.pretrained_cfg["mean"], model.pretrained_cfg["std"]
    )


@pytest.mark.parametrize(
    ("name", "width", "millions"),
    [
        ("resnet34", 512, 21),
        ("resnet50", 2048, 24),
        ("dinov2-small", 384, 22),
        ("MahmoodLab/UNI", 1024, 303),
        ("uni2-h", 1536, 681),
        ("Virchow2", 2560, 631),
        ("hf-hub:bioptimus/H-optimus-0", 1536, 1135),
        ("prov-gigapath", 1536, 1135),
        ("phikon-v2", 1024, 303),
    ],
)
def test_each_known_encoder_has_its_published_width_and_size(name, width, millions):
    with torch.device("meta"):
        network = build_network(name, pretrained=False)
        output = network(torch.zeros(2, 224, 224, 3, dtype=torch.uint8))
    assert output.shape == (2, width) == (2, network.width)
    assert round(sum(p.numel() for p in network.parameters()) / 1e6) == millions


def test_virchow_pooling_joins_the_class_token_to_the_mean_of_tokens_five_onward():
    model = timm.create_model("test_vit", img_size=224, reg_tokens=4, global_pool="", num_classes=0)
    spec = ENCODERS["virchow2"]
    tokens = by_hand(model, TILES[:2], spec.mean, spec.std)
    expected = torch.cat([tokens[:, 0], tokens[:, 5:].mean(1)], dim=1)
    assert torch.allclose(TileNetwork(model, spec)(torch.from_numpy(TILES[:2])), expected, atol=1e-4)


def test_gigapaths_resize_and_crop_match_torchvision():
    from PIL import Image
    from torchvision import transforms as t

    spec = ENCODERS["prov-gigapath"]
    steps = [t.Resize(256, t.InterpolationMode.BICUBIC), t.CenterCrop(224), t.ToTensor()]
    expected = t.Compose([*steps, t.Normalize(spec.mean, spec.std)])(Image.fromarray(TILES[3]))
    assert (
        TileNetwork(torch.nn.Identity(), spec)(torch.from_numpy(TILES[3:4]))[0] - expected
    ).abs().max() < 0.03


def test_a_transformers_model_gives_its_class_token_from_a_local_folder(tmp_path):
    import transformers

    config = transformers.Dinov2Config(
        hidden_size=32, num_hidden_layers=1, num_attention_heads=2, patch_size=16
    )
    model = transformers.Dinov2Model(config)
    model.save_pretrained(tmp_path)
    expected = by_hand(model, TILES, EncoderSpec.mean, EncoderSpec.std).last_hidden_state[:, 0]
    encoder = load_encoder(find_encoder("phikon-v2", tmp_path), precision="fp32", device="cpu")
    np.testing.assert_allclose(encoder.embed(TILES), expected, atol=1e-3)


def test_openvino_equals_eager_torch_for_any_batch(tiny):
    source, expected = tiny
    encoder = load_encoder(source, precision="fp32", device="cpu")
    np.testing.assert_allclose(encoder.embed(TILES), expected, atol=1e-4, rtol=1e-3)
    assert np.array_equal(encoder.embed(TILES[5:6]), encoder.embed(TILES)[5:6])


@pytest.mark.parametrize(("precision", "least"), [("auto", 0.999), ("int8", 0.98)])
def test_lower_precisions_stay_close(tiny, precision, least):
    source, expected = tiny
    assert cosines(load_encoder(source, precision=precision).embed(TILES), expected).min() > least


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_the_gpu_back_end_on_whichever_device_is_here(tiny, precision, monkeypatch):
    monkeypatch.setattr(TorchBackend, "batch_size", 4)
    source, expected = tiny
    backend = TorchBackend(source.build(), precision, "cuda:0" if torch.cuda.is_available() else "cpu")
    assert cosines(backend.run(TILES), expected).min() > 0.999


def test_the_first_inference_is_made_on_the_loading_thread(tiny, monkeypatch):
    """Two pool threads that make it together can deadlock inside OpenVINO's bindings."""
    threads = []
    monkeypatch.setattr(OpenVinoBackend, "_infer", lambda *_: threads.append(threading.current_thread()))
    load_encoder(tiny[0], device="cpu")
    assert threads == [threading.current_thread()]


def test_a_damaged_cache_is_rebuilt(tiny):
    source, expected = tiny
    compiled_model(source, 224).with_suffix(".bin").write_bytes(b"short")
    assert cosines(load_encoder(source, device="cpu").embed(TILES), expected).min() > 0.999


def test_other_weights_are_another_encoder_and_a_copy_is_the_same(tmp_path):
    first, second = tiny_encoder(tmp_path, 0), tiny_encoder(tmp_path, 1)
    (tmp_path / "model.safetensors").write_bytes(first["weights"].read_bytes())
    assert find_encoder(**first).identity == find_encoder("test_resnet", tmp_path).identity
    assert find_encoder(**first).identity != find_encoder(**second).identity


def test_weights_that_do_not_fit_are_refused(tmp_path):
    state = timm.create_model("test_resnet").state_dict()
    save_file(dict(list(state.items())[:-9]), tmp_path / "part.safetensors")
    save_file({**state, "layer9.weight": torch.zeros(1)}, tmp_path / "more.safetensors")
    (tmp_path / "text.pth").write_text("<html>")
    (tmp_path / "text.safetensors").write_text("<html>")
    torch.save({"state_dict": state, "code": EncoderSpec("a", "b")}, tmp_path / "code.pth")
    torch.save(torch.zeros(3), tmp_path / "tensor.pt")
    for file in tmp_path.iterdir():
        with pytest.raises(InputError, match="not weights for test_resnet"):
            build_network("test_resnet", file)


@pytest.mark.parametrize(
    ("name", "advice"), [("resnet43", "did you mean resnet"), ("resnet18.nonsense", "no encoder")]
)
def test_an_unknown_name_lists_the_choices(name, advice):
    with pytest.raises(UsageError, match=advice):
        build_network(name)


@pytest.mark.parametrize("kind", ["gated", "offline"])
def test_a_gated_or_unreachable_model_says_what_to_do(monkeypatch, kind):
    def refuse(*_):
        if kind == "offline":
            raise huggingface_hub.errors.LocalEntryNotFoundError("no connection")
        response = httpx2.Response(403, request=httpx2.Request("GET", "http://localhost"))
        raise huggingface_hub.errors.GatedRepoError("403", response=response)

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(InputError, match=r"huggingface.co/MahmoodLab/UNI and run `hf auth login`.*--weights"):
        hub_file("MahmoodLab/UNI")


def test_an_endless_wait_for_the_hub_still_gives_a_message(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": str(tmp_path)}
        code = (
            "import time; time.sleep = lambda _: None\n"
            "from histo.encoders.weights import hub_file; hub_file('owner/model')"
        )
        environment = os.environ | hub | {"HF_HUB_ETAG_TIMEOUT": "1500000000", "HF_HUB_OFFLINE": "0"}
        run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert "InputError: owner/model: the model" in run.stderr


def test_a_timm_repository_is_built_from_its_own_config(tmp_path, monkeypatch):
    model = timm.create_model("test_vit", img_size=224, depth=2, num_classes=0)
    save_file(model.state_dict(), tmp_path / "model.safetensors")
    colours = {"mean": [0.7, 0.6, 0.7], "std": [0.2, 0.2, 0.1]}
    config = {
        "architecture": "test_vit",
        "model_args": {"img_size": 224, "depth": 2},
        "pretrained_cfg": colours,
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda _, name: str(tmp_path / name))
    features = build_network("hf-hub:lab/model")(torch.from_numpy(TILES))
    assert torch.allclose(features, by_hand(model, TILES, **colours), atol=1e-4)
