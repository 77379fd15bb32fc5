"""What to write in place of a name or a parameter that a release has dropped, or does not yet have.

The tests hold every row to the records on both sides of its release.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from trl_compat.releases.api.history import Api, Versions
from trl_compat.releases.api.stack import WORKING


@dataclass(frozen=True)
class Replacement:
    #: The class or function whose parameter `old` is. Empty if `old` is a dotted name itself.
    owner: str
    old: str
    #: The release from which `old` no longer works, as `package version`. Empty if it still does.
    went: str
    #: The parameter or the dotted name that takes its place, if one does.
    new: str = ""
    #: Needed unless renaming `old` to `new` is all that there is to do.
    advice: str = ""

    @property
    def text(self) -> str:
        if self.advice:
            return self.advice
        module, _, name = self.new.rpartition(".")
        return f"Write `from {module} import {name}`." if module else f"Write {self.new}."


_REMOVE = "Remove it."
_ARGUMENTS = "transformers.TrainingArguments"
_LOAD = "transformers.PreTrainedModel.from_pretrained"
_LONG_PROMPTS = "Remove it, and shorten or drop long prompts in the dataset yourself."
_QUANTIZE = "Write quantization_config=BitsAndBytesConfig({}=True)."
_DATALOADER = "Write dataloader_config=DataLoaderConfiguration({}=...)."

REPLACEMENTS = (
    Replacement("trl.SFTTrainer", "tokenizer", "trl 0.16.0", "processing_class"),
    Replacement("trl.DPOTrainer", "tokenizer", "trl 0.16.0", "processing_class"),
    Replacement("trl.KTOTrainer", "tokenizer", "trl 0.14.0", "processing_class"),
    Replacement("trl.CPOTrainer", "tokenizer", "trl 0.14.0", "processing_class"),
    Replacement("trl.ORPOTrainer", "tokenizer", "trl 0.15.0", "processing_class"),
    Replacement("trl.RewardTrainer", "tokenizer", "trl 0.15.0", "processing_class"),
    Replacement("trl.BCOTrainer", "tokenizer", "trl 0.13.0", "processing_class"),
    Replacement("trl.OnlineDPOTrainer", "tokenizer", "trl 0.14.0", "processing_class"),
    Replacement("trl.RLOOTrainer", "tokenizer", "trl 0.14.0", "processing_class"),
    Replacement("trl.PPOTrainer", "tokenizer", "trl 0.15.0", "processing_class"),
    Replacement("trl.PPOTrainer", "config", "trl 0.15.0", "args"),
    Replacement("trl.PPOTrainer", "policy", "trl 0.15.0", "model"),
    Replacement("trl.PPOTrainer", "ref_policy", "trl 0.15.0", "ref_model"),
    Replacement("trl.PPOTrainer", "dataset", "trl 0.12.0", "train_dataset"),
    Replacement("trl.PPOConfig", "ppo_epochs", "trl 0.12.0", "num_ppo_epochs"),
    Replacement("trl.PPOConfig", "init_kl_coef", "trl 0.12.0", "kl_coef"),
    Replacement("trl.PPOConfig", "log_with", "trl 0.12.0", "report_to"),
    Replacement(
        "",
        "trl.PPOTrainer.step",
        "trl 0.12.0",
        "trl.PPOTrainer.train",
        "PPOTrainer was rewritten: give it reward_model and value_model and call train(), "
        "or stay on trl 0.11.",
    ),
    Replacement("", "trl.PPOv2Trainer", "trl 0.13.0", "trl.PPOTrainer"),
    Replacement("", "trl.PPOv2Config", "trl 0.13.0", "trl.PPOConfig"),
    Replacement("trl.RLOOTrainer", "config", "trl 0.25.0", "args"),
    Replacement("trl.RLOOTrainer", "policy", "trl 0.25.0", "model"),
    Replacement("trl.RLOOTrainer", "reward_model", "trl 0.25.0", "reward_funcs"),
    Replacement("trl.RLOOConfig", "rloo_k", "trl 0.25.0", "num_generations"),
    Replacement("trl.RLOOConfig", "kl_coef", "trl 0.25.0", "beta"),
    Replacement("trl.RLOOConfig", "response_length", "trl 0.25.0", "max_completion_length"),
    Replacement("trl.OnlineDPOTrainer", "reward_model", "trl 0.25.0", "reward_funcs"),
    Replacement("trl.SFTConfig", "max_seq_length", "trl 0.20.0", "max_length"),
    Replacement("trl.SFTConfig", "use_liger", "trl 0.18.0", "use_liger_kernel"),
    Replacement("trl.SFTConfig", "dataset_batch_size", "trl 0.15.0", advice=_REMOVE),
    Replacement("trl.SFTConfig", "num_of_sequences", "trl 0.15.0", advice=_REMOVE),
    Replacement("trl.SFTConfig", "chars_per_token", "trl 0.15.0", advice=_REMOVE),
    Replacement("trl.DPOConfig", "max_prompt_length", "trl 0.29.0", advice=_LONG_PROMPTS),
    Replacement("trl.GRPOConfig", "max_prompt_length", "trl 0.26.0", advice=_LONG_PROMPTS),
    Replacement("trl.RLOOConfig", "max_prompt_length", "trl 0.27.0", advice=_LONG_PROMPTS),
    Replacement("trl.KTOConfig", "max_prompt_length", "trl 0.27.0", advice=_LONG_PROMPTS),
    Replacement("trl.ORPOConfig", "max_prompt_length", "trl 0.28.0", advice=_LONG_PROMPTS),
    Replacement("trl.CPOConfig", "max_prompt_length", "trl 0.28.0", advice=_LONG_PROMPTS),
    Replacement("trl.DPOConfig", "max_target_length", "trl 0.14.0", "max_completion_length"),
    Replacement(
        "trl.DPOConfig",
        "max_completion_length",
        "trl 0.29.0",
        "max_length",
        "Remove it. max_length bounds the prompt and the completion together.",
    ),
    Replacement(
        "trl.DPOConfig",
        "rpo_alpha",
        "trl 0.29.0",
        "loss_weights",
        "Add 'sft' to loss_type, and give its weight in loss_weights.",
    ),
    Replacement(
        "trl.DPOConfig",
        "ref_model_init_kwargs",
        "trl 0.29.0",
        advice="Load the reference model yourself, and pass it as ref_model.",
    ),
    Replacement("trl.DPOConfig", "use_liger_loss", "trl 0.28.0", "use_liger_kernel"),
    Replacement("trl.GRPOConfig", "use_liger_loss", "trl 0.28.0", "use_liger_kernel"),
    Replacement(
        "trl.GRPOConfig",
        "vllm_guided_decoding_regex",
        "trl 0.28.0",
        "vllm_structured_outputs_regex",
    ),
    Replacement(
        "trl.GRPOConfig",
        "vllm_device",
        "trl 0.16.0",
        advice="Remove it, and choose the GPUs of `trl vllm-serve` with CUDA_VISIBLE_DEVICES.",
    ),
    Replacement("trl.ModelConfig", "torch_dtype", "trl 0.27.0", "dtype"),
    Replacement(
        "trl.ScriptArguments",
        "gradient_checkpointing_use_reentrant",
        "trl 0.27.0",
        advice="Set use_reentrant in the config's gradient_checkpointing_kwargs.",
    ),
    Replacement(
        "",
        "trl.DataCollatorForCompletionOnlyLM",
        "trl 0.20.0",
        advice="Give SFTTrainer rows of `prompt` and `completion`, or set "
        "assistant_only_loss=True if the chat template marks the assistant's turns. Without "
        "either, it trains on the prompts too.",
    ),
    Replacement(
        "",
        "trl.trainer.ConstantLengthDataset",
        "trl 0.20.0",
        advice="Set packing=True in SFTConfig.",
    ),
    Replacement(
        "",
        "trl.setup_chat_format",
        "trl 0.26.0",
        "trl.clone_chat_template",
        "Use clone_chat_template, or set chat_template_path in SFTConfig.",
    ),
    Replacement(
        "",
        "trl.pack_examples",
        "trl 0.20.0",
        "trl.pack_dataset",
        "Call trl.pack_dataset on the whole dataset.",
    ),
    Replacement("", "trl.set_seed", "trl 0.14.0", "transformers.set_seed"),
    Replacement("", "trl.SFTScriptArguments", "trl 0.13.0", "trl.ScriptArguments"),
    Replacement("", "trl.DPOScriptArguments", "trl 0.13.0", "trl.ScriptArguments"),
    Replacement("transformers.Trainer", "tokenizer", "transformers 5.0.0", "processing_class"),
    Replacement(
        "transformers.Seq2SeqTrainer", "tokenizer", "transformers 5.0.0", "processing_class"
    ),
    Replacement(
        "",
        "transformers.Trainer.tokenizer",
        "transformers 5.0.0",
        "transformers.Trainer.processing_class",
        "Write processing_class.",
    ),
    Replacement(_ARGUMENTS, "evaluation_strategy", "transformers 4.51.0", "eval_strategy"),
    Replacement(
        _ARGUMENTS,
        "dispatch_batches",
        "transformers 4.51.0",
        "accelerator_config",
        "Write accelerator_config={'dispatch_batches': ...}.",
    ),
    Replacement(
        _ARGUMENTS,
        "split_batches",
        "transformers 4.51.0",
        "accelerator_config",
        "Write accelerator_config={'split_batches': ...}.",
    ),
    Replacement(_ARGUMENTS, "overwrite_output_dir", "transformers 5.0.0", advice=_REMOVE),
    Replacement(
        _ARGUMENTS,
        "save_safetensors",
        "transformers 5.0.0",
        advice="Remove it. Models are always saved as safetensors.",
    ),
    Replacement(_ARGUMENTS, "no_cuda", "transformers 5.0.0", "use_cpu"),
    Replacement(_ARGUMENTS, "use_mps_device", "transformers 5.0.0", advice=_REMOVE),
    Replacement(
        _ARGUMENTS, "per_gpu_train_batch_size", "transformers 5.0.0", "per_device_train_batch_size"
    ),
    Replacement(
        _ARGUMENTS, "per_gpu_eval_batch_size", "transformers 5.0.0", "per_device_eval_batch_size"
    ),
    Replacement(_ARGUMENTS, "push_to_hub_token", "transformers 5.0.0", "hub_token"),
    Replacement(_ARGUMENTS, "push_to_hub_model_id", "transformers 5.0.0", "hub_model_id"),
    Replacement(_ARGUMENTS, "adafactor", "transformers 5.0.0", "optim", "Write optim='adafactor'."),
    Replacement(
        _ARGUMENTS,
        "include_tokens_per_second",
        "transformers 5.0.0",
        "include_num_input_tokens_seen",
    ),
    Replacement(
        _ARGUMENTS,
        "include_inputs_for_metrics",
        "transformers 5.0.0",
        "include_for_metrics",
        "Write include_for_metrics=['inputs'].",
    ),
    Replacement(
        _ARGUMENTS,
        "logging_dir",
        "transformers 5.0.0",
        advice="Set the environment variable TENSORBOARD_LOGGING_DIR.",
    ),
    Replacement(
        _ARGUMENTS,
        "group_by_length",
        "transformers 5.2.0",
        "train_sampling_strategy",
        "Write train_sampling_strategy='group_by_length'.",
    ),
    Replacement(
        _ARGUMENTS,
        "warmup_ratio",
        "transformers 5.15.0",
        "warmup_steps",
        "Give the ratio to warmup_steps, which takes a number below 1.",
    ),
    Replacement(
        _LOAD,
        "load_in_4bit",
        "transformers 5.0.0",
        "quantization_config",
        _QUANTIZE.format("load_in_4bit"),
    ),
    Replacement(
        _LOAD,
        "load_in_8bit",
        "transformers 5.0.0",
        "quantization_config",
        _QUANTIZE.format("load_in_8bit"),
    ),
    Replacement(_LOAD, "torch_dtype", "", "dtype"),
    Replacement(_LOAD, "use_auth_token", "transformers 5.0.0", "token"),
    Replacement(
        _LOAD,
        "use_flash_attention_2",
        "transformers 4.53.0",
        "attn_implementation",
        "Write attn_implementation='flash_attention_2'.",
    ),
    Replacement(
        "",
        "transformers.AdamW",
        "transformers 4.50.0",
        advice="Use torch.optim.AdamW, whose defaults differ: give weight_decay=0.0 and eps=1e-6.",
    ),
    Replacement(
        "",
        "transformers.deepspeed",
        "transformers 4.46.0",
        "transformers.integrations.deepspeed",
        "Import from transformers.integrations.deepspeed.",
    ),
    Replacement(
        "",
        "transformers.AutoModelForVision2Seq",
        "transformers 5.0.0",
        "transformers.AutoModelForImageTextToText",
    ),
    Replacement(
        "",
        "peft.prepare_model_for_int8_training",
        "peft 0.10.0",
        "peft.prepare_model_for_kbit_training",
    ),
    Replacement("accelerate.Accelerator", "logging_dir", "accelerate 0.20.0", "project_dir"),
    *(
        Replacement(
            "accelerate.Accelerator",
            old,
            "accelerate 1.0.0",
            "dataloader_config",
            _DATALOADER.format(old),
        )
        for old in ("dispatch_batches", "even_batches", "use_seedable_sampler")
    ),
    Replacement(
        "",
        "datasets.load_metric",
        "datasets 3.0.0",
        advice="Use evaluate.load, from the package evaluate.",
    ),
    Replacement("datasets.load_dataset", "use_auth_token", "datasets 3.0.0", "token"),
    Replacement(
        "datasets.load_dataset",
        "ignore_verifications",
        "datasets 3.0.0",
        "verification_mode",
        "Write verification_mode='no_checks'.",
    ),
    Replacement(
        "datasets.load_dataset",
        "trust_remote_code",
        "datasets 4.0.0",
        advice="Remove it. A dataset that needs a loading script no longer loads.",
    ),
)


def rows_for(api: Api, versions: Versions, name: str) -> list[Replacement]:
    """The rows about the parameters of `name`, or of a class that it inherits from."""
    stack = api.on({**api.newest(), **versions})
    if name.endswith(".from_pretrained"):
        return [row for row in REPLACEMENTS if row.owner == name]
    owners = dict.fromkeys(_short(one) for one in (name, *stack.lineage(name)))
    return [row for owner in owners for row in REPLACEMENTS if _short(row.owner) == owner]


def replacement(api: Api, versions: Versions, name: str, parameter: str = "") -> str:
    """A sentence on what to write on these versions, or nothing if none is known.

    A package that `versions` lacks is taken at its newest release.
    """
    versions = {**api.newest(), **versions}
    if parameter:
        return _of_parameter(api, versions, name, parameter)
    stack, short = api.on(versions), _short(name)
    owner = name.rpartition(".")[0]
    classes = {_short(one) for one in stack.lineage(owner) if ":" in one}
    for row in (row for row in REPLACEMENTS if not row.owner):
        row_owner = _short(row.old.rpartition(".")[0])
        is_same = _short(row.old) == short and (row_owner in classes or row_owner.islower())
        if is_same or name.startswith(f"{row.old}."):
            if not row.new or stack.state(row.new) in WORKING:
                return row.text
            if not classes and (moved := _import_of(api, versions, _short(row.new))):
                return moved
    if classes:
        return _of_parameter(api, versions, owner, short)
    # Another package's `commands` or `utils` has only the name in common.
    is_one_word = short.islower() and short.isalpha()
    return _import_of(api, versions, short, f"{name.partition('.')[0]}." if is_one_word else "")


def _import_of(api: Api, versions: Versions, short: str, within: str = "") -> str:
    homes = [home for home in api.names_for(short, versions) if home.startswith(within)]
    return f"Write `from {homes[0].rpartition('.')[0]} import {short}`." if homes else ""


def _of_parameter(api: Api, versions: Versions, name: str, parameter: str) -> str:
    stack = api.on(versions)
    rows = rows_for(api, versions, name)
    for row in rows:
        if row.old == parameter and (not row.new or stack.state(name, row.new) in WORKING):
            return row.text
    for row in rows:
        if row.new == parameter and not row.advice and stack.state(name, row.old) in WORKING:
            return f"Write {row.old}."
    if name.endswith("Trainer") and name.startswith("trl."):
        config = f"{name.removesuffix('Trainer')}Config"
        if stack.state(config, parameter) == "present":
            return f"Give it to {_short(config)}, and not to the trainer."
        for row in rows_for(api, versions, config):
            if row.old == parameter and stack.state(config, row.new or parameter) in WORKING:
                return (
                    f"Give it to {_short(config)} as {row.new or parameter}."
                    if not row.advice
                    else row.text
                )
            if row.old == parameter and not row.new:
                return row.text
    if name.endswith("Config") and name.startswith("trl."):
        trainer = f"{name.removesuffix('Config')}Trainer"
        if stack.state(trainer, parameter) in WORKING:
            return f"Give it to {_short(trainer)}, and not to the config."
    return ""


def _short(name: str) -> str:
    return re.split("[.:]", name)[-1]
