"""HTML, phpBB's XML and BBCode as the text that a reader sees. Quoted lines come out starting with "> "."""

import re
from collections.abc import Iterable
from functools import cache
from html import unescape
from html.entities import html5

Edit = tuple[int, int, str]  # replace text[start:end] by this

QUOTE_MARK = "> "
BLANK_LINK = "http://0"

# Each pattern stops at the next opener of its kind, so that unclosed markup costs linear time and hides no text.
_HIDDEN = r"<!--(?:(?!<!--).)*?-->|<(?P<element>script|style|rp)\b(?:(?!<(?P=element)).)*?</(?P=element)\s*>"
_ATTRIBUTES = r"""(?:[\s/](?:=\s*+"[^"<]*+"|=\s*+'[^'<]*+'|[^<>])*+)?>"""
# Stricter than `html.unescape`, which turns the `&copy=2` of an address into `©=2` and fails on endless digits.
_REFERENCE = re.compile(r"&(?:#0*([0-9]{1,7})(?![0-9]);?|#[xX]0*([0-9a-fA-F]{1,6})(?![0-9a-fA-F]);?|(\w{2,32};))")
_HIGH_SURROGATE = r"&#(?:5[56]\d{3}|xd[89ab]\w\w);"
_HTML = (
    rf"(?P<hidden>{_HIDDEN})|(?P<ruby><rt>[^<]*+(?:</rt>)?)|(?P<tag></?(?P<name>[a-z][a-z0-9:_-]*+){_ATTRIBUTES})"
    rf"|(?P<reference>(?:{_HIGH_SURROGATE})?{_REFERENCE.pattern})|(?P<newline>\n)"
)
# phpBB 3.2 and later keep the BBCode that was typed in <s> and <e>, and text that they ignore in <i>.
_PHPBB_SOURCE = r"(?P<source>(?-i:<(?P<part>[sei])>[^<]*+</(?P=part)>)|(?<=<br/>)\n)|"
# Before 3.2, each tag ended in the post's own code.
_OLD_PHPBB_CODE = r"|(?P<bbcode>\[/?(?P<code>\*|[a-z]++)(?:=[^\[\]]*?|:[a-z])?:[0-9a-z]{5,10}\])"
_BBCODE = (
    r"|(?P<bbcode>(?<!\$)\[/?(?P<code>[bisu*]|color|size|font|url|email|img|quote|code|list|spoiler|center|left|right|su[bp]"
    r"|strike|del|ruby|mark|highlight)(?:[=: ][^\[\]]*+)?\])"
)

_BLOCKS = frozenset(
    "p div li ul ol dl dd dt tr td th table h1 h2 h3 h4 h5 h6 pre blockquote quote aside section article".split()  # noqa: SIM905
)
_INLINE = frozenset(
    "a b i u s r t e em strong span small code del ins mark sub sup wbr ruby rb font img url link_text".split()  # noqa: SIM905
)
_DISCOURSE_QUOTE = re.compile(r"""class=["'](?:[\w -]* )?(?:quote|onebox)""").search  # a onebox is a link card
# An address, a style or the like, in ASCII: as an attribute, or as the value of a BBCode tag.
_SETTING = re.compile(
    r"(?:\s(?:href|src|srcset|url|text|cite|class|id|rel|target|style|color|size|width|height|data-[\w-]++)|^\[\w++)"
    r"""=(?:"[ !#-~]*+"|'[ -&(-~]*+'|[!#-&(-=?-\\^-~]++(?=[\s>\]]))""",
    re.ASCII | re.IGNORECASE,
)
_SHOWN_ADDRESS = re.compile(r"(?:<[^<>]*+>|\[url\]){0,4}(?:https?:|www\.|[@#])").match
_SPACES = re.compile(r"\s*+").match
_SURROGATE = re.compile("[\ud800-\udfff]")


def html_to_text(fragment: str) -> str:
    """Line breaks become newlines, tags go, and character references are read once."""
    simple = fragment.replace(" <br> ", "\n")  # all the markup that most posts have
    text = edited(simple, _edits(simple, _HTML)) if "<" in simple else read_references(simple)
    return text.strip(" \t\r\n")


