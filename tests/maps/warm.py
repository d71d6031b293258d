"""Imported once by the server that forks the tests' children, so each starts with all loaded.

The server has one thread. A fork of pytest's own process could inherit a lock that is never freed.
"""

import os
import tempfile
import threading
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["OPENCV_FOR_THREADS_NUM"] = "1"

import panoloc
from panoloc import cli
from panoloc.maps.summary import Summary
from panoloc.report.map_page import write_map_report

with tempfile.TemporaryDirectory() as folder:
    images, path = Path(__file__).parent / "kept/format-1/panorama", Path(folder, "a.map")
    panoloc.build(images, path, camera="panorama").close()
    with panoloc.merge([path, path], Path(folder, "b.map")) as site:
        write_map_report(Summary.of(site), Path(folder, "b.html"))
        list(panoloc.Locator(site).run(images))
cli.make_app()
assert threading.active_count() == 1
