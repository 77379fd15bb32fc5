"""Under ZeRO-3, LoRA crashes with `modules_to_save`, as RewardTrainer has for its score head.

DeepSpeed keeps a function for the backward pass on each module that has none yet. peft's wrapper
answers with that of the module inside it, which counts its gradients somewhere else.
"""

from trl_compat.kit import Package, Raises, Versions, repro


@repro(
    "zero3-saved-modules",
    report="https://github.com/deepspeedai/DeepSpeed/blob/v0.19.2/deepspeed/runtime/zero/parameter_offload.py",
    trainer="reward",
    needs=[Package("peft"), Versions("peft>=0.14", lacks="peft's wrapper forwards nothing yet")],
    strikes_in=["zero3"],
    signature=Raises(AttributeError, "no attribute 'ds_grads_remaining'"),
    control={"lora": False},
)
def test_trains(tiny, lora=True):
    tiny.train(tiny.trainer(**({"peft_config": tiny.lora()} if lora else {})))