def phpbb_to_text(stored: str) -> str:
    """A post as phpBB stores it: as XML, or in its older form of BBCode."""
    tokens = _PHPBB_SOURCE + _HTML if _is_phpbb_xml(stored) else _HTML + _OLD_PHPBB_CODE
    return edited(stored, _edits(stored, tokens)).strip(" \t\r\n")


def markup_edits(text: str, keep_words: bool) -> list[Edit]:
    """Renders text that may hold any of this markup. `keep_words` leaves each piece that could itself hold words."""
    return _edits(text, _PHPBB_SOURCE * _is_phpbb_xml(text) + _HTML + _BBCODE, keep_words)


def as_quote(text: str) -> str:
    return "\n".join(QUOTE_MARK + line for line in text.splitlines())


def edited(text: str, edits: Iterable[Edit]) -> str:
    """The edits must be in order, and must not overlap."""
    pieces: list[str] = []
    done_to = 0
    for start, end, replacement in edits:
        pieces += text[done_to:start], replacement
        done_to = end
    return "".join([*pieces, text[done_to:]])


def _is_phpbb_xml(text: str) -> bool:
    return text.startswith(("<r>", "<t>"))


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    # The look-ahead saves trying every alternative at every character.
    return re.compile(rf"(?=[<&\[\n])(?:{pattern})", re.DOTALL | re.IGNORECASE | re.ASCII)


def _edits(text: str, tokens: str, keep_words: bool = False) -> list[Edit]:
    edits: list[Edit] = []
    quotes: list[str] = []  # the names of the quoting elements that are open
    line_edit, blank_to = 0, -1  # the edit by which a block began the line, and how far that line is still blank
    position, search = 0, _compiled(tokens).search
    while token := search(text, position):
        (start, end), kind, written = token.span(), token.lastgroup, token[0]
        name = (token["name"] if kind == "tag" else token["code"] if kind == "bbcode" else "").lower()
        is_kept = keep_words and not _is_wordless(written, name, kind)
        if name in _BLOCKS:
            if written[1] == "/" and quotes[-1:] == [name]:
                quotes.pop()
            elif written[1] != "/" and (name.endswith("quote") or (name == "aside" and _DISCOURSE_QUOTE(written))):
                quotes.append(name)
        new_line = "\n" + QUOTE_MARK * bool(quotes)
        if name in _BLOCKS:
            end = end if is_kept else _SPACES(text, end).end()  # type: ignore[union-attr]
            if start == blank_to:  # neighbouring blocks share one line break
                edits[line_edit] = *edits[line_edit][:2], ""
            line_edit, blank_to = len(edits), -1 if is_kept else end
            edits.append((start, start if is_kept else end, new_line))
        elif name in ("br", "hr") and not (keep_words and len(written) > len("<br />")):
            start -= start > position and text[start - 1] == " "
            end += text.startswith(" ", end)
            edits.append((start, end, new_line))
        elif kind == "newline":
            if quotes:
                edits.append((start, end, new_line))
        elif kind == "reference":
            edits.append((start, end, read_references(written)))
        elif kind == "ruby":  # in the notation of Aozora Bunko
            edits.append((start, end, f"《{read_references(written[len('<rt>') :].partition('<')[0])}》"))
        elif not is_kept:
            # That words are a link is itself a clue.
            is_link = keep_words and name in ("a", "url") and "://" in written and not _SHOWN_ADDRESS(text, end)
            edits.append((start, end, f" {BLANK_LINK} " * is_link))
            blank_to = end if start == blank_to else blank_to
        position = end
    return edits


def _is_wordless(written: str, name: str, kind: str | None) -> bool:
    is_known = kind == "bbcode" or name in _INLINE or name in _BLOCKS
    return is_known and _SETTING.sub("", written).strip("<>[]/ ").lower() in (name, "")


def without_hidden(markup: str) -> str:
    """Less its comments, scripts and styles."""
    return _compiled(_HIDDEN).sub("", markup)


def read_references(text: str) -> str:
    if "&" not in text:
        return text
    text = _REFERENCE.sub(_character, text.replace("&gt;", ">"))  # most are in reply anchors, and `replace` is quick
    if _SURROGATE.search(text):  # some boards write an emoji as two UTF-16 halves
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _character(reference: re.Match[str]) -> str:
    decimal, hexadecimal, name = reference.groups()
    if name:
        return html5.get(name, reference[0])
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return chr(code) if 0xD800 <= code <= 0xDFFF else unescape(f"&#{code};")
