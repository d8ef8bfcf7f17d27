"""The numbers in docs/safety.md are the code's."""

import re

import pytest
from manual import ROOT

from hacasdm_runtime.agent import troubles
from hacasdm_runtime.decision import setup
from hacasdm_runtime.perception import distance_field, patch
from hacasdm_runtime.planning import landing
from hacasdm_runtime.safety import exchange, lease, plan, separation, shield, tube

MODULES = troubles, setup, distance_field, patch, landing, exchange, lease, plan, separation, shield, tube
PAGE = " ".join((ROOT / "docs/safety.md").read_text().split())
FIGURES = re.findall(r"(\d[\d.]*)(%?)[a-z/ ]* \(`([A-Z_]+)`\)", PAGE)


def test_every_constant_that_is_named_has_its_figure():
    assert [name for *_, name in FIGURES] == re.findall(r"`([A-Z_]+)`", PAGE) != []


@pytest.mark.parametrize(("figure", "percent", "name"), FIGURES, ids=[name for *_, name in FIGURES])
def test_figure(figure, percent, name):
    (value,) = {vars(module)[name] for module in MODULES if name in vars(module)}
    assert float(figure) == pytest.approx(value * (100 if percent else 1))


def test_the_silence_is_long_enough_for_the_argument():
    assert 2 * lease.FRESH_TICKS < lease.SILENT_TICKS
