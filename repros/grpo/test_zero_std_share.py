"""GRPO logs `frac_reward_zero_std` as 0 when it scales rewards by the batch, or uses GDPO.

The docs call it the share of samples whose prompt got equal rewards, and so teaches nothing. It is
taken from the deviation that scales the advantages, which is then that of the whole batch.
"""

from trl_compat.kit import Violates, repro
from trl_compat.kit.oracles import online
from trl_compat.kit.oracles.declaring import Documented


@repro(
    "grpo-zero-std-share",
    report="https://github.com/huggingface/trl/blob/v1.9.0/trl/trainer/grpo_trainer.py#L2708",
    trainer="grpo",
    needs=[Documented("scale_rewards", "batch")],
    not_in=dict.fromkeys(("zero3", "fsdp"), "The oracle reads whole weights at each step."),
    signature=Violates("it logs frac_reward_zero_std as defined"),
    control={"scale_rewards": "group"},
    only_with=["scale_rewards", "multi_objective_aggregation"],
)
def test_logs_the_share_of_equal_groups(tiny, scale_rewards="batch"):
    run = online.run(tiny, rules=online.RULES["sometimes-equal"], scale_rewards=scale_rewards)

    run.same_logs("frac_reward_zero_std")
