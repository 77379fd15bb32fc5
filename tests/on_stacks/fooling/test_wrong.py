"""Repros of a real failure, each declared wrongly in one way."""

from trl_compat.kit import Raises, repro

REAL = {
    "report": "huggingface/trl#1216",
    "trainer": "sft",
    "strikes": "trl>=0.7.8,<0.16",
    "signature": Raises(IndexError, "out of range in self", at="embedding"),
    "control": {"token": 5},
}


@repro("wrong-nothing", **REAL)
@repro("wrong-range-too-narrow", **{**REAL, "strikes": "trl<0.8"})
def test_a_token_beyond_the_vocabulary(tiny, token=999, label=6):
    import torch

    batch = {"input_ids": torch.tensor([[1, token, 6]]), "labels": torch.tensor([[1, 5, label]])}

    tiny.trainer(data_collator=lambda rows: batch).train()


@repro("wrong-control", **{**REAL, "control": {"token": 998}})
def test_a_control_that_fails_too(tiny, token=999):
    test_a_token_beyond_the_vocabulary(tiny, token)


@repro("wrong-signature", **REAL)
def test_another_failure(tiny, token=999):
    test_a_token_beyond_the_vocabulary(tiny, token=5, label=token)


@repro("wrong-range-too-wide", **REAL)
def test_no_failure(tiny, token=6):
    test_a_token_beyond_the_vocabulary(tiny, token)
