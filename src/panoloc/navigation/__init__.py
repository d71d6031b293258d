"""Fixes to routes and steering. We advise; the user's code drives the motors."""

from panoloc.navigation.homing import HomeVector, Homing, home
from panoloc.navigation.navigator import Navigator
from panoloc.navigation.routes import Route, route
from panoloc.navigation.step import Status, Step

__all__ = ["HomeVector", "Homing", "Navigator", "Route", "Status", "Step", "home", "route"]
