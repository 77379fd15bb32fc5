"""The Chromium that is on this machine, for driving the report."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator

from playwright.sync_api import Browser, sync_playwright

MISSING = "There is no Chromium. Install it, or set TRL_COMPAT_BROWSER to its path."
_QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-sync")


def find() -> str | None:
    names = (os.environ.get("TRL_COMPAT_BROWSER"), "chromium", "google-chrome", "chromium-browser")
    return next(filter(None, (shutil.which(name) for name in names if name)), None)


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    if not (path := find()):
        raise SystemExit(MISSING)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=_QUIET)
