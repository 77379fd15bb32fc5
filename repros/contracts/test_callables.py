"""Any kind of callable can give rewards or a loss, and it is given what the docs say."""

import functools

from trl_compat.kit import Option, invariants
from trl_compat.kit.models import EOS
from trl_compat.kit.needs import UnsupportedError
from trl_compat.kit.oracles import offline, online
from trl_compat.kit.oracles.declaring import Documented, cases
from trl_compat.kit.oracles.scoring import ids_of, mean

LOSS_NEEDS = [Option("compute_loss_func"), Option("completion_only_loss")]
ASYNC = [Documented("reward_funcs", "asynchronous")]


def in_form(form, function):
    """A callable of this kind that does what `function` does."""

    def with_extra(*args, extra, **kwargs):
        return function(*args, **kwargs)

    async def awaited(*args, extra=None, **kwargs):
        return function(*args, **kwargs)

    class Plain:
        def __call__(self, *args, **kwargs):
            return function(*args, **kwargs)

    class Awaited:
        async def __call__(self, *args, **kwargs):
            return function(*args, **kwargs)

    return {
        "function": function,
        "lambda": lambda *args, **kwargs: function(*args, **kwargs),
        "partial": functools.partial(with_extra, extra=1),
        "object": Plain(),
        "method": Plain().__call__,
        "async": awaited,
        "async-partial": functools.partial(awaited, extra=1),
        "async-object": Awaited(),
        "async-method": Awaited().__call__,
    }[form]


FORMS = {form: {"form": form} for form in ("lambda", "partial", "object", "method")}
ASYNC_FORMS = {
    form: {"form": form, "needs": ASYNC}
    for form in ("async", "async-partial", "async-object", "async-method")
}


def from_model(tiny, form, chat=False):
    """A reward model as the trainer is given it, its tokenizer, and the rule that it amounts to."""
    import torch

    # With no BOS, since whether the text gets one is left open.
    tokenizer = tiny.tokenizer(bos=False)
    given, mine = tiny.scorer(tokenizer), tiny.scorer(tokenizer)

    def rule(prompt, completion):
        said = ["user", *prompt, "assistant", *completion, EOS] if chat else prompt + completion
        ids = torch.tensor([ids_of(" ".join(said))])
        return mine(input_ids=ids).logits.item()

    if form == "model":
        return given, tokenizer, rule
    tokenizer.save_pretrained(given.name_or_path)
    return given.name_or_path, None, rule


@cases(
    "reward-from",
    "grpo rloo",
    {
        **FORMS,
        **ASYNC_FORMS,
        "model": {"form": "model"},
        "folder": {"form": "folder"},
        "model-chat": {"form": "model function", "rows": "chat"},
        "two-lambdas": {"form": "lambda lambda"},
        "function-and-model": {"form": "function model"},
        "async-and-others": {"form": "async function async", "needs": ASYNC},
    },
    core=["partial", "async", "folder"],
)
def test_kinds_of_reward(tiny, form="", rows="text"):
    """Rewards from these kinds of callable, alone or in a list, give the update as defined."""
    parts, chat = [], rows == "chat"
    for kind, rule in zip(form.split(), (online.praise, online.brevity, online.fillers)):
        if kind in ("model", "folder"):
            parts.append(from_model(tiny, kind, chat))
        else:
            parts.append((in_form(kind, online.reward_function(rule.__name__, rule)), None, rule))
    given, tokenizers, rules = map(list, zip(*parts))
    options = {"reward_model": given[0], "reward_tokenizer": tokenizers[0]}
    if len(parts) > 1:
        options = {"reward_model": given, "reward_tokenizer": tokenizers}
        if tiny.takes("reward_weights"):  # So that their order matters.
            options["reward_weights"] = [0.7, -0.4, 1.3][: len(parts)]

    online.run(
        tiny, tiny.rows(8, chat=chat), rules=dict(zip("abc", rules)), **options
    ).same_training()


@cases("reward-from", "online-dpo", {**FORMS, "model": {"form": "model"}})
def test_kinds_of_reward_in_online_dpo(tiny, form=""):
    """Rewards from this kind of callable give the update that a plain function's do."""
    given, tokenizer, rule = from_model(tiny, "model")
    plain = online.reward_function("plain", rule)
    if form != "model":
        given, tokenizer = in_form(form, plain), None

    other, usual = (
        tiny.update(tiny.train(tiny.trainer(max_steps=1, **options)))
        for options in (
            {"reward_model": given, "reward_tokenizer": tokenizer},
            {"reward_model": plain, "reward_tokenizer": None},
        )
    )

    invariants.close("any kind of callable gives the same update", other, usual, 1e-4)


