import json
import re
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hacasdm_runtime import cli
from hacasdm_runtime.console import print_json, print_table, progress_bar
from hacasdm_runtime.errors import InputError

UPPER_LIBRARIES = {"torch", "pybullet", "ray", "scipy", "matplotlib", "jinja2", "hacasdm_sitl", "hacasdm_trainer"}


@pytest.fixture
def call(monkeypatch):
    """Run a function as the command `probe`."""

    def run(command, *arguments, extras=()):
        monkeypatch.setattr(
            metadata, "entry_points", lambda group: [SimpleNamespace(name="probe", extras=extras, load=lambda: command)]
        )
        return cli.main(["probe", *arguments])

    return run


def raising(error):
    def command() -> None:
        raise error

    return command


def modules_after(code):
    script = f"import sys\nfrom hacasdm_runtime import cli\n{code}\nprint(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    return done.stdout, set(done.stderr.split())


def test_help_describes_every_command_without_loading_a_heavy_library():
    text, modules = modules_after("cli.main(['--help'])")
    described = {line.split()[0] for line in text.splitlines() if line.startswith("  ") and len(line.split()) > 2}
    assert described == set(metadata.entry_points(group="hacasdm.commands").names)
    assert not modules & {"numpy", "numba", "onnx", "onnxruntime", "pymavlink", "torch", "tyro", "rich"}


def test_the_whole_runtime_imports_nothing_from_the_extras_nor_the_onnx_packages():
    _, modules = modules_after(
        "import importlib, pkgutil, hacasdm_runtime\n"
        "for module in pkgutil.walk_packages(hacasdm_runtime.__path__, 'hacasdm_runtime.'):\n"
        "    if '.edge.' not in module.name: importlib.import_module(module.name)"
    )
    assert "hacasdm_runtime.model.session" in modules
    assert not modules & (UPPER_LIBRARIES | {"onnx", "onnxruntime"})


def test_flags_groups_and_exit_status(call):
    @dataclass
    class Options:
        seed: int = 0
        shield: bool = True

    seen = []

    def command(bundle: Path | None = None, /, *, options: Options, json: bool = False) -> int:
        seen.append((bundle, options, json))
        return 1

    assert call(command, "a.zip", "--seed", "3", "--no-shield", "--json") == 1
    assert call({"one": command, "other": raising(InputError("no"))}, "one") == 1
    assert seen == [(Path("a.zip"), Options(3, False), True), (None, Options(), False)]


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (InputError("fleet.toml: line 3: [red]"), "fleet.toml: line 3: [red]"),
        (FileNotFoundError(2, "No such file or directory", "a.plan"), "a.plan: No such file or directory"),
        (
            ModuleNotFoundError(name="torch"),
            '`probe` needs torch. In the hacasdm checkout, run: pip install ".[train]"',
        ),
        (
            ModuleNotFoundError(name="pybullet"),
            '`probe` needs pybullet. In the hacasdm checkout, run: pip install ".[sitl]"',
        ),
    ],
)
def test_bad_input_is_one_line_and_status_2(call, capsys, error, message):
    assert call(raising(error)) == 2
    assert capsys.readouterr() == ("", f"hacasdm: {message}\n")


def test_a_missing_library_is_put_down_to_the_commands_own_extra(call, capsys):
    for extras in ([], ["sitl"], ["train"]):
        call(raising(ModuleNotFoundError(name="aiohttp")), extras=extras)
    assert re.findall(r"\[(\w+)\]", capsys.readouterr().err) == ["edge", "sitl", "edge"]


@pytest.mark.parametrize("error", [ValueError("a bug"), ModuleNotFoundError(name="no_extra_has_this")])
def test_bugs_keep_their_traceback(call, error):
    with pytest.raises(type(error)):
        call(raising(error))


def test_a_mistyped_command_gets_a_suggestion(call, capsys):
    assert call(lambda: None) == 0
    assert cli.main(["porbe"]) == 2
    assert "Did you mean `probe`?" in capsys.readouterr().err


def test_json_stands_alone_on_standard_output(capsys):
    with progress_bar("Flying", 2) as advance:
        advance(2, note="[all] well")
        print_json({"gap": np.float32(0.5), "none": np.nan, "slots": np.arange(2), "out": Path("a")})
    out, err = capsys.readouterr()
    assert json.loads(out) == {"gap": 0.5, "none": None, "slots": [0, 1], "out": "a"}
    assert "100%" in err
    assert "[all] well" in err


def test_piped_progress_comes_while_the_work_goes_on():
    script = (
        "from hacasdm_runtime import console\n"
        "console.FIRST_LINE_S = 0.01\n"
        "with console.progress_bar('Flying', 4, 1) as advance:\n"
        "    advance(1, 'steady'); input(); advance(2)"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as process:
        halfway = next(line for line in process.stderr if "50%" in line)
        out, rest = process.communicate("\n")
    assert re.fullmatch(r"Flying: 50% after 0:00:\d\d, 0:00:\d\d left, steady\n", halfway)
    assert (out, rest.splitlines()[-1].partition(" after")[0]) == ("", "Flying: 100%")


def test_output_to_a_full_disk_is_one_line_and_status_2():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "hacasdm_runtime", "--version"], stdout=full, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (2, b"hacasdm: No space left on device\n")


def test_table_cells_are_not_markup(capsys):
    print_table([("[bold]name[/bold]", ":smile:")])
    assert capsys.readouterr().out.split() == ["[bold]name[/bold]", ":smile:"]
