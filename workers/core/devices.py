import torch


def best_device() -> torch.device:
    """A GPU where there is one. CUDA_VISIBLE_DEVICES="" hides it."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")