@cases("reward-namesakes", "grpo rloo", {"": {}})
def test_two_rewards_of_one_name(tiny):
    """Two reward functions of one name are both used, and logged apart or as their mean."""
    rules = online.RULES["two"]
    functions = [online.reward_function("same", rule) for rule in rules.values()]

    run = online.run(tiny, rules=rules, reward_model=functions)

    run.same_training()
    log = run.trainer.state.log_history[0]
    logged = [v for name, v in log.items() if name.startswith("rewards/") and "std" not in name]
    due = [run.expected.steps[0][f"rewards/{name}"][0] for name in rules]
    invariants.close("each reward function is logged", mean(logged), mean(due), 1e-3)


@cases(
    "reward-gets",
    "grpo rloo",
    {
        "text": {"form": "text"},
        "chat": {"form": "chat"},
        "columns": {"form": "columns", "gradient_accumulation_steps": 2},
        "ids": {"form": "ids"},
        "masked-ids": {"form": "ids", "mask_truncated_completions": True},
        "state": {"form": "state", "needs": [Documented("reward_funcs", "trainer_state")]},
    },
    core=["chat", "columns"],
)
def test_what_a_reward_function_gets(tiny, form="", **options):
    """It gets each prompt as the dataset has it, beside its completion, ids and other columns."""
    rows = tiny.rows(8, chat=form == "chat")
    if form == "columns":
        rows = [
            {**row, "truth": n, "tests": [n, n + 1], "source": {"name": f"set {n}"}, "note": None}
            for n, row in enumerate(rows)
        ]
    calls = []

    def reward(**given):
        calls.append({**given, "step": getattr(given.get("trainer_state"), "global_step", None)})
        return [float(n) for n in range(len(given["prompts"]))]

    run = online.run(tiny, rows, reward_model=reward, max_steps=2, **options)

    def got(name):
        return [value for call in calls for value in call.get(name, ())]

    by_prompt = {tuple(online.words(row["prompt"])): row for row in rows}
    due = [by_prompt[tuple(online.words(sample.prompt))] for sample in run.samples]
    texts = [" ".join(online.words(sample.completion)) for sample in run.samples]
    if form == "state":
        invariants.equal("it gets the trainer's state", [call["step"] for call in calls], [0, 1])
    elif form == "ids":
        if not got("completion_ids"):
            raise UnsupportedError("this trainer gives reward functions no completion_ids")
        ids = [list(sample.completion) for sample in run.samples]
        invariants.equal("it gets the ids that were sampled", got("completion_ids"), ids)
    else:
        said = [[{"role": "assistant", "content": t}] for t in texts] if form == "chat" else texts
        invariants.equal("it gets the completions", got("completions"), said)
        for column in rows[0]:
            name = "prompts" if column == "prompt" else column
            invariants.equal(f"it gets each row's {column}", got(name), [r[column] for r in due])


@cases("reward-logs", "grpo rloo", {"": {}})
def test_a_reward_function_logs(tiny):
    """A number that a reward function gives to `log_metric` is logged, with its own step."""
    steps = []

    def reward(prompts, log_metric=None, **_):
        if log_metric:
            steps.append(len(steps) + 0.5)
            log_metric("mine", steps[-1])
        return [float(n) for n in range(len(prompts))]

    run = online.run(tiny, reward_model=reward, max_steps=2)

    if not steps:
        raise UnsupportedError("this trainer gives reward functions no log_metric")
    invariants.equal("it logs the function's numbers", tiny.logged(run.trainer, "mine"), steps)


@cases(
    "loss-from",
    "sft",
    {
        "function": {"form": "function"},
        **FORMS,
        "accumulated": {"form": "function", "gradient_accumulation_steps": 2},
        "evaluated": {"form": "function", "evaluated": 4},
    },
    core=["function"],
    needs=LOSS_NEEDS,
)
@cases(
    "loss-from",
    "sft",
    {"function": {"form": "function"}},
    across_ranks=True,
    needs=LOSS_NEEDS,
)
def test_compute_loss_func(tiny, form="", **options):
    """The loss is what `compute_loss_func` makes of the outputs, the labels and their count."""
    function = in_form(form, offline.squared_nll)

    # With the prompt masked, `sft-first-token-count` does not strike, and so hides no other fault.
    run = offline.run(tiny, compute_loss_func=function, completion_only_loss=True, **options)

    run.same_training()
    if "evaluated" in options:
        run.same_logs("loss", evaluates=True)
