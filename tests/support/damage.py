"""Seeded damage to JSON that leaves it JSON."""

import copy

ODD = [
    *(None, True, False, 0, -1, 2.5, 10**30, 1e300, float("nan")),
    *("", "x", "\ud800", "a\0b", "../x", "completed", "review"),
    *([], [[]], [None], [1, "x"], [{}], {}, {"x": None}, {"id": []}),
]


def _slots(value):
    keys = value if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _slots(value[key])


def damaged(value, chance):
    """A copy with one part, at any depth, replaced or removed."""
    holder = [copy.deepcopy(value)]
    parent, key = chance.choice(list(_slots(holder)))
    if parent is not holder and chance.random() < 0.15:
        del parent[key]
    else:
        parent[key] = copy.deepcopy(chance.choice(ODD))
    return holder[0]
