import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import panoloc
from panoloc.errors import MethodError
from panoloc.maps import index
from panoloc.maps.index import KeyIndex
from panoloc.methods import Method, Signature


def filled(keys, circular=False):
    made = KeyIndex(keys[0])
    for key in keys:
        made.add(key, circular)
    return made


def turned(keys, angle):
    terms = keys.astype(np.float32).view(np.complex64).reshape(*keys.shape[:-1], -1, 8)
    terms = terms * np.exp(1j * angle * np.arange(1, 9)).astype(np.complex64)
    return terms.view(np.float32).reshape(keys.shape)


@given(count=st.integers(1, 200), probes=st.integers(1, 4), seed=st.integers(0, 99))
def test_probes_are_searched_exactly(count, probes, seed):
    rng = np.random.default_rng(seed)
    keys, tries = (rng.normal(size=(n, 6)).astype(np.float32) for n in (count, probes))
    apart = np.linalg.norm(keys[:, None] - tries, axis=2).min(axis=1)
    found = filled(keys).nearest(Signature(tries[0], probes=tries), 5)
    assert apart[found] == pytest.approx(np.sort(apart)[:5], abs=1e-4)


@given(seed=st.integers(0, 99))
def test_circular_keys_are_searched_at_every_turn(seed):
    keys = np.random.default_rng(seed).integers(-28, 28, (100, 192)).astype(np.int8)
    tries = np.array([turned(keys[0], angle) for angle in np.arange(32) * np.pi / 16])
    apart = np.linalg.norm(keys[1:, None] - tries, axis=2).min(axis=1)
    found = filled(keys[1:], True).nearest(Signature(keys[0], circular=True), 5)
    assert apart[found] == pytest.approx(np.sort(apart)[:5], rel=5e-3)


@given(turn=st.integers(0, 31), terms=st.sampled_from([5, 16, 192]), seed=st.integers(0, 99))
def test_the_longest_circular_keys_find_themselves(turn, terms, seed):
    keys = np.zeros((70, 192))
    keys[:, :terms] = np.random.default_rng(seed).choice([-1, 1], (70, terms)) * 255 / terms**0.5
    keys[1:] /= 2
    keys = keys.astype(np.int8)
    query = Signature(turned(keys[0], turn * np.pi / 16), circular=True)
    assert filled(keys, True).nearest(query, 1) == [0]


def test_a_circular_key_of_another_shape_is_refused():
    keys = np.ones((3, 16), np.int8)
    with pytest.raises(MethodError, match="192 int8"):
        filled(keys).nearest(Signature(keys[0], circular=True), 1)


@pytest.mark.parametrize("circular", [False, True])
def test_a_divided_index_finds_the_same_and_survives_packing(monkeypatch, circular):
    monkeypatch.setattr(index, "EXACT", 2000)
    rng = np.random.default_rng(0)
    sites = rng.normal(0, 14, (60, 192)).astype(np.float32)
    angles = rng.uniform(0, 7, 2500) * circular
    keys = [turned(sites[n % 60] + rng.normal(0, 6, 192), a) for n, a in enumerate(angles)]
    keys = np.array(keys).round().clip(-127, 127).astype(np.int8)
    made = filled(keys, circular)
    records = [made.pack(block) for block in range(made.blocks)]
    opened = KeyIndex.unpack(keys[0], records, made.blocks, made.count)
    opened.searched = 300
    assert made.blocks > 64
    assert (opened.keys(np.arange(2500)) == keys).all()
    for number in range(0, 2500, 50):
        query = turned(keys[number], 1.0 * circular) + rng.normal(0, 3, 192)
        assert opened.nearest(Signature(query, circular=circular), 3)[0] == number


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8])
def test_each_type_of_key_is_searched(dtype):
    keys = np.random.default_rng(0).integers(-100, 100, (70, 5)).astype(dtype)
    assert filled(keys).nearest(Signature(keys[66]), 1).tolist() == [66]


def test_a_map_refuses_another_type_of_key(tmp_path):
    class Halves(Method):
        name = "halves"

        def describe(self, view):
            return Signature(view.image[0, :4].astype(np.float16))

    images = np.random.default_rng(0).integers(256, size=(3, 64, 384), dtype=np.uint8)
    with pytest.raises(MethodError, match="float32, float64 or int8"):
        panoloc.build(images, tmp_path / "site.map", method=Halves(), camera="panorama")


def test_a_query_that_is_close_to_no_key_is_sought_in_more_cells(monkeypatch):
    monkeypatch.setattr(index, "EXACT", 1000)
    monkeypatch.setattr(index, "_KEYS_PER_CELL", 16)
    rng = np.random.default_rng(0)
    keys = rng.normal(size=(1500, 32)).astype(np.float32)
    made = filled(keys)
    made.searched = made.blocks * 64 // 5
    for query in rng.normal(size=(20, 32)).astype(np.float32) * 5:
        exact = np.linalg.norm(keys - query, axis=1).argmin()
        assert made.nearest(Signature(query), 1).tolist() == [exact]
