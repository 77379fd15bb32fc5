import re
import textwrap

import pytest

from trl_compat.errors import BadInputError
from trl_compat.paths import shipped
from trl_compat.profiles.matrix_file import load_matrix
from trl_compat.releases.catalogue import Catalogue

CATALOGUE = Catalogue.load()
CASES = ("sft-keep-columns", "sft-ragged-labels", "dpo-wandb-pickle")
HEAD = "version: 1\nprofiles:\n  mine:\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "matrix.yaml").write_text(text, encoding="utf-8")
        return load_matrix(tmp_path / "matrix.yaml", case_ids=CASES, catalogue=CATALOGUE)

    return load


@pytest.fixture
def profile(load):
    """A profile from its body, which starts on line 4."""

    def profile(body):
        python = "" if re.search(r"^python:", body, re.MULTILINE) else "\npython: 3.11"
        return load(HEAD + textwrap.indent(body + python, "    ")).profile(None)

    return profile


@pytest.fixture(scope="module")
def ours():
    return load_matrix(shipped("matrix.yaml"), case_ids=None, catalogue=CATALOGUE)


def labels(profile):
    return [plan.label for plan in profile.plans]


def test_quick_is_the_default_and_needs_two_torch_builds(ours):
    quick = ours.profile(None)

    assert (quick.name, len(quick.plans), len(quick.cases)) == ("quick", 8, 16)
    assert {plan.exact["torch"] for plan in quick.plans} == {"2.1.2", "2.5.1"}


def test_reported_has_the_yanked_release_and_the_reporters_python(ours):
    plans = ours.profile("reported").plans

    assert {plan.python for plan in plans} == {"3.10"}
    assert plans[3].exact["transformers"] == "4.46.0"
    assert not any(plan.in_grid for plan in plans)


def test_the_window_is_25_by_11(ours):
    plans = ours.profile("window").plans

    assert len({plan.id for plan in plans}) == 275
    assert len({plan.exact["trl"] for plan in plans}) == 25
    assert plans[-1].label == "trl==0.12.2 transformers==4.46.3"
    assert all(plan.in_grid and plan.held for plan in plans)


def test_the_timeline_runs_to_the_newest_trl_and_transformers(ours):
    timeline = ours.profile("timeline")
    newest = {
        name: [release for release in CATALOGUE.releases(name) if not release.yanked][-1].version
        for name in ("trl", "transformers")
    }

    assert labels(timeline)[:2] == ["trl==0.7.11", "trl==0.8.6"]
    assert newest.items() <= timeline.plans[-1].exact.items()
    assert timeline.cases == ()


def test_the_documented_example_loads(load):
    page = shipped("docs/matrix.md").read_text(encoding="utf-8")

    assert load(page.split("```yaml\n")[1].split("```")[0]).profile(None).plans


def test_an_unknown_profile_offers_the_nearest(ours):
    with pytest.raises(BadInputError, match="Did you mean 'window'"):
        ours.profile("WINDOWS")


def test_unquoted_numbers_mean_what_was_typed(profile):
    (plan,) = profile("python: 3.10\naxes: {transformers: [4.40, 4.40.0]}").plans

    assert (plan.python, plan.pins) == ("3.10", ("transformers==4.40.0",))


@pytest.mark.parametrize(
    ("axis", "versions"),
    [
        ('">=4.45.2,<4.46.3"', ["4.45.2", "4.46.1", "4.46.2"]),
        ("4.46.*", ["4.46.1", "4.46.2", "4.46.3"]),
        ('[4.46.0, "==4.36.2", 4.39.3]', ["4.46.0", "4.36.2", "4.39.3"]),
        ('{range: ">=4.44,<=4.46.0", pick: last-patch}', ["4.44.2", "4.45.2"]),
        ("[4.36.0, {range: 4.37.*, pick: last-patch}]", ["4.36.0", "4.37.2"]),
    ],
)
def test_axes_skip_yanked_releases_unless_named(profile, axis, versions):
    expanded = profile(f"axes:\n  transformers: {axis}")

    assert [plan.exact["transformers"] for plan in expanded.plans] == versions


