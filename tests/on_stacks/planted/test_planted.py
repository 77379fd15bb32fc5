"""Each case plants one fault in a real trainer, and then runs a bundled contract as it is."""

import importlib
import os

from trl_compat.kit import contract

#: For each case: the bundled case that it runs, and the invariant that must break.
EXPECTED = {}


def planted(trainer, name, where, invariant, *, mode="single"):
    """`where` is the contract's name, its file and its function."""
    contract_name, module, function = where.split()

    def declare(plant):
        def test(tiny):
            plant()
            getattr(importlib.import_module(f"repros.contracts.{module}"), function)(tiny)

        other = {"single": "ddp", "ddp": "single"}[mode]
        EXPECTED[f"{trainer}-planted-{name}"] = (f"{trainer}-{contract_name}", mode, invariant)
        return contract(f"planted-{name}", trainers=[trainer], not_in={other: "Once."})(test)

    return declare


def around(target, change):
    """Pass what a real function returns through `change(result, *arguments)`."""
    module, _, path = target.partition(":")
    owner = importlib.import_module(module)
    *classes, name = path.split(".")
    for part in classes:
        owner = getattr(owner, part)
    original = getattr(owner, name)
    static = isinstance(vars(owner).get(name), staticmethod)

    def changed(*args, **kwargs):
        return change(original(*args, **kwargs), *args)

    setattr(owner, name, staticmethod(changed) if static else changed)


def scale_dpo_loss(factor):
    around("trl:DPOTrainer.dpo_loss", lambda out, trainer, *_: (out[0] * factor(trainer), *out[1:]))


def scale_reward_loss(factor):
    def change(out, trainer, _, batch):
        scale = factor(len(batch["input_ids_chosen"]))
        return (out[0] * scale, out[1]) if isinstance(out, tuple) else out * scale

    around("trl:RewardTrainer.compute_loss", change)


def nudge_after_each_step(trainer_class, model_of, by=lambda: 0.01):
    def change(loss, trainer, *_):
        next(model_of(trainer).parameters()).data.add_(by())
        return loss

    around(f"trl:{trainer_class}.training_step", change)


def retokenize_dpo(change):
    around("trl:DPOTrainer.tokenize_row", lambda row, *_: {**row, **change(row)})


TRAINS = "trains test_training test_trains"
TOKENS = "tokens test_tokens test_plain_text"
RESUME = "resume test_checkpoints test_resumes"
FROZEN = "frozen test_training test_frozen_models_stay_frozen"
BATCH = "batch-invariance test_batching test_a_row_does_not_depend_on_its_batch"


@planted("dpo", "nan", TRAINS, "the loss is finite")
def test_nan():
    scale_dpo_loss(lambda trainer: float("nan"))


@planted("dpo", "no-gradient", TRAINS, "the weights move")
def test_no_gradient():
    scale_dpo_loss(lambda trainer: 0)


@planted("dpo", "drift", TRAINS, "the ranks hold the same weights", mode="ddp")
def test_ranks_drift_apart():
    nudge_after_each_step("DPOTrainer", lambda t: t.model, lambda: 0.01 * int(os.environ["RANK"]))


@planted("sft", "ascent", "learns test_training test_loss_falls", "the loss falls")
def test_gradient_ascent():
    around("trl:SFTTrainer.compute_loss", lambda loss, *_: 2 * loss.detach() - loss)


@planted("online-dpo", "contrary", "learns test_training test_reward_rises", "the reward rises")
def test_prefers_the_lower_reward():
    around("trl.trainer.online_dpo_trainer:get_reward", lambda out, *_: (out[0], -out[1], out[2]))


@planted(
    "dpo", "noise", "seed test_training test_same_seed_same_run", "the same seed gives the same run"
)
def test_unseeded_noise():
    scale_dpo_loss(lambda trainer: 1 + int.from_bytes(os.urandom(4), "big") / 2**32)


@planted("dpo", "reference", FROZEN, "frozen models keep their weights")
def test_reference_moves():
    nudge_after_each_step("DPOTrainer", lambda trainer: trainer.ref_model)


@planted("online-dpo", "reward-model", FROZEN, "frozen models keep their weights")
def test_reward_model_moves():
    nudge_after_each_step("OnlineDPOTrainer", lambda trainer: trainer.reward_model)


@planted("sft", "base", "lora test_options test_lora", "LoRA leaves the base weights")
def test_base_is_trained_under_lora():
    around("trl.trainer.sft_trainer:get_peft_model", lambda model, *_: model.requires_grad_(True))


@planted(
    "dpo",
    "accumulation",
    "accumulation test_batching test_accumulation",
    "accumulation gives the same update",
)
def test_accumulation_sums():
    scale_dpo_loss(lambda trainer: trainer.args.gradient_accumulation_steps)


@planted(
    "dpo",
    "ranks",
    "ranks test_batching test_ranks_give_the_same_update",
    "ranks give the same update",
    mode="ddp",
)
def test_ranks_sum():
    scale_dpo_loss(lambda trainer: trainer.accelerator.num_processes)


