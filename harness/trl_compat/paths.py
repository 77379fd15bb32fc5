"""Where the shipped files and the cache are."""

from __future__ import annotations

import os
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parent


def shipped(name: str) -> Path:
    """A file that sits at the root of a checkout, and inside the package in a wheel."""
    in_wheel = PACKAGE / "_shipped"
    return (in_wheel if in_wheel.is_dir() else PACKAGE.parent.parent) / name


def cache_root() -> Path:
    chosen = os.environ.get("TRL_COMPAT_CACHE")
    return (
        Path(chosen).expanduser().resolve()
        if chosen
        else platformdirs.user_cache_path("trl-compat")
    )
