import re
from datetime import datetime

_OFFSETS = {"GMT": "+0000", "UT": "+0000", "UTC": "+0000", "Z": "+0000", "-0000": "", None: ""}
_OFFSETS |= {"EST": "-0500", "CST": "-0600", "MST": "-0700", "PST": "-0800"}
_OFFSETS |= {"EDT": "-0400", "CDT": "-0500", "MDT": "-0600", "PDT": "-0700"}


def parsedate_to_datetime(text):
    found = re.search(r"(\d+ \w{3} \d{4} \d+:\d\d)(:\d\d)?(?: (\S+))?", " ".join(text.split()))
    if not found:
        raise ValueError(f'Invalid date value or format "{text}"')
    offset = _OFFSETS.get(found[3], found[3])
    return datetime.strptime(found[1] + (found[2] or ":00") + offset, "%d %b %Y %H:%M:%S" + (offset and "%z"))


def parseaddr(text):
    found = re.fullmatch(r'\s*"?(.*?)"?\s*<([^>]*)>\s*', text)
    if found:
        return found.groups()
    found = re.fullmatch(r"\s*(\S+)\s*\((.*)\)\s*", text)
    return (found[2], found[1]) if found else ("", text.strip())


def getaddresses(fieldvalues):
    return [parseaddr(each) for each in re.findall(r'(?:"[^"]*"|[^,])+', ",".join(fieldvalues))]


def formataddr(pair):
    name, address = pair
    if not name:
        return address
    if not name.isascii():
        raise NotImplementedError("formataddr takes only names in ASCII here. Use an f-string.")
    if re.search(r'[\]\[\\()<>@,:;".]', name):
        name = '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return f"{name} <{address}>"


def format_datetime(dt, usegmt=False):
    zone = "GMT" if usegmt else dt.strftime("%z") or "-0000"
    return dt.strftime("%a, %d %b %Y %H:%M:%S ") + zone
