"""Under FSDP2, PPO crashes as it generates.

It shards a wrapper that holds the policy and the value model, and then calls the policy alone. So
nothing gathers the weights that are outside its layers, such as the embeddings.
"""

from trl_compat.kit import NoControl, Raises, Versions, engines, repro


@repro(
    "ppo-fsdp2-generation",
    report="https://github.com/huggingface/trl/blob/v1.12.0/trl/experimental/ppo/ppo_trainer.py",
    trainer="ppo",
    needs=[Versions(engines.RUNS_FSDP2, lacks="this stack runs FSDP1")],
    strikes="trl<1.13",
    strikes_in=["fsdp"],
    signature=Raises(RuntimeError, "got mixed torch.Tensor and DTensor", at="batch_generation"),
    control=NoControl("Any run is struck."),
    no_fix="Its loop calls the parts of the wrapper in several places. Use DeepSpeed.",
)
def test_trains(tiny):
    tiny.train(tiny.trainer(max_steps=1))
