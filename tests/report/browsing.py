"""Fixtures and steps for the tests in real browsers. Each also demands no error and no request."""

import contextlib
import functools
import itertools
import os
from urllib.parse import urlencode

import pytest

from benchmarks import browser
from tests.report import firefox
from trl_compat.report import html

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
_SHOWN = """() => new Promise(done => document.body.dataset.shown === location.hash
    ? done() : document.addEventListener('shown', () => done(), {once: true}))"""
#: The event that a browser fires, with the insertion that follows unless the page takes it over.
_PASTE = """async ([name, text]) => {
    const box = document.querySelector(`#ask [name=${name}]`);
    const event = new Event('paste', {bubbles: true, cancelable: true});
    event.clipboardData = {getData: () => text};
    const shown = new Promise(done => document.addEventListener('shown', done, {once: true}));
    box.focus();
    if (box.dispatchEvent(event)) document.execCommand('insertText', false, text);
    await shown;
}"""


def _skip_without(found, message):
    """In CI, a missing browser is a failure."""
    if not (found or os.environ.get("CI")):
        pytest.skip(message)


@pytest.fixture(scope="module")
def chromium():
    _skip_without(browser.find(), browser.MISSING)
    with browser.chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def tab(chromium):
    """Shared, since a new one costs more than most tests do."""
    return chromium.new_page(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture(scope="module")
def gecko():
    _skip_without(firefox.find(), firefox.MISSING)
    with firefox.launch() as driver:
        yield driver


@pytest.fixture
def visit(request, tmp_path):
    troubles, numbers, cleanup = [], itertools.count(), contextlib.ExitStack()
    listeners = {
        "pageerror": troubles.append,
        "console": lambda message: troubles.append(message.text),
        "dialog": troubles.append,
        "request": lambda one: one.is_navigation_request() or troubles.append(one.url),
    }

    def open_page(
        source, *, state=None, name="chromium", viewport=DESKTOP, scheme="light", js=True
    ):
        """With `js`, it replaces the page that was open."""
        file = tmp_path / f"page é {next(numbers)}.html"
        file.write_text(source if isinstance(source, str) else html.render(source))
        if name == "firefox":
            page = firefox.Page(request.getfixturevalue("gecko"), viewport, troubles.append)
            cleanup.callback(page.close)
        elif js:
            page = request.getfixturevalue("tab")
            page.set_viewport_size(viewport)
            page.emulate_media(color_scheme=scheme)
        else:
            page = request.getfixturevalue("chromium").new_page(java_script_enabled=False)
            cleanup.callback(page.close)
        for event, listener in listeners.items() if name == "chromium" else ():
            page.on(event, listener)
            cleanup.callback(stop_listening, page, event)
        page.goto(f"{file.as_uri()}#{urlencode(state or {})}")
        if js:
            page.wait_for_selector("body[data-shown]")
        return page

    @functools.cache
    def stop_listening(page, event):
        page.remove_listener(event, listeners[event])

    with cleanup:
        yield open_page
    assert troubles == []


def settled(page):
    page.evaluate(_SHOWN)
    return page


def go(page, **state):
    page.evaluate("hash => { location.hash = hash }", urlencode(state))
    return settled(page)


def back(page):
    page.evaluate(
        "new Promise(done => { document.addEventListener('shown', () => done(), {once: true});"
        " history.back() })"
    )
    return page


def choose(page, **choices):
    for name, value in choices.items():
        page.select_option(f"#ask [name={name}]", value)
        settled(page)
    return page


def paste(page, box, text):
    page.evaluate(_PASTE, [box, text])
    return page.inner_text("#answer")


def unfolded(page, part="#view"):
    """The text, once all that is folded or left for later is shown."""
    while page.evaluate(
        """part => [...document.querySelectorAll(`${part} :is(details:not([open]), .more)`)]
            .map(one => one.matches('.more') ? one.click() : one.open = true).length""",
        part,
    ):
        page.wait_for_timeout(50)
    return page.inner_text(part)
