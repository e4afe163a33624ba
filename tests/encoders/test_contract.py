"""The example encoder in the docstring of `workers.encoders.block` works as it is written."""

import sys
import textwrap
from types import ModuleType

from tests import made_up
from tests.encoders.test_planted import parts_of
from tests.pipeline import load, purity
from workers.core import matrices
from workers.encoders import ENCODERS, Encoder, block
from workers.universe.settings import Settings


def test_the_example_encoder_finds_planted_groups(tmp_path, monkeypatch):
    _, source = block.__doc__.split("factorises that:")
    example = ModuleType("workers.encoders.example")
    vars(example).update(vars(matrices) | vars(block), Settings=Settings)
    exec(textwrap.dedent(source), vars(example))
    monkeypatch.setitem(sys.modules, "workers.encoders.example", example)
    monkeypatch.setitem(ENCODERS, "example", Encoder("Example", needs=("labels",)))

    parts, groups = parts_of(load(tmp_path, labels=made_up.labels()), "example")
    assert purity(parts["svd"], groups) > 0.7
