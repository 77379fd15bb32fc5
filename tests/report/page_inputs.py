"""The one table of inputs on which the page must answer as `check` and `explain` do."""

import re
from itertools import cycle, product
from pathlib import Path

from tests.advice.explain import test_api_changes, test_logs, test_misfits
from tests.advice.explain.test_known_bugs import as_log
from trl_compat.model import modes, trainers
from trl_compat.model.stack import CORE

OWN = Path(__file__).with_name("inputs")
SAMPLES = OWN.parents[1] / "pins" / "samples"
ERRORS = OWN.parents[1] / "advice" / "explain"

_PASTED = [
    *(OWN / f"{name}.txt" for name in ("cannot-install", "cannot-resume", "stay-on-4")),
    *(OWN / f"{name}.txt" for name in ("dev-builds", "ranges", "pip-list", "pip-show", "trl-env")),
    OWN / "environment.yml",
    *SAMPLES.glob("paste-*.txt"),
    *(SAMPLES / name for name in ("pip-log.txt", "conda-export.txt", "install.sh")),
]
_TYPED = [
    "trl==0.9.6",
    "transformers==4.46.0",
    "trl\ntransformers\ntorch",
    "trl>=0.15\ntransformers~=4.51.0\naccelerate!=1.5.0,>1",
    "trl==0.12.*\ntransformers<5\ntorch>=2.2,<2.6\nnumpy==2.0.0",
    "trl==0.13.0\ntransformers==4.47.0.dev0\npeft>=0.13",
    "trl==99.0.0\ntransformers==5.0.0rc1",
    "trl==0.9.9\ntransformers==4.20.0",
    "trl==0.11.4\ntransformers==5.0.0\ntorch==2.3.1+cu121",
    "trl[peft]==0.9.6\ntransformers==4.42.3\npeft==0.4.0\nnumpy==2.1.0",
    "trl==0.24.0\ntransformers<4.40\ndatasets==2.20.0\nfsspec==2025.3.0",
    "trl==0.18.2\ntransformers==4.52.4\naccelerate==0.21.0\ntorch==2.0.1",
    "trl==0.29.1\ndatasets==3.0.0\nhuggingface-hub==0.23.0\ntokenizers==0.15.2",
    "trl @ git+https://github.com/huggingface/trl@main\ntransformers==4.46.3",
    "- Python version: 3.9.7\n- TRL version: 1.4.0\n- Transformers version: 5.9.0",
    "trl           0.16.1\ntransformers  4.50.3\nconstructor   1.0",
    "I use trl 0.12 with transformers 4.46.3.",
    "# tuned\nTRL[peft] == 0.9.6  # old\ntransformers==4.42.3 \\\n    --hash=sha256:00",
    "pip install -U 'trl>=0.20,<0.22' transformers==4.55.4",
]
#: The page must refuse these, and give the command. `check` reads some of them.
UNREAD = [
    *((OWN / f"{name}.txt").read_text() for name in ("bad-operator", "merge-conflict", "twice")),
    *((SAMPLES / name).read_text() for name in ("Dockerfile", "Pipfile", "Pipfile.lock")),
    *((SAMPLES / name).read_text() for name in ("setup.cfg", "setup.py", "train.ipynb")),
    '[project]\ndependencies = ["trl==0.9.6"]',
    "-r base.txt\ntrl==0.9.6",
    "trl==0.9.6; python_version < '3.10'\ntransformers==4.42.3",
    "It worked with trl 0.8.6, and fails now.",
    "trl 0.9.6 fails, but 0.8.6 works.",
    "trl==0.9.6\nThen I downgraded to 0.8.6.",
    "trl 0.12.1 requires transformers 4.46.0",
    "I have transformers 4.46.3 and trl from source.",
    "pip install trl==$VERSION transformers==4.46.3",
    "requests==2.32.0",
    "hello",
]
#: Between them: no choice, and each trainer, mode, device and set of fixes.
_CHOICES = [
    {"trainer": trainer, "mode": mode, "device": device, "variant": variant}
    for trainer, mode, device, variant in zip(
        ["", *trainers.NAMES, *trainers.NAMES[:3]],
        cycle(["", *modes.NAMES, ""]),
        cycle(["", *modes.DEVICES]),
        cycle(["stock", "fixed", "stock", "default", "stock"]),
        strict=False,
    )
]


def pins(knowledge):
    """Pairs of a text and the choices beside it."""
    texts = [*(file.read_text() for file in _PASTED), *_TYPED]
    locks = list(knowledge.measured.values())
    texts += ["\n".join(map("==".join, lock.items())) for lock in (locks[0], locks[-1])]
    of_locks = [
        "\n".join(f"{name}=={lock[name]}" for name in names if name in lock)
        for lock, names in zip(
            locks[:: len(locks) // 40], cycle([knowledge.packages, CORE, CORE[:2]]), strict=False
        )
    ]
    return [*product(texts, _CHOICES[:1]), *zip([*texts, *of_locks], cycle(_CHOICES[1:]))]


def errors(results):
    """Pairs of a log and the pins beside it."""
    files = [file for name in ("known", "unrelated", "logs") for file in (ERRORS / name).iterdir()]
    logs = [file.read_text() for file in sorted(files)]
    found = [(log, "") for log in [*logs, *map(_last_error, logs), *test_logs.FORMS.values()]]
    for folder in sorted((ERRORS / "mistakes").iterdir()):
        stack = (folder / "pins.in").read_text()
        for at, file in enumerate(sorted(folder.glob("*.txt"))):
            log = file.read_text()
            found.append([(log, stack), (log, ""), (_last_error(log), "")][at % 3])
    for module in (test_api_changes, test_misfits):
        found += [(one["log"], one.get("pins", "")) for one in _parameters(module) if "log" in one]
    steps = "{'loss': 0.69, 'epoch': 0.01}\n" * 10_000
    found.append((f"TRL version: 0.11.4\n{steps}{test_logs.PLAIN}\n{steps}", ""))
    found.append((f"- TRL version: 0.13.0\n{test_logs.PLAIN}", ""))
    found += [
        (test_logs.PLAIN + between + test_logs.MISTAKE, "")
        for between in (test_logs.HANDLING, "\n")
    ]
    crashes = {
        run.case: run
        for run in results.results
        if run.outcome == "bug" and run.evidence and not results.cases[run.case].silent
    }
    for at, (bug, run) in enumerate(crashes.items()):
        log = as_log(results.evidence[run.evidence].first, f"train_{results.cases[bug].trainer}.py")
        lock = results.stacks[run.stack].packages
        stack = " ".join(f"{name}=={lock[name]}" for name in CORE if name in lock)
        found += [(log, stack if at % 2 else ""), (_last_error(log), "")]
    return list(dict.fromkeys(found))


def _last_error(log):
    return "".join(re.findall(r"\b\w+(?:Error|Exception): .*", log)[-1:]) or log


def _parameters(module):
    """The rows of a test module's own tables."""
    for test in vars(module).values():
        for names, rows in (mark.args for mark in getattr(test, "pytestmark", ())):
            is_single = isinstance(names, str)
            yield from (
                {names: row} if is_single else dict(zip(names, row, strict=True)) for row in rows
            )
