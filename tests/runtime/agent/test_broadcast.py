"""Who relays for whom, worked out by hand."""

import pytest

from hacasdm_runtime.agent.broadcast import to_relay
from hacasdm_runtime.link.packets import Phase, State


def relays(size, deaf):
    """What each of a row of drones relays, when each (listener, speaker) in `deaf` is not heard."""
    hears = [sum(1 << k for k in range(size) if k != own and (own, k) not in deaf) for own in range(size)]
    states = [State(Phase.FLYING, True, True, mask, 3.0, (0, 2 * k, 0), (0, 0, 0)) for k, mask in enumerate(hears)]
    heard = [{k: state for k, state in enumerate(states) if mask >> k & 1} for mask in hears]
    return {own: chosen for own in range(size) if (chosen := sorted(to_relay(own, hears[own], heard[own])))}


@pytest.mark.parametrize(
    ("deaf", "expected"),
    [
        ([], {}),
        ([(0, 2), (2, 0)], {1: [0, 2]}),
        ([(4, 1)], {0: [1]}),
        ([(4, 1), (4, 0)], {2: [0, 1]}),
        ([(4, 1), (0, 1)], {2: [1]}),
        ([(k, 3) for k in range(5)], {}),
        ([(3, k) for k in range(5)], {}),
        ([pair for a in (0, 1) for b in (2, 3, 4) for pair in ((a, b), (b, a))], {}),
    ],
    ids=["none", "a cut", "one way", "not the first", "two listeners", "mute", "deaf", "a split"],
)
def test_the_first_drone_that_can_relay_does(deaf, expected):
    assert relays(5, deaf) == expected


def test_a_drone_relays_for_the_nearest_few():
    assert relays(8, [(1, k) for k in range(2, 8)]) == {0: [2, 3, 4]}
