"""The whole decision, five images to a setpoint, beside OctoMap only taking in the same images, in one run.

    python tests/benchmarks/decision_vs_octomap.py [BUNDLE] [--ticks 10]

A drone borrows only sharper cameras, so the one that is timed is a `low_res` among four `high_res`. Only the decisions
in which it mapped all five images count. OctoMap has cells of the same size, a ray for each known bin, made beforehand,
and the quickest of its ways of inserting. Exits 1 if a target is missed.
"""

import math
import time
from pathlib import Path

import numpy as np
import pyoctomap
import tyro

from hacasdm_runtime.config.fleet import PAPER_CLASSES, Drone, Fleet, paper_fleet
from hacasdm_runtime.console import print_json
from hacasdm_runtime.decision.setup import cell_m
from hacasdm_runtime.health.rehearsal import decide, make_deciders, rehearse, take_in
from hacasdm_runtime.health.speed import time_decisions
from hacasdm_runtime.model.bundle import load_bundle
from hacasdm_runtime.perception.range_image import FULL_RANGE, UNKNOWN

TIMES_FASTER, WIDEST_SPREAD = 500, 3
ROUNDS = 3
DULL_ID = 4  # in the middle of the back row
FLEET = Fleet(
    PAPER_CLASSES,
    tuple(Drone(one.id, "low_res" if one.id == DULL_ID else "high_res", one.slot_m) for one in paper_fleet().drones),
)


def images_mapped(bundle, moments):
    """For each drone and then each tick, the images that go into its map."""
    for index, decider in enumerate(make_deciders(bundle, fleet=FLEET)):
        for moment in moments:
            peers = [image for source, (_, image) in enumerate(moment.heard) if decider.wants_images_of(source)]
            yield [*peers, moment.images[index]]
            take_in(decider, index, moment)
            decide(decider, index, moment)


def cloud(image):
    """The end of each known bin's ray. A clear one ends past the reach, where OctoMap marks nothing occupied."""
    rows, columns = ((np.arange(bins) + 0.5) / bins - 0.5 for bins in image.codes.shape)
    dip, bearing = np.meshgrid(
        rows * image.vertical_view_rad, image.attitude[2] + columns * image.view_rad, indexing="ij"
    )
    directions = np.stack([np.cos(dip) * np.cos(bearing), np.cos(dip) * np.sin(bearing), np.sin(dip)], axis=-1)
    ends = image.position + directions * (image.codes * (image.reach_m / FULL_RANGE))[..., None]
    return ends[image.codes != UNKNOWN], np.array(image.position), image.reach_m


def octomap_us(ticks):
    """Its median time for the images of one of these consecutive ticks."""
    clouds, least_us = [list(map(cloud, images)) for images in ticks], math.inf
    for discretize in (False, True):
        tree, times_s = pyoctomap.OcTree(cell_m(PAPER_CLASSES["low_res"])), []
        for tick in clouds:
            start_s = time.process_time()
            for points, origin, reach_m in tick:
                tree.insertPointCloud(points, origin, max_range=reach_m, lazy_eval=True, discretize=discretize)
            times_s.append(time.process_time() - start_s)
        assert tree.size() > len(clouds[0][0][0]), "OctoMap took nothing in"
        least_us = min(least_us, 1e6 * np.median(times_s))
    return least_us


def main(bundle: Path | None = None, /, ticks: int = 10):
    model = load_bundle(bundle)
    mapped = list(images_mapped(model, list(rehearse(model, fleet=FLEET))))
    full = np.flatnonzero([len(images) == 5 for images in mapped])
    rounds = []
    for start in np.linspace(0, len(full) - ticks, ROUNDS + 2)[1:-1].astype(int):  # in turn, to meet the same load
        ours = np.percentile(time_decisions(model, fleet=FLEET).whole_us[full], [50, 99])
        rounds.append([*ours, octomap_us([mapped[place] for place in full[start : start + ticks]])])
    median, p99, theirs = np.median(rounds, axis=0)
    times = {
        "decisions": len(full),
        "decision_us": median,
        "decision_p99_us": p99,
        "octomap_us": theirs,
    }
    print_json(times | {"times_faster": theirs / median, "p99_over_median": p99 / median})
    raise SystemExit(int(theirs < TIMES_FASTER * median or p99 > WIDEST_SPREAD * median))


if __name__ == "__main__":
    tyro.cli(main)
