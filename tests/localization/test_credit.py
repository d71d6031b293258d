import pytest

from panoloc.localization.credit import Credit


def drive(credit, odds, views, missed=40, off_map=0.0):
    """The chance after so many distinct views."""
    for _ in range(views):
        chance = credit.chance(odds, missed, follows=True, is_new=True, off_map=off_map)
    return chance


def test_many_doubtful_views_are_little_better_than_a_few():
    assert drive(Credit(), -1.0, 200) == pytest.approx(drive(Credit(), -1.0, 8))
    assert drive(Credit(), -1.0, 200) < 0.9 < drive(Credit(), 1.0, 8)


def test_standing_still_adds_nothing():
    credit = Credit()
    first = drive(credit, 1.0, 1)
    assert [credit.chance(1.0, 0, follows=True, is_new=False, off_map=0) for _ in range(5)] == [
        first
    ] * 5


def test_a_sure_track_lasts_through_bare_views_but_not_through_a_twin():
    bare, twin = Credit(), Credit()
    for credit in bare, twin:
        drive(credit, 9.0, 30)
    assert drive(twin, 1.0, 15) < 0.9 < drive(bare, 1.0, 15, missed=0)


def test_coming_back_onto_the_map_takes_more_than_starting_on_it():
    credit = Credit()
    drive(credit, -6.0, 20, off_map=1.0)
    assert drive(credit, 3.0, 1) < 0.9 < drive(Credit(), 3.0, 1)
    assert drive(credit, 7.0, 1) > 0.9
