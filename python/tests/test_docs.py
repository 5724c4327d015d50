"""The manual against the product. With UPDATE_DOCS=1, the real output is written into the pages."""

import os
import re
import shutil
import subprocess
import sys
from difflib import SequenceMatcher, unified_diff
from functools import cache
from itertools import groupby

import pytest
import ranklens
from conftest import AMG, PROGRAM, PROJECT, program

PAGES = {
    str(path.relative_to(PROJECT)): path.read_text()
    for path in [PROJECT / "README.md", *sorted((PROJECT / "docs").rglob("*.md"))]
}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
COMMAND_AND_OUTPUT = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
FLAG = re.compile(r"(?<![\w-])(?:--[a-z][a-z-]*|-[a-z]\b)")


def blocks(page, language):
    return [code for own, code in BLOCK.findall(PAGES[page]) if own == language]


def prose(page):
    return BLOCK.sub("", PAGES[page])


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    outcome = program("demo", "-o", folder)
    assert outcome.returncode == 0, outcome.stderr
    return folder


@pytest.fixture
def folder(demo, tmp_path):
    """Where a page's examples run: a copy of the demo's folder, which also has a checkout's examples."""
    copy = shutil.copytree(demo, tmp_path / "demo")
    (copy / "examples").symlink_to(PROJECT / "examples")
    return copy


def excerpt(printed, shown):
    """The printed paragraphs that begin most like the shown ones, with `...` in place of the others."""
    paragraphs = printed.strip("\n").split("\n\n")

    def nearest(wanted):
        return max(paragraphs, key=lambda own: SequenceMatcher(None, own.split("\n")[0], wanted).ratio())

    parts = re.split(r"^(?:\.\.\.)?\n", shown, flags=re.MULTILINE)
    chosen = {nearest(part.split("\n")[0]) for part in parts if part}
    stretches = groupby(paragraphs, chosen.__contains__)
    return "".join("\n\n".join(own) + "\n" if is_chosen else "...\n" for is_chosen, own in stretches)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")])
def test_commands_print_what_is_shown(page, folder):
    settings = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}

    def with_real_output(found):
        command, shown = found.groups()
        shell = ["bash", "-o", "pipefail", "-c", command]
        outcome = subprocess.run(shell, cwd=folder, env=settings, capture_output=True, text=True, check=False)
        assert outcome.returncode == 0, f"{command}\n{outcome.stderr}"
        return f"$ {command}\n{shown and excerpt(outcome.stdout, shown)}"

    def as_it_runs(block):
        return COMMAND_AND_OUTPUT.sub(with_real_output, block[2]) if block[1] == "console" else block[2]

    real = BLOCK.sub(lambda block: f"```{block[1]}\n{as_it_runs(block)}```\n", PAGES[page])
    if os.environ.get("UPDATE_DOCS"):
        (PROJECT / page).write_text(real)
    elif changes := "".join(unified_diff(PAGES[page].splitlines(True), real.splitlines(True), page, "real output")):
        pytest.fail(f"{changes}UPDATE_DOCS=1 writes the real output into the page.", pytrace=False)


@cache
def help_of(*command):
    return program(*command, "--help").stdout


def commands():
    return re.findall(r"^  ([a-z]+)  ", help_of().split("Options:")[0], re.MULTILINE)


def flags_of(command):
    return set(FLAG.findall(" ".join(re.findall(r"^ {2,6}((?:-., )?--[a-z-]+)", help_of(command), re.MULTILINE))))


def test_commands_and_flags_exist():
    scripts = [path for name in ["benchmarks", "evaluation"] for path in (PROJECT / name).rglob("*.py")]
    of_scripts = {flag for path in scripts for flag in re.findall(r'"(--[a-z-]+)"', path.read_text())}
    of_any = of_scripts.union(*(flags_of(command) for command in commands() if command != "help"))
    unknown = []
    for page in PAGES:
        lines = "".join(blocks(page, "sh") + blocks(page, "console")).splitlines()
        for text in lines + re.findall(r"`([^`]+)`", prose(page)):
            # Up to the program that it starts, the next command, or a comment.
            call = re.search(r"(?:^|(?<=[$|] )|(?<=do )|(?<=srun )) *ranklens ([a-z]+)(.*?)(?: -- |[|;&#]|$)", text)
            command, _, rest = text.partition(" ")
            if call:
                command, rest = call.groups()
            if command in commands():
                unknown += [(page, text) for flag in FLAG.findall(rest) if flag not in flags_of(command)]
            elif call or (command.startswith("--") and command not in of_any):
                unknown.append((page, text))
    assert unknown == []


def links(page):
    """The files that a page links to, each with its anchor."""
    targets = [target.partition("#") for target in re.findall(r"\]\(([^)]+)\)", prose(page)) if "://" not in target]
    here = PROJECT / page
    return [(os.path.relpath(here.parent / file if file else here, PROJECT), anchor) for file, _, anchor in targets]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    def is_there(file, anchor):
        return anchor in anchors(file) if anchor and file in PAGES else (PROJECT / file).is_file()

    assert [(page, *link) for page in PAGES for link in links(page) if not is_there(*link)] == []


def test_the_readme_lists_every_page():
    assert PAGES.keys() - {file for file, _ in links("README.md")} == {"README.md"}


@pytest.mark.parametrize("page", ["docs/manual/python.md", "docs/clusters.md"])
def test_the_examples_in_python_run(page, folder):
    assert blocks(page, "python")
    subprocess.run([sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=folder, check=True, timeout=300)


def test_the_recipe_for_r_reads_every_flag(tmp_path):
    run = ranklens.open(AMG / "run-1")
    run.convert("csv", tmp_path / "tables")
    [recipe] = blocks("docs/convert.md", "r")
    count = "for (table in list(links, collectives)) cat(colSums(table[names(table) %in% c({})], na.rm = TRUE), '')"
    tables = [run.table("links"), run.table("collectives")]
    flags = {name: table[name] for table in tables for name in table.column_names if table[name].type == "bool"}
    script = recipe + count.format(", ".join(map(repr, flags)))
    printed = subprocess.run(["Rscript", "-"], input=script, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert printed.stdout.split() == [str(column.to_pylist().count(True)) for column in flags.values()]
