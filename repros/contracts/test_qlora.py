"""LoRA on a real 4-bit base trains, saves and resumes, and DPO's reference is that base."""

import math
from pathlib import Path

from trl_compat.kit import PLAIN_SGD, contract, invariants, quantised

QLORA = {"trainers": ["sft", "dpo", "kto", "reward", "grpo"], "needs": quantised.NEEDS}
ADAPTER = ("lora_", "modules_to_save")


def qlora(tiny, **options):
    return tiny.trainer(model=quantised.model(tiny), peft_config=tiny.lora(), **options)


@contract("qlora", **QLORA)
def test_trains_the_adapter(tiny):
    """It trains the adapter and nothing else, and the saved adapter loads back."""
    trainer = qlora(tiny, weight_decay=0.1)
    policy = tiny.policy(trainer)
    packed, rest = quantised.stored_bytes(policy), tiny.weights(policy, without=ADAPTER)

    tiny.train(trainer)

    same = packed and quantised.stored_bytes(policy) == packed
    invariants.holds("the 4-bit weights stay", same, expected="the same bytes", observed="others")
    invariants.close("LoRA leaves the base weights", tiny.weights(policy, without=ADAPTER), rest, 0)
    trainer.save_model(str(tiny.folder / "final"))
    loaded = type(policy).from_pretrained(quantised.model(tiny), str(tiny.folder / "final"))
    saved, trained = tiny.weights(loaded), tiny.weights(policy)
    invariants.close("the saved model has the trained weights", saved, trained, 1e-9)


@contract("qlora-checkpoint", **QLORA)
def test_resumes(tiny):
    """A run resumed from a checkpoint ends as the unbroken run does."""
    # One row, since `resume` covers their order.
    options = {"train_dataset": tiny.dataset(tiny.rows(1) * 16), "max_steps": 3}
    unbroken = tiny.train(qlora(tiny, save_strategy="steps", save_steps=1, **options))
    resumed = qlora(tiny, **options)

    resumed.train(resume_from_checkpoint=str(Path(unbroken.args.output_dir, "checkpoint-1")))

    ends, should = tiny.update(resumed), tiny.update(unbroken)
    invariants.close("a resumed run ends with the same weights", ends, should, 1e-5)


@contract("qlora-reference", trainers=["dpo"], needs=quantised.NEEDS)
def test_reference(tiny):
    """DPO's reference is the 4-bit base: it starts as the policy, and does not move with it."""
    rows = tiny.dataset(tiny.rows(1) * 8)
    trainer = tiny.train(qlora(tiny, train_dataset=rows, max_steps=3, beta=1.0, **PLAIN_SGD))

    invariants.close("the first DPO loss is ln 2", tiny.losses(trainer)[0], math.log(2), 2e-4)
    policy, rewards = (tiny.logged(trainer, f"{name}/chosen") for name in ("logps", "rewards"))
    moved = [logp - policy[0] for logp in policy]
    # Log-probabilities are logged to four decimals, or kept in bf16 with the adapter.
    invariants.close("the reference gives the same log-probabilities", rewards, moved, 1e-2)
