"""The codec of XML files that hold data, and no running text. Comments are lost.

An element with only text is that text. Any other maps the names of its attributes and children to their values, and a
name that is repeated anywhere in the file to a list. Text beside attributes is under "#text".
"""

from collections import Counter
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from gradeproof.documents.edits import typed

TEXT = "#text"


def parse(data: bytes) -> Any:
    root = ElementTree.fromstring(data)
    if any((each.tail or "").strip() or set(each.attrib) & {child.tag for child in each} for each in root.iter()):
        raise ValueError("it has text between its elements, or a child with the name of an attribute")
    repeated = {tag for each in root.iter() for tag, n in Counter(child.tag for child in each).items() if n > 1}

    def value_of(element: Element) -> Any:
        value: dict[str, Any] = {name: typed(text) for name, text in element.attrib.items()}
        for child in element:
            if child.tag in repeated:
                value.setdefault(child.tag, []).append(value_of(child))
            else:
                value[child.tag] = value_of(child)
        text = typed((element.text or "").strip())
        return (value | {TEXT: text} if text else value) if value else text

    return value_of(root)


def serialize(document: Any, was: bytes) -> bytes:
    root = ElementTree.fromstring(was)
    attributes = {(each.tag, name) for each in root.iter() for name in each.attrib}

    def element_of(tag: str, value: Any) -> Element:
        element = Element(tag)
        for name, item in value.items() if isinstance(value, dict) else [(TEXT, value)]:
            if name == TEXT:
                element.text = str(item or "")
            elif (tag, name) in attributes:
                element.set(name, str(item or ""))
            else:
                element.extend([element_of(name, each) for each in (item if isinstance(item, list) else [item])])
        return element

    data: bytes = ElementTree.tostring(element_of(root.tag, document), "utf-8", xml_declaration=b"<?xml" in was[:20])
    return data
