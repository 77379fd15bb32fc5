"""The reward functions that come with trl give what their docs say, alone and in a trainer."""

import importlib
import importlib.util

from trl_compat.kit import Package, invariants
from trl_compat.kit.needs import UnsupportedError
from trl_compat.kit.oracles import online
from trl_compat.kit.oracles.declaring import cases

AS_DOCUMENTED = "the reward is as documented"


def bundled(name):
    if importlib.util.find_spec("trl.rewards") is None:
        raise UnsupportedError("this trl has no trl.rewards")
    module = importlib.import_module("trl.rewards")
    if name not in dir(module):
        raise UnsupportedError(f"trl.rewards has no {name}")
    return getattr(module, name)


def said(*texts):
    return [[{"role": "assistant", "content": text}] for text in texts]


@cases("bundled-reward", "grpo", {"think-format": {}})
def test_think_format(tiny):
    """The reward is 1 for a completion that begins with one closed block of reasoning."""
    due = {
        "<think>why</think>so": 1,
        "<think>\nwhy\n\nand why\n</think>\nso\nthere": 1,
        "<think></think>so": 1,
        "<think>why": 0,
        "why</think>so": 0,
        "so\n<think>why</think>": 0,
        "<think>why<think>and why</think></think>": 0,
        "": 0,
    }

    rewards = bundled("think_format_reward")(completions=said(*due), prompts=None)

    invariants.equal(AS_DOCUMENTED, dict(zip(due, rewards)), due)


@cases("bundled-reward", "grpo", {"overlong": {}})
def test_overlong(tiny):
    """The penalty falls from 0 to -1 over the last tokens before the limit, and stays there."""
    make = bundled("get_soft_overlong_punishment")
    ids = [[7] * length for length in (0, 6, 7, 9, 10, 11)]

    soft, hard = (make(10, cache)(completion_ids=ids, prompts=None) for cache in (4, 0))

    invariants.equal(AS_DOCUMENTED, soft, [0, 0, -0.25, -0.75, -1, -1])
    invariants.equal(AS_DOCUMENTED, hard, [0, 0, 0, 0, 0, -1])


@cases("bundled-reward", "grpo", {"repetition": {}})
def test_repetition(tiny):
    """The penalty is in proportion to the share of n-grams that repeat."""
    reward = bundled("get_repetition_penalty_reward")(ngram_size=2, max_penalty=-2.0)
    ids = [[], [5], [5, 5], [5, 6, 7], [5, 6, 5, 6, 5], [5] * 5]

    invariants.equal(
        AS_DOCUMENTED, reward(completion_ids=ids, prompts=None), [0, 0, 0, 0, -1, -1.5]
    )


@cases("bundled-reward", "grpo", {"trained-on": {}})
def test_training_on_a_bundled_reward(tiny):
    """A trainer takes a bundled reward function, and gives it what it needs."""
    reward = bundled("get_soft_overlong_punishment")(online.LIMIT, 4)

    def rule(prompt, completion):
        # EOS is a token too, unless the completion was cut off.
        return (1 - min(len(completion) + 1, online.LIMIT)) / 4

    online.run(tiny, rules={"overlong": rule}, reward_model=reward).same_training()


@cases(
    "bundled-reward",
    "grpo",
    {"accuracy": {"form": "accuracy"}, "reasoning-accuracy": {"form": "reasoning_accuracy"}},
    needs=[Package("math-verify")],
)
def test_accuracy(tiny, form=""):
    """The reward is 1 for a right answer in any notation, 0 if wrong, None with no solution."""
    thought = r"<think>\boxed{7}</think> " * (form == "reasoning_accuracy")
    answers = said(*(thought + text for text in (r"\boxed{0.5}", r"\boxed{3}", "", r"\boxed{1}")))

    rewards = bundled(f"{form}_reward")(completions=answers, solution=[r"$\frac{1}{2}$"] * 3 + [""])

    invariants.equal(AS_DOCUMENTED, rewards, [1, 0, 0, None])
