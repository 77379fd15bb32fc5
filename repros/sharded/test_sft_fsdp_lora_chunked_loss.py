"""Under FSDP2, SFT with LoRA crashes with `loss_type="chunked_nll"`.

From 1.14, accelerate shards the output layer by itself, to be gathered when it is called. That loss
reads its weight without calling it. FSDP1 is spared.
"""

from trl_compat.kit import PLAIN_SGD, Package, Raises, Versions, engines, invariants, repro


@repro(
    "sft-fsdp-lora-chunked-loss",
    report="https://github.com/huggingface/trl/pull/6065",
    trainer="sft",
    needs=[
        Package("peft"),
        Versions("trl>=1.4", lacks="the chunked loss came with trl 1.4"),
        Versions(engines.RUNS_FSDP2, lacks="this stack runs FSDP1"),
    ],
    strikes_in=["fsdp"],
    signature=Raises(RuntimeError, "mixed torch.Tensor and DTensor", at="_chunk"),
    control={"loss": "nll"},
)
def test_gives_the_update_of_the_plain_loss(tiny, loss="chunked_nll"):
    def update(loss):
        trainer = tiny.trainer(loss_type=loss, peft_config=tiny.lora(), **PLAIN_SGD)
        return tiny.update(tiny.train(trainer))

    invariants.close("the chunked loss gives the same update", update(loss), update("nll"), 1e-4)
