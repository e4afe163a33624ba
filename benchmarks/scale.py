"""Time and memory of load, build and expand as whole processes, beside a notebook that is handed its vectors.

usage: python benchmarks/scale.py TABLES SEED HOME

The universe is named after the folder above TABLES, and is loaded and built unless HOME has it already. The notebook
maps the build's vectors, trains 100 XGBoost trees on 6,000 of them, scores everyone and writes the top 5%.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MANAGE = [sys.executable, str(Path(__file__).resolve().parent.parent / "manage.py")]
NOTEBOOK = """
import sys, numpy, xgboost
vectors = numpy.load(sys.argv[1], mmap_mode="r")
settings = dict(objective="binary:logistic", max_depth=4, eta=0.08, subsample=0.7, colsample_bytree=0.3, max_bin=32)
trees = xgboost.train(settings, xgboost.DMatrix(vectors[:6000], numpy.arange(6000) % 6 == 0), 100)
numpy.savetxt(sys.argv[2], numpy.argsort(-trees.inplace_predict(vectors))[: len(vectors) // 20], "%d")
"""


def measure(title, command, repeats=1):
    runs = []
    for _ in range(repeats):
        started = time.perf_counter()
        _, status, used = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert not status, title
        runs.append((time.perf_counter() - started, used.ru_maxrss / 2**20))
    print("| {} | {:.1f} s | {:.1f} GiB |".format(title, *min(runs)), flush=True)


def main(tables, seed, out):
    name = tables.parent.name
    code = f"print(*(u.build.folder.path for u in Universe.objects.filter(name={name!r}).exclude(build=None)))"

    def built():
        return subprocess.check_output([*MANAGE, "shell", "-v", "0", "-c", code], text=True).strip()

    print("| | Time | Largest process |\n|---|---|---|")
    if not built():
        measure("load", [*MANAGE, "load", name, tables])
        measure("build", [*MANAGE, "build", name])
    measure("notebook", [sys.executable, "-c", NOTEBOOK, f"{built()}/vectors.npy", out], 3)
    for method in ("cosine", "blend"):
        measure(method, [*MANAGE, "expand", name, seed, "--size", "5%", "--method", method, "--out", out], 3)


if __name__ == "__main__":
    os.environ["LOOKALIKE_HOME"] = sys.argv[3]
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), sys.argv[2], f"{scratch}/out.csv")
