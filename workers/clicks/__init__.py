"""Click models. Each is a module named as below, with a class `Model`."""

from dataclasses import dataclass

MODELS = {
    "lr": "Logistic regression",
    "gbdt": "Boosted trees",
    "dnn": "DNN",
    "wide_deep": "Wide & Deep",
    "deepfm": "DeepFM",
    "dcn": "DCN",
    "pnn": "PNN",
    "din": "DIN",
    "dien": "DIEN",
    "bst": "BST",
    "dsin": "DSIN",
}
AUTO = "auto"
AUTO_MEMBERS = ("gbdt", "dcn", "din")
# The automatic ranker also has this model, which counts only for users with no history.
NEWCOMERS = "newcomers"
MEMBER_TITLES = {**MODELS, NEWCOMERS: "Trees for newcomers"}
TITLES = {AUTO: "Automatic", **MODELS}
NEGATIVES = {"all": "All", "random": "A random share", "seen": "Only those above a request's last click"}
# The candidates of a request whose features are logged: those that are likely to be shown.
LOGGED = 30


@dataclass(frozen=True)
class Training:
    negatives: str = "all"
    negative_share: float = 0.3
    triangle: float = 0.0
    processes: int = 1
    # Where several machines meet, as host:port, and how many they are.
    rendezvous: str = ""
    machines: int = 1
