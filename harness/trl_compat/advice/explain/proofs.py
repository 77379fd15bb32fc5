"""How much a log must show before a bug is named.

A signature tells a bug from the other failures of its repro. Among all that can go wrong in a
user's job, some signatures say too little, and some say enough even without their frames. A bug
that is not listed here needs its frames. It needs its versions too if its signature names no frame
and trl is not on the stack.
The patterns are also given to the report's script, so they keep to what JavaScript can read.
"""

from __future__ import annotations

#: Messages that ordinary mistakes do not give. One line of them is enough.
TELLING = (
    r"Accelerator\.__init__\(\) got an unexpected keyword argument "
    r"'(dispatch_batches|use_seedable_sampler)'",
    r"'(is_mlu_available|is_torch_mlu_available|top_k_top_p_filtering|EncoderDecoderCache"
    r"|HybridCache|MODEL_FOR_VISION_2_SEQ_MAPPING_NAMES|PyExtensionType|warnings_issued"
    r"|optimizer_cls_and_kwargs)'",
    r"'(transformers\.modeling_layers|torch\.distributed\.checkpoint\.hf_storage)'",
    r"'AdamW' object has no attribute 'train'",
    r"'generator' object has no attribute 'generate'",
    r"'OnlineDPO(Trainer|Config)' object has no attribute",
    r"\b(DPO|KTO|ORPO|CPO|Reward|GRPO|OnlineDPO)Trainer\.(log|compute_loss|training_step"
    r"|get_batch_samples|_get_train_sampler|_maybe_log_save_evaluate)\(\)",
    r"Numpy is not available",
)

#: Bugs whose error an ordinary mistake raises too, through the same frames. They need versions.
COMMON = frozenset({
    "dpo-ddp-lora-reentrant", "dpo-num-proc-hang", "import-dropped-floor", "map-processor-hang",
    "map-torch-hang", "online-dpo-ddp-reentrant", "reward-ddp-reentrant", "sft-chat-ids-dict",
    "sft-iterable-dataset", "sft-peft-task-type", "dpo-processor-special-tokens",
    "hub-kernels-offline", "dpo-best-metric", "sft-ragged-labels", "grpo-lora-no-gradient",
    "online-dpo-lora-no-gradient", "sft-messages-unrecognised",
})  # fmt: skip

#: What the message of a bug must also match.
ALSO_SAYS = {
    # A metric that DPO never had is a mistake on any release.
    "dpo-best-metric": r"set to 'eval_(rewards/|logps/|logits/|entropy|mean_token_accuracy)",
    "dpo-get-batch-samples": r"'(generator|\w*Iter\w*)' object|get_batch_samples\(\) takes",
    # From torch 2.6, the same words begin the message of `resume-weights-only-default`.
    "resume-random-state": r"^(?![\s\S]*In PyTorch 2\.6)",
    # `SFTTrainer.__init__()` refusing the same argument is a change of trl's API.
    "trainer-tokenizer-argument": r"\bTrainer\.__init__",
}

#: Further places that its frames must pass through. A place that ends in a slash is a folder.
ALSO_AT = {
    "dpo-wandb-pickle": ("evaluation_loop",),
    "import-dropped-floor": ("trl/",),
    # Loading a model from a .bin file raises the same, and has another cure.
    "resume-torch-load-refused": ("transformers/trainer.py",),
    "sft-peft-task-type": ("trl/trainer/sft_trainer.py",),
    "trainer-tokenizer-argument": ("trl/",),
}