def test_every_release_and_last_patch(profile):
    every, last = (labels(profile(f"axes: {{trl: {pick}}}")) for pick in ("every", "last-patch"))

    assert {"trl==0.7.10", "trl==0.7.11"} <= set(every)
    assert "trl==0.7.11" in last
    assert "trl==0.7.10" not in last


def test_exclude_thins_the_grid_and_include_adds_to_it(profile):
    expanded = profile(
        """\
axes:
  python: ">=3.10,<3.12"
  trl: [0.8.6, 0.9.6]
exclude: ["trl < 0.9 python>=3.11"]
include:
  - {trl: 0.9.6}
  - {TRL: 0.7.8, huggingface_hub: 0.20.2, python: 3.9}"""
    )

    assert [(plan.python, plan.label, plan.in_grid) for plan in expanded.plans] == [
        ("3.10", "trl==0.8.6", True),
        ("3.10", "trl==0.9.6", True),
        ("3.11", "trl==0.9.6", False),
        ("3.9", "trl==0.7.8 huggingface-hub==0.20.2", False),
    ]


def test_a_stacks_date_wins_over_the_profiles(profile):
    plans = profile("as_of: 2024-09-01\ninclude: [{trl: 0.9.6}, {trl: 0.9.6, as_of: pins}]").plans

    assert [plan.as_of for plan in plans] == ["2024-09-02T00:00:00Z", "2024-07-09T00:00:00Z"]


def test_hold_gives_the_newest_build_of_the_day_that_the_python_can_run(profile):
    plans = profile(
        """\
hold: {torch: [2.5.1, 2.1.2, 2.9.0]}
include:
  - {trl: 0.7.1}
  - {trl: 0.11.4}
  - {trl: 0.25.1}
  - {trl: 0.25.1, python: 3.9}
  - {trl: 0.25.1, torch: 2.4.0}"""
    ).plans

    assert ["".join(plan.held) for plan in plans] == [
        "",
        "torch==2.1.2",
        "torch==2.9.0",
        "torch==2.5.1",
        "",
    ]


def test_a_profile_can_build_on_another(load):
    matrix = load(
        "version: 1\nprofiles:\n"
        "  a: &a {python: 3.11, include: [{trl: 0.9.6}], cases: [sft-*]}\n"
        "  b: {<<: *a, python: 3.12}\n"
    )

    assert matrix.default == "a"
    assert matrix.profile("b").cases == ("sft-*",)
    assert matrix.profile("b").plans[0].python == "3.12"


