"""What any trainer must do under DeepSpeed and FSDP, with all its weights trained and with LoRA.

`trains`, `uneven`, `ranks` and `accumulation` run in those modes too.
"""

from pathlib import Path

from trl_compat.kit import PLAIN_SGD, SHARDED_ONLY, Option, Package, contract, engines, invariants

#: fp32 sums in another order.
NOISE = 1e-4
LORA = {**SHARDED_ONLY, "needs": [Package("peft"), Option("peft_config")], "lora": True}
PAIRS = ("sft", "dpo", "reward")
WITH_LOOP = ("sft", "dpo", "kto", "reward", "grpo")


def adapter(tiny, lora):
    return {"peft_config": tiny.lora()} if lora else {}


@contract("sharded-lora-update", trainers=PAIRS, **LORA)
def test_update(tiny, lora=True):
    """With LoRA, the ranks give the update of one process with the same global batch."""

    def update():
        rows = tiny.dataset(8)
        options = {"train_dataset": rows, "per_device_train_batch_size": 8 // tiny.ranks.count}
        return tiny.update(tiny.train(tiny.trainer(**options, **adapter(tiny, lora), **PLAIN_SGD)))

    alone = tiny.ranks.alone(update)

    invariants.close("ranks give the same update", update(), alone, NOISE)


@contract("sharded-reference", trainers=["dpo", "kto"], **SHARDED_ONLY)
@contract("sharded-lora-reference", trainers=["dpo", "kto"], **LORA)
def test_reference(tiny, lora=False):
    """The reference stays frozen, and gives the log-probabilities that it gives in one process."""

    def rewards():
        # One row, so that it does not matter how the rows are split.
        rows = tiny.dataset(tiny.rows(1) * 8)
        options = adapter(tiny, lora) or {"ref_model": tiny.model(seed=1)}
        trainer = tiny.trainer(train_dataset=rows, max_steps=3, **options, **PLAIN_SGD)
        if lora:
            return tiny.logged(tiny.train(trainer), "rewards/chosen")
        before = tiny.weights(tiny.reference(trainer))
        tiny.train(trainer)
        after = tiny.weights(tiny.reference(trainer))
        invariants.close("frozen models keep their weights", after, before, 0)
        return tiny.logged(trainer, "rewards/chosen")

    alone = tiny.ranks.alone(rewards)

    # A reward is beta times the policy's log-probability less the reference's.
    invariants.close("the reference gives the same log-probabilities", rewards(), alone, 1e-3)


@contract("sharded-saves", trainers=WITH_LOOP, **SHARDED_ONLY)
@contract("sharded-lora-saves", trainers=WITH_LOOP, **LORA)
def test_saves(tiny, lora=False):
    """The saved model is whole, and loads without the engine."""
    trainer = tiny.train(tiny.trainer(**adapter(tiny, lora), **PLAIN_SGD))
    trained = tiny.weights(tiny.policy(trainer))

    trainer.save_model(str(tiny.folder / "final"))

    loaded = tiny.weights(tiny.load(trainer, tiny.folder / "final"))
    invariants.close("the saved model has the trained weights", loaded, trained, 1e-6)


@contract("sharded-checkpoint", trainers=WITH_LOOP, **SHARDED_ONLY)
@contract("sharded-lora-checkpoint", trainers=WITH_LOOP, **LORA)
def test_resumes(tiny, lora=False):
    """A run resumed from a sharded checkpoint ends with the weights of the unbroken run."""

    def trainer(**options):
        # Momentum, so that the optimizer's state matters.
        options |= {**PLAIN_SGD, "optim": "adamw_torch", "learning_rate": 0.01}
        # One row, since `resume` covers their order.
        rows = tiny.dataset(tiny.rows(1) * 16)
        return tiny.trainer(train_dataset=rows, **adapter(tiny, lora), **options)

    unbroken = tiny.train(trainer(save_strategy="steps", save_steps=1))
    should = tiny.update(unbroken)
    resumed = trainer()

    resumed.train(resume_from_checkpoint=str(Path(unbroken.args.output_dir, "checkpoint-1")))

    invariants.close("a resumed run ends with the same weights", tiny.update(resumed), should, 1e-5)


@contract("sharded-generates", trainers=["grpo", "rloo", "online-dpo"], **SHARDED_ONLY)
@contract("sharded-lora-generates", trainers=["grpo", "rloo", "online-dpo"], **LORA)
def test_generates(tiny, lora=False):
    """It samples with whole weights and trains, though one rank may finish before another."""
    import torch

    trainer = tiny.trainer(max_new_tokens=24, **adapter(tiny, lora), **PLAIN_SGD)

    tiny.train(trainer)

    engines.forget_zero3()
    first = tiny.fed(trainer)[0]
    alone = tiny.model().model(input_ids=torch.tensor([first.ids]))[0]
    invariants.close("a sharded model computes what a whole one does", first.hidden, alone, NOISE)
