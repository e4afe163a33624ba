"""What the boosted-tree models share."""

import xgboost


def tree_device() -> str:
    """The device to train on: "cuda" if XGBoost was built with it. Without a GPU, XGBoost falls back to the CPU."""
    return "cuda" if xgboost.build_info()["USE_CUDA"] else "cpu"
