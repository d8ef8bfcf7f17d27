"""The manual against the code. CONTRIBUTING.md says what a page must keep to."""

import ast
import contextlib
import functools
import inspect
import io
import json
import pkgutil
import re
import shlex
import tomllib
from importlib import metadata
from pathlib import Path

import laspy
import manual
import numpy as np
import pytest
from edge_rig import next_version
from manual import PAGES, ROOT
from rig import free_port

from hacasdm_runtime import cli
from hacasdm_runtime.config.fleet import paper_fleet
from hacasdm_runtime.config.fleet_file import dump_fleet
from hacasdm_runtime.config.site import DEFAULT_PORT
from hacasdm_runtime.config.site_file import load_site
from hacasdm_runtime.config.site_writer import init_site
from hacasdm_runtime.model.bundle import load_bundle, save_bundle

COMMANDS = {entry.name: entry for entry in metadata.entry_points(group="hacasdm.commands")}
CHEAP = re.compile(r"(init|check|params|doctor|bench|replay|demo|eval|sitl|edge publish|edge rollback)\b")
NEEDS_MORE = {"--connect", "--firmware", "--gcs", "--gui", "--link", "--realtime", "--updates"}  # programs, or clocks
PLACEHOLDER = re.compile(r"\[?[A-Z]+\]?|.*[$…].*")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def each_example(language):
    found = [example for page in PAGES for example in manual.examples(page, language)]
    return pytest.mark.parametrize("example", found, ids=str)


def parse(name, *arguments):
    """The exit status and the output of a command line, with every command's work left out."""

    def idle(function):
        return functools.wraps(function)(lambda *_, **__: 0)

    command, output = COMMANDS[name].load(), io.StringIO()
    stand_in = {key: idle(one) for key, one in command.items()} if isinstance(command, dict) else idle(command)
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        try:
            return cli.run_command(stand_in, name, arguments), output.getvalue()
        except SystemExit as end:
            return end.code, output.getvalue()


@functools.cache
def flags_of(name, *subcommand):
    status, text = parse(name, *subcommand, "--help")
    assert status == 0, text
    return set(re.findall(r"--[\w-]+", text))


def complaint(words, whole):
    """What is wrong with `hacasdm WORDS`. Unless it is `whole`, it may lack arguments and their values."""
    if not words or words[0] in ("--help", "--version") or PLACEHOLDER.fullmatch(words[0]):
        return None
    name, *arguments = words
    if name not in COMMANDS:
        return f"there is no command {name}"
    if whole and not any(map(PLACEHOLDER.fullmatch, arguments)):
        status, text = parse(name, *arguments)
        return text if status else None
    group = COMMANDS[name].load()
    paths = [(name, one) for one in arguments[0].split("|")] if isinstance(group, dict) and arguments else [(name,)]
    if any(path[1:] and path[1] not in group for path in paths):
        return f"{name} has no {arguments[0]}"
    known = set().union(*(flags_of(*path) for path in paths))
    return ", ".join(sorted(set(re.findall(r"--[\w-]+", " ".join(arguments))) - known)) or None


@pytest.mark.parametrize(
    ("line", "whole"),
    [
        ("evaluate", False),
        ("eval --episode 3", False),
        ("swarm start|stop", False),
        ("eval --course woods", True),
        ("fly --site field --id 1", True),
        ("fly --site DIR --drone N", True),
    ],
)
def test_a_wrong_command_line_is_noticed(line, whole):
    assert complaint(line.split(), whole)


def test_the_pages_are_taken_apart():
    assert ["check", "field", "--out", "map.svg"] in manual.command_lines(ROOT / "docs/sites.md")
    assert {words[0] for words in manual.command_lines(ROOT / "docs/deployment.md")} == {"doctor", "fly", "params"}
    assert "sites.md#the-site" in manual.links(ROOT / "docs/edge.md")


@each_page
def test_command_lines_parse(page):
    lines = [(words, True) for words in manual.command_lines(page)]
    lines += [(span.split()[1:], False) for span in manual.code_spans(page) if re.match(r"hacasdm [a-z-]", span)]
    signed_texts = re.compile(r"(assignment|bundle 1|order 1|edge 1)\b")  # in the formats, and no commands
    found = {" ".join(words): complaint(words, whole) for words, whole in lines}
    assert not {line: text for line, text in found.items() if text and not signed_texts.match(line)}


