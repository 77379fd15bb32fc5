"""The page in real browsers: what readers do in both, and the details of each view in Chromium."""

import itertools
import shlex
from collections import Counter, defaultdict
from importlib.resources import files
from pathlib import Path

import msgspec
import pytest

from benchmarks.page import like_the_window
from tests.jobs.conftest import rehearsal
from tests.report.browsing import DESKTOP, PHONE, back, choose, go, paste, settled, unfolded
from trl_compat.model import trainers
from trl_compat.report import html
from trl_compat.results.compare import compare
from trl_compat.results.recommend import recommended
from trl_compat.results.rerun_command import replay_command
from trl_compat.results.verdict import judge

SQUARES = "links => links.map(a => [a.className, a.dataset.heat, a.title, a.textContent])"
ERRORS = Path(__file__).parents[1] / "advice" / "explain"
LOG = (ERRORS / "logs" / "torchrun.log").read_text()
PIP_LIST = (Path(__file__).with_name("inputs") / "pip-list.txt").read_text()
#: A stack of the quick profile.
MEASURED = PIP_LIST.replace("0.11.1", "0.10.0").replace("2.3.1", "2.1.2")
#: The rule for landmarks is the slowest, and never serious.
AXE = "axe.run({resultTypes: ['violations'], rules: {region: {enabled: false}}})"
TAG = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def real_page(real):
    return html.render(real)


@pytest.fixture(scope="module")
def quick_page(quick):
    return html.render(quick)


@pytest.fixture
def rehearsed(gate_page):
    old = rehearsal("<s> ask +yes +</s> +</s>", settings={"bf16": False, "seed": 1})
    new = rehearsal(
        f"<s> +ask +{TAG.replace(' ', '_')} +</s>",
        settings={"bf16": True, "seed": 1},
        losses=(3.0, 2.5),
    )
    return gate_page(old, new)


def which(result):
    names = ("stack", "case", "mode", "device", "variant")
    return {"view": "result", **{name: getattr(result, name) for name in names}}


def is_on_screen(page, selector):
    """All of it, with no scrolling in either direction."""
    boxes = page.evaluate(
        """selector => [...document.querySelectorAll(selector)]
            .map(one => one.getBoundingClientRect())
            .map(box => box.top > -1 && box.bottom < innerHeight + 1 && box.right <= innerWidth)""",
        selector,
    )
    return set(boxes) == {True}


def press_until(page, key, selector):
    for _ in range(80):
        if page.evaluate("s => document.activeElement.matches(s)", selector):
            return
        page.keyboard.press(key)
    pytest.fail(f"{key} never reaches {selector}")


@pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])
@pytest.mark.parametrize("name", ["chromium", "firefox"])
def test_a_reader_asks_and_follows_the_answer(visit, quick_page, name, screen):
    page = visit(quick_page, name=name, viewport=screen)

    assert "pip install trl==" in choose(page, trainer="dpo").inner_text("#answer")
    assert is_on_screen(page, "#answer h2")

    answer = paste(page, "versions", MEASURED)
    assert "known bugs strike" in answer and "trl-compat run " in answer
    assert is_on_screen(page, "#answer h2")

    page.click("#answer .more")
    page.click("#answer a[href$=dpo-wandb-pickle]")
    assert "holds a lock" in settled(page).inner_text("#view")
    assert back(page).evaluate("document.activeElement.textContent") == "dpo-wandb-pickle"
    assert is_on_screen(page, ":focus") and page.input_value("[name=versions]") == MEASURED

    page.click("#answer a[href*='view=stack'][href*='mode=ddp']")
    settled(page).click("#view .quiet > a")  # Show all.
    settled(page).evaluate("document.querySelector('.results > li').scrollIntoView()")
    assert is_on_screen(page, ".results > li:first-child .mark[title*=ddp]")

    page.click("nav [data-view=compare]")
    assert "trl==0.9.6" in settled(page).input_value("[name=from-text]")
    page.fill("[name=to-text]", "trl 0.29.1\ntransformers 5.3.0")
    page.click("#view button.main")
    compared = settled(page).inner_text("#view")
    assert "'keep_end' → 'keep_start'" in compared and "max_prompt_length of DPOConfig" in compared
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"]

    page.click("nav [data-view=home]")
    settled(page).click("#clear")
    steps = "{'loss': 0.69}\n" * 500
    assert "dpo-get-batch-samples" in paste(page, "error", steps + LOG + steps)
    second = paste(page, "error", (ERRORS / "known" / "max-seq-length.txt").read_text())
    assert "Write max_length" in second and "batch" not in second + page.input_value("[name=error]")
    assert is_on_screen(page, "#answer h2") and "Error" not in page.url


