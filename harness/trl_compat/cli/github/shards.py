"""Plans the scheduled matrix: a profile of the newest releases, and a job for each shard."""

from __future__ import annotations

import argparse
import json
import math
import sys
from collections.abc import Mapping, Sequence
from datetime import datetime, timezone
from pathlib import Path

from packaging.version import Version

from trl_compat.cli.arguments import parser
from trl_compat.cli.selection import options_from, works_from
from trl_compat.cli.stale import stale_works
from trl_compat.errors import BadInputError, MachineError
from trl_compat.releases.catalogue import Catalogue
from trl_compat.releases.fetch import timestamp
from trl_compat.results.file import write_atomically
from trl_compat.results.published import published
from trl_compat.runner.case_set import CaseSet
from trl_compat.runner.work import unpublished

#: The most jobs that GitHub makes of one matrix.
MAX_JOBS = 256
#: A shard's share of the cases, counted once for each stack.
CASES_A_JOB = 300
NEWEST, STALE = "newest", "stale"
#: After a profile's name: only what the published results lack, such as a new release.
LACKING = ":unpublished"
_MINORS = 3


def main(argv: Sequence[str] | None = None) -> int:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument(
        "profiles", help=f"of matrix.yaml, or '{NEWEST}' or '{STALE}', with spaces between"
    )
    command.add_argument("--out", type=Path, required=True, help=f"a file to write '{NEWEST}' to")
    arguments = command.parse_args(argv)
    try:
        profile = newest(Catalogue.load(), timestamp(datetime.now(timezone.utc)))
        write_atomically(arguments.out, json.dumps(profile, indent=2).encode())
        names = dict.fromkeys(arguments.profiles.replace(",", " ").split())
        files = {name: str(arguments.out) if name == NEWEST else "matrix.yaml" for name in names}
        case_set = CaseSet([])
        chosen = {name: _options(name, files[name]) for name in names}
        counts = shard_counts({name: _size(chosen[name], case_set) for name in names})
    except (BadInputError, MachineError) as error:
        print(f"trl-compat: {error}", file=sys.stderr)
        return 2 if isinstance(error, BadInputError) else 3
    jobs = [
        {
            "file": files[name],
            "profile": name,
            "shard": f"{index}/{count}",
            "options": " ".join(chosen[name]),
        }
        for name, count in counts.items()
        for index in range(1, count + 1)
    ]
    print(f"jobs={json.dumps(jobs)}")
    return 0


def newest(catalogue: Catalogue, now: str) -> dict[str, object]:
    """The last few minors of trl, each with the newest of all that it allows.

    One moment stands for today, so that shards agree even if something comes out between them.
    """

    def versions(name: str) -> list[str]:
        return [release.version for release in catalogue.releases(name) if not release.yanked]

    last_patches = {Version(version).release[:2]: version for version in versions("trl")}
    # Unpinned, these two would resolve by the date of trl.
    others = {name: versions(name)[-1] for name in ("peft", "wandb")}
    stacks = [{"trl": version, **others} for version in list(last_patches.values())[-_MINORS:]]
    profile = {"python": "3.11", "as_of": now, "include": stacks}
    return {"version": 1, "profiles": {NEWEST: profile}}


def shard_counts(sizes: Mapping[str, int]) -> dict[str, int]:
    if not 0 < len(sizes) < MAX_JOBS:
        raise BadInputError(f"Name from 1 to {MAX_JOBS - 1} profiles, as in '{NEWEST} window'.")
    # Rounding up adds less than one job for each profile.
    share = max(CASES_A_JOB, sum(sizes.values()) / (MAX_JOBS - len(sizes)))
    return {name: math.ceil(size / share) for name, size in sizes.items()}


def _options(name: str, file: str) -> list[str]:
    if name == STALE:
        return ["--stale"]
    lacking = ["--unpublished"] if name.endswith(LACKING) else []
    return [f"--matrix={file}", f"--profile={name.removesuffix(LACKING)}", *lacking]


def _size(options: Sequence[str], case_set: CaseSet) -> int:
    """0 if nothing is stale or lacking, which then gets no job."""
    arguments = parser().parse_args(["matrix", *options])
    if arguments.stale is not None:
        works = stale_works(arguments, case_set, lambda text: print(text, file=sys.stderr))
    else:
        works = works_from(arguments, case_set)[1]
    if arguments.unpublished:
        works = unpublished(works, options_from(arguments), 0, published(outcomes_only=True))
    return sum(len(work.cases) for work in works)


if __name__ == "__main__":
    sys.exit(main())
