"""Any trainer evaluates, with each loss in common use."""

import math

from trl_compat.kit import ALL, contract, invariants, since
from trl_compat.kit.exemptions import EXEMPT


@contract(
    "evaluates",
    trainers=ALL,
    exempt=EXEMPT["evaluation"],
    needs_of=since("evaluation", rloo="0.22"),
)
@contract("evaluates-hinge", trainers=["dpo", "cpo"], loss_type="hinge")
@contract("evaluates-ipo", trainers=["dpo", "cpo", "online-dpo"], loss_type="ipo")
@contract(
    "evaluates-robust", trainers=["dpo"], needs_of=since("this loss", dpo="0.9"), loss_type="robust"
)
@contract(
    "evaluates-simpo", trainers=["cpo"], needs_of=since("this loss", cpo="0.9.6"), loss_type="simpo"
)
@contract(
    "evaluates-dft", trainers=["sft"], needs_of=since("this loss", sft="0.23"), loss_type="dft"
)
@contract(
    "evaluates-apo",
    trainers=["kto"],
    needs_of=since("this loss", kto="0.11"),
    loss_type="apo_zero_unpaired",
)
@contract(
    "evaluates-dr-grpo",
    trainers=["grpo"],
    needs_of=since("this loss", grpo="0.17"),
    loss_type="dr_grpo",
)
def test_evaluates(tiny, **loss):
    """It evaluates before training and during it, changes no weights, and the ranks agree."""
    # Five rows, so that the last batch does not divide.
    trainer = tiny.trainer(
        eval_dataset=tiny.dataset(5), eval_strategy="steps", eval_steps=2, **loss
    )

    before = trainer.evaluate()["eval_loss"]
    invariants.equal("evaluation changes no weights", float(tiny.update(trainer).norm()), 0)
    tiny.train(trainer)

    losses = [before, *tiny.logged(trainer, "eval_loss")]
    invariants.equal("it evaluates during training", len(losses), 2)
    finite = all(map(math.isfinite, losses))
    invariants.holds("the evaluation loss is finite", finite, expected="numbers", observed=losses)
    for others in tiny.ranks.gather(losses):
        invariants.equal("the ranks agree on the evaluation loss", others, losses)
