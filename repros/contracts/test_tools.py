"""GRPO calls the tools that the model asks for, and learns from the model's own tokens alone."""

from trl_compat.kit import Option, invariants, one_step, promised, samples, since, subwords
from trl_compat.kit.agent import ASKED, Agent, calling
from trl_compat.kit.documented import Says
from trl_compat.kit.one_step import text_contract
from trl_compat.kit.samples import call, turn
from trl_compat.kit.shipped import Parses, Ships

GRPO = ["grpo"]
TOOLS = (Option("tools"), Parses())
ENVIRONMENT = (Option("environment_factory"), Parses())
ASYNC = Says("tools", "async", "asynchronous tools")
ITERATIONS = Option("max_tool_calling_iterations")
#: Every call of a tool, in order. Each case has a process of its own.
CALLS = []


def count(animal: str, legs: int) -> str:
    """Count.

    Args:
        animal: A word.
        legs: A number.
    """
    CALLS.append((animal, legs))
    if legs < 0:
        raise ValueError("too few legs")
    return f"{animal} have {legs} legs" + " and so" * 100 * (legs > 99)


async def count_later(animal: str, legs: int) -> str:
    """Count.

    Args:
        animal: A word.
        legs: A number.
    """
    return count(animal, legs)


def plans(name="count"):
    """No call, one call, two calls in a turn, and two turns with a call."""
    cats, dogs, bees, owls, fish = (
        call(name, animal=animal, legs=legs)
        for animal, legs in (("very cats", 4), ("dogs", 4), ("bees", 6), ("owls", 2), ("fish", 0))
    )
    return [
        [turn("assistant", "quite bad")],
        [calling(cats), turn("assistant", "so very good")],
        [calling(dogs, bees), turn("assistant", "rather good")],
        [calling(owls), calling(fish), turn("assistant", "truly good")],
    ]


def calls_in(turns):
    return [
        tuple(c["function"]["arguments"].values()) for t in turns for c in t.get("tool_calls", [])
    ]


@text_contract("tools-called", GRPO, *TOOLS, core=True)
@text_contract("tools-async", GRPO, *TOOLS, ASYNC, tool_name="count_later")
@text_contract("tools-in-evaluation", GRPO, *TOOLS, evaluates=True)
def test_tools_are_called(tiny, tool_name="count", evaluates=False):
    """Each call runs once with its arguments, and the reward function gets each result in order."""
    tool = {"count": count, "count_later": count_later}[tool_name]
    # An evaluation batch that is larger than a training batch.
    options = {
        "per_device_eval_batch_size": 8,
        "eval_dataset": samples.dataset([{"prompt": ASKED}] * 2),
    }
    agent = Agent(tiny, plans(tool_name), tools=[tool], **(options if evaluates else {}))

    agent.trainer.evaluate() if evaluates else agent.train()

    due = [calls_in(plan) for plan in plans(tool_name)] * (1 + evaluates)
    invariants.equal(
        "each call runs once", sorted(CALLS), sorted(c for calls in due for c in calls)
    )
    results = [[f"{animal} have {legs} legs" for animal, legs in calls] for calls in due]
    invariants.equal("a rollout gets its own results", agent.results(), results)
    last = [completion[-1]["content"].strip() for completion in agent.scored[-1]["completions"]]
    invariants.equal(
        "a rollout ends in its answer", last[:4], [plan[-1]["content"] for plan in plans()]
    )
    invariants.equal(
        "the prompts are left as they were", agent.scored[-1]["prompts"], [ASKED] * len(due)
    )
    told = f'"{tool_name}"' in agent.tokenizer.decode(agent.prompt)
    invariants.holds("the prompt lists the tools", told, expected=tool_name, observed="no such tool")


@text_contract("tools-masked", GRPO, *TOOLS, core=True)
@text_contract("tools-sampled-tokens", GRPO, *TOOLS, split=True)
@text_contract("tools-masked-qwen3-5", GRPO, *TOOLS, Ships("qwen3_5"), group="qwen3_5")
@text_contract("tools-masked-with-kl", GRPO, *TOOLS, beta=0.1)
def test_results_are_masked(tiny, **options):
    """It trains on the tokens that were sampled, in the context that they were sampled in."""
    agent = Agent(tiny, plans(), tools=[count], **options).train()

    agent.check_learnt()
    rows = [agent.prompt + ids for ids, _ in agent.rollouts()]
    for context, reply, _ in agent.script.exchanges:
        starts = [row[: len(context + reply)] for row in rows]
        promised.same(
            "it trains on what it generated from", agent.tokenizer, context + reply, starts
        )