@pytest.mark.parametrize("name", ["chromium", "firefox"])
def test_the_keyboard_leads_to_evidence_and_back(visit, quick_page, name):
    page = visit(quick_page, name=name, viewport=DESKTOP, state={"case": "dpo-wandb-pickle"})

    press_until(page, "Tab", "[name=trainer]")
    for _ in range(1 + trainers.NAMES.index("dpo")):
        settled(page).keyboard.press("ArrowDown")
    assert "For DPO" in settled(page).inner_text("#answer h2")
    assert page.evaluate("document.activeElement.name") == "trainer"
    press_until(page, "Tab", "#skip")
    page.keyboard.press("Enter")
    press_until(page, "ArrowDown", "[title^='trl 0.9.6']")
    cell, scrolled = page.evaluate("[document.activeElement.title, scrollY]")
    page.keyboard.press("Enter")
    page.wait_for_selector("#view .card")
    press_until(page, "Tab", "a.mark.bug")
    page.keyboard.press("Enter")

    assert "cannot pickle '_thread.lock'" in page.inner_text("#view details pre b")
    assert back(page).evaluate("document.activeElement.matches('a.mark.bug')")
    assert back(page).evaluate("[document.activeElement.title, scrollY]") == [cell, scrolled]
    assert scrolled > 0


def test_a_command_copied_from_the_page_gives_its_answer(visit, quick_page, cli, tmp_path):
    page = visit(quick_page)
    choose(page, trainer="dpo", mode="ddp", variant="default")
    page.evaluate(
        "text => navigator.clipboard.writeText(text)", "trl>=0.8.6,<0.10\ntransformers==4.42.3"
    )
    page.press("[name=versions]", "ControlOrMeta+v")

    page.click(".command:has-text('trl-compat check') button")
    page.get_by_text("Copied").wait_for()
    program, *arguments = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    ran = cli(*arguments, cwd=tmp_path)

    assert program == "trl-compat"
    assert ran.stdout.splitlines()[0] == page.inner_text("[data-verdict]")
    assert str(ran.returncode) == page.get_attribute("#checked", "data-exit")


def test_the_published_page_says_what_to_use_and_what_is_not_known(visit, real, real_page):
    page = visit(real_page, state={"trainer": "ppo"})
    lock = real.stacks[recommended(real, "ppo")].packages

    page.click("#answer summary")
    assert f"tokenizers=={lock['tokenizers']}" in page.inner_text("#answer .lock")
    answer = page.inner_text("#answer")
    assert f"pip install trl=={lock['trl']} transformers=={lock['transformers']}" in answer
    assert "Why this one" in answer and "pip install trl==1.12." in answer
    assert "no such trainer" in page.inner_text("#grid tr:has(th:text-is('1.20'))")
    go(page, trainer="grpo")
    assert "no such trainer" in page.inner_text("#grid tr:has(th:text-is('0.13'))")
    assert "This release has no such trainer" in paste(page, "versions", PIP_LIST)

    go(page, mode="ddp", device="cuda")
    assert all("Never measured" in page.inner_text(part) for part in ("#answer", "#grid"))
    assert "never measured with DDP on CUDA on these" in paste(page, "versions", PIP_LIST)

    go(page)
    shades = page.locator("#grid tr:nth-child(-n+25) a.some").evaluate_all(
        "all => all.map(one => getComputedStyle(one).backgroundColor)"
    )
    assert len(set(shades)) > 1
    assert len(real_page) < 5e6

    plain = visit(real_page, js=False)
    stock, fixed = (
        one.locator("a").evaluate_all(SQUARES)
        for one in (plain.locator("table.grid").first, plain.locator("table.grid").last)
    )
    assert stock != fixed and plain.locator("table.grid").first.is_visible()
    assert f"pip install trl=={lock['trl']} " in plain.inner_text("#answer")
    assert page.locator("#grid a").evaluate_all(SQUARES) == stock
    assert choose(page, variant="fixed").locator("#grid a").evaluate_all(SQUARES) == fixed


def test_filters_narrow_the_grid_and_live_in_the_address(visit, quick_page):
    # On these stacks no other bug stops the case in one process, and nothing ran on a GPU.
    page = visit(quick_page)

    page.fill("[name=case]", "ppo-ddp-model-c")
    page.keyboard.press("Enter")
    under_ddp = choose(settled(page), mode="ddp").locator("#grid a").evaluate_all(SQUARES)
    shared = page.url
    single = choose(page, mode="single").locator("#grid a").evaluate_all(SQUARES)
    page.goto(shared)
    page.reload()

    assert "all" in {one[0] for one in under_ddp} - {one[0] for one in single}
    assert settled(page).locator("#grid a").evaluate_all(SQUARES) == under_ddp
    assert page.input_value("[name=mode]") == "ddp"
    assert "No result" in go(page, trainer="sft", case="ppo-ddp-model-card").inner_text("#grid")
    assert "DPO on trl" in go(page, columns="trainers").inner_html("#grid")


