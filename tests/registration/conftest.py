import pytest

from panoloc.cameras import camera_of
from panoloc.frame import Frame
from panoloc.geometry import Pose3D
from panoloc.registration.capture import search_raster
from panoloc.registration.features import Features
from panoloc.simulation import Optics, Rig, room

HERE = Pose3D(1.7, 1.2, 0.0, 0.3)


@pytest.fixture(scope="session")
def seen():
    """The view, not levelled, from a pose relative to the middle of a furnished room."""
    world, cameras = room(), {}

    def features(step=Pose3D(), kind="panorama"):  # noqa: B008
        if kind not in cameras:
            rig = Rig(world, Optics(kind))
            cameras[kind] = rig, camera_of(kind, [Frame(rig.image(HERE))])
        rig, camera = cameras[kind]
        return Features(camera.view(rig.image(HERE.compose(step)), search_raster(camera)))

    return features
