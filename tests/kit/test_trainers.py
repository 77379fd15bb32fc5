from dataclasses import dataclass

import pytest

from trl_compat.kit.trainers import Api, UnknownOptionError


@dataclass
class Config:
    evaluation_strategy: str = "no"
    max_seq_length: int = 0


class Trainer:
    def __init__(self, config, train_dataset=None, tokenizer=None):
        self.config, self.tokenizer = config, tokenizer


class Moved(Trainer):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)


@pytest.mark.parametrize("trainer", [Trainer, Moved])
def test_each_option_goes_where_this_release_takes_it(trainer):
    options = {"eval_strategy": "steps", "tokenizer": "words"}

    built = Api(trainer, Config).build(options, {"max_length": 8, "eval_strategy": "no"})

    assert (built.config, built.tokenizer) == (Config("steps", 8), "words")


def test_an_option_is_never_dropped_but_a_default_may_be():
    api = Api(Trainer, Config)

    assert api.build({}, {"packing": True}).config == Config()
    with pytest.raises(UnknownOptionError, match="'packing'"):
        api.build({"packing": True}, {})