@planted(
    "reward",
    "metrics",
    "rank-metrics test_batching test_ranks_log_the_same_metrics",
    "ranks log the same loss",
    mode="ddp",
)
def test_logs_one_rank():
    around("trl:RewardTrainer._nested_gather", lambda gathered, *_: gathered.flatten()[:1])


@planted("online-dpo", "mask", BATCH, "padding does not reach a row")
def test_attends_to_padding():
    around(
        "transformers:LlamaModel._update_causal_mask",
        lambda mask, *_: mask[:1].triu(1).expand_as(mask),
    )


@planted("reward", "neighbours", BATCH, "a row's loss does not depend on its batch")
def test_loss_grows_with_the_batch():
    scale_reward_loss(lambda rows: rows)


@planted("sft", "replay", RESUME, "a resumed run sees the same rows")
def test_resume_replays_rows():
    around("transformers.trainer:skip_first_batches", lambda _, loader, *__: loader)


@planted("sft", "momentum", RESUME, "a resumed run ends with the same weights")
def test_resume_forgets_the_optimizer():
    around(
        "trl:SFTTrainer._load_optimizer_and_scheduler", lambda _, t, *__: t.optimizer.state.clear()
    )


@planted(
    "sft", "stale", "saves test_checkpoints test_saves", "a saved model gives the same outputs"
)
def test_saves_other_weights():
    around("trl:SFTTrainer._save", lambda _, t, *__: t.model.lm_head.weight.data.mul_(1.01))


@planted("dpo", "two-bos", TOKENS, "there is no second BOS")
def test_two_bos():
    retokenize_dpo(lambda row: {"prompt_input_ids": [1, 1, *row["prompt_input_ids"]]})


@planted("dpo", "no-eos", TOKENS, "a row ends in one EOS")
def test_no_eos():
    retokenize_dpo(lambda row: {"chosen_input_ids": row["chosen_input_ids"][:-1]})


@planted("dpo", "prompt", TOKENS, "the prompt is not trained on")
def test_trains_on_the_prompt():
    def shifted(row):
        *prompt, last = row["prompt_input_ids"]
        sides = {name: [last, *row[name]] for name in ("chosen_input_ids", "rejected_input_ids")}
        return {"prompt_input_ids": prompt, **sides}

    retokenize_dpo(shifted)


def relabel_sft(labels):
    collate = "transformers:DataCollatorForLanguageModeling.torch_call"
    around(collate, lambda batch, *_: {**batch, "labels": labels(batch)})


@planted("sft", "padding", TOKENS, "no loss comes from padding")
def test_trains_on_padding():
    relabel_sft(lambda batch: batch["input_ids"])


@planted("sft", "eos-masked", TOKENS, "EOS is trained on")
def test_masks_eos():
    relabel_sft(lambda batch: batch["labels"].masked_fill(batch["labels"] == 2, -100))


@planted("sft", "loss", "oracle test_oracles test_sft_loss", "the loss is as defined")
def test_sft_drops_a_token():
    relabel_sft(lambda batch: batch["labels"].masked_fill(batch["labels"] == 5, -100))


@planted("dpo", "loss", "oracle test_oracles test_dpo_loss", "the loss is as defined")
def test_dpo_loss_is_off_by_a_hundredth():
    scale_dpo_loss(lambda trainer: 1.01)


@planted("reward", "loss", "oracle test_oracles test_reward_loss", "the loss is as defined")
def test_reward_loss_is_off_by_a_hundredth():
    scale_reward_loss(lambda rows: 1.01)


@planted(
    "sft", "gradient", "oracle test_oracles test_sft_loss", "the update follows the loss as defined"
)
def test_right_loss_wrong_gradient():
    around("trl:SFTTrainer.compute_loss", lambda loss, *_: 1.01 * loss - 0.01 * loss.detach())


@planted(
    "dpo", "first", "first-loss test_oracles test_first_dpo_loss", "the first DPO loss is ln 2"
)
def test_reference_starts_elsewhere():
    def shrunk(model, *_):
        model.lm_head.weight.data.mul_(0.5)
        return model

    around("trl.trainer.dpo_trainer:create_reference_model", shrunk)


@planted(
    "dpo",
    "precompute",
    "precompute test_oracles test_precomputed_reference",
    "precomputed reference log-probs change nothing",
)
def test_precomputes_the_sides_swapped():
    around(
        "trl:DPOTrainer.compute_ref_log_probs",
        lambda sides, trainer, *_: sides[::-1] if trainer.precompute_ref_log_probs else sides,
    )


def force(option, value):
    """Have the trainer ignore an option that it was given."""
    around("trl:SFTConfig.__post_init__", lambda _, config: setattr(config, option, value))


def scale_sft_loss(factor):
    around("trl:SFTTrainer.compute_loss", lambda loss, trainer, *_: loss * factor(trainer.args))


def reevaluate(change):
    around("trl:DPOTrainer.evaluate", change)


