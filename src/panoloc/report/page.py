"""One self-contained HTML page. Plain text is always escaped; only `Html` is taken as markup."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any

from numpy.typing import NDArray
lazy from matplotlib.figure import Figure
lazy from PIL import Image

from panoloc.report.figures import svg

_EMPTY_TAGS = ("br", "img", "input", "meta")


class Html(str):
    """Markup that is safe to put in a page as it is."""


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """An element. Write `class_` for class, and `data_place` for data-place."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
    )
    inside = "".join(c if isinstance(c, Html) else html.escape(str(c)) for c in children)
    return Html(f"<{name}{pairs}>" + ("" if name in _EMPTY_TAGS else f"{inside}</{name}>"))


def page(title: str, *body: object, style: str = "", script: str = "") -> str:
    """The whole document. `style` and `script` are the caller's own code, never a user's text."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="generator", content="panoloc"),  # As `files.PAGE` expects it.
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Html(resource("page.css") + style)),
    )
    code = tag("script", Html(script)) if script else ""
    return "<!doctype html>\n" + tag(
        "html", head, tag("body", tag("h1", title), *body, code), lang="en"
    )


def resource(name: str) -> str:
    """A style sheet or a script that is shipped beside this module."""
    return resources.files("panoloc.report").joinpath(name).read_text(encoding="utf-8")


def note(text: str) -> Html:
    return tag("p", text, class_="note")


def table(columns: Sequence[str], rows: Iterable[Sequence[object]], *, words: bool = False) -> Html:
    """Cells after the first are set to the right, as numbers, unless they are `words`."""
    head = tag("thead", tag("tr", *(tag("th", name) for name in columns))) if columns else ""
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", head, body), class_="scroll words" if words else "scroll")


def figure(drawing: Figure, caption: str = "") -> Html:
    return tag("figure", Html(svg(drawing)), tag("figcaption", caption))


def data_address(content: bytes, kind: str) -> str:
    """An image file as a `data:` address. `kind` is such as "jpeg"."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def picture(image: NDArray[Any], caption: str) -> Html:
    """A grey or RGB image, embedded as a JPEG."""
    jpeg = io.BytesIO()
    Image.fromarray(image).save(jpeg, "JPEG", quality=85)
    address = data_address(jpeg.getvalue(), "jpeg")
    return tag("figure", tag("img", src=address, alt=""), tag("figcaption", caption))


def row(*figures: Html) -> Html:
    return tag("div", *figures, class_="row")
