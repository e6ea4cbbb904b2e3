"""A ranking as a table: for a terminal, a spreadsheet, a README or a paper."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column
from rich.table import Table as RichTable

from yolov3.analysis.privacy import public_values, short_paths
from yolov3.analysis.sweep_table import Figure, Ranking, Setting, read_ranking
from yolov3.console import say
from yolov3.runs import SweepFolder
from yolov3.storage.files import spreadsheet_text

# By key of summary.json: the heading, what to divide by, and the decimals.
COSTS = {"parameters": ("params (M)", 1e6, 2), "gflops": ("GFLOPs", 1, 2), "train_seconds": ("train (min)", 60, 1)}
LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    "-": "-{}",  # two would become a dash
    "[": "{[}",  # at the start of a row it would be read as an option of the line break before it, and so would *
    "*": "{*}",
    "±": r"$\pm$",
    "†": r"\dag{}",
    "…": r"\ldots{}",
}
LATEX_DOCUMENT = r"""\documentclass{article}
\usepackage[landscape,margin=1cm]{geometry}
\usepackage{booktabs,graphicx}
\pagestyle{empty}
\begin{document}
\noindent\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
TABULAR
}
\end{document}
"""


class Table(NamedTuple):
    """Plain text, which each format escapes in its own way."""

    keys: list[str]  # the headings of the first columns, which hold users' values
    figures: list[str]  # the headings of the rest
    rows: list[list[str]]  # one for each setting


def usual_scores(ranking: Ranking, names: Sequence[str] = ()) -> list[str]:
    """The ranking's metric and these scores, each with its counterpart on the test split where there is one."""
    scores = list(dict.fromkeys([ranking.metric, *names]))
    tested = [f"test/{name.partition('/')[2]}" for name in scores]
    return list(dict.fromkeys([*scores, *(name for name in tested if name in ranking.score_names)]))


def for_sharing(ranking: Ranking) -> Ranking:
    """With its paths shortened, and the long numbers of a search rounded."""
    shown = {key: short_paths(setting.values[key] for setting in ranking.settings) for key in ranking.keys}

    def text(key: str, value: str) -> str:
        return re.sub(r"^(\d\.0*\d{4})\d{4,}$", r"\1", public_values(shown[key][value], key.rpartition(".")[2]))

    settings = [
        setting._replace(values={key: text(key, value) for key, value in setting.values.items()})
        for setting in ranking.settings
    ]
    return ranking._replace(settings=settings)


def table_of(ranking: Ranking, scores: Sequence[str], costs: bool = True, decimals: int = 4) -> Table:
    known = [name for name in COSTS if costs and any(setting.figure(name) for setting in ranking.settings)]

    def score_text(setting: Setting, figure: Figure | None) -> str:
        if not figure:
            return ""
        text = " ± ".join(f"{number:.{decimals}f}" for number in figure[:2] if number is not None)
        fewer = f" (n={figure.seeds})" if figure.seeds < len(setting.counted) else ""
        return text + fewer + ("†" if setting.cut_short else "")

    def cost_text(figure: Figure | None, unit: float, places: int) -> str:
        return f"{figure.mean / unit:.{places}f}" if figure else ""

    rows = [
        [
            *setting.values.values(),
            *(score_text(setting, setting.figure(name)) for name in scores),
            *(cost_text(setting.figure(name), *COSTS[name][1:]) for name in known),
        ]
        for setting in ranking.settings
    ]
    return Table(ranking.keys, [*scores, *(COSTS[name][0] for name in known)], rows)


def print_table(ranking: Ranking, scores: Sequence[str], costs: bool = True) -> None:
    """What is too wide for the terminal goes on in a further table below, so that no number is broken."""
    shown, settings = table_of(for_sharing(ranking), scores, costs), ranking.settings
    ranks = ["rank", *(str(rank) if setting.scores else "" for rank, setting in enumerate(settings, 1))]
    columns = [list(column) for column in zip([*shown.keys, *shown.figures], *shown.rows, strict=True)]
    columns.append(["jobs", *(setting.status for setting in settings)])
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:  # a file or a pipe has no width
        console.width = 10_000
    parts = [[ranks]]
    for column in columns:
        if len(parts[-1]) > 1 and sum(max(map(cell_len, cells)) + 2 for cells in (*parts[-1], column)) > console.width:
            parts.append([ranks])
        parts[-1].append(column)
    for part in parts:
        headings = (Column(cells[0], overflow="fold") for cells in part)
        table = RichTable(*headings, box=box.SIMPLE_HEAD, collapse_padding=True, pad_edge=False)
        for rank, setting in enumerate(settings, 1):
            style = "red" if not setting.complete else "bold" if rank == 1 else None
            table.add_row(*(cells[rank] for cells in part), style=style)
        console.print(table)