EVALUATES = "evaluates test_evaluation test_evaluates"
CHECKPOINTING = "gradient-checkpointing test_options test_gradient_checkpointing"
WORKERS = "loader-workers test_options test_loader_workers"
NUM_PROC = "num-proc test_options test_dataset_num_proc"


@planted("sft", "silent", TRAINS, "each step is logged")
def test_logs_every_other_step():
    force("logging_steps", 2)


@planted("dpo", "eval-trains", EVALUATES, "evaluation changes no weights")
def test_evaluation_moves_weights():
    reevaluate(lambda metrics, t: (t.model.lm_head.weight.data.mul_(2), metrics)[1])


@planted("sft", "eval-never", EVALUATES, "it evaluates during training")
def test_never_evaluates():
    force("eval_strategy", "no")


@planted("dpo", "eval-nan", EVALUATES, "the evaluation loss is finite")
def test_evaluation_gives_nan():
    reevaluate(lambda metrics, _: {**metrics, "eval_loss": float("nan")})


@planted("dpo", "eval-own", EVALUATES, "the ranks agree on the evaluation loss", mode="ddp")
def test_each_rank_has_its_own_evaluation():
    reevaluate(lambda metrics, t: {"eval_loss": metrics["eval_loss"] + t.args.process_index})


@planted("sft", "no-checkpointing", CHECKPOINTING, "gradient checkpointing is on")
def test_ignores_gradient_checkpointing():
    force("gradient_checkpointing", False)


@planted("sft", "checkpointing", CHECKPOINTING, "gradient checkpointing changes nothing")
def test_checkpointing_changes_the_gradient():
    scale_sft_loss(lambda args: 1 + args.gradient_checkpointing / 100)


@planted("sft", "no-workers", WORKERS, "worker processes are started")
def test_ignores_loader_workers():
    force("dataloader_num_workers", 0)


@planted("sft", "workers", WORKERS, "loader workers change nothing")
def test_workers_change_the_gradient():
    scale_sft_loss(lambda args: 1 + args.dataloader_num_workers / 100)


@planted("sft", "num-proc", NUM_PROC, "dataset_num_proc changes nothing")
def test_workers_reorder_the_rows():
    around(
        "trl:SFTTrainer._prepare_dataset",
        lambda rows, trainer, *_: rows.shuffle(seed=0) if trainer.dataset_num_proc else rows,
    )


@planted("sft", "fp32", "precision test_options test_mixed_precision", "bf16 computes in bf16")
def test_ignores_bf16():
    force("bf16", False)
    around(
        "trl:SFTTrainer.create_accelerator_and_postprocess",
        lambda _, t: setattr(t.accelerator, "native_amp", False),
    )


@planted("sft", "unpacked", "packing test_options test_packing", "packing joins rows")
def test_ignores_packing():
    force("packing", False)


@planted("sft", "no-wandb", "wandb test_options test_wandb", "wandb gets the loss")
def test_wandb_gets_no_loss():
    around("transformers.integrations.integration_utils:rewrite_logs", lambda *_: {})


@planted(
    "sft", "steps", "saves test_checkpoints test_saves", "a checkpoint's number counts the steps"
)
def test_counts_steps_twice():
    around("trl:SFTTrainer.train", lambda _, trainer: setattr(trainer.state, "global_step", 4))


@planted("dpo", "reference-gradient", FROZEN, "frozen models get no gradient")
def test_reference_gets_a_gradient():
    def backward(loss, trainer, *_):
        trainer.ref_model.lm_head.weight.sum().backward()
        return loss

    around("trl:DPOTrainer.training_step", backward)


@planted("online-dpo", "after-eos", TOKENS, "nothing after EOS is trained on")
def test_trains_past_eos():
    around("trl.trainer.online_dpo_trainer:truncate_right", lambda _, ids, *__: (ids, ids >= 0))


@planted("reward", "first-token", TOKENS, "the last token is scored")
def test_scores_another_token():
    around("trl:RewardTrainer.__init__", lambda _, t: setattr(t.model.config, "pad_token_id", 20))


@planted("sft", "answer", TOKENS, "the answer is trained on")
def test_masks_a_word_of_the_answer():
    relabel_sft(lambda batch: batch["labels"].masked_fill(batch["labels"] == 22, -100))


@planted("dpo", "pad-inside", TOKENS, "padding is not attended to")
def test_attends_to_a_pad_token():
    retokenize_dpo(lambda row: {"prompt_input_ids": [0, *row["prompt_input_ids"]]})


@planted("sft", "no-bos", TOKENS, "a row starts with BOS")
def test_loses_bos():
    force("dataset_kwargs", {"add_special_tokens": False})


@planted(
    "sft",
    "chat-bos",
    "conversational test_tokens test_conversations",
    "a conversation starts with one BOS",
)
def test_a_conversation_gets_both_bos():
    def doubled(rows, *_):
        return rows.map(lambda row: {name: [1, *ids] for name, ids in row.items()})

    around("trl:SFTTrainer._prepare_dataset", doubled)
