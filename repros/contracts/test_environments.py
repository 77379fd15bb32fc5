"""GRPO gives each rollout an environment of its own, and trains on a rollout function's tokens."""

from trl_compat.kit import Option, invariants, one_step, promised, samples, since, subwords
from trl_compat.kit.agent import ASKED, Agent, calls_in, plans
from trl_compat.kit.documented import Says
from trl_compat.kit.one_step import text_contract
from trl_compat.kit.shipped import Parses

GRPO = ["grpo"]
ENVIRONMENT = (Option("environment_factory"), Parses())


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


@text_contract("environment", GRPO, *ENVIRONMENT)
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
