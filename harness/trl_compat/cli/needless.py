"""Reads from a fix's range which upgrade makes it needless."""

from __future__ import annotations

from trl_compat.fixes._versions import Versions, numbers, package_of, packages_in

#: After a release, and before any other that could follow it.
_JUST_AFTER = ".0.0.0.1"


def needless_from(when: str, installed: Versions) -> list[str]:
    """Requirements such as `trl>=0.16`, any one of which takes a stack out of the range.

    For a stack inside it, the nearest upgrade of each package. For any other, the last end that
    the range has for each package.
    """
    inside = installed.are_in(when)
    cures = []
    for package in packages_in(when):
        ends = [
            (numbers(first), cure)
            for cure, first in _ends(when, package).items()
            if not inside
            or (
                installed.are_in(f"{package}<{first}")
                and not installed.but(package, first).are_in(when)
            )
        ]
        if ends:
            cures.append((min(ends) if inside else max(ends))[1])
    return cures


def _ends(when: str, package: str) -> dict[str, str]:
    """Each requirement that passes an upper bound, with the first version that meets it."""
    ends = {}
    for term in when.replace("|", " ").split():
        for bound in term[len(package) :].split(",") if package_of(term) == package else ():
            version = bound.lstrip("<>=!~")
            sign = bound[: -len(version)]
            if sign == "~=" or (sign == "==" and version.endswith(".*")):
                *head, last = version.split(".")[:-1]
                sign, version = "<", ".".join([*head, str(int(last) + 1)])
            if numbers(version) is None:
                continue
            if sign == "<":
                ends[f"{package}>={version}"] = version
            elif sign in ("<=", "=="):
                ends[f"{package}>{version}"] = version + _JUST_AFTER
    return ends
