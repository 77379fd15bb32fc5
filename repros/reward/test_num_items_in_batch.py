"""RewardTrainer cannot take a step: its `compute_loss` refuses `num_items_in_batch`.

transformers 4.46 began to pass a count of tokens to `compute_loss` and `training_step`, which most
of trl's trainers override without it. Merely accepting the argument is not enough, since the same
release stopped dividing the gradient by the accumulation steps.
"""

from trl_compat.kit import PLAIN_SGD, NoControl, Raises, repro

IN_TRAINER = "transformers/trainer.py"


@repro(
    "reward-num-items-in-batch",
    report="https://github.com/huggingface/trl/pull/2246",
    trainer="reward",
    also=("dpo", "kto", "orpo", "cpo", "online-dpo", "xpo", "nash-md"),
    signature=Raises(
        TypeError,
        "compute_loss() got an unexpected keyword argument 'num_items_in_batch'",
        at=IN_TRAINER,
    )
    | Raises(TypeError, "training_step() takes 3 positional arguments but 4", at=IN_TRAINER),
    control=NoControl("Every training step makes the call."),
)
def test_trains(tiny):
    sizes = {"per_device_train_batch_size": 2, "gradient_accumulation_steps": 2}
    rows = tiny.dataset(4 * tiny.ranks.count)

    tiny.train(tiny.trainer(train_dataset=rows, max_steps=1, **sizes, **PLAIN_SGD))
