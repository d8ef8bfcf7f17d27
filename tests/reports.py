"""Reading a flight report without a browser."""

import json
from dataclasses import replace
from html.parser import HTMLParser

from flights import perfect_flight

from hacasdm_runtime.config.fleet import PAPER_CLASSES, Drone, Fleet

MARKUP = "</script><img src=x><!-- {{ 7 * 7 }} & 'é'"
SIZES = {"desktop": (1280, 800), "phone": (390, 844)}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)
        self.episodes = json.loads(next(text for text in self.texts if text.startswith("[{")))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())


def named_flight():
    fleet = Fleet({MARKUP: PAPER_CLASSES["low_res"]}, (Drone(7, MARKUP, (0, -1)), Drone(9, MARKUP, (0, 1))))
    flight = perfect_flight([(30, 1, 0.3)], fleet=fleet, excused=frozenset({0}))
    return replace(flight, course=replace(flight.course, name=MARKUP))
