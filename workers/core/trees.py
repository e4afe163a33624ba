import xgboost


def tree_device() -> str:
    """With a build of XGBoost that has CUDA. It falls back to the processor by itself where there is no GPU."""
    return "cuda" if xgboost.build_info()["USE_CUDA"] else "cpu"
