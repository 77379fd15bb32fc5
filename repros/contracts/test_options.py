"""Any trainer works with the options that people turn on."""

import os

from trl_compat.kit import ALL, ALL_OFFLINE, PLAIN_SGD, Option, Package, contract, invariants, since
from trl_compat.kit.exemptions import EXEMPT

NOISE = 1e-5


@contract("lora", trainers=ALL, needs=[Package("peft"), Option("peft_config")])
def test_lora(tiny):
    """With LoRA it trains the adapter alone, and the adapter loads back."""
    trainer = tiny.trainer(peft_config=tiny.lora(), weight_decay=0.1)
    policy = tiny.policy(trainer)
    adapter = ("lora_", "modules_to_save")
    base = tiny.weights(policy, without=adapter)

    tiny.train(trainer)

    now = tiny.weights(policy, without=adapter)
    invariants.close("LoRA leaves the base weights", now, base, 0)
    if tiny.ranks.mine == 0:
        policy.save_pretrained(str(tiny.folder / "adapter"))
    saved = tiny.outputs(tiny.load(trainer, tiny.folder / "adapter"))
    invariants.close("a saved model gives the same outputs", saved, tiny.outputs(policy), NOISE)


@contract(
    "gradient-checkpointing",
    trainers=ALL,
    exempt=EXEMPT["gradient checkpointing"],
    needs_of=since("this option", rloo="0.22"),
)
def test_gradient_checkpointing(tiny):
    """Gradient checkpointing, as it comes by default, gives the same update."""
    trainer = tiny.train(tiny.trainer(gradient_checkpointing=True, **PLAIN_SGD))

    on = tiny.policy(trainer).is_gradient_checkpointing
    invariants.equal("gradient checkpointing is on", on, True)
    same_update(tiny, "gradient checkpointing changes nothing", trainer)


@contract(
    "lora-checkpointing",
    trainers=ALL,
    exempt=EXEMPT["gradient checkpointing"],
    needs=[Package("peft"), Option("peft_config")],
    needs_of=since("this option", rloo="0.22"),
)
def test_lora_with_gradient_checkpointing(tiny):
    """With LoRA too, gradient checkpointing gives the same update."""
    with_it, without = (
        tiny.train(tiny.trainer(peft_config=tiny.lora(), gradient_checkpointing=on, **PLAIN_SGD))
        for on in (True, False)
    )

    on = tiny.policy(with_it).is_gradient_checkpointing
    invariants.equal("gradient checkpointing is on", on, True)
    updates = tiny.update(with_it), tiny.update(without)
    invariants.close("gradient checkpointing changes nothing", *updates, NOISE)


@contract(
    "loader-workers",
    trainers=ALL,
    exempt=EXEMPT["loader workers"],
    needs_of=since("this option", rloo="0.22"),
)
def test_loader_workers(tiny):
    """Loading batches in a worker process gives the same update."""
    same_update(tiny, "loader workers change nothing", with_workers(tiny, dataloader_num_workers=1))


@contract(
    "num-proc",
    trainers=ALL_OFFLINE,
    exempt=EXEMPT["preparing data"],
    needs=[Option("dataset_num_proc")],
    needs_of=since("preparing the data in the trainer", reward="0.12"),
)
def test_dataset_num_proc(tiny):
    """Preparing the data in several processes gives the same update."""
    same_update(tiny, "dataset_num_proc changes nothing", with_workers(tiny, dataset_num_proc=2))


def with_workers(tiny, **option):
    forks = []
    os.register_at_fork(before=lambda: forks.append(1))
    trainer = tiny.train(tiny.trainer(**option, **PLAIN_SGD))
    invariants.equal("worker processes are started", any(tiny.ranks.gather(forks)), True)
    return trainer


def same_update(tiny, invariant, with_it):
    without = tiny.train(tiny.trainer(**PLAIN_SGD))
    invariants.close(invariant, tiny.update(with_it), tiny.update(without), NOISE)


@contract("precision", trainers=ALL)
def test_mixed_precision(tiny):
    """It trains in bf16, and on CUDA also in fp16 and with fused AdamW."""
    import torch

    def in_fp16():
        # The first steps overflow, and are skipped while the loss scale comes down.
        options = {"fp16": True, "optim": "adamw_torch_fused", "max_steps": 12}
        tiny.train(tiny.trainer(**options))

    if tiny.device == "cuda":
        tiny.ranks.alone(in_fp16)  # accelerate holds one precision for the life of a process.
    trainer = tiny.trainer(bf16=True)
    types = set()
    projection = next(m for name, m in trainer.model.named_modules() if name.endswith("q_proj"))
    projection.register_forward_hook(lambda _module, _inputs, output: types.add(output.dtype))

    tiny.train(trainer)

    in_bf16 = torch.bfloat16 in types
    invariants.holds("bf16 computes in bf16", in_bf16, expected=torch.bfloat16, observed=types)


@contract("packing", trainers=["sft"])
def test_packing(tiny):
    """With packing it trains on sequences that hold several rows."""
    trainer = tiny.trainer(packing=True, max_length=32, train_dataset=tiny.dataset(32))

    tiny.train(trainer)

    longest, rows = max(len(row.ids) for row in tiny.fed(trainer)), tiny.rows(32)
    longest_row = max(len(row["text"].split()) for row in rows) + 2
    packed = longest > longest_row
    invariants.holds("packing joins rows", packed, expected=f"> {longest_row}", observed=longest)


@contract(
    "streaming",
    trainers=ALL,
    exempt=EXEMPT["streaming"],
    needs_of=since(
        "streaming",
        sft="0.10",
        dpo="0.14",
        kto="1.5",
        reward="0.24",
        online_dpo="0.12",
        xpo="0.12",
        nash_md="0.12",
        rloo="1.10",
        grpo="1.10",
    ),
)
def test_streaming(tiny):
    """It trains on a dataset that can only be iterated."""
    # Otherwise rank 0 reads all the batches and joins them, which needs tensors of one length.
    each_rank_reads = {"dispatch_batches": False}
    if tiny.takes("accelerator_config"):
        each_rank_reads = {"accelerator_config": each_rank_reads}
    stream = tiny.dataset(8 * tiny.ranks.count).to_iterable_dataset()

    tiny.train(tiny.trainer(train_dataset=stream, **each_rank_reads))


@contract(
    "streaming-by-default",
    trainers=["sft", "dpo", "reward"],
    needs_of=since("streaming", sft="0.10", dpo="0.14", reward="0.24"),
    not_in={"single": "`streaming` covers one process."},
    thorough=True,
)
def test_streaming_with_no_option(tiny):
    """Several ranks train on a stream of rows that differ in length, with no option set for it."""
    stream = tiny.dataset(8 * tiny.ranks.count).to_iterable_dataset()

    tiny.train(tiny.trainer(train_dataset=stream))


@contract("wandb", trainers=ALL, needs=[Package("wandb")])
def test_wandb(tiny):
    """It logs its loss to an offline wandb run."""
    import wandb

    tiny.train(tiny.trainer(report_to=["wandb"], disable_tqdm=False))

    if tiny.ranks.mine == 0:
        invariants.equal("wandb has a run", wandb.run is not None, True)
        logged = [name for name in dict(wandb.run.summary) if name.startswith("train/loss")]
        invariants.holds("wandb gets the loss", logged, expected="train/loss", observed="no loss")
