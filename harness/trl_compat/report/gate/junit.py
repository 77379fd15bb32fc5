"""A gate as JUnit XML. A failure is what exits 1, and an error is what exits 3."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from trl_compat.code.judging import Verdict
from trl_compat.gate.findings import Finding
from trl_compat.jobs.verdict import JobVerdict
from trl_compat.report import code, jobs
from trl_compat.report.gate.content import Content, words
from trl_compat.report.text import one_line
from trl_compat.results.compare import Pair
from trl_compat.worker import variants


def render(content: Content) -> str:
    gate = content.gate
    suite = Element("testsuite", name="trl-compat gate")
    verdict = SubElement(suite, "testcase", classname="gate", name="verdict")
    overview = [f"{label}: {text}" for label, text in content.overview()]
    overview += [f"Tested: {text}" for text in content.scope.tested()]
    overview += [f"Not tested: {text}" for text in content.scope.not_tested()]
    if gate.verdict.voids:
        SubElement(verdict, "error", message=one_line(" ".join(gate.verdict.voids), 2000))
    SubElement(verdict, "system-out").text = _lines(
        [content.summary(), *content.caveats(), *overview]
    )

    for job in gate.jobs:
        _add_job(suite, job)
    if gate.code:
        _add_code(suite, content, gate.code.verdict)
    # One failure for each finding, so that one cause does not read as a hundred.
    for finding in gate.verdict.findings:
        for pair in finding.pairs:
            _explain(_case(suite, pair), content, finding, pair)
    for pair in gate.pairs:
        if pair.change in ("unchanged", "passes-on-new"):
            _case(suite, pair)
        elif pair.change == "unsupported":
            SubElement(_case(suite, pair), "skipped", message=one_line(pair.new.reason))

    tags = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    counts = {name: str(len(suite.findall(f"testcase/{tag}"))) for name, tag in tags.items()}
    counts["tests"] = str(len(suite))
    suite.attrib |= counts
    root = Element("testsuites", counts, name="trl-compat gate")
    root.append(suite)
    indent(root)
    # Pure ASCII survives whatever encoding a shell redirects it in.
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "us-ascii").decode()}\n'


def _add_job(suite: Element, job: JobVerdict) -> None:
    whole = SubElement(suite, "testcase", classname="job", name=one_line(job.job.text))
    context = [f"{label}: {text}" for label, text in jobs.context(job)]
    SubElement(whole, "system-out").text = _lines([jobs.summary([job]), *context])
    for finding in jobs.shown(job):
        case = SubElement(suite, "testcase", classname="job", name=one_line(job.id_of(finding)))
        tag = "error" if job.untold else "failure" if finding.fails else "skipped"
        problem = SubElement(case, tag, message=one_line(jobs.title(finding), 600))
        problem.text = _lines([f"{label}: {text}" for label, text in jobs.details(job, finding)])


def _add_code(suite: Element, content: Content, verdict: Verdict) -> None:
    case = SubElement(suite, "testcase", classname="code", name="your code")
    if tag := {1: "failure", 3: "error"}.get(verdict.exit_code):
        body = SubElement(case, tag, message=one_line(code.headline(verdict), 600))
    else:
        body = SubElement(case, "system-out")
    sections = content.code_sections()
    body.text = _lines(
        [line for title, entries in sections for line in (title, *map(" ".join, entries))]
    )


def _case(suite: Element, pair: Pair) -> Element:
    new = pair.new
    fixes = f", {new.variant}" if variants.named_fixes(new.variant) else ""
    name, time = one_line(f"{new.case} ({new.mode}, {new.device}{fixes})"), f"{new.seconds:.3f}"
    return SubElement(suite, "testcase", classname="gate", name=name, time=time)


def _explain(case: Element, content: Content, finding: Finding, pair: Pair) -> None:
    message = one_line(f"{words(finding.change)}: {content.title(finding)}", 600)
    if finding.fails or finding in content.gate.verdict.untold:
        if pair is finding.pairs[0]:
            tag = "failure" if finding.fails else "error"
            details = [f"{label}: {text}" for label, text in content.details(finding)]
            problem = SubElement(case, tag, type=finding.change, message=message)
            problem.text = _lines([*details, *content.frames(finding)])
        else:
            first = one_line(finding.shown.case)
            SubElement(case, "skipped", message=f"Reported under {first}. {message}")
    elif pair.new.outcome == "pass" and not finding.waiver:
        SubElement(case, "system-out").text = message
    else:
        SubElement(case, "skipped", message=one_line(f"{message} {content.brief(finding)}", 2000))


def _lines(lines: list[str]) -> str:
    return "\n".join(one_line(line, 2000) for line in lines)
