import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.markup import html_to_text, phpbb_to_text


@pytest.mark.parametrize(
    ("fragment", "text"),
    [
        (" 新茶 <br>  <br> うまい ", "新茶\n\nうまい"),
        ("a<BR>b<br/>c<hr>d", "a\nb\nc\nd"),
        (
            '<p>一</p>\n<p><a href="x" title="a>b"><span>http://</span><span>a.example</span></a></p>',
            "一\nhttp://a.example",
        ),
        ("茶&#55356;&#57205;と&#55356;", "茶🍵と\ufffd"),
        ("&#127861;&#x1F375;&#9999999;", "🍵🍵\ufffd"),
        ("お茶&copy;部 &amp;lt; &amp;gt; &lt;b&gt;", "お茶©部 &lt; &gt; <b>"),
        ("?a=1&copy=2&unknown;", "?a=1&copy=2&unknown;"),
        ("&#" + "1" * 5000 + ";", "&#" + "1" * 5000 + ";"),
        ("(>_<) 1 < 2 <お茶> 3 > 2", "(>_<) 1 < 2 <お茶> 3 > 2"),
        ("a<!-- x --><script>x<y</script><style>p{}</style>b", "ab"),
        ("<blockquote><p>一</p>\n<p>二<br>三\n四</p></blockquote><p>返事</p>", "> 一\n> 二\n> 三\n> 四\n返事"),
        ('<aside class="onebox"><h3>題</h3></aside><aside>余談</aside>', "> 題\n余談"),
        ("新<q>茶</q>です", "新茶です"),  # it stays in its line, or it could break a word in two
        ("<ruby>茶<rp>(</rp><rt>ちゃ</rt><rp>)</rp></ruby>", "茶《ちゃ》"),
        ("a<!-- 閉じない", "a<!-- 閉じない"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_html_to_text(fragment, text):
    assert html_to_text(fragment) == text


@given(st.text())
def test_escaped_text_comes_back(text):
    assert html_to_text(html.escape(text)) == text.strip(" \t\r\n")


@given(st.lists(st.sampled_from(["&#", "55356", "57205", "x", "d83c", ";", "<", ">", "a", "&", '="', "茶"])))
def test_any_markup_gives_text_that_can_be_saved(parts):
    text = html_to_text("".join(parts))
    assert text.encode().decode() == text


@pytest.mark.parametrize(
    ("stored", "text"),
    [
        ("<t>お茶<br/>\n1 &lt; 2 [メモ]</t>", "お茶\n1 < 2 [メモ]"),
        ("<r>お<B><s>[b]</s>茶<e>[/b]</e></B> <E>:)</E></r>", "お茶 :)"),
        ('<r><QUOTE author="a"><s>[quote="a"]</s>引用<e>[/quote]</e></QUOTE>返事</r>', "> 引用\n返事"),
        ('<r><URL url="u"><LINK_TEXT text="a…">http://a.example</LINK_TEXT></URL><i> </i></r>', "http://a.example"),
        ("<r><S><s>[s]</s>取り消し<e>[/s]</e></S></r>", "取り消し"),
        ("お[b:1a2b3c4d]茶[/b:1a2b3c4d][b]\n&quot;", 'お茶[b]\n"'),
        ("[quote=&quot;a:b&quot;:1a2b3c4d]引用[/quote:1a2b3c4d]", "> 引用"),
        ("[list:1a2b3c4d][*:1a2b3c4d]一[/*:m:1a2b3c4d][/list:u:1a2b3c4d]", "一"),
        ('茶<!-- s:) --><img src="{SMILIES_PATH}/a.gif" alt=":)" /><!-- s:) -->', "茶"),
    ],
)
def test_phpbb_posts_lose_their_markup(stored, text):
    assert phpbb_to_text(stored) == text
