import pytest

from crimpwatch_trainer.reading.formats import blocks


@pytest.fixture(params=["short", "long"])
def either_way(request, monkeypatch):
    """The second way takes a small file as a long one is taken: a head, and then several blocks."""
    if request.param == "long":
        monkeypatch.setattr(blocks, "HEAD_BYTES", 3000)
        monkeypatch.setattr(blocks, "BLOCK_BYTES", 3000)
        monkeypatch.setattr(blocks, "_MORE_LINES", 5)
