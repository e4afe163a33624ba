from types import SimpleNamespace

import pytest

from audiences.core.disk import is_disk_full


@pytest.mark.parametrize(
    ("failure", "free_bytes", "is_full"),
    [
        ("[Errno 28] No space left on device", 10**9, True),
        ("[Errno 122] Disk quota exceeded", 10**9, True),
        ("database or disk is full", 10**9, True),
        ("OSError: 4096 requested and 512 written", 10**9, True),
        ("disk I/O error", 1000, True),
        ("disk I/O error", 10**9, False),
    ],
)
def test_a_full_disk_shows_in_the_message_or_in_the_room_left(failure, free_bytes, is_full, tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=free_bytes))
    assert is_disk_full(failure, tmp_path) == is_full
