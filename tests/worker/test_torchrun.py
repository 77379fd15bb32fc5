import os

from trl_compat.worker import torchrun


def test_an_import_that_asks_for_its_rank_is_noticed():
    with torchrun.noting_reads() as read:
        os.environ.get("HOME")
        assert not read
        assert os.getenv("LOCAL_RANK") is None
        assert "WORLD_SIZE" not in os.environ
    os.environ.get("RANK")

    assert read == {"LOCAL_RANK", "WORLD_SIZE"}
