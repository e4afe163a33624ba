from tests.pipeline import load
from tests.reading.layouts import Export
from workers.core.manifest import read_manifest

DRAWS = 60


def test_any_layout_gives_the_true_receipt_or_asks(tmp_path):
    wrong = {}
    asked = 0
    for random_state in range(DRAWS):
        export = Export(random_state)
        summary = read_manifest(load(tmp_path, export.write(tmp_path / f"export {random_state}")))
        if "question" in summary:
            asked += 1
            continue
        truth = export.truth()
        found = {name: summary["receipt"][name] for name in truth}
        if found != truth:
            wrong[random_state] = found
    assert not wrong
    # To ask every time would be never wrong, and no use.
    assert 5 < asked < 0.6 * DRAWS
