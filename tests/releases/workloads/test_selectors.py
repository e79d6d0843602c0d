from hypothesis import given, settings
from hypothesis import strategies as st

from releases.workloads.selectors import POD_NAME, LabelIndex, Selector

namespaces = st.sampled_from(["shop", "bank"])
labels = st.dictionaries(st.sampled_from(["app", "tier", POD_NAME]), st.sampled_from("ab"))


@settings(derandomize=True)
@given(st.lists(st.tuples(namespaces, labels)), namespaces, labels)
def test_the_index_gives_all_that_match_once_and_in_order(items, namespace, wanted):
    selector = Selector.of(wanted)
    index = LabelIndex((at, place, own.items()) for at, (place, own) in enumerate(items))
    found = [at for at in index.candidates(namespace, selector) if selector.matches(items[at][1])]
    assert found == [
        at for at, (place, own) in enumerate(items) if place == namespace and selector.matches(own)
    ]


def test_a_label_that_all_share_does_not_make_all_candidates():
    index = LabelIndex((it, "shop", [("chart", "shop"), ("app", str(it))]) for it in range(1000))
    assert index.candidates("shop", Selector.of({"chart": "shop", "app": "7"})) == [7]
