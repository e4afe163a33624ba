"""Who will do something within so many days. Each model is a module named as below, with `fit_and_predict`."""

MODELS = {"gbdt": "Boosted trees", "wide_deep": "Wide & Deep", "gru_wide_deep": "Wide & Deep with a GRU"}
AUTO = "auto"
TITLES = {AUTO: "Automatic", **MODELS}
