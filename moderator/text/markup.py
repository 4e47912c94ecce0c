"""A post's markup as it renders, and its quoted lines.

Nothing says whether a forum renders markup or shows it as typed, so a post that has any is read both ways.
"""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from crawler.markup import Edit, markup_edits
from moderator.text.links import blank_links, without_links
from moderator.text.normalise import end_to_end
from moderator.text.traced import Traced

# Every kind of markup, quote and link has one of these. Starting with one set of characters makes the search quick.
_SIGN = re.compile(
    r"[<&\[*`\\{《@\u202e_~|/.>＞]"
    r"(?:(?<=[\[*`\\{《@\u202e])|(?<=[<&])(?=[A-Za-z/!#])|(?<=__|~~|\|\||:/)|(?<=[A-Za-z0-9]\.)(?=[A-Za-z]{2})|(?<=[>＞])(?![>＞]?\d))"
    r"[^\0]*+"  # the rest of the post, so that there is one match for each
)
# In each alternative, the one group is what shows.
_LIGHT_MARKUP = re.compile(
    r"(?=[!?\[$\{|｜《*_~`\\])(?:"  # saves trying every alternative at every character
    r"""[!?]?\[([^\[\]\n]*+)\]"""  # a Markdown link or image: with its address and title, or by reference
    r"""(?:\( ?(?:[^()\s]++|\([^()\s]*+\))*+(?: "[^"\n]*+"| '[^'\n]*+')? ?\)|\[[A-Za-z0-9]{1,20}\])"""
    r"|\$\[ruby ([^\s\[\]]++) [^\[\]]*+\]"  # ruby: Misskey's,
    r"|\[\[rb:([^\[\]>]++)>[^\[\]]*+\]\]"  # pixiv's,
    r"|\{([^{}|\n]++)\|[^{}\n]*+\}"  # Markdown's,
    r"|[|｜]([^|｜《\n]++)《[^《》\n]*+》|(?<=\w)()《[ぁ-ー]*+》"  # and Aozora Bunko's
    r"|\*([^*\s]++)\*(?!\*)|()(?:\*\*++|__++|~~|\|\||`++|\\(?=[!-/:-@\[-`])))"  # emphasis, code and escapes
)
_MISSKEY_BRACKET = re.compile(r"\$\[[\w.,=-]++ |\]")
# From a right-to-left override to where it is ended or begun again.
_REVERSED = re.compile("\u202e([^\u202c\u202e]*+)")
_BREAKS = "\n\r\v\f\x85\u2028\u2029"
# >>12 is a reply anchor, and >_< is a face.
_QUOTED_LINE = re.compile(rf"(?<![^{_BREAKS}])[ \t\u3000]*+[>＞]++(?!\d|.?[<＜])[^{_BREAKS}]*+[{_BREAKS}]*+")
# Two letters together. Digits, the w of laughter, length marks and Hangul's invisible fillers are not words.
_WORD = re.compile(r"[^\W\d_wWｗＷーｰ\u115f\u1160\u3164\uffa0]{2}|[ぁ-ヺ]ー")


def with_markup(texts: Sequence[str]) -> list[int]:
    """The positions of the texts that may hold markup, a quote or a link. One search covers them all."""
    joined, positions, position, counted_to = end_to_end(texts), [], 0, 0
    for sign in _SIGN.finditer(joined):
        position += joined.count("\0", counted_to, counted_to := sign.start())
        positions.append(position)
    return positions


def rendered(source: Traced) -> Traced:
    """As a forum that renders every kind of markup would show it."""
    shown = source.edited(markup_edits(source.text, keep_words=False))
    shown = shown.edited(_light_markup_edits(shown.text))
    if "$[" in shown.text:
        shown = shown.edited((*bracket.span(), "") for bracket in _MISSKEY_BRACKET.finditer(shown.text))
    if "\u202e" in shown.text:
        shown = _in_display_order(shown)
    return shown.edited(blank_links(shown.text))


def as_typed(source: Traced) -> Traced:
    """With whatever could be words left in: a tag's attributes, a comment, ruby, or text that only looks like a tag."""
    typed = source.edited(markup_edits(source.text, keep_words=True))
    return typed.edited(blank_links(typed.text))


def rendered_texts(texts: Sequence[str]) -> list[str]:
    shown = list(texts)
    for position in with_markup(texts):
        shown[position] = rendered(Traced(texts[position])).text
    return shown


def split_quotes(post: Traced) -> tuple[Traced, Traced] | None:
    """The writer's own lines and the quoted ones, or None if nothing is quoted."""
    spans = [line.span() for line in _QUOTED_LINE.finditer(post.text)]
    if not spans:
        return None
    bounds = [0, *(bound for span in spans for bound in span), len(post.text)]
    others = zip(bounds[::2], bounds[1::2], strict=True)
    return post.edited((*span, "") for span in spans), post.edited((*span, "") for span in others)


def is_all_quoted(text: str) -> bool:
    parts = split_quotes(rendered(Traced(text)))
    return parts is not None and not any(letter.isalpha() for letter in without_links(parts[0].text))


def has_words(text: str) -> bool:
    return bool(_WORD.search(without_links(text)))


def _light_markup_edits(text: str) -> Iterator[Edit]:
    for markup in _LIGHT_MARKUP.finditer(text):
        start, end = markup.span(markup.lastindex or 0)
        yield markup.start(), start, ""
        yield end, markup.end(), ""


def _in_display_order(source: Traced) -> Traced:
    order = np.arange(len(source.text))
    for run in _REVERSED.finditer(source.text):
        order[run.start(1) : run.end()] = np.arange(run.end() - 1, run.start(), -1)
    return source.rewritten(_REVERSED.sub(lambda run: "\u202c" + run[1][::-1], source.text), order, order)
