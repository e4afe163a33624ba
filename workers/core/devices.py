"""Which device PyTorch computes on."""

import torch


def best_device() -> torch.device:
    """The GPU if there is one, and otherwise the CPU. Set CUDA_VISIBLE_DEVICES="" to force the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
