"""Small studies, and a reader of the pages that they give."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from vbgp_jax import cross_validate


def make_data(shift, sizes=(15, 15), classes=("normal", "tumour"), seed=0):
    numbers = np.repeat(range(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(numbers), 16))
    X[:, :4] += shift * numbers[:, None]
    return pd.DataFrame(X).add_prefix("g").add_prefix("s", axis=0), np.array(classes)[numbers]


def sweep(models, X, y=None, cv=3, **options):
    return cross_validate(models, X, y, cv=cv, n_jobs=1, progress=False, **options)


class Page(HTMLParser):
    """A page's tags, its text, and the text inside each of its pictures."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.pictures, self._pieces = set(), [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self._pieces).split())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in {"src", "href"}]
        if tag == "img":
            svg = ElementTree.fromstring(base64.b64decode(dict(attrs)["src"].partition(",")[2]))
            self.pictures.append([text.text for text in svg.iterfind(".//{*}text")])

    def handle_data(self, data):
        self._pieces.append(data)