def test_keywords_list_the_bugs_that_mention_them(visit, quick_page):
    page = visit(quick_page, state={"view": "search", "q": "wandb lock"})

    page.click("#answer a:has-text('these words')")

    assert settled(page).locator("[data-bug]:visible a").all_inner_texts() == ["dpo-wandb-pickle"]


def test_measured_inferred_never_tried_and_absent_differ_without_colour(visit, quick_page):
    page, looks = visit(quick_page), set()

    for state in [
        {"pins": "trl==0.9.6 transformers==4.42.3"},
        {"pins": "trl==0.9.4 transformers==4.42.1"},
        {"pins": "trl==0.9.6 transformers==4.42.3", "device": "cuda"},
        {"pins": "trl==0.9.6 transformers==4.42.3", "trainer": "grpo"},
    ]:
        label = go(page, **{"trainer": "dpo"} | state).locator(".plain > li > .certainty").first
        looks.add((label.inner_text(), label.evaluate("one => getComputedStyle(one).borderStyle")))

    assert [len(set(side)) for side in zip(*looks, strict=True)] == [4, 4]


def test_a_rehearsal_is_shown_side_by_side(visit, rehearsed):
    page = visit(rehearsed)

    old, new = page.locator(".row .tokens").all()
    assert old.locator(".learnt").all_inner_texts() == [" yes", " </s>", " </s>"]
    assert new.locator(".learnt.differs").all_inner_texts() == [" ask", f" {TAG}"]
    assert page.inner_text("tr:has(code.differs)").split() == ["bf16", "False", "True"]
    (_, before), (_, after) = page.locator(".plot polyline").evaluate_all(
        "all => all.map(line => [...line.points].map(point => point.y))"
    )
    assert after > before  # A lower loss is further down.
    assert "max_seq_length of SFTConfig" in page.inner_text("#view")


@pytest.mark.parametrize(
    ("scheme", "screen"), [("light", DESKTOP), ("dark", PHONE)], ids=["light", "dark"]
)
def test_axe_finds_nothing_serious_and_nothing_overflows(
    visit, quick, quick_page, rehearsed, scheme, screen
):
    axe = files("axe_playwright_python").joinpath("axe.min.js").read_text("utf-8")
    struck = next(one for one in quick.results if one.outcome == "bug")
    pins = "trl==0.9.6 transformers==4.42.3"
    views = [
        {"trainer": "ppo", "columns": "trainers"},
        {"trainer": "dpo", "pins": pins, "q": LOG},
        {
            "view": "compare",
            "trainer": "dpo",
            "from": pins,
            "to": "trl==0.12.1 transformers==4.46.3",
        },
        {"view": "bugs", "words": "wandb"},
        *(which(struck) | {"view": view} for view in ("bug", "result")),
        {"view": "stack", "stack": struck.stack, "trainer": "ppo"},
    ]
    for source, states in ((quick_page, views), (rehearsed, [{}])):
        page = visit(source, scheme=scheme, viewport=screen)
        page.evaluate(axe)
        for state in states:
            found = go(page, **state).evaluate(AXE)
            grave = [one for one in found["violations"] if one["impact"] in ("serious", "critical")]
            assert [(one["id"], one["nodes"][0]["html"]) for one in grave] == [], state
            assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"], state


def test_pasted_text_stays_text(visit, quick_page):
    page = visit(quick_page)

    error = paste(page, "error", f"TypeError: SFTConfig.__init__() got {TAG}\u202e</script>")
    unread = paste(page, "versions", f"trl {TAG} transformers 4.1.1")
    pins = "trl@git+https://me:secret@host/trl@$(date)'\ntransformers==4.42.3"
    paste(page, "versions", pins)

    assert f"{TAG}\\u202e</script>" in error and TAG in unread
    assert page.locator("img").count() == 0 and "secret" not in page.url
    copied = shlex.split(page.inner_text(".command:has-text('trl-compat check') pre"))
    assert copied[2] == "trl@git+https://host/trl@$(date)' transformers==4.42.3"


