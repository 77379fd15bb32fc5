"""Each case plants one fault in a real trainer, and then runs a contract on a family as it is."""

import importlib

from trl_compat.kit import ONE_PROCESS, contract

#: For each case, the invariant that must break.
EXPECTED = {}


def planted(trainer, family, name, where, invariant, **arguments):
    """`where` is the contract's file and its function. The fault gets each built trainer."""
    module, function = where.split()

    def declare(plant):
        def test(tiny):
            build = tiny.trainer

            def with_the_fault(**options):
                built = build(**options)
                plant(built)
                return built

            tiny.trainer = with_the_fault
            contracts = importlib.import_module(f"repros.contracts.{module}")
            getattr(contracts, function)(tiny, **arguments)

        EXPECTED[f"{trainer}-planted-{name}"] = invariant
        shared = {"trainers": [trainer], "family": family, "not_in": ONE_PROCESS}
        return contract(f"planted-{name}", **shared)(test)

    return declare


def on_each_batch(trainer, change):
    collate = trainer.data_collator

    def changed(rows):
        batch = collate(rows)
        change(batch, rows)
        return batch

    trainer.data_collator = changed


IMAGES, STEP = "test_images test_forms", "test_families test_step"


@planted("sft", "llava", "swapped-images", IMAGES, "the model computes a row as it does alone")
def test_swapped_images(trainer):
    on_each_batch(
        trainer, lambda batch, _: batch["pixel_values"].copy_(batch["pixel_values"].flip(0))
    )


@planted(
    "dpo",
    "llava",
    "blind-reference",
    IMAGES,
    "the reference gets each input that the processor gives",
)
def test_blind_reference(trainer):
    def without_pixels(_, given, named):
        return given, {**named, "pixel_values": None}

    trainer.ref_model.register_forward_pre_hook(without_pixels, with_kwargs=True)


@planted(
    "sft",
    "llava",
    "altered-rows",
    "test_images test_rows_are_not_altered",
    "the user's rows are not altered",
    column="image",
)
def test_altered_rows(trainer):
    on_each_batch(trainer, lambda _, rows: rows[0]["messages"][0].update(seen=True))


@planted("grpo", "gemma2", "bent-gradient", STEP, "it trains on the model's own log-probabilities")
def test_bent_gradient(trainer):
    def tilt(_module, _inputs, output):
        if output[0].requires_grad:
            output[0].register_hook(lambda gradient: gradient + 0.1 * gradient.roll(1, -1))

    trainer.model.model.register_forward_hook(tilt)


@planted("dpo", "qwen2", "other-beta", STEP, "a batch's tokens are weighed as defined")
def test_other_beta(trainer):
    trainer.beta *= 2


@planted("grpo", "qwen2", "frozen-layer", STEP, "the update is that of plain forward passes")
def test_frozen_layer(trainer):
    trainer.model.model.layers[0].mlp.requires_grad_(False)


@planted("sft", "qwen2", "untied", "test_families test_saves", "training keeps weights tied")
def test_untied(trainer):
    import torch

    def save_model(folder):
        head = trainer.model.lm_head
        head.weight = torch.nn.Parameter(head.weight.detach().clone())
        type(trainer).save_model(trainer, folder)

    trainer.save_model = save_model


@planted(
    "cpo",
    "t5",
    "prompt-cut",
    "test_families test_encoder_decoder",
    "the log-probabilities are the model's own",
)
def test_prompt_cut(trainer):
    on_each_batch(trainer, lambda batch, _: batch["prompt_attention_mask"][:, :3].zero_())


@planted("gkd", "llama", "mirrored", "test_gkd_and_prm test_gkd_loss", "the loss is as defined")
def test_mirrored_divergence(trainer):
    trainer.beta = 1 - trainer.beta
