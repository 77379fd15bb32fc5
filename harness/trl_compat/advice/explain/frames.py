"""One line of a stack, and whose code it is."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

_INSTALLED = re.compile(r".*(?:site|dist)-packages/(?:[^/]+\.egg/)?(.+)")
_STANDARD = re.compile(r".*/(?:lib(?:64)?/python[\d.]+t?|Lib)/(.+)")
#: A checkout has no `site-packages` in its path. Its examples and tests are a user's code.
_CHECKOUT = re.compile(
    r"(?:.*/)?(?:(?P<short>trl|peft|accelerate|transformers)/|src/(?=datasets/))(?P<rest>.+)"
)
_SHORTENED = re.compile(r"(?:datasets|torch|pyarrow|multiprocess|safetensors|triton|kernels)/.+")
#: The standard library, as trl-compat's own results shorten it.
_BARE = ("copy.py", "threading.py", "contextlib.py", "importlib/__init__.py")
#: People call their own folders `trl` or `peft`, so the file must look like the library's.
_LIBRARY_FILE = re.compile(
    r"(?:trainer|experimental|extras|kernels|scripts|models|utils|tuners|distributed|datasets)/.+"
    r"|(?:__init__|core|import_utils|trainer|training_args|accelerator|optimizer|peft_model"
    r"|mergekit_utils|hf_argparser|(?:modeling|tokenization|trainer)_\w+|auto|mixed_model)\.py"
)
#: Decorators, which stand between a call and the function that refused it.
_WRAPPERS = frozenset({
    "wrapper", "wrapped", "wrapped_func", "inner", "inner_f", "_inner_fn", "decorate_context",
    "_wrapper", "__getattr__", "__getattribute__", "_get_module", "import_module",
    "_call_impl", "_wrapped_call_impl", "new_init",
})  # fmt: skip


@dataclass(frozen=True)
class Frame:
    #: From the package's folder for a library (`trl/core.py`), and as it was printed otherwise.
    file: str
    function: str
    #: The package that holds the file: `python` for the standard library, nothing for a user's.
    package: str
    #: The start of the line that it was running, if the log shows it.
    code: str = ""

    def is_at(self, place: str) -> bool:
        """A place is a function, the end of a path, or a package's folder such as `trl/`."""
        if place.endswith("/"):
            return self.file.startswith(place)
        return self.function == place or f"/{self.file}".endswith(f"/{place}")

    def __str__(self) -> str:
        return f"{self.file} in {self.function}"


@lru_cache(maxsize=4096)
def frame(path: str, function: str) -> Frame:
    path = re.sub(r"\\+", "/", path.strip())
    function = function.rpartition(".")[2] or "<module>"
    if found := _INSTALLED.fullmatch(path):
        file = found[1]
    elif _STANDARD.fullmatch(path) or path.startswith(("<frozen ", "<string>")) or path in _BARE:
        return Frame(path.rpartition("/")[2], function, "python")
    elif (found := _CHECKOUT.fullmatch(path)) and _LIBRARY_FILE.fullmatch(found["rest"]):
        file = "/".join(filter(None, found.groups()))
    elif _SHORTENED.fullmatch(path):
        file = path
    else:
        return Frame(path, function, "")
    return Frame(file, function, file.partition("/")[0].removesuffix(".py"))


def caller(frames: Sequence[Frame]) -> Frame | None:
    """The innermost frame that is not a decorator's, an importer's or the standard library's."""
    for one in reversed(frames):
        if not one.package or (one.package != "python" and one.function not in _WRAPPERS):
            return one
    return None