@text_contract("tools-results-rendered", GRPO, *TOOLS)
@text_contract("tools-results-rendered-qwen3-5", GRPO, *TOOLS, Ships("qwen3_5"), group="qwen3_5")
@text_contract(
    "tools-template-arguments", GRPO, *TOOLS, chat_template_kwargs={"enable_thinking": False}
)
def test_results_are_rendered(tiny, **options):
    """What follows a turn with calls is what the template writes for their results."""
    agent = Agent(tiny, plans()[1:3], tools=[count], **options).train()

    tokenizer, arguments = agent.tokenizer, options.get("chat_template_kwargs", {})
    for plan, results, exchange in zip(plans()[1:3], agent.results(), agent.script.exchanges[2:]):
        chat = [*ASKED, plan[0], *(turn("tool", result, name="count") for result in results)]
        whole = promised.render(tokenizer, {}, chat, add_generation_prompt=True, **arguments)
        found, expected = (
            t.rpartition("</tool_call>")[2] for t in (tokenizer.decode(exchange.context), whole)
        )
        invariants.equal("results are rendered by the template", found, expected)
    invariants.equal("it generates again after a result", len(agent.script.exchanges), 4)


@text_contract("tools-failing", GRPO, *TOOLS)
@text_contract("tools-failing-async", GRPO, *TOOLS, ASYNC, tool_name="count_later")
def test_failing_tools(tiny, tool_name="count"):
    """An error, an unknown tool and wrong arguments are told to the model, and logged as failures."""
    calls = [call(tool_name, animal="cats", legs=legs) for legs in (4, -1)]
    calls += [call("feed", animal="cats"), call(tool_name, food="fish")]
    tool = {"count": count, "count_later": count_later}[tool_name]

    agent = Agent(
        tiny, [[calling(c), turn("assistant", "good")] for c in calls], tools=[tool]
    ).train()

    for (result,), part in zip(agent.results(), ("4 legs", "too few legs", "feed", "food")):
        invariants.holds(
            "the model is told of a failure", part in result, expected=part, observed=result
        )
    agent.check_learnt()
    logged = tiny.logged(agent.trainer, "tools/failure_frequency")
    invariants.close("the share of failed calls is logged", logged, [3 / 4], 1e-6)


@text_contract("tools-malformed-call", GRPO, *TOOLS)
def test_malformed_calls(tiny):
    """A call that is not JSON, is cut short or has no name runs nothing, and is trained on as text."""
    broken = (
        '{"name": "count", "arguments": {</tool_call>',
        '{"name": "cou',
        '{"arguments": {}}</tool_call>',
    )

    agent = Agent(
        tiny, [[turn("assistant", f"<tool_call>{text}")] for text in broken], tools=[count]
    ).train()

    invariants.equal("a malformed call runs nothing", CALLS, [])
    agent.check_learnt()


@text_contract("tools-logged", GRPO, *TOOLS)
def test_logged_numbers(tiny):
    """It logs the calls a rollout, and counts only the model's tokens in a completion's length."""
    agent = Agent(tiny, plans(), tools=[count]).train()

    lengths = [sum(map(len, replies)) for replies in agent.replies]
    expected = {
        "tools/call_frequency": 5 / 4,
        "tools/failure_frequency": 0,
        "completions/mean_length": sum(lengths) / 4,
        "completions/max_length": max(lengths),
        "completions/clipped_ratio": 0,
    }
    for name, value in expected.items():
        invariants.close(f"{name} is right", tiny.logged(agent.trainer, name), [value], 1e-6)


@text_contract("tools-one-iteration", GRPO, *TOOLS, ITERATIONS, limit=1)
@text_contract("tools-no-iteration", GRPO, *TOOLS, ITERATIONS, limit=0)
def test_iteration_limit(tiny, limit=1):
    """No more turns of calls are run than `max_tool_calling_iterations`."""
    agent = Agent(tiny, plans(), tools=[count], max_tool_calling_iterations=limit).train()

    due = [each for plan in plans() for each in calls_in(plan[:limit])]
    invariants.equal("calls stop at the limit", sorted(CALLS), sorted(due))
    agent.check_learnt(turns=limit + 1)


@text_contract("tools-long-result", GRPO, *TOOLS, legs=100)
@text_contract("tools-long-answer", GRPO, *TOOLS, words=200)
@text_contract("tools-model-length", GRPO, *TOOLS, legs=100, by_model=True)
def test_length_limit(tiny, legs=4, words=1, by_model=False):
    """A rollout stays within the limit, and wherever it is cut, no result is trained on."""
    long = [
        calling(call("count", animal="cats", legs=legs)),
        turn("assistant", "good" + " so" * words),
    ]
    limit = 130
    options = {} if by_model else {"max_new_tokens": limit}
    agent = Agent(tiny, [long, plans()[1]], tools=[count], **options)
    if by_model:
        prompt = promised.render(
            agent.tokenizer, {"tools": [count]}, ASKED, add_generation_prompt=True
        )
        length = len(agent.tokenizer.tokenize(prompt, add_special_tokens=False))
        tiny.policy(agent.trainer).config.max_position_embeddings = length + limit

    rollouts = agent.train().rollouts()

    for ids, learnt in rollouts:
        starts = [sum(replies, ())[: len(learnt)] for replies in agent.replies]
        promised.same("just the sampled tokens are trained on", agent.tokenizer, learnt, starts)
        invariants.holds(
            "no row passes the limit", len(ids) <= limit, expected=limit, observed=len(ids)
        )
    whole = sum(agent.replies[1], ())
    promised.same(
        "a rollout that fits is whole", agent.tokenizer, whole, [ids for _, ids in rollouts]
    )


