"""The networks and the learner of each method that `train --method` offers."""

from collections.abc import Callable

from hacasdm_trainer.baselines.action_value import ActionValueModel
from hacasdm_trainer.baselines.base import PlainModel
from hacasdm_trainer.baselines.hacvf import Hacvf, TwoLevelModel
from hacasdm_trainer.baselines.haddpg import Haddpg
from hacasdm_trainer.baselines.happo import Happo
from hacasdm_trainer.baselines.hatd3 import Hatd3, TwinModel
from hacasdm_trainer.experience.roster import Roster
from hacasdm_trainer.learning.learner import Learner
from hacasdm_trainer.networks.model import Model
from hacasdm_trainer.settings import Method, Settings

_METHODS: dict[Method, tuple[type[Model], Callable[..., Learner]]] = {
    "hacasdm": (Model, Learner),
    "happo": (PlainModel, Happo),
    "hatd3": (TwinModel, Hatd3),
    "haddpg": (ActionValueModel, Haddpg),
    "hacvf": (TwoLevelModel, Hacvf),
}


def make_model(settings: Settings) -> Model:
    return _METHODS[settings.method][0](len(settings.class_names))


def make_learner(model: Model, settings: Settings, roster: Roster) -> Learner:
    return _METHODS[settings.method][1](model, settings, roster)
