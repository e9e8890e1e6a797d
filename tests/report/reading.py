"""Read a report back, as a tree of elements."""

import json
from dataclasses import dataclass, field
from functools import cache
from html.parser import HTMLParser

import numpy as np

from foldwise.report import render
from tests.report.cases import case


@dataclass
class Element:
    tag: str
    attributes: dict = field(default_factory=dict)
    children: list = field(default_factory=list)

    def all(self, tag=None, kind=None):
        """The descendants with a tag, a class or both."""
        found = []
        for child in self.children:
            if isinstance(child, Element):
                classes = child.attributes.get("class", "").split()
                if tag in (None, child.tag) and kind in (None, *classes):
                    found.append(child)
                found += child.all(tag, kind)
        return found

    @property
    def text(self):
        """What a reader sees."""
        shown = (c for c in self.children if getattr(c, "tag", "") not in ("script", "style"))
        return " ".join(" ".join(getattr(child, "text", child) for child in shown).split())

    @property
    def sections(self):
        return {part.attributes["id"]: part for part in self.all("section")}

    @property
    def cover(self):
        return self.all(kind="cover")[0]

    @property
    def figures(self):
        """Each labelled number's value and note."""
        items = (item for block in self.all("dl") for item in block.all("div"))
        return {item.all("dt")[0].text: [dd.text for dd in item.all("dd")] for item in items}

    @property
    def tables(self):
        """Each table's rows, as dicts by the header."""
        found = {}
        for figure in self.all("figure", "table"):
            header, *rows = ([cell.text for cell in row.all()] for row in figure.all("tr"))
            found[figure.all("h3")[0].text] = [dict(zip(header, r, strict=True)) for r in rows]
        return found

    @property
    def charts(self):
        """Each chart's specification."""
        return {
            figure.all("h3")[0].text: json.loads("".join(figure.all("script")[0].children))
            for figure in self.all("figure", "chart")
        }


class _Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("document")]

    def handle_starttag(self, tag, attrs):
        element = Element(tag, dict(attrs))
        self.open[-1].children.append(element)
        if tag not in ("meta", "link"):
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def parse(html):
    parser = _Parser()
    parser.feed(html)
    (document,) = parser.open
    return document


@cache
def page_of(name):
    return parse(render(case(name)))


def columns(spec):
    """A chart's data, as arrays."""
    return {name: np.array(values) for name, values in spec["data"]["values"][0].items()}


def number(text):
    """A number as the page shows it."""
    value = float(text.removesuffix(" bps").removesuffix("%").replace(",", ""))
    return value / 100 if text.endswith("%") else value
