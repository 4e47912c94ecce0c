from hypothesis import given
from hypothesis import strategies as st

from crawler.dat import DatLine, LineKind
from crawler.identities import PostIndex

CHANGES = st.lists(
    st.tuples(st.sampled_from(["add", "add", "remove", "blank", "edit"]), st.integers(0, 99)), max_size=6
)


def numbered(posts):
    return [
        DatLine(number, LineKind.POST, post[1], stamp=post[0]) if post else DatLine(number, LineKind.DELETED)
        for number, post in enumerate(posts, 1)
    ]


@given(st.lists(CHANGES, max_size=8))
def test_a_post_keeps_one_serial_of_its_own_through_any_changes(rounds):
    posts, serial_by_stamp, packed, written, held = [], {}, b"", 0, set()
    for changes in rounds:
        for change, place in changes:
            written += 1
            if change == "add" or not posts:
                posts.append((f"date{written}", f"text{written}"))
            elif change == "remove":
                del posts[place % len(posts)]
            elif post := posts[place % len(posts)]:
                posts[place % len(posts)] = (post[0], f"text{written}") if change == "edit" else None
        ledger = PostIndex(packed)
        serials, gone = ledger.replace(numbered(posts))
        packed = ledger.packed()
        for number, serial in serials.items():
            assert serial_by_stamp.setdefault(posts[number - 1][0], serial) == serial
        assert set(gone) == held - set(serials.values())
        held = set(serials.values())
    assert len(set(serial_by_stamp.values())) == len(serial_by_stamp)


def replaced(*versions):
    ledger = PostIndex()
    return [ledger.replace(numbered(posts)) for posts in versions][-1]


def test_posts_of_one_date_are_told_apart_by_text_whatever_their_anchors():
    before = [("d", "a"), ("d", "b"), ("d", "c"), ("d", ">>3 e")]
    assert replaced(before, [("d", "a"), ("d", "c"), ("d", ">>2 e"), ("d", "f")]) == ({1: 1, 2: 3, 3: 4, 4: 5}, [2])


def test_posts_of_one_text_are_told_apart_by_date():
    assert replaced([("1", "乙"), ("2", "乙"), ("3", "乙")], [("1", "乙"), ("3", "乙")]) == ({1: 1, 2: 3}, [2])


def test_a_restored_post_is_itself_again():
    both = [("1", "a"), ("2", "b")]
    assert replaced(both, [both[0], None], both) == ({1: 1, 2: 2}, [])
