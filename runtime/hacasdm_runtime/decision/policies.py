"""What a decision needs of a model. `model.bundle.Bundle` provides it."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from hacasdm_runtime.config.fleet import Handling


class Network(Protocol):
    """One class's policy, with tensors that stay in place from run to run."""

    def view(self, name: str, /) -> NDArray[np.float32]: ...

    def run(self) -> None: ...


class Policies(Protocol):
    """A policy for each vehicle class, and how the classes are to be flown."""

    @property
    def handling(self) -> Mapping[str, Handling]: ...

    def policy(self, class_name: str, backend: str, /) -> Network: ...
