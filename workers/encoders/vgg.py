"""Image features from pretrained VGG16 (Simonyan and Zisserman 2015)."""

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
# The layers whose outputs are kept: pool4, conv5_2 and pool5. The textures and parts in the earlier two say as much
# about a photo's subject as the last one does.
FEATURE_LAYERS = (23, 27, 30)
CHANNELS = 512
# By colour channel. The weights expect pixels that are normalised with these.
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def image_features(jpegs: list[bytes], size: int) -> pl.Series:
    """For each image, scaled to a square of `size` pixels, a unit vector from each feature layer, side by side."""
    network = pretrained_vgg16()
    features = np.empty((len(jpegs), CHANNELS * len(FEATURE_LAYERS)), np.float32)
    for span in spans(len(jpegs), BATCH):
        features[span] = _batch_features(network, jpegs[span], size)
        progress.report(span.stop / len(jpegs))
    return pl.Series(features)


def pretrained_vgg16() -> torch.nn.Module:
    """VGG16's convolutional layers. The weights come from the file that WEIGHTS_VARIABLE names, or are downloaded."""
    network = vgg.make_layers(vgg.cfgs["D"])  # "D" is the paper's name for the network of 16 layers.
    try:
        path = os.environ.get(WEIGHTS_VARIABLE) or hf_hub_download(REPOSITORY, FILE)
        weights = {
            name.removeprefix("features."): tensor
            for name, tensor in load_file(path).items()
            if name.startswith("features.")
        }
        network.load_state_dict(weights)
    except Exception as error:  # The hub, its HTTP client, safetensors and torch each raise their own.
        raise BadInput(
            f"Images need the VGG16 weights, which could not be loaded ({type(error).__name__}). Let this machine "
            f"reach huggingface.co, or download https://huggingface.co/{REPOSITORY}/resolve/main/{FILE} "
            f"and set {WEIGHTS_VARIABLE} to its path."
        ) from None
    return network.eval().to(best_device(), memory_format=torch.channels_last)


@torch.inference_mode()
def _batch_features(network: torch.nn.Module, jpegs: list[bytes], size: int) -> Array:
    images = [Image.open(io.BytesIO(jpeg)).resize((size, size)) for jpeg in jpegs]
    pixels = np.stack([np.asarray(image) for image in images])  # (images, side, side, colours)
    normalised = (pixels / 255 - IMAGENET_MEAN) / IMAGENET_STD
    maps = torch.from_numpy(normalised).float().to(best_device()).permute(0, 3, 1, 2)
    features = []
    for number, layer in enumerate(network.children()):
        maps = layer(maps)  # (images, channels, side, side)
        if number in FEATURE_LAYERS:
            channel_means = maps.mean(dim=(2, 3)).cpu().numpy()
            features.append(unit_rows(channel_means))
    return np.hstack(features)
