"""Each loss, and the update that it gives, is what its definition in `kit/oracles` says."""

import math

from trl_compat.kit import ONE_PROCESS, PLAIN_SGD, Option, contract, invariants
from trl_compat.kit.needs import UnsupportedError
from trl_compat.kit.oracles import offline, preference
from trl_compat.kit.oracles.comparison import LOG_NOISE, NOISE
from trl_compat.kit.oracles.declaring import Documented, cases, loss_types, offered
from trl_compat.kit.oracles.policy_gradient import GRPO_LOSSES

COVERED = {
    "sft": offline.SFT_LOSSES,
    "dpo": preference.DPO_LOSSES,
    "kto": offline.KTO_LOSSES,
    "cpo": preference.CPO_LOSSES,
    "grpo": GRPO_LOSSES,
}
ACCUMULATED = {"gradient_accumulation_steps": 2}
LORA = {"adapter": "lora", "max_steps": 2}
SYNCED = {"sync_ref_model": True, "ref_model_sync_steps": 2, "ref_model_mixup_alpha": 0.7}
#: With the prompt masked, `sft-first-token-count` does not strike, and so hides no other fault.
MASKED = {"completion_only_loss": True}
MIXED = {"loss_type": ["sigmoid", "apo_zero", "sft"], "loss_weights": [0.8, 0.3, 1.5]}
PRECOMPUTED = {"precompute_ref_log_probs": True}


@contract("oracle", trainers=["sft"], not_in=ONE_PROCESS)
@cases(
    "oracle",
    "sft",
    {
        "dft": {"loss_type": "dft", **MASKED},
        "dft-accumulated": {"loss_type": "dft", **ACCUMULATED, **MASKED},
        "nll": {"loss_type": "nll", **ACCUMULATED, **MASKED},
        "chunked-nll": {"loss_type": "chunked_nll", **ACCUMULATED, **MASKED},
        "masked": MASKED,
        "truncated": {"max_length": 9},
        "smoothed": {"label_smoothing_factor": 0.2},
        "smoothed-accumulated": {"label_smoothing_factor": 0.2, **ACCUMULATED},
        "lora": {**LORA, **MASKED},
        "trained-lora": {"adapter": "trained-lora", **MASKED},
        "prompt-tuning": {"adapter": "prompt-tuning", **MASKED},
        "dft-prompt-tuning": {"loss_type": "dft", "adapter": "prompt-tuning", **MASKED},
    },
    core=["dft", "smoothed"],
)
@cases("oracle", "sft", {"dft": {"loss_type": "dft", **MASKED}}, across_ranks=True)
def test_sft_loss(tiny, **options):
    """The loss is a mean over all the tokens of the step."""
    offline.run(tiny, **options).same_training()


@contract("oracle", trainers=["dpo"], not_in=ONE_PROCESS)
@cases(
    "oracle",
    "dpo",
    {
        **loss_types(set(preference.DPO_LOSSES) - {"sigmoid"}),
        "exo-pair": {"loss_type": "exo_pair", "label_smoothing": 0.1},
        "robust": {"loss_type": "robust", "label_smoothing": 0.2},
        "discopop": {"loss_type": "discopop", "discopop_tau": 0.4},
        "smoothed": {"label_smoothing": 0.2, "needs": [Documented("label_smoothing", "cDPO")]},
        "mixed": MIXED,
        "js": {"f_divergence_type": "js_divergence"},
        "forward-kl": {"f_divergence_type": "forward_kl"},
        "alpha": {"f_divergence_type": "alpha_divergence", "f_alpha_divergence_coef": 0.3},
        "js-hinge": {"f_divergence_type": "js_divergence", "loss_type": "hinge"},
        "ld": {"ld_alpha": 0.3},
        "ld-zero": {"ld_alpha": 0.0},
        "ld-precomputed": {"ld_alpha": 0.3, **PRECOMPUTED},
        "ipo-precomputed": {"loss_type": "ipo", **PRECOMPUTED},
        "ipo-mixed": {"loss_type": ["sigmoid", "ipo"], "loss_weights": [1.0, 0.2]},
        "rpo": {"rpo_alpha": 0.5},
        "wpo": {"use_weighting": True},
        "wpo-mixed": {"use_weighting": True, **MIXED},
        "reference-free": {"reference_free": True},
        "logits-to-keep": {"use_logits_to_keep": True},
        "synced": {**SYNCED, "max_steps": 3},
        "lora": LORA,
        "trained-lora": {"adapter": "trained-lora"},
    },
    core=["ipo", "mixed", "ld", "wpo", "lora"],
)
def test_dpo_loss(tiny, **options):
    """The loss is the mean over pairs of what its paper defines."""
    offline.run(tiny, beta=0.3, **options).same_training()


