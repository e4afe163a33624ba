"""What pretrained VGG16 (Simonyan and Zisserman 2015) sees in an image."""

import io
import os

import numpy as np
import polars as pl
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torchvision.models import vgg

from workers.core import progress
from workers.core.devices import best_device
from workers.core.errors import BadInput
from workers.core.matrices import Array, unit_rows
from workers.core.parallel import spans

REPOSITORY = "timm/vgg16.tv_in1k"
FILE = "model.safetensors"
WEIGHTS_VARIABLE = "LOOKALIKE_VGG16_WEIGHTS"
BATCH = 16
# After pool4, conv5_2 and pool5: textures and parts say as much about a photo's subject as the last layer does.
TAPS = (23, 27, 30)


def look_at(jpegs: list[bytes], size: int) -> pl.Series:
    network = pretrained_vgg16()
    features = np.empty((len(jpegs), 512 * len(TAPS)), np.float32)
    for span in spans(len(jpegs), BATCH):
        features[span] = _features(network, jpegs[span], size)
        progress.report(span.stop / len(jpegs))
    return pl.Series(features)


def pretrained_vgg16() -> torch.nn.Module:
    network = vgg.make_layers(vgg.cfgs["D"])
    try:
        weights = load_file(os.environ.get(WEIGHTS_VARIABLE) or hf_hub_download(REPOSITORY, FILE))
        network.load_state_dict(
            {k.removeprefix("features."): v for k, v in weights.items() if k.startswith("features.")}
        )
    except Exception as error:  # The hub, its HTTP client, safetensors and torch each raise their own.
        raise BadInput(
            f"Images need the VGG16 weights, which could not be loaded ({type(error).__name__}). Let this machine "
            f"reach huggingface.co, or download https://huggingface.co/{REPOSITORY}/resolve/main/{FILE} "
            f"and set {WEIGHTS_VARIABLE} to its path."
        ) from None
    return network.eval().to(best_device(), memory_format=torch.channels_last)


@torch.inference_mode()
def _features(network: torch.nn.Module, jpegs: list[bytes], size: int) -> Array:
    pixels = np.stack([np.asarray(Image.open(io.BytesIO(jpeg)).resize((size, size))) for jpeg in jpegs])
    # ImageNet's channel means and deviations, which the weights expect.
    scaled = (pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    maps = torch.from_numpy(scaled).float().to(best_device()).permute(0, 3, 1, 2)
    taps = []
    for number, layer in enumerate(network.children()):
        maps = layer(maps)  # (images, channels, side, side)
        if number in TAPS:
            taps.append(unit_rows(maps.mean(dim=(2, 3)).cpu().numpy()))
    return np.hstack(taps)
