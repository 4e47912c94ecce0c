"""HTML fragments as the text that a reader sees."""

import re
from html import unescape
from html.entities import html5

# Each pattern stops at the next opener of its kind, so that unclosed markup costs linear time and hides no text.
_HIDDEN = re.compile(r"<!--(?:(?!<!--).)*?-->|<(script|style)\b(?:(?!<\1).)*?</\1\s*>", re.DOTALL | re.IGNORECASE)
_ATTRIBUTES = r"""(?:[\s/](?:=\s*+"[^"<]*+"|=\s*+'[^'<]*+'|[^<>])*+)?>"""
_BREAK = re.compile(rf" ?<[bh]r{_ATTRIBUTES} ?", re.IGNORECASE)
_BLOCKS = re.compile(
    rf"(?:</?(?:p|div|li|[uod]l|d[td]|t[rdh]|table|h[1-6]|pre|blockquote|aside|section|article){_ATTRIBUTES}\s*+)++",
    re.IGNORECASE,
)
_TAG = re.compile(rf"</?[A-Za-z][A-Za-z0-9:-]*+{_ATTRIBUTES}")
# Stricter than `html.unescape`, which turns the `&copy=2` of an address into `©=2` and fails on endless digits.
_REFERENCE = re.compile(r"&(?:#0*([0-9]{1,7})(?![0-9]);?|#[xX]0*([0-9a-fA-F]{1,6})(?![0-9a-fA-F]);?|(\w{2,32};))")
# phpBB 3.2 and later keep the BBCode that was typed in <s> and <e>; before that, each tag ended in the post's own code.
_PHPBB_CODE = re.compile(r"<([se])>[^<]*+</\1>|(?<=<br/>)\n")
_OLD_PHPBB_CODE = re.compile(r"\[/?(?:\*|[a-z]++)(?:=[^\[\]]*?|:[a-z])?:[0-9a-z]{5,10}\]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def html_to_text(fragment: str) -> str:
    """Line breaks become newlines, tags go, and character references are read once."""
    if "<" in fragment:
        fragment = fragment.replace(" <br> ", "\n")  # all the markup that most posts have
        if "<" in fragment:
            fragment = _TAG.sub("", _BLOCKS.sub("\n", _BREAK.sub("\n", without_hidden(fragment))))
    if "&" in fragment:
        fragment = read_references(fragment)
    return fragment.strip(" \t\r\n")


def phpbb_to_text(stored: str) -> str:
    """A post as phpBB stores it: as XML, or in its older form of BBCode."""
    is_xml = stored.startswith(("<r>", "<t>"))
    return html_to_text(
        _PHPBB_CODE.sub("", stored).replace("</QUOTE>", "<p>") if is_xml else _OLD_PHPBB_CODE.sub("", stored)
    )


def without_hidden(markup: str) -> str:
    """Less its comments, scripts and styles."""
    return _HIDDEN.sub("", markup)


def read_references(text: str) -> str:
    text = text.replace("&gt;", ">")  # anchors; safe to do first, as no reference can hold a `>`
    if "&" not in text:
        return text
    text = _REFERENCE.sub(_character, text)
    if _SURROGATE.search(text):  # some boards write an emoji as two UTF-16 halves
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _character(reference: re.Match[str]) -> str:
    decimal, hexadecimal, name = reference.groups()
    if name:
        return html5.get(name, reference[0])
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return chr(code) if 0xD800 <= code <= 0xDFFF else unescape(f"&#{code};")