@contract("oracle", trainers=["reward"], not_in=ONE_PROCESS)
@cases(
    "oracle",
    "reward",
    {
        "margins": {"form": "margins"},
        "centred": {"center_rewards_coefficient": 0.3},
        "centred-margins": {"center_rewards_coefficient": 0.3, "form": "margins"},
        "lora": LORA,
    },
    core=["margins", "centred"],
)
def test_reward_loss(tiny, form="", **options):
    """The loss is -log sigmoid(the chosen score less the rejected), averaged over pairs."""
    rows = offline.rows_for("reward", 4)
    if form == "margins":
        rows = [{**row, "margin": 0.5 * n} for n, row in enumerate(rows)]

    offline.run(tiny, rows, **options).same_training()


@cases(
    "oracle",
    "kto",
    {
        "": {},
        "apo-zero-unpaired": {"loss_type": "apo_zero_unpaired"},
        "weights": {"desirable_weight": 1.7, "undesirable_weight": 0.6, "beta": 0.2},
        "accumulated": ACCUMULATED,
        "precomputed": PRECOMPUTED,
        "synced": {**SYNCED, "max_steps": 3},
        "lora": LORA,
        "trained-lora": {"adapter": "trained-lora"},
    },
    core=["", "apo-zero-unpaired", "weights"],
)
@cases("oracle", "kto", {"": {}}, across_ranks=True)
@cases("oracle", "orpo", {"": {}, "beta": {"beta": 0.7}, "lora": LORA}, core=[""])
@cases(
    "oracle",
    "cpo",
    {
        "": {},
        **loss_types(["hinge", "ipo"]),
        "simpo": {"loss_type": "simpo", "simpo_gamma": 0.8, "cpo_alpha": 0.0, "beta": 2.0},
        "cpo-simpo": {"loss_type": "simpo", "cpo_alpha": 0.4, "label_smoothing": 0.2},
        "alphapo": {"loss_type": "alphapo", "alpha": 0.25},
        "ipo-alpha": {"loss_type": "ipo", "alpha": -0.25},
        "smoothed": {"label_smoothing": 0.2},
        "lora": LORA,
    },
    core=["", "simpo"],
)
def test_preference_loss(tiny, **options):
    """The loss is what its paper defines."""
    offline.run(tiny, **options).same_training()


@cases(
    "losses-without-oracle", " ".join(COVERED), {"": {"needs": [Option("loss_type")]}}, core=[""]
)
def test_loss_types_without_an_oracle(tiny):
    """A loss type that has no oracle at least trains. The reason for `unsupported` names it."""
    unknown = sorted(offered(tiny.case.trainer, "loss_type") - set(COVERED[tiny.case.trainer]))
    refused = []
    for kind in unknown:
        try:
            tiny.train(tiny.trainer(loss_type=kind, max_steps=1))
        except ValueError:  # It may need other options, which only its oracle would know.
            refused.append(kind)

    # Never a pass: an upgrade that brings a loss type would then seem to remove a feature.
    untried = f"; refused with the default options: {', '.join(refused)}" if refused else ""
    raise UnsupportedError(
        f"loss types that no oracle checks: {', '.join(unknown) or 'none'}{untried}"
    )


@contract("first-loss", trainers=["dpo"])
def test_first_dpo_loss(tiny):
    """With no reference model given, the policy starts as its own reference: the loss is ln 2."""
    trainer = tiny.train(tiny.trainer(ref_model=None))

    invariants.close("the first DPO loss is ln 2", tiny.losses(trainer)[0], math.log(2), LOG_NOISE)


@contract("precompute", trainers=["dpo", "kto"], needs=[Option("precompute_ref_log_probs")])
def test_precomputed_reference(tiny):
    """Computing the reference's log-probabilities beforehand changes nothing."""
    precomputed, live = (
        tiny.train(
            tiny.trainer(
                ref_model=None,
                precompute_ref_log_probs=precompute,
                # The whole set in each step: precomputing may draw on the generator that shuffles.
                train_dataset=tiny.dataset(4 * tiny.ranks.count),
                per_device_train_batch_size=4,
                max_steps=3,
                **PLAIN_SGD,
            )
        )
        for precompute in (True, False)
    )

    invariant = "precomputed reference log-probs change nothing"
    invariants.close(invariant, tiny.update(precomputed), tiny.update(live), NOISE)
