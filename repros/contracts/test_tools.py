"""GRPO calls the tools that the model asks for, and learns from the model's own tokens alone."""

from trl_compat.kit import Option, invariants, promised, samples
from trl_compat.kit.agent import ASKED, Agent, calling, calls_in, plans
from trl_compat.kit.documented import Says
from trl_compat.kit.one_step import text_contract
from trl_compat.kit.samples import call, turn
from trl_compat.kit.shipped import Parses, Ships

GRPO = ["grpo"]
TOOLS = (Option("tools"), Parses())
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


@text_contract("tools-called", GRPO, *TOOLS)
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
    invariants.holds(
        "the prompt lists the tools", told, expected=tool_name, observed="no such tool"
    )


@text_contract("tools-masked", GRPO, *TOOLS, core=True)
@text_contract("tools-sampled-tokens", GRPO, *TOOLS, split=True)
@text_contract("tools-masked-qwen3-5", GRPO, *TOOLS, Ships("qwen3_5"), group="qwen3_5")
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
    """An error, an unknown tool and wrong arguments are told to the model, and logged."""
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
    """A call that is not JSON, is cut short or has no name runs nothing, and is trained on."""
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
