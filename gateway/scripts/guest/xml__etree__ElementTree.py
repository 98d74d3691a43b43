"""Reads and writes XML without a DTD, and finds elements by tag, `*`, `.`, `//` and the common predicates."""

import html
import re
from xml.sax.saxutils import escape

ParseError = SyntaxError
_TOKEN = re.compile(
    r"""(?s)<!\[CDATA\[(.*?)\]\]>|<!--.*?-->|<[?!][^>]*>|<(/?)([^\s/>]+)((?:"[^"]*"|'[^']*'|[^>"'])*)>|([^<]+)"""
)
_ATTRIBUTE = re.compile(r"""([^\s=]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_STEP = re.compile(r"(/*)((?:\{[^}]*\})?[^/\[]+)((?:\[[^\]]*\])*)")
_PREDICATE = re.compile(r"""\[(@?)([^\]!=]+?)\s*(?:(!?=)\s*["']([^\]]*)["'])?\]""")
_POSITION = re.compile(r"\[(?:\d|last\()")
_XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"
_prefixes = {
    _XML_NAMESPACE: "xml",
    "http://www.w3.org/1999/xhtml": "html",
    "http://www.w3.org/2001/XMLSchema": "xs",
    "http://www.w3.org/2001/XMLSchema-instance": "xsi",
    "http://purl.org/dc/elements/1.1/": "dc",
}


class Element:
    def __init__(self, tag, attrib=None, **extra):
        self.tag = tag
        self.attrib = {**(attrib or {}), **extra}
        self.text = None
        self.tail = None
        self._children = []

    def __iter__(self):
        return iter(self._children)

    def __len__(self):
        return len(self._children)

    def __getitem__(self, index):
        return self._children[index]

    def __setitem__(self, index, element):
        self._children[index] = element

    def __delitem__(self, index):
        _support.delete(self._children, index)

    def append(self, element):
        self._children.append(element)

    def extend(self, elements):
        self._children.extend(list(elements))

    def insert(self, index, element):
        self._children.insert(index, element)

    def remove(self, element):
        self._children.remove(element)

    def clear(self):
        self.__init__(self.tag)

    def set(self, key, value):
        self.attrib[key] = value

    def keys(self):
        return list(self.attrib)

    def get(self, key, default=None):
        return self.attrib.get(key, default)

    def items(self):
        return list(self.attrib.items())

    def iter(self, tag=None):
        return iter([each for each in [self, *self._descendants()] if each._has_tag(tag or "*")])

    def itertext(self):
        parts = [self.text]
        for child in self:
            parts += [*child.itertext(), child.tail]
        return filter(None, parts)

    def findall(self, path, namespaces=None):
        names = namespaces or {}
        found = [self]
        for slashes, tag, predicates in _STEP.findall(path):
            if tag == "..":
                raise SyntaxError("'..' is not supported in a path. Loop over the parents instead.")
            if tag == ".":
                found = _filter(found, predicates, names)
                continue
            tag = _qualify(tag, names)
            select = _select_descendants if slashes == "//" else _select_children
            found = [each for parent in found for each in select(parent, tag, predicates, names)]
        return found

    iterfind = findall

    def find(self, path, namespaces=None):
        return next(iter(self.findall(path, namespaces)), None)

    def findtext(self, path, default=None, namespaces=None):
        found = self.find(path, namespaces)
        return default if found is None else found.text or ""

    def _descendants(self):
        return [each for child in self._children for each in [child, *child._descendants()]]

    def _has_tag(self, tag):
        if tag in ("*", self.tag):
            return True
        if not tag.startswith("{"):
            return False
        namespace, _, name = tag[1:].partition("}")
        own_namespace, _, own_name = str(self.tag).removeprefix("{").rpartition("}")
        return namespace in ("*", own_namespace) and name in ("*", own_name)


def _select_children(parent, tag, predicates, namespaces):
    return _filter([each for each in parent._children if each._has_tag(tag)], predicates, namespaces)


def _select_descendants(root, tag, predicates, namespaces):
    """Select below an element, in the document's order. A position such as `[1]` counts among siblings."""
    below = root._descendants()
    if not _POSITION.search(predicates):
        return _filter([each for each in below if each._has_tag(tag)], predicates, namespaces)
    parents = [each for each in [root, *below] if each._children]
    selected = {id(each) for parent in parents for each in _select_children(parent, tag, predicates, namespaces)}
    return [each for each in below if id(each) in selected]


def _filter(elements, predicates, namespaces):
    for is_attribute, name, operator, value in _PREDICATE.findall(predicates):
        if name.isdigit():
            elements = elements[int(name) - 1 : int(name)]
        elif name.startswith("last()"):
            elements = elements[::-1][-int(name[6:] or 0) :][:1]
        elif is_attribute:
            key = _qualify(name, namespaces) if ":" in name else name
            elements = [each for each in elements if _matches(each.get(key), operator, value)]
        else:
            texts = lambda each, path=name: ["".join(found.itertext()) for found in each.findall(path, namespaces)]
            elements = [each for each in elements if any([_matches(text, operator, value) for text in texts(each)])]
    return elements


def _matches(text, operator, value):
    return text is not None and {"": True, "=": text == value, "!=": text != value}[operator]


def _qualify(name, namespaces):
    prefix, _, local = name.rpartition(":")
    if name.startswith("{") or name == "*" or not namespaces.get(prefix):
        return name
    return "{" + namespaces[prefix] + "}" + local


def _open(tag, attributes, outer):
    """Return a new element, and the namespaces that hold inside it."""
    attributes = attributes.replace("\n", " ").replace("\t", " ")  # only a reference such as &#10; keeps these
    values = {name: html.unescape(double or single) for name, double, single in _ATTRIBUTE.findall(attributes)}
    declared = {name[6:]: values.pop(name) for name in list(values) if name.partition(":")[0] == "xmlns"}
    namespaces = outer | declared
    attrib = {_qualify(name, namespaces) if ":" in name else name: value for name, value in values.items()}
    return Element(_qualify(tag, namespaces), attrib), namespaces


def fromstring(text):
    document = Element("", {})
    stack = [(None, document, {"xml": _XML_NAMESPACE})]
    if not isinstance(text, str):
        text = text.decode()
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    for raw, slash, tag, attributes, escaped in _TOKEN.findall(text):
        open_tag, parent, namespaces = stack[-1]
        content = raw or html.unescape(escaped)
        if slash and tag != open_tag:
            raise ParseError(f"mismatched tag: </{tag}>")
        if slash:
            stack.pop()
        elif tag:
            element, namespaces = _open(tag, attributes, namespaces)
            parent._children.append(element)
            if not attributes.endswith("/"):
                stack.append((tag, element, namespaces))
        elif content and parent._children:
            parent[-1].tail = (parent[-1].tail or "") + content
        elif content:
            parent.text = (parent.text or "") + content
    if len(stack) > 1 or len(document._children) != 1:
        raise ParseError("not well-formed: there must be one root element, and each tag must be closed")
    return document[0]


XML = fromstring


def parse(source):
    return ElementTree(fromstring(_file(source).read()))


def _file(file):
    if not hasattr(file, "write"):
        raise PermissionError("A script has no files. Use fromstring or tostring, and a tool.")
    return file


class ElementTree:
    def __init__(self, element=None):
        self._root = element

    def getroot(self):
        return self._root

    def iter(self, tag=None):
        return self._root.iter(tag)

    def find(self, path, namespaces=None):
        return self._root.find(path, namespaces)

    def findall(self, path, namespaces=None):
        return self._root.findall(path, namespaces)

    def findtext(self, path, default=None, namespaces=None):
        return self._root.findtext(path, default, namespaces)

    def write(self, file, encoding=None, xml_declaration=None, **options):
        _file(file).write(tostring(self._root, encoding, xml_declaration=xml_declaration, **options))


def SubElement(parent, tag, attrib=None, **extra):
    element = Element(tag, attrib, **extra)
    parent.append(element)
    return element


def Comment(text=None):
    element = Element(Comment)
    element.text = text
    return element


def iselement(element):
    return isinstance(element, Element)


def indent(tree, space="  ", level=0):
    element = tree.getroot() if isinstance(tree, ElementTree) else tree
    children = element._children
    if children and not (element.text or "").strip():
        element.text = "\n" + space * (level + 1)
    for child in children:
        indent(child, space, level + 1)
        if not (child.tail or "").strip():
            child.tail = "\n" + space * (level if child is children[-1] else level + 1)


def register_namespace(prefix, uri):
    _prefixes[uri] = prefix


def _checked(text):
    if not isinstance(text, str):
        raise TypeError(f"cannot serialize {text!r} (type {type(text).__name__})")
    return text


def _attribute(name, value):
    text = escape(_checked(value), {'"': "&quot;", "\r": "&#13;", "\n": "&#10;", "\t": "&#09;"})
    return f' {name}="{text}"'


class _Writer:
    def __init__(self, root, short_empty_elements):
        self._root = root
        self._is_short = short_empty_elements
        self._declared = {}
        """The prefix of each namespace so far."""

    def _name(self, name):
        if not _checked(name).startswith("{"):
            return name
        uri, local = name[1:].rsplit("}", 1)
        prefix = _prefixes.get(uri, f"ns{len(self._declared)}")
        if prefix != "xml":
            prefix = self._declared.setdefault(uri, prefix)
        return f"{prefix}:{local}" if prefix else local

    def write(self, element):
        tail = escape(_checked(element.tail or ""))
        if element.tag is Comment:
            return f"<!--{element.text}-->{tail}"
        tag = self._name(element.tag)
        attributes = [_attribute(self._name(name), value) for name, value in element.items()]
        content = escape(_checked(element.text or "")) + "".join([self.write(child) for child in element._children])
        if element is self._root:
            declared = sorted([(prefix, uri) for uri, prefix in self._declared.items()])
            attributes = [_attribute(f"xmlns:{prefix}".rstrip(":"), uri) for prefix, uri in declared] + attributes
        end = " />" if self._is_short and not content else f">{content}</{tag}>"
        return f"<{tag}{''.join(attributes)}{end}{tail}"


def tostring(element, encoding=None, method=None, *, xml_declaration=None, short_empty_elements=True):
    encoding = encoding or "us-ascii"
    name = encoding.lower()
    if method == "text":
        text = "".join(element.itertext()) + (element.tail or "")
    elif method in (None, "xml"):
        text = _Writer(element, short_empty_elements).write(element)
        if xml_declaration or (xml_declaration is None and name not in ("unicode", "utf-8", "us-ascii")):
            text = f"<?xml version='1.0' encoding='{'utf-8' if name == 'unicode' else encoding}'?>\n{text}"
    else:
        raise ValueError(f"The method {method!r} is not supported. Use 'xml' or 'text'.")
    if name in ("us-ascii", "ascii"):
        return re.sub(r"[^\x00-\x7f]", lambda found: f"&#{ord(found[0])};", text).encode()
    return text if name == "unicode" else text.encode(name)


def dump(element):
    root = element.getroot() if isinstance(element, ElementTree) else element
    print(tostring(root, "unicode").removesuffix("\n"))
