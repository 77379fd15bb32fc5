"""What the fixes of crashes do besides stopping the crash. Upstream's own cure may differ."""

import contextlib
from pathlib import Path

import pytest

from trl_compat.kit import PLAIN_SGD, contract, data, invariants

NO_RANKS = {"ddp": "It involves no other rank."}
ONLY_DDP = {"single": "The fix acts only under DDP."}


@contract("fixed-loader-options", trainers=["reward"], not_in=NO_RANKS)
def test_loader_options(tiny):
    """`accelerate-dispatch-batches` passes the loader options on to the accelerator."""
    trainer = tiny.train(tiny.trainer(dispatch_batches=False, split_batches=True))

    assert trainer.accelerator.dispatch_batches is False
    assert trainer.accelerator.split_batches is True


@contract("fixed-top-k-filtering", trainers=["sft"], not_in=NO_RANKS)
def test_top_k_filtering(tiny):
    """The function that `import-top-k-filtering` supplies keeps the likeliest tokens."""
    import torch
    import trl

    logits = torch.tensor([[0.1, 0.5, 0.15, 0.25]]).log()
    for limit in ({"top_k": 2}, {"top_p": 0.7}):
        kept = trl.core.top_k_top_p_filtering(logits, **limit).isfinite()
        assert kept.tolist() == [[False, True, False, True]]


@contract("fixed-mlu-check", trainers=["sft"], not_in=NO_RANKS)
def test_mlu_check(tiny):
    """The function that `import-mlu-check` supplies finds no MLU, and trl can call it."""
    from trl.trainer import utils

    utils.empty_cache()

    assert utils.is_torch_mlu_available() is False


@contract("fixed-loss-scale", trainers=["reward"])
def test_loss_scale(tiny):
    """With `reward-num-items-in-batch`, accumulation changes neither the update nor the loss."""

    def trained(rows, steps):
        sizes = {"per_device_train_batch_size": rows, "gradient_accumulation_steps": steps}
        dataset = tiny.dataset(4 * tiny.ranks.count)
        return tiny.train(tiny.trainer(train_dataset=dataset, max_steps=1, **sizes, **PLAIN_SGD))

    accumulated, whole = trained(2, 2), trained(4, 1)

    for name, of in (("update", tiny.update), ("loss", tiny.losses)):
        invariants.close(f"the {name} keeps its scale", of(accumulated), of(whole), 2e-4)


@contract("fixed-model-card", trainers=["ppo"])
def test_model_card(tiny):
    """With `ppo-ddp-model-card`, the model card is written and not skipped."""
    trainer = tiny.trainer(save_strategy="steps", save_steps=1)

    trainer.train()

    tiny.ranks.wait()
    assert Path(trainer.args.output_dir, "README.md").exists()


@contract("fixed-saving", trainers=["ppo"], not_in=ONLY_DDP)
def test_saving(tiny):
    """`ppo-ddp-save-policy` restores the wrapper after an error, and skips sharded weights."""
    trainer = tiny.trainer()
    wrapper = trainer.model
    trainer.train()

    if tiny.ranks.mine == 0:
        (tiny.folder / "a-file").touch()
        with pytest.raises(NotADirectoryError):
            trainer.save_model(str(tiny.folder / "a-file" / "saved"))
    assert trainer.model is wrapper

    # The fix reads these flags. What upstream's own save does next is not the point.
    # Under DeepSpeed, another fix saves for PPO.
    for flag in ("is_fsdp_enabled", *["is_deepspeed_enabled"] * (tiny.case.trainer != "ppo")):
        setattr(trainer, flag, True)
        with pytest.warns(match="stand down"), contextlib.suppress(AttributeError):
            trainer.save_model()
        setattr(trainer, flag, False)


@contract("fixed-stream-tokens", trainers=["sft"])
def test_stream_tokens(tiny):
    """With `sft-iterable-dataset`, streamed prompts and completions are tokenized as usual."""
    pairs = [{"prompt": row["text"], "completion": " so"} for row in tiny.rows(8)]
    for form in (pairs, map(data.as_chat, pairs)):
        held = tiny.dataset(list(form))
        expected, observed = (
            [row["input_ids"] for row in tiny.trainer(train_dataset=given).train_dataset]
            for given in (held, held.to_iterable_dataset())
        )
        invariants.equal("a stream gives the tokens of a dataset", observed, expected)


@contract("fixed-own-collator", trainers=["sft"])
def test_own_collator(tiny):
    """With `sft-keep-columns`, the user's own collator gets every column."""
    import torch

    seen = set()

    def collate(rows):
        seen.update(*rows)
        ids = torch.tensor([row["input_ids"] for row in rows])
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids), "labels": ids}

    options = {"data_collator": collate, "remove_unused_columns": False}
    tiny.trainer(train_dataset=tiny.reviews(), **options).train()

    assert {"text", "label"} <= seen


@contract("fixed-token-accuracy", trainers=["sft"], not_in=ONLY_DDP)
def test_token_accuracy(tiny):
    """The padding that `sft-ddp-gather-logits` adds does not count in the token accuracy."""
    lengths = [1 + row for row in range(tiny.ranks.count)]
    rows = tiny.dataset([{"text": f"cats are{' very' * length} good"} for length in lengths])

    trainer = tiny.trainer(train_dataset=rows, per_device_train_batch_size=1, max_steps=12)
    tiny.train(trainer)

    if tiny.ranks.mine == 0:
        # Times the number of real tokens after BOS, the accuracy is a whole number.
        correct = tiny.logged(trainer, "mean_token_accuracy")[-1] * sum(3 + n for n in lengths)
        invariants.close("the accuracy leaves out the padding", correct, round(correct) or 1, 1e-4)


@contract("fixed-images", trainers=["dpo"])
def test_images(tiny):
    """With `dpo-processor-order`, DPO trains on the images that it has prepared."""
    trainer = tiny.trainer(
        model=tiny.llava(),
        ref_model=tiny.llava(),
        tokenizer=tiny.llava_processor(),
        train_dataset=tiny.pictured(),
    )

    tiny.train(trainer)

    assert tiny.weights_moved(trainer)


@contract("fixed-earlier-cache", trainers=["dpo"], not_in=ONLY_DDP)
def test_earlier_cache(tiny):
    """`dpo-ddp-precompute-file` shares a file that only rank 0 has from an earlier run."""
    import datasets

    rows = tiny.dataset(4 * tiny.ranks.count)
    for run in range(2):
        # Each rank stands for a node. Only rank 0 keeps its folder for the second run.
        folder = tiny.folder / f"node-{tiny.ranks.mine}-{run if tiny.ranks.mine else 0}"
        if not folder.exists():
            rows.save_to_disk(str(folder))
        on_disk = datasets.load_from_disk(str(folder))

        trainer = tiny.train(tiny.trainer(train_dataset=on_disk, precompute_ref_log_probs=True))

        first, *others = tiny.ranks.gather(trainer.train_dataset.to_dict())
        assert all(other == first for other in others)
