"""Under FSDP2, a trainer with LoRA crashes as it generates.

peft's `generate` calls the model inside the adapter's wrapper, so FSDP2 does not gather the weights
that the wrapper holds, such as the embeddings.
"""

from trl_compat.kit import Package, Raises, Versions, engines, repro


@repro(
    "fsdp2-lora-generation",
    report="https://github.com/huggingface/transformers/blob/v5.0.0/src/transformers/trainer.py",
    trainer="grpo",
    also=("online-dpo",),
    needs=[Package("peft"), Versions(engines.RUNS_FSDP2, lacks="this stack runs FSDP1")],
    strikes_in=["fsdp"],
    beside="torch==2.7.1",
    signature=Raises(RuntimeError, "aten.embedding.default: got mixed torch.Tensor and DTensor"),
    control={"lora": False},
)
def test_trains(tiny, lora=True):
    tiny.train(tiny.trainer(beta=0.0, **({"peft_config": tiny.lora()} if lora else {})))