class Farm:
    def reset(self, animal, **_):
        self.seen = []
        return f" like {animal}"

    def count(self, animal: str, legs: int) -> str:
        """Count.

        Args:
            animal: A word.
            legs: A number.
        """
        self.seen.append((animal, legs))
        return "counted"


class ScoringFarm(Farm):
    def get_reward(self):
        return float(len(self.seen))


@text_contract("environment", GRPO, *ENVIRONMENT, core=True)
@text_contract("environment-in-evaluation", GRPO, *ENVIRONMENT, evaluates=True)
def test_environment(tiny, evaluates=False):
    """Each rollout has an environment of its own, which is reset with its row at each step."""
    rows = samples.dataset([{"prompt": ASKED, "animal": "owls"}] * 2)
    options = (
        {"per_device_eval_batch_size": 8, "eval_dataset": rows} if evaluates else {"max_steps": 2}
    )
    agent = Agent(tiny, plans(), environment_factory=Farm, **options)

    agent.trainer.evaluate() if evaluates else agent.train()

    seen = [farm.seen for farm in agent.scored[-1]["environments"]]
    due = [calls_in(plan) for plan in plans()] * (1 + evaluates)
    invariants.equal("a rollout acts on its own environment", seen, due)
    for context, _, _ in agent.script.exchanges:
        asked = agent.tokenizer.decode(context).partition("cats are")[2].partition("<")[0]
        invariants.equal("what `reset` returns joins the prompt once", asked, " like owls")


@text_contract(
    "environment-reward",
    GRPO,
    *ENVIRONMENT,
    Says("environment_factory", "get_reward", "rewards from an environment"),
)
def test_reward_of_an_environment(tiny):
    """An environment's `get_reward` scores its rollout, and is not offered as a tool."""
    agent = Agent(tiny, plans(), environment_factory=ScoringFarm).train()

    logged = tiny.logged(agent.trainer, "rewards/ScoringFarm/mean")
    invariants.close("an environment scores its rollout", logged, [5 / 4], 1e-6)
    offered = [
        name
        for name in ("count", "reset", "get_reward")
        if f'"{name}"' in agent.tokenizer.decode(agent.prompt)
    ]
    invariants.equal("the prompt lists the tools", offered, ["count"])


WITHOUT_VLLM = since("a rollout function without vLLM", grpo="0.29.1")


@text_contract("rollout-func", GRPO, Option("rollout_func"), needs_of=WITHOUT_VLLM, core=True)
@text_contract(
    "rollout-func-masked", GRPO, Option("rollout_func"), needs_of=WITHOUT_VLLM, masked=True
)
def test_rollout_function(tiny, masked=False):
    """It trains on the tokens that the function gives, and passes its other fields to rewards."""
    tokenizer, expected, scored = subwords.tokenizer(), [], []

    def rollout(prompts, trainer):
        fields = {"prompt_ids": [], "completion_ids": [], "logprobs": [], "row": [], "env_mask": []}
        for row, prompt in enumerate(prompts * (8 // len(prompts))):  # It may get each prompt once.
            asked = tokenizer(prompt)["input_ids"]
            reply = tokenizer(" good" + " so" * row + tokenizer.eos_token)["input_ids"]
            mask = [int(not (masked and at % 3 == 1)) for at in range(len(reply))]
            for name, value in zip(fields, (asked, reply, [-1.0] * len(reply), row, mask)):
                fields[name].append(value)
            learnt = frozenset(len(asked) + at for at, on in enumerate(mask) if on)
            expected.append([promised.Reading((*asked, *reply), learnt, learnt)])
        return {name: values for name, values in fields.items() if masked or name != "env_mask"}

    def reward(completions, row, **_):
        scored.extend(zip(row, completions))
        return [float(number) for number in row]

    data = one_step.dataset(tiny, samples.plain())
    options = {"rollout_func": rollout, "reward_model": reward, "reward_tokenizer": None}
    trainer = tiny.train(one_step.build(tiny, tokenizer, data, **options))

    promised.check(tokenizer, tiny.fed(trainer), expected)
    due = [(row, " good" + " so" * row) for row in range(8)]
    invariants.equal("a rollout's fields reach the reward function", scored, due)
