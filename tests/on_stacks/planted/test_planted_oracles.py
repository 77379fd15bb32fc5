"""Each case plants one fault in the newest trl, and then runs a bundled case with an oracle."""

import functools
import importlib

from trl_compat.kit import ONE_PROCESS, contract
from trl_compat.kit.cases import cases_of

#: For each case: the bundled case that it runs, and the invariant that must break.
EXPECTED = {}
LOSS, UPDATE = "the loss is as defined", "the update follows the loss as defined"


def planted(bundled, file, invariant):
    trainer, _, name = bundled.partition("-")

    def declare(plant):
        def test(tiny):
            module = importlib.import_module(f"repros.contracts.{file}")
            found = ((f, case) for f in vars(module).values() for case in cases_of(f))
            function, case = next((f, case) for f, case in found if case.id == bundled)
            plant(importlib.import_module("trl"))
            function(tiny, **case.arguments)

        EXPECTED[f"{trainer}-faulty-{name}"] = (bundled, invariant)
        return contract(f"faulty-{name}", trainers=[trainer], not_in=ONE_PROCESS)(test)

    return declare


def after(owner, name, change):
    """Pass what a real method returns through `change(result, self)`."""
    original = getattr(owner, name)
    wrap = functools.wraps(original)  # The kit reads a trainer's options from its signature.
    setattr(owner, name, wrap(lambda self, *a, **k: change(original(self, *a, **k), self)))


def misread(owner, **attributes):
    after(owner, "__init__", lambda _, trainer: vars(trainer).update(attributes))


@planted("grpo-oracle-scaled-by-batch", "test_online_oracles", LOSS)
def test_scaled_by_group(trl):
    misread(trl.GRPOTrainer, scale_rewards="group")


@planted("rloo-oracle-kl", "test_online_oracles", UPDATE)
def test_kl_ignored(trl):
    misread(trl.RLOOTrainer, beta=1e-6)


@planted("kto-oracle-weights", "test_oracles", LOSS)
def test_weight_ignored(trl):
    misread(trl.KTOTrainer, undesirable_weight=1.0)


@planted("grpo-logs-lengths", "test_logs", "it logs completions/max_length as defined")
def test_length_miscounted(trl):
    def change(batch, trainer):
        trainer._metrics["train"]["completions/max_length"][-1] -= 1
        return batch

    after(trl.GRPOTrainer, "_generate_and_score_completions", change)


@planted("grpo-no-signal-equal-rewards", "test_no_signal", LOSS)
def test_advantage_from_nothing(trl):
    def change(batch, _):
        return {**batch, "advantages": batch["advantages"] + 0.01}

    after(trl.GRPOTrainer, "_generate_and_score_completions", change)


@planted("grpo-reward-gets-columns", "test_callables", "it gets each row's truth")
def test_columns_misaligned(trl):
    original = trl.GRPOTrainer._calculate_rewards
    trl.GRPOTrainer._calculate_rewards = lambda self, rows, *rest: original(self, rows[::-1], *rest)
