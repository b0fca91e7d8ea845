"""A table of figures, and its text as Markdown, CSV or LaTeX."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from hijp.results.comparison import Estimate

MISSING, NOT_APPLICABLE = "missing", "n/a"
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "×": r"$\times$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"}


@dataclass
class Table:
    """A figure that is None is missing. A place with no figure does not apply."""

    kind: str
    title: str
    note: str = ""
    task: str | None = None
    protocol: str | None = None
    figures: dict[tuple[str, str], Estimate | None] = field(default_factory=dict)
    formats: dict[str, str] = field(default_factory=dict)
    """Each column's format for numbers, in the order of the columns."""

    def put(self, row: str, column: str, figure: Estimate | None, spec: str = ".1f") -> None:
        self.figures[row, column] = figure
        self.formats.setdefault(column, spec)

    def grid(self) -> list[list[str]]:
        """The header and the rows, as text."""
        rows = dict.fromkeys(row for row, _ in self.figures)
        return [["", *self.formats], *([row, *(self._text(row, column) for column in self.formats)] for row in rows)]

    def _text(self, row: str, column: str) -> str:
        if (figure := self.figures.get((row, column))) is None:
            return MISSING if (row, column) in self.figures else NOT_APPLICABLE
        value, *ends = (f"{number:z{self.formats[column]}}" for number in figure[:3] if number is not None)
        return f"{value} ({ends[0]} to {ends[1]})" if ends else value


def markdown(tables: Sequence[Table]) -> str:
    def text(words: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&#~$!])", r"\\\1", " ".join(words.split()))

    def one(table: Table) -> str:
        header, *rows = (f"| {' | '.join(map(text, cells))} |" for cells in table.grid())
        body = "\n".join([header, "|---|" + "--:|" * len(table.formats), *rows])
        return "\n\n".join(filter(None, [f"### {text(table.title)}", body, text(table.note)]))

    return "\n\n".join(map(one, tables)) + "\n"


def latex(tables: Sequence[Table]) -> str:
    """Floats that need the package booktabs."""

    def text(words: str) -> str:
        return "".join(_LATEX.get(letter, letter) for letter in " ".join(words.split()))

    def one(table: Table) -> str:
        header, *rows = (" & ".join(map(text, cells)) + r" \\" for cells in table.grid())
        caption = text(f"{table.title}. {table.note}")
        opening = [r"\begin{table}", r"\centering\scriptsize", rf"\caption{{{caption}}}"]
        body = [rf"\begin{{tabular}}{{l{'r' * len(table.formats)}}}", r"\toprule", header, r"\midrule", *rows]
        return "\n".join([*opening, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}"])

    return "\n\n".join(map(one, tables)) + "\n"


def tidy_csv(tables: Sequence[Table]) -> str:
    """A line for each figure. A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    writer = csv.writer(content := io.StringIO(), lineterminator="\n")
    writer.writerow(["table", "task", "protocol", "row", "column", *Estimate._fields])
    for table in tables:
        for place, figure in table.figures.items():
            names = [" ".join((name or "").split()) for name in (table.kind, table.task, table.protocol, *place)]
            numbers = [MISSING, "", "", ""] if figure is None else ["" if n is None else f"{n:z.8g}" for n in figure]
            writer.writerow([*(f"'{name}" if name.startswith(tuple("=+-@")) else name for name in names), *numbers])
    return content.getvalue()


WRITERS: dict[str, Callable[[Sequence[Table]], str]] = {"markdown": markdown, "csv": tidy_csv, "latex": latex}
