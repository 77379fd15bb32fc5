"""What is wrong with a training in itself, with no other stack to compare with."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from trl_compat.jobs import row_text
from trl_compat.jobs.finding import JobFinding
from trl_compat.jobs.record import Rehearsal, Row, Training


def faults(training: Training) -> Iterator[JobFinding]:
    # What a trainer samples from a model of random weights has no proper end, and proves nothing.
    if training.predicts_tokens and not training.samples:
        yield from _of_labels(training)
    if training.bos is not None:
        doubled = [row for row in training.rows if row.ids[:2] == (training.bos, training.bos)]
        if doubled:
            yield _about_rows(
                "double-bos",
                f"{_share(doubled, training)} begin with two BOS tokens",
                "The chat template writes one, and the tokenizer adds another. Tokenize with "
                "add_special_tokens=False, or give the trainer the messages and not their text.",
                doubled,
            )
    numbers = (*training.losses, *training.gradients)
    if not all(map(math.isfinite, numbers)):
        evidence = f"losses {listed(training.losses)}, gradients {listed(training.gradients)}"
        yield JobFinding(
            "not-finite", "The loss or its gradient is not finite", (("Evidence", evidence),)
        )
    elif not training.update and not learns_nothing_by_chance(training):
        trainable = f"{sum(training.trainable.values()):,} trainable parameters"
        evidence = f"{trainable}, gradients {listed(training.gradients)}"
        yield JobFinding("no-update", "The weights do not move", (("Evidence", evidence),))


def faults_of_saving(rehearsal: Rehearsal) -> Iterator[JobFinding]:
    if rehearsal.saved_empty:
        cure = "Save with trainer.save_model() on every rank, which gathers ZeRO-3's weights first."
        details = (("Files", ", ".join(rehearsal.saved_empty)), ("Cure", cure))
        yield JobFinding("saved-empty", "The saved weights are empty", details)


def learns_nothing_by_chance(training: Training) -> bool:
    """All samples got one reward, or all were masked for being cut off."""
    return training.samples and bool(training.rows) and not any(training.gradients)


def _of_labels(training: Training) -> Iterator[JobFinding]:
    rows = training.rows
    empty = [row for row in rows if not any(row.learnt)]
    if rows and len(empty) == len(rows):
        cure = "Check the response template or the chat template's assistant mask, and max_length."
        yield _about_rows(
            "no-labels", "There is nothing to train on: every token is masked", cure, empty
        )
        return
    if empty:
        yield _about_rows(
            "lost-completion",
            f"{_share(empty, training)} have no token to train on: the completion is lost",
            "Raise max_length, or shorten or drop the rows whose prompt fills it.",
            empty,
        )
    limit = training.settings.get("max_length") or training.settings.get("max_seq_length")
    packed = training.settings.get("packing")
    cut = [
        r for r in rows if len(r.ids) == limit and r.learnt[-1] and r.ids[-1] not in training.eos
    ]
    if cut and not packed:
        # The longest row is rehearsed on purpose, so one that is cut is no fault yet.
        title = f"{_share(cut, training)} are cut off in the completion, at {limit} tokens"
        yield _about_rows(
            "cut-off", title, "Raise max_length.", cut, fails=2 * len(cut) > len(rows)
        )
    whole = [row for row in rows if row not in empty and (packed or row not in cut)]
    if training.eos and whole and not any(_learns_eos(row, training) for row in rows):
        yield _about_rows(
            "no-eos",
            "No row has an EOS among its labels, so the model does not learn to stop",
            "End each text with the EOS token, and give the tokenizer a pad token that is not it.",
            whole,
        )


def _learns_eos(row: Row, training: Training) -> bool:
    return any(
        learnt and id in training.eos for id, learnt in zip(row.ids, row.learnt, strict=True)
    )


def _about_rows(
    kind: str, title: str, cure: str, rows: Sequence[Row], *, fails: bool = True
) -> JobFinding:
    example = min(rows, key=lambda row: len(row.ids))
    quotes = (("Row", row_text.show(example)), ("Marks", row_text.LEGEND.partition(" «")[0]))
    return JobFinding(kind, title, (("Cure", cure),), quotes, fails)


def _share(rows: Sequence[Row], training: Training) -> str:
    return f"{len(rows)} of {len(training.rows)} rows"


def listed(numbers: Sequence[float]) -> str:
    return ", ".join(f"{number:.5g}" for number in numbers) or "none"
