"""What is known of single options. One that is not here gets a value from its type and default."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

#: What setting an option must do. Any other text is the reason why no effect can be demanded.
UPDATE = "it changes the update"
OUTPUT = "it changes the logs, the batches or the saved files"
NEUTRAL = "it leaves the update unchanged"


@dataclass(frozen=True)
class Known:
    #: The values to try. With none, they come from the field.
    values: tuple[Any, ...] = ()
    effect: str = UPDATE
    #: The options beside which its effect shows. Those that a stack lacks are left out.
    given: Mapping[str, Any] = field(default_factory=dict)
    #: The options without which it is refused.
    requires: Mapping[str, Any] = field(default_factory=dict)
    #: The trainers that it is tried with, if not all that have it.
    only: tuple[str, ...] = ()
    #: It starts processes, which is too slow for each row of pairs.
    slow: bool = False
    needs_gpu: bool = False


#: Patterns for the options that are not tried, with the reason. The first that matches counts.
UNTRIED = {
    r"vllm|^gpu_memory_utilization$": "they need vLLM",
    r"liger|^base_model_attribute_name$": "they need Liger",
    r"hub": "they need the Hub",
    r"paged|continuous_batching": "they need paged attention",
    r"^router_aux_loss_coef$": "they need a mixture of experts",
    r"^is_encoder_decoder$": "they need an encoder-decoder",
    r"^generate_during_eval$|^wandb_": "they need a tracker",
    r"tools?(_|$)|^chat_template_|^assistant_only_loss$": "they need tools or another template",
    r"^(eos|pad)_token$|^padding_value$|^label_pad_token_id$": "they need another tokenizer",
    r"adapter_name$": "they need several adapters",
    r"^prompt_sample_size$|_density_ratio$": "they need an embedding model",
    r"^dataset_(text_field|kwargs)$|^step_separator$": "they need other data",
    r"model_init_kwargs$": "the `model-kwargs` contracts try them",
    r"_path$|^judge$|^exp_name$": "only scripts read them",
    r"^(world_size|num_total_batches|total_episodes|(micro_|local_)?(mini_)?batch_size)$": (
        "the trainer computes them"
    ),
}

#: From the second pass over a batch, the policy is no longer the one that sampled it.
_OFF_POLICY = {"num_iterations": 2, "num_ppo_epochs": 2}
_EVALUATING = {"eval_strategy": "steps", "eval_steps": 1}
_SYNCING = {"sync_ref_model": True, "ref_model_sync_steps": 1, "beta": 0.1}
_ADAPTIVE = {"use_adaptive_entropy": True, "entropy_target": 9.0, "entropy_coef": 0.1}
_TRANSFORMERS = "it is transformers' own, and here only has to work"
_ONLY_PRINTS = "it only changes what is printed"
_OTHER_CONTRACT = "a contract of its own checks its effect"
_SEQ2SEQ = "it applies to an encoder-decoder"

#: Options of TrainingArguments that trl's code meets, and ways to call a trainer.
GENERAL = {
    "gradient_accumulation_steps": Known((2,)),
    "per_device_train_batch_size": Known((8,)),
    "per_device_eval_batch_size": Known((8,), NEUTRAL),
    "num_train_epochs": Known((1,), requires={"max_steps": -1}),
    "learning_rate": Known((0.05,)),
    "weight_decay": Known((0.1,)),
    "max_grad_norm": Known((0.001,)),
    "warmup_steps": Known((1,), given={"lr_scheduler_type": "linear"}),
    "lr_scheduler_kwargs": Known(
        ({"min_lr": 0.05},), requires={"lr_scheduler_type": "cosine_with_min_lr"}
    ),
    "seed": Known((7,), _TRANSFORMERS),
    "bf16": Known((True,)),
    "gradient_checkpointing": Known((True,), NEUTRAL),
    "gradient_checkpointing_kwargs": Known(
        ({"use_reentrant": True}, {"use_reentrant": False}),
        NEUTRAL,
        requires={"gradient_checkpointing": True},
    ),
    "neftune_noise_alpha": Known((5.0,)),
    "label_smoothing_factor": Known((0.1,), only=("sft",)),
    "group_by_length": Known((True,), _TRANSFORMERS, only=("sft",)),
    "train_sampling_strategy": Known(("group_by_length",), _TRANSFORMERS, only=("sft", "kto")),
    "remove_unused_columns": Known(effect=NEUTRAL),
    "average_tokens_across_devices": Known(effect="it matters between ranks"),
    "dataloader_drop_last": Known((True,), _TRANSFORMERS),
    "dataloader_num_workers": Known((1,), NEUTRAL, slow=True),
    "torch_empty_cache_steps": Known((1,), NEUTRAL),
    "logging_steps": Known((2,), NEUTRAL),
    "eval_strategy": Known(("steps",), OUTPUT, requires={"eval_steps": 1}),
    "eval_on_start": Known((True,), OUTPUT, requires=_EVALUATING),
    "eval_accumulation_steps": Known((1,), NEUTRAL),
    "prediction_loss_only": Known((True,), NEUTRAL),
    "save_strategy": Known(("steps",), OUTPUT, requires={"save_steps": 2}),
    # `runs` turns these into what they stand for.
    "peft_config": Known(("lora",)),
    "model": Known(("folder",), NEUTRAL),
    "train_dataset": Known(("conversational", "streamed"), _OTHER_CONTRACT),
    "evaluate_first": Known((True,), _OTHER_CONTRACT),
}
#: All of the above that the trainers with their own loop read.
IN_OWN_LOOPS = ("gradient_accumulation_steps", "learning_rate", "weight_decay", "peft_config")

#: By `option`, `trainer:option` or `trainer:option=value`. The most exact key counts.
OWN = {
    # Data
    "sft:train_dataset": Known(("conversational", "streamed", "completions"), _OTHER_CONTRACT),
    "max_length": Known((8,), given={"max_prompt_length": 4}, requires={"max_prompt_length": 4}),
    "max_seq_length": Known((8,)),
    "reward:max_length": Known((12,)),
    "online-dpo:max_length": Known((10,), given={"max_new_tokens": 6}),
    "xpo:max_length": Known((10,), "it is inherited, and not read"),
    "nash-md:max_length": Known((10,), "it is inherited, and not read"),
    "gkd:max_length": Known((12,)),
    "max_prompt_length": Known((3,), given={"max_length": 8}),
    "max_completion_length": Known((3,)),
    **{f"{name}:max_completion_length": Known((3,), _SEQ2SEQ) for name in ("cpo", "orpo", "bco")},
    "kto:max_completion_length": Known((3,), _SEQ2SEQ),
    "max_target_length": Known((3,), _SEQ2SEQ),
    "truncation_mode": Known(given={"max_length": 8, "max_prompt_length": 3}),
    "shuffle_dataset": Known(),
    "packing": Known(given={"max_length": 24}),
    "packing_strategy": Known(given={"packing": True, "max_length": 10}),
    "eval_packing": Known((True,), OUTPUT, given={"max_length": 24}),
    "padding_free": Known(effect="it is exact only with FlashAttention"),
    "completion_only_loss": Known((False,), _OTHER_CONTRACT),
    "train_on_last_step_only": Known(),
    # Speed and memory
    "dataset_num_proc": Known((2,), NEUTRAL, slow=True),
    "dataset_batch_size": Known((3,), NEUTRAL),
    "pad_to_multiple_of": Known((16,), NEUTRAL),
    "activation_offloading": Known(effect=NEUTRAL, needs_gpu=True),
    "precompute_ref_log_probs": Known(effect=NEUTRAL),
    "precompute_ref_batch_size": Known((3,), NEUTRAL, requires={"precompute_ref_log_probs": True}),
    "use_logits_to_keep": Known((True,), NEUTRAL),
    "use_num_logits_to_keep": Known((True,), NEUTRAL),
    "cast_lm_head_to_fp32": Known(effect=NEUTRAL),
    "cache_implementation": Known(("static",), NEUTRAL),
    "ds3_gather_for_generation": Known(effect=NEUTRAL),
    "trust_remote_code": Known(effect=NEUTRAL),
    "force_use_ref_model": Known((True,), NEUTRAL),
    "local_rollout_forward_batch_size": Known((2,), "other batches draw other samples"),
    "sft:loss_type=chunked_nll": Known(effect=NEUTRAL),
    # The reference model, and dropout
    "disable_dropout": Known(effect=_OTHER_CONTRACT),
    "sync_ref_model": Known(given={"ref_model_sync_steps": 1}, requires={"beta": 0.1}),
    "ref_model_sync_steps": Known((1,), given={"sync_ref_model": True, "beta": 0.1}),
    "ref_model_mixup_alpha": Known(given=_SYNCING),
    "reference_free": Known((True,)),
    # Losses of pairs and ratings
    "beta": Known((0.3,)),
    "loss_type": Known(),
    "kto:loss_type=apo_zero_unpaired": Known(effect="it equals `kto` while the KL estimate is 0"),
    "dpo:loss_type": Known(given={"label_smoothing": 0.1, "beta": 1.0}),
    "dpo:loss_type=exo_pair": Known(requires={"label_smoothing": 0.1}),
    "label_smoothing": Known((0.2,)),
    "dpo:label_smoothing": Known((0.2,), given={"loss_type": "robust"}),
    "loss_weights": Known(([0.3],)),
    "ld_alpha": Known((0.5,)),
    "rpo_alpha": Known((0.5,)),
    "use_weighting": Known(),
    "discopop_tau": Known((0.5,), given={"loss_type": "discopop"}),
    "f_divergence_type": Known(),
    "f_alpha_divergence_coef": Known((0.25,), given={"f_divergence_type": "alpha_divergence"}),
    "simpo_gamma": Known(given={"loss_type": "simpo"}),
    # With sums of log-probabilities, and not SimPO's means, the reward overflows.
    "cpo:alpha": Known((0.5,), given={"loss_type": "simpo"}, requires={"loss_type": "simpo"}),
    "xpo:alpha": Known((0.5,)),
    "mixture_coef": Known((0.9,)),
    "center_rewards_coefficient": Known(),
    # Distillation
    "lmbda": Known((1.0,)),
    "seq_kd": Known(),
    **{
        f"gkd:{name}": Known(effect="it is inherited from SFT, whose data and loss GKD replaces")
        for name in ("packing_strategy", "eval_packing", "shuffle_dataset", "truncation_mode")
    },
    **{
        f"gkd:loss_type={name}": Known(effect="it is inherited from SFT, and not read")
        for name in ("nll", "chunked_nll", "dft")
    },
    "gkd:temperature": Known((0.5,), given={"lmbda": 1.0}),
    "gkd:max_new_tokens": Known((2,), given={"lmbda": 1.0}),
    # Sampling
    "max_new_tokens": Known((3,)),
    "response_length": Known((3,)),
    "num_generations": Known((4,)),
    "rloo_k": Known((4,)),
    "num_generations_eval": Known((1, 4), OUTPUT),
    # A batch that only this number divides.
    **{
        f"{name}:num_generations_eval=1": Known(
            effect=OUTPUT, requires={**_EVALUATING, "per_device_eval_batch_size": 3}
        )
        for name in ("grpo", "rloo")
    },
    "generation_batch_size": Known((8,)),
    "steps_per_generation": Known((2,)),
    "temperature": Known((0.5,)),
    "top_p": Known((0.6,)),
    "top_k": Known((5,)),
    "min_p": Known((0.3,)),
    "repetition_penalty": Known((3.0,)),
    "generation_kwargs": Known(({"min_new_tokens": 4},)),
    "stop_token": Known(("eos",)),
    "stop_token_id": Known((2,)),
    "missing_eos_penalty": Known((5.0,), given={"stop_token": "eos"}),
    # Rewards and advantages
    "reward_weights": Known(([-0.5],)),
    "scale_rewards": Known(),
    "multi_objective_aggregation": Known(given={"scale_rewards": "none"}),
    "reward_clip_range": Known(((-0.1, 0.1),)),
    "mask_truncated_completions": Known(),
    # Policy losses
    "num_iterations": Known((2,)),
    "num_ppo_epochs": Known((2,)),
    "num_mini_batches": Known((2,)),
    "grpo:loss_type": Known(given={**_OFF_POLICY, "gradient_accumulation_steps": 2}),
    "epsilon": Known((0.001,), given=_OFF_POLICY),
    # The ratio of a whole sequence is past the default after one step.
    "rloo:epsilon": Known((5.0,), given=_OFF_POLICY),
    "epsilon_high": Known((0.001,), given={**_OFF_POLICY, "epsilon": 5.0}),
    "cliprange": Known((0.001,), given=_OFF_POLICY),
    "delta": Known((0.9,), given=_OFF_POLICY),
    "importance_sampling_level": Known(given=_OFF_POLICY),
    "off_policy_mask_threshold": Known((1e-6,), given={**_OFF_POLICY, "learning_rate": 0.5}),
    "use_bias_correction_kl": Known(given={"beta": 0.3}),
    "top_entropy_quantile": Known((0.5,)),
    **{
        f"sapo_temperature_{sign}": Known((5.0,), given={**_OFF_POLICY, "loss_type": "sapo"})
        for sign in ("pos", "neg")
    },
    **{
        f"vespo_{name}": Known(given={**_OFF_POLICY, "loss_type": "vespo"})
        for name in ("k_pos", "k_neg", "lambda_pos", "lambda_neg")
    },
    "entropy_coef": Known(),
    "use_adaptive_entropy": Known(given={"entropy_coef": 0.1}),
    "entropy_target": Known((9.0,), given={"use_adaptive_entropy": True, "entropy_coef": 0.1}),
    "entropy_coef_delta": Known((0.2,), given=_ADAPTIVE),
    "entropy_coef_max": Known((0.05,), given=_ADAPTIVE),
    "entropy_coef_min": Known(
        (0.05,), OUTPUT, given={"use_adaptive_entropy": True, "entropy_coef": 0.05}
    ),
    "cliprange_value": Known((1e-4,), OUTPUT, given=_OFF_POLICY),
    "vf_coef": Known(effect=OUTPUT),
    "kl_estimator": Known(),
    # Printing
    "log_completions": Known(effect=NEUTRAL),
    "log_multimodal": Known(effect=_ONLY_PRINTS),
    "log_unique_prompts": Known(effect=_ONLY_PRINTS),
    "num_completions_to_print": Known((1,), _ONLY_PRINTS),
    "num_sample_generations": Known((1,), _ONLY_PRINTS),
}


def known(trainer: str, option: str, value: object = None) -> Known | None:
    keys = (f"{trainer}:{option}={value}", f"{trainer}:{option}", option)
    return next((OWN[key] for key in keys if key in OWN), GENERAL.get(option))


def why_untried(option: str) -> str:
    return next((why for pattern, why in UNTRIED.items() if re.search(pattern, option)), "")
