"""Runs GRPO on a model that is scripted to call tools, and keeps what each rollout became."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from trl_compat.kit import invariants, one_step, promised, samples, shipped
from trl_compat.kit.samples import call, turn
from trl_compat.kit.script import Ids, Script, sampled

if TYPE_CHECKING:
    from trl_compat.kit.tiny import Tiny

Turns = Sequence[dict[str, Any]]
ASKED = [turn("user", "cats are")]


def calling(*calls: dict[str, Any]) -> dict[str, Any]:
    return turn("assistant", "", tool_calls=list(calls))


def plans(name: str = "count") -> list[Turns]:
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


def calls_in(turns: Turns) -> list[tuple[Any, ...]]:
    """The arguments of each call."""
    return [
        tuple(c["function"]["arguments"].values()) for t in turns for c in t.get("tool_calls", [])
    ]


class Agent:
    """A trainer for one prompt, with a rollout for each plan of assistant turns.

    Plans differ in their first turn, by which a rollout is known when it generates again.
    """

    def __init__(
        self,
        tiny: Tiny,
        plans: Sequence[Turns],
        group: str = "qwen3",
        *,
        split: bool = False,
        **options: Any,
    ) -> None:
        """With `split`, the model samples tokens that its tokenizer would not give for the text."""
        self.tiny = tiny
        template = next(iter(shipped.templates(group).values()))
        # With merges for the template's own words, prompts are much shorter.
        self.tokenizer = shipped.tokenizer(template, re.findall("[A-Za-z]+", template))
        #: The keyword arguments of each call of the reward function.
        self.scored: list[dict[str, Any]] = []
        self.replies = [[self._ids(each, split) for each in plan] for plan in plans]

        def reward(**given: Any) -> list[float]:
            self.scored.append(given)
            return [float(2**row) for row in range(len(given["completions"]))]

        model = tiny.model(self.tokenizer)
        model.config.max_position_embeddings = 4096
        settings = {
            "model": model,
            "reward_model": reward,
            "reward_tokenizer": None,
            "num_generations": len(plans),
            "per_device_train_batch_size": len(plans),
            "max_new_tokens": 512,
            **({"max_prompt_length": None} if tiny.takes("max_prompt_length") else {}),
        }
        data = samples.dataset([{"prompt": ASKED, "animal": "owls"}])
        self.trainer = one_step.build(tiny, self.tokenizer, data, **{**settings, **options})
        self.script = Script(model, self._reply, filler=sampled(self.tokenizer, " truly")[-1])

    def _ids(self, message: dict[str, Any], split: bool) -> Ids:
        _, text = shipped.reply(self.tokenizer, ASKED, message)
        whole = self.tokenizer(text, add_special_tokens=False)["input_ids"]
        return tuple(sampled(self.tokenizer, text) if split else whole)

    def _reply(self, context: Ids, copy: int) -> Ids:
        text = self.tokenizer.decode(context)
        for replies in self.replies:
            # A template may drop a turn's empty reasoning block once the turn is over.
            turns = [
                self.tokenizer.decode(ids).rpartition("</think>")[2].strip() for ids in replies
            ]
            if turns[0] in text:
                return replies[sum(each in text for each in turns[:-1])]
        return self.replies[copy % len(self.replies)][0]

    def train(self) -> Agent:
        self.tiny.train(self.trainer)
        return self

    @property
    def prompt(self) -> Ids:
        return self.script.exchanges[0].context

    def rollouts(self) -> list[tuple[Ids, Ids]]:
        """For each row that was trained on, its tokens after the prompt, and the learnt ones."""
        found = []
        for row in self.tiny.fed(self.trainer):
            promised.same(
                "it trains on the prompt that it generated from",
                self.tokenizer,
                row.ids[: len(self.prompt)],
                [self.prompt],
            )
            invariants.equal("no loss comes from padding", row.padding_reached, 0)
            found.append(
                (row.ids[len(self.prompt) :], tuple(row.ids[at + 1] for at in row.reached))
            )
        return found

    def check_learnt(self, turns: int | None = None) -> None:
        """Each rollout learns from the tokens of its first `turns` turns, and from no others."""
        expected = [sum(replies[:turns], ()) for replies in self.replies]
        learnt = [ids for _, ids in self.rollouts()]
        for ids in learnt:
            promised.same("just the sampled tokens are trained on", self.tokenizer, ids, expected)
        invariants.equal("each rollout is trained on once", sorted(learnt), sorted(expected))

    def results(self) -> list[list[str]]:
        """For each rollout, the tools' results as the reward function last got them."""
        return [
            [each["content"] for each in completion if each["role"] == "tool"]
            for completion in self.scored[-1]["completions"]
        ]
