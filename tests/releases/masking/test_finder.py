from hypothesis import given, seed
from hypothesis import strategies as st

from releases.masking.finder import Finder

# Few letters, so that strings overlap. Long runs, so that they differ only beyond what is indexed.
TEXTS = st.lists(st.sampled_from(["a", "b", "\0", "é", "😀", "\ud800", "a" * 47]), max_size=8).map(
    "".join
)


@seed(1)
@given(st.sets(TEXTS, max_size=6), TEXTS, TEXTS)
def test_it_finds_what_a_search_for_each_string_finds(values, text, typed):
    def searched(values):
        starts = range(len(text))
        return sorted(
            (at, at + len(it)) for it in values for at in starts if it and text.startswith(it, at)
        )

    finder = Finder(values)
    assert sorted(finder.less(typed).spans(text)) == searched(v for v in values if v not in typed)
    assert sorted(finder.spans(text)) == searched(values)
    assert finder.found_in(text) == {it for it in values if it and it in text}