def print_sweep_table(folder: Path) -> None:
    ranking = read_ranking(SweepFolder(Path(folder)))
    print_table(ranking, usual_scores(ranking), costs=False)
    for warning in ranking.warnings:
        say(warning, "yellow")


def as_csv(ranking: Ranking, scores: Sequence[str]) -> str:
    """Unrounded. After the ranking's own columns come the other scores, each with its deviation, and the costs."""
    others, text = [name for name in scores if name != ranking.metric], io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    headings = ["rank", *ranking.keys, ranking.metric, "std", "status", "jobs", "seeds"]
    writer.writerow(
        map(spreadsheet_text, [*headings, *(f"{name}{part}" for name in others for part in ("", " std")), *COSTS])
    )
    for rank, setting in enumerate(ranking.settings, 1):
        figures = {name: setting.figure(name) or (None, None) for name in (*others, *COSTS)}
        writer.writerow(
            [
                rank if setting.scores else None,
                *map(spreadsheet_text, setting.values.values()),
                *(setting.mean, setting.spread, setting.status),
                spreadsheet_text(" ".join(job.name for job in setting.jobs)),
                len(setting.counted),
                *(number for name in others for number in figures[name][:2]),
                *(figures[name][0] for name in COSTS),
            ]
        )
    return text.getvalue()


def as_json(ranking: Ranking, scores: Sequence[str]) -> dict[str, Any]:
    def described(setting: Setting) -> dict[str, Any]:
        figures = {name: setting.figure(name) for name in (*scores, *COSTS)}
        return {
            "values": setting.values,
            "seeds": len(setting.counted),
            "scores": {
                name: dict(zip(("mean", "std", "seeds"), figure, strict=True))
                for name in scores
                if (figure := figures[name])
            },
            **{name: figure.mean if (figure := figures[name]) else None for name in COSTS},
            "runs": [{"path": str(job.run.path), "seed": job.seed, "status": job.state} for job in setting.jobs],
        }

    settings = [described(setting) for setting in ranking.settings]
    return {"keys": ranking.keys, "metric": ranking.metric, "settings": settings, "warnings": ranking.warnings}


def as_markdown(ranking: Ranking, scores: Sequence[str]) -> str:
    def escaped(text: str) -> str:  # an underscore inside a word is safe, and keys are full of them
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))

    table = _for_print(ranking, scores)
    heading, *rows = ([escaped(cell) for cell in row] for row in ([*table.keys, *table.figures], *table.rows))
    rule = ["---"] * len(table.keys) + ["--:"] * len(table.figures)
    lines = [f"| {' | '.join(row)} |" for row in (heading, rule, *rows)]
    return "\n".join([*lines, *(f"\n{escaped(warning)}" for warning in ranking.warnings), ""])


def as_latex(ranking: Ranking, scores: Sequence[str], standalone: bool = False) -> str:
    """A tabular that needs no package, and has booktabs' rules where that is loaded. `standalone` makes a document."""

    def line(cells: list[str]) -> str:
        return " & ".join(" ".join(cell.split()).translate(str.maketrans(LATEX)) for cell in cells) + r" \\"

    table = _for_print(ranking, scores)
    lines = [
        *(f"% {warning}" for warning in ranking.warnings),
        "".join(rf"\providecommand{{\{part}rule}}{{\hline}}" for part in ("top", "mid", "bottom")) + "%",
        rf"\begin{{tabular}}{{{'l' * len(table.keys)}{'r' * len(table.figures)}}}",
        *(r"\toprule", line([*table.keys, *table.figures]), r"\midrule", *map(line, table.rows), r"\bottomrule"),
        r"\end{tabular}",
    ]
    tabular = "\n".join([*lines, ""])
    return LATEX_DOCUMENT.replace("TABULAR\n", tabular) if standalone else tabular


def _for_print(ranking: Ranking, scores: Sequence[str]) -> Table:
    """Rounded as in a paper, and with the number of seeds in each row."""
    table = table_of(for_sharing(ranking), scores, decimals=3)
    seeds = [
        str(len(setting.counted))
        if len(setting.counted) == len(setting.jobs)
        else f"{len(setting.counted)} of {len(setting.jobs)}"
        for setting in ranking.settings
    ]
    return Table(
        table.keys, [*table.figures, "seeds"], [[*row, count] for row, count in zip(table.rows, seeds, strict=True)]
    )