ONE = "include: [{trl: 0.9.6}]\n"


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        (ONE + "axis: {}", 5, "Unknown key 'axis'. Did you mean 'axes'?"),
        (ONE + ONE, 5, "'include' is already on line 4"),
        ("include: [{trl: 0.9.6, TRL: 0.9.4}]", 4, "'trl' is already on line 4"),
        ("axes:\n  trl:\n  - 0.9.6\n  - 0.10.0", 7, "no release '0.10.0'. Did you mean '0.10.1'?"),
        ("include: [{trl: 0.7.12}]", 4, "Did you mean '0.7.11'?"),
        ("include: [{trl: 99.0}]", 4, "run `trl-compat releases --refresh`"),
        (ONE + "hold: {torch: [2.3.2]}", 5, "Did you mean '2.3.1'?"),
        ('axes: {trl: ">0.9.6,<0.10"}', 4, "No release of trl is in"),
        ('axes: {trl: "=>0.9"}', 4, "not a version or a range"),
        ("axes: {trl: []}", 4, "'trl' has no versions"),
        ("axes: {trl: {pick: last}}", 4, "Did you mean 'last-patch'?"),
        ("axes: {python: [3.10]}", 4, "name no package"),
        ("axes: {transfomers: every}", 4, "Did you mean 'transformers'?"),
        ("axes: {nonesuch: every}", 4, "`trl-compat releases --refresh --package nonesuch`"),
        (ONE + "cases:\n- sft-*\n- dpo-wandb", 7, "Did you mean 'dpo-wandb-pickle'?"),
        (ONE + "cases: []", 5, "'cases' is empty"),
        ("description: nothing", 3, "Profile 'mine' has no stacks"),
        ("axes: {trl: 0.9.6}\nexclude: [trl<1]", 3, "Exclude less"),
        ("axes: {trl: 0.9.6}\nexclude: [tlr<1]", 5, "Did you mean 'trl'?"),
        ("axes: {trl: 0.9.*}\nexclude: [trl==0.9.7]", 5, "Did you mean '0.9.6'?"),
        ("axes: {trl: 0.9.6}\nexclude: [trl]", 5, "not a version bound"),
        (ONE + "python: 3.1", 5, "Did you mean '3.10'?"),
        (ONE + "python: [3.10, 3.11]", 5, "Expected one value, such as 3.11, in 'python'"),
        (ONE + "python:", 5, "Found nothing"),
        (ONE + "as_of: 01/02/2024", 5, "a date such as 2024-01-15"),
        ("include: [trl==0.9.6]", 4, "such as {trl: 0.9.6, transformers: 4.42.3}"),
        ("include: [{python: 3.11}]", 4, "pins no package"),
        ("axes:\n  trl: >=0.9", 5, "Put a range in quotes"),
        ("axes:\n  trl: !=0.9.6", 5, "Put a range in quotes"),
        (ONE + "cases: *nowhere", 5, "Not valid YAML"),
        ("axes: {trl: every, transformers: every, peft: every}", 4, "the limit is 10000"),
    ],
)
def test_a_bad_profile_is_refused_with_its_line_and_a_cure(profile, body, line, message):
    with pytest.raises(BadInputError) as raised:
        profile(body)

    assert f"matrix.yaml:{line}: " in str(raised.value)
    assert message in str(raised.value)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", ":1: The file is empty"),
        ("- a", ":1: Expected keys and values"),
        ("profiles: {}", ":1: The format is not stated"),
        ("verison: 1", ":1: Unknown key 'verison'. Did you mean 'version'?"),
        ("new: key\nversion: 2", ":2: The file has format 2"),
        ("version: 1", ":1: There are no profiles"),
        (HEAD, ":3: Profile 'mine' has no stacks"),
        (HEAD + "    " + ONE, ":3: Profile 'mine' has no Python"),
        (f"{HEAD}    {ONE}    python: 3.11\ndefault: mien", ":6: There is no profile 'mien'"),
        (HEAD + "\tpython: 3.11", "not tabs"),
        ("version: 1\n---\nversion: 1", ":2: Not valid YAML"),
        ("version: 1\nprofiles: &p {<<: *p}", "none that holds itself"),
        pytest.param(BOMB, "Use fewer aliases", id="alias-bomb"),
        pytest.param("- " * 3000, "nested too deeply", id="deep"),
        pytest.param("#" * 300_000, "over 256 KiB", id="large"),
    ],
)
def test_a_bad_file_is_refused(load, text, message):
    with pytest.raises(BadInputError, match=re.escape(message)):
        load(text)


def test_nearest_keeps_the_releases_that_were_current_together(profile):
    axes = 'axes: {trl: [0.26.2, 0.13.0], transformers: {range: ">=4.46", pick: last-patch}}'

    assert labels(profile(f"{axes}\nnearest: 2\nexclude: [transformers==4.47.1]")) == [
        "trl==0.26.2 transformers==4.57.6",
        "trl==0.26.2 transformers==5.0.0",
        "trl==0.13.0 transformers==4.46.3",
        "trl==0.13.0 transformers==4.48.3",
    ]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("axes: {trl: [0.9.6]}\nnearest: 2", ":5: .*pairs two packages"),
        ("axes: {trl: [0.9.6], peft: [0.12.0]}\nnearest: 0", ":5: .*not a number of releases"),
    ],
)
def test_a_wrong_nearest_is_refused(profile, body, problem):
    with pytest.raises(BadInputError, match=problem):
        profile(body)
