"""Tables as LaTeX. Whatever a cell holds is set as text."""

import re
import textwrap

from panoloc.report.figures import one_line
from panoloc.report.tables import Table

#: How such a file starts.
SIGNATURE = "% Written by panoloc. It needs \\usepackage{booktabs}."

_ESCAPES = str.maketrans(
    {letter: f"\\{letter}" for letter in "#$%&_{}"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': "{''}",  # Babel makes a command of it in some languages.
    }
)
_HEADING_LETTERS = 12  # Longer headings are wrapped, to keep a table within a page's width.


def latex(table: Table) -> str:
    """A `tabular`, for the user's own `table` and caption. The title and rule are comments."""
    rows = [" & ".join(map(escaped, row)) + r" \\" for row in table.rows]
    lines = [
        SIGNATURE,
        *(f"% {one_line(text)}" for text in (table.title, table.rule)),
        r"\begin{tabular}{l" + "r" * (len(table.columns) - 1) + "}",
        r"\toprule",
        " & ".join(map(_heading, table.columns)) + r" \\",
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join([*lines, ""])


def escaped(text: str) -> str:
    # Two hyphens or commas would be joined into one sign, and a first bracket or star would be
    # read as an option of the line break before it.
    return re.sub(r"([-,])(?=\1)|^(?= *[\[*])", r"\1{}", one_line(text).translate(_ESCAPES))


def _heading(text: str) -> str:
    wrapper = textwrap.TextWrapper(_HEADING_LETTERS, break_long_words=False, break_on_hyphens=False)
    # What is in brackets starts a line, so that it isn't cut in two.
    parts = re.split(r" (?=\(\S+ )", one_line(text))
    lines = [line for part in parts for line in wrapper.wrap(part)]
    inside = r" \\ ".join(map(escaped, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{inside}\end{{tabular}}" if lines[1:] else inside
