"""Each case plants one fault in a real trainer, and then runs a bundled contract of options."""

import importlib

from trl_compat.kit import ONE_PROCESS, contract
from trl_compat.kit.options.fields import part_of

#: For each case: what its reason must hold.
EXPECTED = {}


def planted(trainer, name, where, says, **arguments):
    """`where` is the contract's file and its function."""
    module, function = where.split()

    def declare(plant):
        def test(tiny):
            plant()
            bundled = getattr(importlib.import_module(f"repros.contracts.{module}"), function)
            bundled(tiny, **arguments)

        EXPECTED[f"{trainer}-planted-{name}"] = says
        return contract(f"planted-{name}", trainers=[trainer], not_in=ONE_PROCESS)(test)

    return declare


def after(target, change):
    """Call `change` with the object, each time that one of trl's methods has returned."""
    owner, name = target.split(".")
    owner = getattr(importlib.import_module("trl"), owner)
    original = getattr(owner, name)

    def changed(self, *args, **kwargs):
        result = original(self, *args, **kwargs)
        change(self)
        return result

    changed.__wrapped__ = original
    setattr(owner, name, changed)


def only(option):
    """The arguments for a part that holds little but this option."""
    return {"part": part_of(option, 97), "parts": 97}


PAIRS = "with center_rewards_coefficient=0.3 and peft_config=lora; with max_length=12 and seed=7."


@planted("reward", "pairs", "test_option_sweeps test_pairs", PAIRS)
def test_two_pairs_crash():
    def crash(trainer):
        args, lora = trainer.args, hasattr(trainer.model, "peft_config")
        if (args.center_rewards_coefficient and lora) or (args.max_length, args.seed) == (12, 7):
            raise KeyError("planted")

    after("RewardTrainer.__init__", crash)


@planted("dpo", "nan", "test_option_sweeps test_each_option", "logs are finite", **only("ld_alpha"))
def test_an_option_logs_nan():
    def log(trainer):
        if trainer.args.ld_alpha:
            trainer.log({"margin": float("nan")})

    after("DPOTrainer.train", log)


EFFECTS = "test_option_sweeps test_effects"


@planted("dpo", "ignored", EFFECTS, "ld_alpha has an effect", **only("ld_alpha"))
def test_an_option_is_ignored():
    after("DPOTrainer.__init__", lambda trainer: vars(trainer).update(ld_alpha=None))


@planted("grpo", "choices", EFFECTS, "each choice of scale_rewards", **only("scale_rewards"))
def test_two_choices_are_one():
    def mix_up(trainer):
        trainer.scale_rewards = trainer.scale_rewards.replace("none", "batch")

    after("GRPOTrainer.__init__", mix_up)


@planted(
    "reward",
    "neutral",
    "test_option_sweeps test_neutral_beside_others",
    "with center_rewards_coefficient=0.3 and pad_to_multiple_of=16.",
)
def test_padding_matters_beside_another_option():
    def halve(trainer):
        if trainer.args.pad_to_multiple_of and trainer.args.center_rewards_coefficient:
            trainer.args.center_rewards_coefficient /= 2

    after("RewardTrainer.__init__", halve)


@planted("grpo", "sampling", "test_arguments test_sampling", "decide what is sampled")
def test_min_p_is_dropped():
    after("GRPOTrainer.__init__", lambda trainer: trainer.generation_config.update(min_p=0.5))


@planted("dpo", "sync", "test_arguments test_sync_ref_model", "the reference follows the model")
def test_the_share_is_the_references():
    after(
        "DPOTrainer.__init__", lambda trainer: vars(trainer.args).update(ref_model_mixup_alpha=0.75)
    )


@planted("dpo", "dropout", "test_arguments test_disable_dropout", "turns dropout off")
def test_dropout_stays_on():
    after("DPOConfig.__post_init__", lambda config: vars(config).update(disable_dropout=False))


@planted("sft", "tokenizer", "test_unaltered test_tokenizer", "does not alter the tokenizer")
def test_the_padding_side_changes():
    after(
        "SFTTrainer.train",
        lambda trainer: vars(trainer.processing_class).update(padding_side="left"),
    )


@planted("sft", "kwargs", "test_unaltered test_model_init_kwargs", "alter model_init_kwargs")
def test_an_item_is_popped():
    after("SFTTrainer.__init__", lambda trainer: trainer.args.model_init_kwargs.popitem())


@planted("sft", "parser", "test_configs test_parses", "the parser gives the value", in_yaml=True)
def test_the_file_loses_an_option():
    after("TrlParser.set_defaults_with_config", lambda parser: parser.set_defaults(packing=False))


@planted("sft", "command", "test_command test_yaml", "the command trains as the trainer does")
def test_the_command_loses_an_option():
    after(
        "TrlParser.set_defaults_with_config", lambda parser: parser.set_defaults(max_grad_norm=1.0)
    )
