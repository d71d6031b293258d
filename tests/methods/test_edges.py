"""What is particular to the default method."""

from dataclasses import replace

import numpy as np

from panoloc.methods import make_method


def test_a_forward_view_is_told_from_its_negative_by_shading(forward_views):
    """The two have nearly the same edges."""
    view, method = forward_views[3], make_method("edges").fit(forward_views)
    assert likeness_to_negative(method, view) < 0.8
    without = replace(method, learned={"mean": method.learned["mean"]})
    assert likeness_to_negative(without, view) > 0.85


def likeness_to_negative(method, view):
    negative = replace(view, image=(4096 // (view.image + 16.0) - 16).clip(0, 255).astype(np.uint8))
    places = [method.describe(each) for each in (view, negative)]
    keys, details = np.array([p.key for p in places]), np.array([p.detail for p in places])
    own, other = method.compare(places[0], keys, details).similarity
    return other / own
