"""A page in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_browser = pytest.mark.skipif(
    not (CHROMIUM or os.environ.get("PANOLOC_BROWSER")), reason="needs Chromium"
)

_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1200,1400"),
    *["--no-sandbox"] * (os.geteuid() == 0),  # As root, it starts in no other way.
]
_LISTEN = "<script>const errors = []; onerror = text => errors.push(text)</script>"
# The visit's result, and whatever a page must never do, are left in the title.
_VISIT = """<script>
function mouse(kind, [x, y]) {
  const at = new DOMPoint(x, y).matrixTransform(graph.getScreenCTM());
  const options = {clientX: at.x, clientY: at.y, deltaY: -1, bubbles: true};
  const event = new (kind == "wheel" ? WheelEvent : PointerEvent)(kind, options);
  document.elementFromPoint(at.x, at.y).dispatchEvent(event);
}
const tap = at => ["pointerdown", "pointerup"].forEach(kind => mouse(kind, at));
const spot = number => numbered.get(number).at, text = id => $(id).textContent;
function set(id, value) {
  $(id).value = value;
  for (const kind of ["input", "change"]) $(id).dispatchEvent(new Event(kind));
}
onload = () => {
  let result = null;
  try { result = (() => { STEPS })(); } catch (error) { errors.push(String(error)); }
  document.title = JSON.stringify([result, {
    errors, ran: window.ran ?? false, markup: document.querySelectorAll("b, [onerror]").length,
    fetched: performance.getEntriesByType("resource").length,
  }]);
};
</script>"""
#: As a label or a file's name, this must stay text.
MARKUP = """</script><!--<script><b>"'&amp;<img src=x onerror="ran=true">"""


def visit(page, steps):
    """What some JavaScript, acting as a user would, returns once the page has loaded."""
    assert CHROMIUM, "PANOLOC_BROWSER is set, but Chromium is not installed"
    copy, text = page.with_name("visited.html"), page.read_text("utf-8")
    text = text.replace("<body>", "<body>" + _LISTEN)
    copy.write_text(text.replace("</body>", _VISIT.replace("STEPS", steps) + "</body>"), "utf-8")
    command = [CHROMIUM, *_FLAGS, f"--user-data-dir={page.parent / 'profile'}", "--dump-dom"]
    shown = subprocess.run([*command, copy.as_uri()], capture_output=True, text=True, timeout=120)
    result, faults = json.loads(html.unescape(re.search("<title>(.*?)</title>", shown.stdout)[1]))
    assert faults == {"errors": [], "ran": False, "markup": 0, "fetched": 0}, faults
    return result


def data_of(page):
    """What the page's script is given."""
    return json.loads(re.search('type="text/json">(.*?)</script>', page.read_text("utf-8"))[1])
