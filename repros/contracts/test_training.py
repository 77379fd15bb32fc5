"""Any trainer can be imported, trains and learns."""

from trl_compat.kit import (
    ALL,
    ALL_OFFLINE,
    ALL_ONLINE,
    ONE_PROCESS,
    ONLINE,
    PLAIN_SGD,
    contract,
    invariants,
    models,
    trainers,
)


@contract("imports", trainers=ALL, not_in={"ddp": "An import involves no other rank."}, fresh=True)
def test_imports(tiny):
    """The trainer and its config can be the first things that a script imports."""
    api = trainers.load(tiny.case.trainer)

    import transformers
    import trl

    assert issubclass(api.trainer, transformers.Trainer)
    for cls in (api.trainer, api.config):
        if cls.__name__ in dir(trl):
            assert issubclass(getattr(trl, cls.__name__), cls)
    tiny.record("options", [len(api.options)])


@contract("trains", trainers=ALL, sharded=True)
def test_trains(tiny):
    """It trains, with a finite loss at each step, and weights that move and agree across ranks."""
    sampling = {"lmbda": 0.5} if tiny.case.trainer == "gkd" else {}  # As it is by default.
    trainer = tiny.trainer(max_steps=3, **sampling, **PLAIN_SGD)

    tiny.train(trainer)

    invariants.equal("each step is logged", len(tiny.losses(trainer)), 3)


@contract("learns", trainers=ALL_OFFLINE)
def test_loss_falls(tiny):
    """A few steps on the same rows lower the loss."""
    trainer = tiny.trainer(
        train_dataset=tiny.dataset(4 * tiny.ranks.count), per_device_train_batch_size=4, max_steps=8
    )

    tiny.train(trainer)

    first, *_, last = tiny.losses(trainer)
    invariants.holds(
        "the loss falls", last < 0.9 * first, expected=f"< {0.9 * first}", observed=last
    )


@contract("learns", trainers=ALL_ONLINE)
def test_reward_rises(tiny):
    """A few steps make the word that the reward model likes more likely."""
    import torch

    def chance(model):
        ids = torch.tensor(
            [tiny.tokenizer()("cats and dogs are")["input_ids"]], device=model.device
        )
        return float(model(ids).logits[0, -1].softmax(-1)[models.TOKENS.index("good")])

    tokenizer = tiny.tokenizer(padding_side="left")
    trainer = tiny.trainer(
        tokenizer=tokenizer,
        reward_model=tiny.scorer_of("good"),
        train_dataset=tiny.dataset(64),
        per_device_train_batch_size=64 // tiny.ranks.count // 2 * 2,
        max_new_tokens=3,
        max_steps=6,
        learning_rate=0.03,
    )
    before = chance(tiny.policy(trainer))

    tiny.train(trainer)

    after = chance(tiny.policy(trainer))
    tiny.record("chance", [before, after])
    invariants.holds(
        "the reward rises", after > 2 * before, expected=f"> {2 * before}", observed=after
    )


@contract("uneven", trainers=ALL, sharded=True)
def test_trains_on_uneven_batches(tiny):
    """It trains through a last batch that does not divide, with rows of any length on each rank."""
    rows = tiny.dataset(4 * tiny.ranks.count + 3)
    trainer = tiny.trainer(train_dataset=rows, max_steps=4)

    tiny.train(trainer)

    invariants.equal("each step is logged", len(tiny.losses(trainer)), 4)


@contract("seed", trainers=ALL)
def test_same_seed_same_run(tiny):
    """The same seed gives the same run."""
    first = tiny.train(tiny.trainer(seed=7, **PLAIN_SGD))
    tiny.global_seed += 1  # The two agree only if the trainer seeds all that it draws on.

    second = tiny.train(tiny.trainer(seed=7, **PLAIN_SGD))

    # Not exact: PPO's loop sums the rows of a batch in an order of its own.
    invariants.close(
        "the same seed gives the same run", tiny.update(second), tiny.update(first), 1e-4
    )


@contract("frozen", trainers=("dpo", "kto", *ONLINE))
@contract("frozen", trainers=("bco", "xpo", "nash-md"), not_in=ONE_PROCESS, thorough=True)
def test_frozen_models_stay_frozen(tiny):
    """The reference model and the reward model keep their weights and get no gradient."""
    tokenizer = tiny.tokenizer(padding_side="left" if tiny.case.trainer in ALL_ONLINE else "right")
    options = {"reward_model": tiny.scorer(tokenizer)} if tiny.case.trainer in ALL_ONLINE else {}
    if not tiny.takes("ref_model") and tiny.takes("beta"):
        options["beta"] = 0.1  # At its default of 0 there is no reference.
    trainer = tiny.trainer(tokenizer=tokenizer, weight_decay=0.1, **options)
    frozen = [tiny.reference(trainer), *filter(None, [options.get("reward_model")])]
    before = [tiny.weights(model) for model in frozen]

    tiny.train(trainer)

    for model, weights in zip(frozen, before):
        invariants.close("frozen models keep their weights", tiny.weights(model), weights, 0)
        with_gradient = [name for name, w in model.named_parameters() if w.grad is not None]
        invariants.equal("frozen models get no gradient", with_gradient, [])
