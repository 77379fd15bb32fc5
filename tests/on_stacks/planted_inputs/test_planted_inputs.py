"""Each case plants one fault in how the newest trl takes its input, and runs a bundled contract."""

import functools
import importlib

from trl_compat.kit import ONE_PROCESS, contract

#: For each case, the invariant that must break.
EXPECTED = {}
SFT = "trl.trainer.sft_trainer"
GRPO = "trl:GRPOTrainer"


def around(target, change):
    module, _, path = target.partition(":")
    *classes, name = path.split(".")
    owner = functools.reduce(getattr, classes, importlib.import_module(module))
    original = getattr(owner, name)

    @functools.wraps(original)
    def changed(*args, **kwargs):
        return change(original(*args, **kwargs), *args)

    setattr(owner, name, changed)


def planted(trainer, name, where, invariant, target, change, **arguments):
    """`where` is a contract's file and function. What `target` returns goes through `change`."""
    module, function = where.split()

    def test(tiny):
        around(target, change)
        getattr(importlib.import_module(f"repros.contracts.{module}"), function)(tiny, **arguments)

    EXPECTED[f"{trainer}-planted-{name}"] = invariant
    declare = contract(f"planted-{name}", trainers=[trainer], not_in=ONE_PROCESS)
    globals()[f"test_{name.replace('-', '_')}"] = declare(test)


def without_first_column(batch, *_):
    return {name: tensor[:, 1:] for name, tensor in batch.items()}


def all_labelled(batch, *_):
    return {**batch, "labels": batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)}


def counted_through(batch, *_):
    return {**batch, "position_ids": batch["input_ids"].ge(0).cumsum(1) - 1}


def without_last_row(data, *_):
    return data.select(range(len(data) - 1))


def stream_cut_short(data, *_):
    return data if hasattr(data, "select") else data.take(3)


def results_unmasked(out, *_):
    return ([[1] * len(mask) for mask in out[0]], *out[1:])


COLLATOR = f"{SFT}:DataCollatorForLanguageModeling.torch_call"
PREPARE = "trl:SFTTrainer._prepare_dataset"
TOKENS = "test_templates test_tokens"

planted(
    "sft",
    "token-lost",
    TOKENS,
    "the model is fed the tokens of the text",
    COLLATOR,
    without_first_column,
)
planted(
    "sft",
    "user-trained",
    TOKENS,
    "the prompt is not trained on",
    COLLATOR,
    all_labelled,
    assistant_only_loss=True,
)
planted("sft", "row-lost", TOKENS, "each row is trained on once", PREPARE, without_last_row)
planted(
    "sft",
    "positions-run-on",
    "test_lengths test_joined_rows",
    "rows are joined",
    COLLATOR,
    counted_through,
    strategy="",
)
planted(
    "sft",
    "block-lost",
    "test_lengths test_rows_cut_into_blocks",
    "no token is lost or repeated",
    PREPARE,
    without_last_row,
)
planted(
    "sft",
    "stream-cut",
    "test_forms test_dataset_form",
    "this form trains on the same tokens",
    PREPARE,
    stream_cut_short,
)
planted(
    "sft",
    "named-set-cut",
    "test_evaluation_sets test_evaluation_set",
    "a set gives the same tokens in any form",
    PREPARE,
    lambda data, *args: without_last_row(data) if args[-1] == "wanted" else data,
    form="dict",
)
planted(
    "sft",
    "pack-loses",
    "test_data_utils test_pack_dataset",
    "no token is lost or repeated",
    "trl.data_utils:pack_dataset",
    without_last_row,
)
planted(
    "grpo",
    "entropy-in-bits",
    "test_tensor_utils test_entropy",
    "the entropy is right",
    "trl.trainer.utils:entropy_from_logits",
    lambda entropy, *_: entropy * 1.44,
)
planted(
    "grpo",
    "prompt-cut",
    "test_prompts test_generation",
    "it generates from the prompt's tokens",
    f"{GRPO}._tokenize_prompts",
    lambda out, *_: ([ids[:-1] for ids in out[0]], *out[1:]),
)
planted(
    "grpo",
    "reward-text",
    "test_prompts test_reward_model_input",
    "the reward model reads the prompt and the reply",
    "trl.trainer.grpo_trainer:apply_chat_template",
    lambda out, *_: {"text": out["text"].rstrip()},
)
planted(
    "grpo",
    "results-trained",
    "test_tools test_results_are_masked",
    "just the sampled tokens are trained on",
    f"{GRPO}._tool_call_loop",
    results_unmasked,
)
planted(
    "grpo",
    "calls-dropped",
    "test_shipped_templates test_parses_back",
    "what is rendered parses back",
    "trl.chat_template_utils:parse_response",
    lambda parsed, *_: {**parsed, "tool_calls": []},
    answers="calls",
)
planted(
    "sft",
    "all-marked",
    "test_shipped_templates test_assistant_masks",
    "the prompt is not trained on",
    "trl.chat_template_utils:get_training_chat_template",
    lambda _, tokenizer: "{% generation %}" + tokenizer.chat_template + "{% endgeneration %}",
)
