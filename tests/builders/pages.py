"""The words of a report and of its figures."""

import html
import re
from xml.etree import ElementTree


def words_of(path):
    text = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", path.read_text(encoding="utf-8"))
    return " ".join(html.unescape(text).split())


def words_in_figure(path):
    return " ".join(each.text for each in ElementTree.parse(path).iterfind(".//{*}text"))


def names_in(folder):
    return {path.stem for path in folder.glob("*.pdf")}