@pytest.mark.parametrize(
    ("outcome", "mode", "facts"),
    [
        ("bug", "single", ["Rank 1, the first", "trainer.py:2410", "Caused by TypeE"]),
        ("bug", "single", ["killed by SIGTERM", "loading café.json", "pillow==10.4.0"]),
        ("bug", "ddp", ["Stalled in libgloo.so", "trl/ppo.py:12 in save"]),
        ("fail", "single", ["expected   0.25", "observed   0.75", "tolerance  1e-06", "no known"]),
        ("blocked", "single", ["sft-columns", "Raw text reaches the collator."]),
        ("not-run", "ddp", ["No space left on device"]),
        ("unresolvable", "single", ["needs transformers>=4.46", "not resolved"]),
    ],
)
def test_a_result_shows_its_evidence_and_its_replay(visit, sample, outcome, mode, facts):
    result = next(r for r in sample.results if (r.outcome, r.mode) == (outcome, mode))
    source = html.render(sample, judge(sample, ()), source="-it's here.json")

    page = visit(source, state=which(result))
    unfolded(page)
    page.wait_for_selector("#view :text('From the pins')")
    text = page.inner_text("#view")

    expected = [*facts, replay_command(result, "-it's here.json")]
    assert [fact for fact in expected if fact not in text] == []


def test_a_command_can_be_copied(visit, sample):
    result = sample.results[0]
    page = visit(sample, state=which(result))

    page.get_by_role("button", name="Copy", exact=True).last.click()
    page.get_by_text("Copied").wait_for()

    assert page.evaluate("navigator.clipboard.readText()") == replay_command(result)


def test_a_bug_has_its_report_strip_source_and_fix(visit, real_page):
    page = visit(real_page, state={"view": "bug", "case": "dpo-wandb-pickle"})

    text = page.inner_text("#view")
    for fact in ["holds a lock", "trl/issues/1849", "@repro(", "The fix: verified", "harmed none"]:
        assert fact in text
    assert page.locator("h2:has-text('The fix:') + .prose p:not(.quiet)").count() > 0
    struck = page.locator(".strip .declared a").all_inner_texts()
    assert {one.split()[1][:4] for one in struck} == {"4.40", "4.41", "4.42"}


def test_a_comparison_classes_as_the_gate_does_and_a_gates_page_opens_on_it(visit, real):
    classes = {"regressed", "cured", "numbers-changed"}
    on_stack = defaultdict(list)
    for result in real.results:
        on_stack[result.stack].append(result)
    fullest = sorted(on_stack, key=lambda stack: -len(on_stack[stack]))
    for old, new in itertools.combinations(fullest, 2):
        both = msgspec.structs.replace(real, results=[*on_stack[old], *on_stack[new]])
        if classes <= {one.change for one in compare(both, old, new, "stock")}:
            break
    for pair in ((old, new), (new, old)):
        page = visit(html.render(both, comparison=(*pair, "stock")))
        unfolded(page)

        shown = page.locator("[data-change]").evaluate_all("all => all.map(r => r.dataset.change)")
        assert Counter(shown) == Counter(one.change for one in compare(both, *pair, "stock"))
        assert classes <= set(shown)


def test_the_outcomes_differ_in_more_than_colour(visit, sample):
    page = visit(sample, state={"view": "cell"})

    marks = page.locator("#view .legend i").evaluate_all(
        "all => all.map(i => [i.textContent, getComputedStyle(i)])"
        ".map(([mark, style]) => [mark, style.background + style.border])"
    )

    assert [len(set(side)) for side in zip(*marks, strict=True)] == [8, 8]


def test_hostile_text_stays_text_in_every_view(visit, hostile):
    stock = msgspec.structs.replace(hostile.results[0], variant="stock")
    hostile.results.append(stock)
    page = visit(hostile)

    page.click("#grid a")
    settled(page).click("a.mark.fail")
    texts = [unfolded(settled(page))]
    page.click("#view .results a:not(.mark)")
    texts.append(unfolded(settled(page)))
    unfolded(go(page, view="compare", **{"from": "s", "to": "s"}))

    assert all("</script>[/x]<script>a|b" in text and "\u202e" not in text for text in texts)
    assert page.locator("script").count() == 6
    assert page.locator("a[href]:not([href^='#'], [download])").count() == 0


@pytest.mark.parametrize("view", ["stack", "result", "bug", "compare", "cell"])
def test_an_address_of_other_results_says_so(visit, sample, view):
    wrong = dict.fromkeys(("stack", "case", "from", "trl"), "constructor")

    assert "Not in these results" in visit(sample, state={"view": view, **wrong}).inner_text(
        "#view"
    )


def test_no_results(visit, matrix):
    assert "Never measured" in visit(matrix(0, 0)).inner_text("#grid")


def test_the_window_fits_in_five_megabytes(real):
    window = like_the_window(real, 1)

    assert len(window.results) == 22_000
    assert len(html.render(window)) < 5e6
