"""An edge on a free loopback port, releases to publish on it, and drones' updaters."""

import functools
import json
import random
import socket
from dataclasses import replace

from live_rig import field_site
from msgspec import structs
from rig import PRIVATE, Rig, constant_bundle, free_port

from hacasdm_runtime.config.fleet import PAPER_CLASSES
from hacasdm_runtime.config.keys import save_private_keys
from hacasdm_runtime.config.site_writer import save_site
from hacasdm_runtime.console import to_json
from hacasdm_runtime.edge.server import EdgeServer
from hacasdm_runtime.edge.state import EdgeState
from hacasdm_runtime.edge.store import Store
from hacasdm_runtime.model.bundle import make_bundle
from hacasdm_runtime.updates.shelf import Shelf
from hacasdm_runtime.updates.updater import Updater

INSTALLED = constant_bundle()  # model 1


@functools.cache
def model(version, size=2000):
    """A small bundle of that version, padded to about `size` bytes."""
    padding = random.Random(version).randbytes(size)
    return make_bundle(INSTALLED.policies, None, PAPER_CLASSES, INSTALLED.vectors, "test", version, padding)


def next_version(bundle):
    manifest = structs.replace(bundle.manifest, model_version=bundle.manifest.model_version + 1)
    return replace(bundle, manifest=manifest)


def at_port(site, port=None, host="127.0.0.1"):
    return replace(site, link=site.link._replace(edge=(host, port or free_port(socket.SOCK_STREAM))))


class Field:
    """A site with its keys and its store in `folder`, laid out as the commands expect."""

    def __init__(self, folder, site=None, host="127.0.0.1"):
        self.folder, self.site = folder, at_port(site or field_site(3), host=host)
        self.store = Store(folder / "site-edge", self.site)
        self.url = "http://{}:{}".format(*self.site.link.edge)
        save_site(self.site, folder / "site")
        save_private_keys(PRIVATE, folder / "site-keys")

    def serve(self, installed=INSTALLED, **settings):
        return EdgeServer(self.store, installed, self.folder / "site-keys", **settings).running()

    def publish(self, bundle, *canaries):
        return self.store.publish(bundle, PRIVATE.release, canaries, INSTALLED)

    def rollback(self):
        return self.store.rollback(PRIVATE.release)

    def boot(self, drone_id=1, site=None):
        return boot(self.folder / f"drone{drone_id}", site or self.site, drone_id)


class WatchedRig(Rig):
    """The bench, with an edge on its radio. `view` is what the live page is told."""

    DATE_S = 1.8e9  # when the bench's clock reads zero

    def __init__(self, folder, site, *arguments, **settings):
        super().__init__(site, *arguments, **settings)
        self.store = Store(folder, site)
        self.start_edge()

    def start_edge(self):
        self.edge = EdgeState(self.store, self.bundle, 1 << 20, self.now, self.DATE_S + self.now)
        self._edge_heard = len(self.on_air)

    def tick(self):
        super().tick()
        self.broadcast(self.edge.tick(self.now))
        while self._edge_heard < len(self.on_air):
            data, self._edge_heard = b"".join(self.on_air[self._edge_heard :]), len(self.on_air)
            self.broadcast(self.edge.receive(data, self.now))

    def view(self, since_s=0.0):
        return json.loads(to_json(self.edge.swarm(self.now, since_s)))


def boot(folder, site, drone_id):
    """A drone's updater, as after a start on the ground."""
    shelf = Shelf(folder / "models", site, drone_id, INSTALLED)
    shelf.start(lambda bundle: bundle.policy("high_res"))
    shelf.confirm()
    updater = Updater(shelf, folder / "logs")
    updater.quiet = True
    return updater


def catch_up(updater):
    """Do a round, switch if there is something to switch to, and return the version that it then runs."""
    updater.round()
    if updater.ready and updater.switch():
        updater.shelf.start(lambda bundle: bundle.policy("high_res"))
        updater.shelf.confirm()
    return version(updater)


def version(updater):
    return updater.shelf.bundle.manifest.model_version
