"""The report's size and speed: `python -m benchmarks.page`.

It opens the published results, made-up ones like the window, and ten times those. With a file name,
it takes the README's picture instead.
"""

from __future__ import annotations

import itertools
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

import msgspec
from playwright.sync_api import Browser

from benchmarks.browser import chromium
from trl_compat.report import html
from trl_compat.results.published import published
from trl_compat.results.record import Evidence, Result, Results, StackInfo

#: The window: 25 releases of trl by 11 of transformers, with 20 cases, 2 modes and 2 variants.
ROWS, COLUMNS, RESULTS_A_STACK = 25, 11, 80
PINS = (
    "trl==0.9.6 transformers==4.42.3 accelerate==0.32.1 peft==0.11.1 datasets==2.20.0 "
    "torch==2.3.1 wandb==0.17.4"
)
_ERROR = "TypeError: SFTConfig.__init__() got an unexpected keyword argument 'max_seq_length'"
_ASK = "{{ const form = document.forms.ask; form.elements.{}.value = {!r}; form.requestSubmit() }}"
#: What a reader does, and the element that shows its answer.
STEPS = {
    "pins": (_ASK.format("versions", PINS), "#checked"),
    "an error": (_ASK.format("error", _ERROR), "#explained"),
    "the first cell": ("document.querySelector('#grid a').click()", "#view .card"),
}


def like_the_window(real: Results, times: int) -> Results:
    """Published results, copied onto made-up stacks. No two share evidence or a whole log."""
    on_stack: dict[str, list[Result]] = defaultdict(list)
    for result in real.results:
        if real.stacks[result.stack].stack:
            on_stack[result.stack].append(result)
    full = itertools.cycle(rows for rows in on_stack.values() if len(rows) >= RESULTS_A_STACK)
    made = Results(real.runs, real.cases, {}, [], {})
    for number, rows in zip(range(ROWS * COLUMNS * times), full, strict=False):
        info, key = real.stacks[rows[0].stack], f"{number:016x}"
        assert info.stack
        row, column = divmod(number, COLUMNS)
        versions = {"trl": f"0.{row // 5}.{row % 5}", "transformers": f"4.{36 + column}.2"}
        stack = msgspec.structs.replace(info.stack, packages=info.stack.packages | versions)
        made.stacks[key] = StackInfo(info.plan, stack)
        # The repros come first, and so the share of results with evidence is high.
        rows = sorted(rows, key=lambda result: real.cases[result.case].kind, reverse=True)
        for result in rows[:RESULTS_A_STACK]:
            own = result.evidence and f"{number}-{result.evidence}"
            if own:
                shown = real.evidence[result.evidence]
                ranks = (replace(rank, log=f"{rank.log} {own}") for rank in shown.ranks)
                made.evidence[own] = Evidence(shown.first_rank, tuple(ranks))
            made.results.append(msgspec.structs.replace(result, stack=key, evidence=own))
    return made


def seconds_to_use(browser: Browser, file: Path) -> list[float]:
    """Until the page is ready, and then from each of `STEPS` until its answer is shown."""
    page = browser.new_page()
    moments = [time.monotonic()]
    page.goto(file.as_uri())
    page.wait_for_selector("body[data-shown]")
    moments.append(time.monotonic())
    for script, answer in STEPS.values():
        page.evaluate(script)
        page.wait_for_selector(answer)
        moments.append(time.monotonic())
    page.close()
    return [after - before for before, after in itertools.pairwise(moments)]


def main(picture: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        file, real = Path(folder, "index.html"), published()
        if picture:
            file.write_text(html.render(real))
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.goto(f"{file.as_uri()}#{urlencode({'trainer': 'dpo', 'pins': PINS})}")
            page.wait_for_selector("body[data-shown]")
            page.screenshot(path=picture)
            return
        for name, times in {"Published": 0, "The window": 1, "Ten windows": 10}.items():
            results, began = like_the_window(real, times) if times else real, time.monotonic()
            size = file.write_text(html.render(results))
            written = time.monotonic() - began
            tries = [seconds_to_use(browser, file) for _ in range(5)]
            ready, *steps = map(statistics.median, zip(*tries, strict=True))
            then = (
                f"{step} in {seconds:.2f} s" for step, seconds in zip(STEPS, steps, strict=True)
            )
            print(
                f"{name}, {len(results.results):,} results, {len(results.evidence):,} with "
                f"evidence: {size / 1e6:.1f} MB, written in {written:.1f} s, "
                f"ready in {ready:.2f} s, {', '.join(then)}"
            )


if __name__ == "__main__":
    main(*sys.argv[1:2])