@each_page
def test_links_files_and_python_names_exist(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or target.suffix != ".md" or anchor in manual.anchors(target))

    assert not [link for link in manual.links(page) if not resolves(link)]
    files = re.findall(r"(?<![\w/.])(?:tests|\.ci|deploy)/[\w/.-]*\w", page.read_text())
    assert not [name for name in files if not (ROOT / name).exists()]
    for span in manual.code_spans(page):
        if re.fullmatch(r"hacasdm_\w+(\.\w+)+", span):
            pkgutil.resolve_name(span)


@pytest.fixture(scope="module")
def flight_log(hacasdm_fly):
    return hacasdm_fly(course="empty", drones=2).logs[1]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_site(folder):
    init_site(folder, paper_fleet())
    settings = folder / "site.toml"
    settings.write_text(settings.read_text().replace(f"port = {DEFAULT_PORT}", f"port = {free_port()}"))


def make_input(path, flags, flight_log):
    """A file of the kind that its name suggests, as the reader would have brought."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        save_bundle(next_version(load_bundle()), path)
    elif path.suffix == ".tlog":
        path.write_bytes(flight_log)
    elif path.suffix == ".toml":
        path.write_text(dump_fleet(paper_fleet()))
    elif path.suffix in (".plan", ".waypoints"):
        path.write_text("QGC WPL 110\n0 1 0 16 0 0 0 0 47 8 400 1\n1 0 3 16 0 0 0 0 47.0005 8 3 1\n")
    elif path.suffix in (".csv", ".tab", ".txt"):
        stems = np.random.default_rng(0).uniform((0, 0, 0.2), (30, 40, 0.5), (20, 3))
        stems[:, 2] *= 100 if flags.get("--diameter-unit") == "cm" else 1
        title = flags.get("--diameter-column", "dbh") + "_m" * ("--diameter-unit" not in flags)
        np.savetxt(path, stems, "%.2f", ",", header=f"x,y,{title}", comments="")
    elif path.suffix == ".laz":
        cloud = laspy.create()
        cloud.x, cloud.y, cloud.z = np.random.default_rng(0).uniform(0, (8, 8, 0.1), (1000, 3)).T
        cloud.write(path)
    else:
        make_site(path)


def is_cheap(words):
    elsewhere = any(word.startswith(("/", "..", "~")) or PLACEHOLDER.fullmatch(word) for word in words)
    return CHEAP.match(" ".join(words)) and NEEDS_MORE.isdisjoint(words) and not elsewhere


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(map(is_cheap, manual.command_lines(page)))], ids=lambda page: page.name
)
def test_the_cheap_commands_run(page, flight_log, capsys):
    for words in filter(is_cheap, manual.command_lines(page)):
        flags = dict(zip(words, [*words[1:], ""], strict=True))  # each word's follower
        for before, word in flags.items():
            is_file = re.search(r"\.[a-z]+$", word) and before != "--out"
            if (is_file or before in ("--site", "check")) and not Path(word).exists():
                make_input(Path(word), flags, flight_log)
        flies = words[0] in ("eval", "sitl")
        status = cli.main([*words, *["--episodes", "1"] * flies])
        out, err = capsys.readouterr()
        assert status in ((0, 1) if flies else (0,)), f"hacasdm {shlex.join(words)}\n{out}{err}"
        assert "--json" not in words or json.loads(out)


@each_example("python")
def test_python_examples_run_or_load(example, hacasdm_fly):
    tree, names = ast.parse(example.text, str(example)), {}
    if example.runs:
        make_site(Path("field"))
        save_bundle(next_version(load_bundle()), Path("model.zip"))
        exec(compile(tree, str(example), "exec"), names)
        for test in (value for name, value in names.items() if name.startswith("test_")):
            test(hacasdm_fly)
        return
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    exec(compile(ast.Module(imports, []), str(example), "exec"), names)
    for call in ast.walk(tree):
        if isinstance(call, ast.Call) and (function := names.get(getattr(call.func, "id", ""))):
            inspect.signature(function).bind(*call.args, **{keyword.arg: None for keyword in call.keywords})


def inline_toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {inline_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(inline_toml, value))}]" if isinstance(value, list) else json.dumps(value)


@each_example("toml")
def test_toml_examples_load_as_part_of_a_site(example):
    tables = tomllib.loads(example.text)
    if example.runs:
        make_site(Path("field"))
        path = Path("field/fleet.toml" if tables.keys() & {"classes", "drones", "formation"} else "field/site.toml")
        merged = tomllib.loads(path.read_text()) | tables
        path.write_text("\n".join(f"{key} = {inline_toml(value)}" for key, value in merged.items()))
        assert load_site("field").fleet.drones
