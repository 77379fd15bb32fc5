"""Declares and runs the contracts about text: one step on all rows, with a real tokenizer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from trl_compat.kit import invariants, promised, samples, subwords
from trl_compat.kit.builders import PLAIN_SGD
from trl_compat.kit.cases import ONE_PROCESS, Test, contract
from trl_compat.kit.needs import Need, Versions
from trl_compat.kit.script import Ids, Script, sampled

if TYPE_CHECKING:
    from trl_compat.kit.tiny import Tiny

PAIRED = ("dpo", "kto", "orpo", "cpo")
#: The trainers that are given whole texts, and those that are given prompts.
READING = ("sft", *PAIRED, "reward")
WRITING = ("online-dpo", "rloo", "grpo")
#: What the model writes for the first and the second copy of a prompt.
REPLIES = (" good very so", " bad")
REPLY_LIMIT = 12
#: Rows are added up in another order, and a model from a folder has another attention kernel.
_NOISE = 1e-4

_FORMATS = Versions("trl>=0.13", "this contract is written for the dataset formats of trl 0.13 on")
_RLOO_TEXT = Versions("trl>=0.22", "prompts as text came with trl 0.22")


def text_contract(
    name: str,
    trainers: Sequence[str],
    *needs: Need,
    core: bool | Sequence[str] = False,
    needs_of: Mapping[str, Sequence[Need]] | None = None,
    **arguments: Any,
) -> Callable[[Test], Test]:
    """A contract for one process. It is thorough, but for the trainers in `core`."""

    def declare(test: Test) -> Test:
        for trainer in trainers:
            floor = _RLOO_TEXT if trainer == "rloo" else _FORMATS
            contract(
                name,
                trainers=[trainer],
                needs=[floor, *(needs_of or {}).get(trainer, ()), *needs],
                not_in=ONE_PROCESS,
                thorough=not (core if isinstance(core, bool) else trainer in core),
                **arguments,
            )(test)
        return test

    return declare


def dataset(tiny: Tiny, given: Sequence[samples.Sample], dataset_type: str = "") -> Any:
    return samples.dataset(samples.rows(given, dataset_type or samples.TYPES[tiny.case.trainer]))


def build(tiny: Tiny, own_tokenizer: Any, data: Any, count: int = 4, **options: Any) -> Any:
    """A trainer whose one step takes all of `count` samples, and cuts none short."""
    name = tiny.case.trainer
    if name in WRITING:
        own_tokenizer.padding_side = "left"
    batch = count * (2 if name == "kto" else tiny.samples_a_prompt)
    roomy = {"max_length": 512, "max_prompt_length": 384}
    if name in WRITING:
        roomy["max_new_tokens"] = REPLY_LIMIT
    settings = {
        **PLAIN_SGD,
        **{option: value for option, value in roomy.items() if tiny.takes(option)},
        "per_device_train_batch_size": batch,
        "max_steps": 1,
        "tokenizer": own_tokenizer,
        "train_dataset": data,
    }
    return tiny.trainer(**{**settings, **options})


def script(
    tiny: Tiny,
    trainer: Any,
    tokenizer: Any,
    replies: Sequence[str] = REPLIES,
    end: str | None = None,
) -> Script:
    """Has the trainer's model write `replies` in turn, each followed by `end` or else by EOS."""
    ending = tokenizer.eos_token if end is None else end

    def reply(_: Ids, copy: int) -> list[int]:
        return sampled(tokenizer, replies[copy % len(replies)] + ending)

    return Script(tiny.policy(trainer), reply, filler=sampled(tokenizer, " truly")[-1])


def run(tiny: Tiny, own_tokenizer: Any, data: Any, count: int = 4, **options: Any) -> Any:
    """Builds and trains. A model that generates writes `REPLIES`."""
    trainer = build(tiny, own_tokenizer, data, count, **options)
    if tiny.case.trainer in WRITING:
        script(tiny, trainer, own_tokenizer)
    return tiny.train(trainer)


def expected(
    tiny: Tiny,
    tokenizer: Any,
    given: Sequence[samples.Sample],
    dataset_type: str = "",
    **options: Any,
) -> list[list[promised.Reading]]:
    """The readings of each text that a trainer with these options makes of the samples."""
    name, found = tiny.case.trainer, []
    for sample in given:
        for side in samples.SIDES[: 1 if name == "sft" else 2]:
            text = promised.completion(tokenizer, sample, side)
            masked = options.get("completion_only_loss", dataset_type == "completion")
            if name == "sft" and not masked:
                text = text.whole()
            if options.get("assistant_only_loss"):
                text = promised.by_the_assistant(tokenizer, sample, text)
            found.append(list(promised.readings(tokenizer, text, name)))
    return found


def tokenizer_for(style: str, pad: str = "own", **options: Any) -> Any:
    return subwords.tokenizer(style, pad=pad, marked=bool(options.get("assistant_only_loss")))


def same_training(tiny: Tiny, trainer: Any, plain: Any) -> None:
    """Two trainers with the default tokenizer were fed the same, and moved the same."""
    fed, expected = (
        sorted((row.ids, row.reached) for row in tiny.fed(t)) for t in (trainer, plain)
    )
    tokenizer = subwords.tokenizer()
    for ids, _ in fed:
        promised.same(
            "this form gives the same tokens", tokenizer, ids, [row for row, _ in expected]
        )
    invariants.equal("this form trains on the same tokens", fed, expected)
    if tiny.case.trainer != "kto":  # Its KL estimate depends on the order of the rows.
        invariants.close(
            "this form gives the same update", tiny.update(trainer), tiny.update(plain), _NOISE
        )
    invariants.same_metrics(
        "this form logs the same metrics", *map(tiny.step_logs, (trainer, plain))
    )
