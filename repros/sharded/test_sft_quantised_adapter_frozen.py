"""Given a quantised model that has its adapter already, SFTTrainer trains nothing.

It prepares the model for quantised training once more, which freezes every weight. With gradient
checkpointing the run ends as if all were well, and without it the backward pass crashes.
"""

from trl_compat.kit import Violates, quantised, repro


@repro(
    "sft-quantised-adapter-frozen",
    report="huggingface/trl#3926",
    trainer="sft",
    needs=quantised.NEEDS,
    not_in=dict.fromkeys(("zero3", "fsdp"), "These cannot shard an 8-bit model."),
    signature=Violates("the weights move"),
    control={"has_adapter": False},
)
def test_trains_the_adapter(tiny, has_adapter=True):
    import peft
    import transformers

    # The report has 4 bits. On a CPU, trl takes such a model for a sharded one and leaves it alone.
    whole = tiny.model()
    tiny.ranks.wait()
    model = type(whole).from_pretrained(
        whole.name_or_path,
        quantization_config=transformers.BitsAndBytesConfig(load_in_8bit=True),
        device_map={"": tiny.device},
    )
    if has_adapter:
        model.enable_input_require_grads()  # As peft's preparation for such training does.
        parts = {"model": peft.get_peft_model(model, tiny.lora())}
    else:
        parts = {"model": model, "peft_config": tiny.lora()}

    tiny.train(tiny.trainer(**parts, gradient_checkpointing=True))
