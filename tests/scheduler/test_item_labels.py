import pytest

from teamflow.scheduler.item_labels import label_of


@pytest.mark.parametrize(
    ("item", "label"),
    [
        ("cart.py", "cart.py"),
        (0, "0"),
        (None, None),
        ("x" * 301, None),
        ({"patch": "diff", "files": ["a", "b", "c", "d"]}, "a, b, c, …"),
        ({"body": "x" * 301, "size": 3}, "3"),
        ([], None),
    ],
)
def test_an_item_is_labelled_with_what_is_most_like_its_name(item, label):
    assert label_of(item) == label
