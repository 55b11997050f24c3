"""The leaderboard for people: a table for the terminal, and a self-contained HTML page."""

import html
import warnings
from collections.abc import Iterable, Mapping, Sequence

from edged_bench.page import head, image
from edged_training.contest import plots
from edged_training.contest.leaderboard import ACCURACY_PER_TENFOLD_LATENCY, BASELINES, Leaderboard, Row
from edged_training.data.dataset import Dataset
from edged_training.options import Options

_SIGNIFICANT = 0.05


def table(board: Leaderboard) -> str:
    lines = [f"{'kind':<19}{'role':<8}{'test':>7}{'validation':>12}{'ms a step':>11}"]
    for row in board.rows:
        figures = f"{row.accuracy:>7.1%}{row.validation_accuracy:>12.1%}{row.latency_ms:>11.2f}"
        lines.append(f"{row.kind:<19}{row.role:<8}{figures}  {_standing(row)}".rstrip())
    return "\n".join([*lines, *_verdict(board)])


def render(board: Leaderboard, data: Dataset, options: Options, failures: Mapping[str, str]) -> bytes:
    part, units = data.splits[0], "folds" if len(data.splits) > 1 else "speakers"
    method = (
        f"{len(data.speakers)} speakers under the {options.protocol} protocol: {len(part.train)} recordings to train "
        f"on, {len(part.validation)} to validate and {len(part.test)} to test, in {len(data.splits)} fold(s). "
        f"Augmentation {'on' if options.augment else 'off'}, effort {options.effort:g}, seed {options.seed}."
    )
    findings = [*_verdict(board), *(f"Calibrated and live, {row.kind}: {row.live}." for row in board.rows if row.live)]
    parts = [
        head("edged train"),
        *(f"<p>{html.escape(sentence)}</p>" for sentence in [method, *findings]),
        "<h2>Ranking</h2>",
        _note(
            "Winners are chosen on the validation recordings and their augmented copies, replayed through the engine; "
            f"ten times the latency must buy {100 * ACCURACY_PER_TENFOLD_LATENCY:g} point of accuracy. The test "
            f"figures only report. The deviation, and the Wilcoxon test against the winner, are over {units}."
        ),
        _ranking(board.rows),
        "<h2>Accuracy per condition</h2>",
        _conditions(board.rows, options),
        "<h2>Errors</h2>",
        _note("Of the posteriors; then of class numbers, which depend on the order of the speakers' names."),
        _errors(board.rows),
    ]
    figures = {
        "Accuracy against latency": plots.accuracy_against_latency(board),
        "Confusion matrix": plots.confusion(board, data.speakers),
        "Learning curves": plots.learning_curves(board),
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser draws the text, with its own fonts
        parts += [f"<h2>{title}</h2>{image(figure, title)}" for title, figure in figures.items() if figure]
    parts += _listed("Kinds that failed", [f"{kind}: {cause}" for kind, cause in failures.items()])
    parts += _listed("Recordings left out", data.left_out)
    return "\n".join([*parts, "</html>\n"]).encode(errors="backslashreplace")


def _standing(row: Row) -> str:
    place = "winner" if row.winner else f"best {row.role} model" if row.best_of_role else ""
    return "; ".join(filter(None, [place, "names far fewer turns than enrolment" if row.passed_over else ""]))


def _verdict(board: Leaderboard) -> list[str]:
    """Whether training helped, if plain enrolment was among the candidates."""
    winner, untrained = board.winner, [row for row in board.rows if row.kind in BASELINES.values()]
    if winner in untrained:
        return [f"Training did not help: {winner.kind} won, and `edged enroll` does the same."]
    if not untrained:
        return []
    plain = max(untrained, key=lambda row: row.validation_accuracy)
    sure = "significant" if (plain.wilcoxon_p or 0) < _SIGNIFICANT else "not significant"
    return [
        f"{winner.kind} got {winner.accuracy:.1%} on test, and {plain.kind}, with no training, {plain.accuracy:.1%}. "
        f"The difference is {sure} (p = {plain.wilcoxon_p:.2g})."
    ]


def _ranking(rows: Sequence[Row]) -> str:
    heads = [
        "Role",
        "Test accuracy",
        "Precision",
        "Recall",
        "F1",
        "Wilcoxon p",
        "Validation",
        "ms a step",
        "Training, s",
    ]
    cells = [
        [
            row.role,
            f"{row.accuracy:.1%} ± {100 * row.accuracy_deviation:.1f}",
            *(f"{share:.1%}" for share in (row.precision, row.recall, row.f1)),
            "" if row.wilcoxon_p is None else f"{row.wilcoxon_p:.2g}",
            f"{row.validation_accuracy:.1%}",
            f"{row.latency_ms:.2f}",
            f"{row.train_s:.0f}",
        ]
        for row in rows
    ]
    return _table(rows, heads, cells)


def _conditions(rows: Sequence[Row], options: Options) -> str:
    heads = [*rows[0].accuracy_by_condition, *([f"All, in noise at {options.test_snr:g} dB"] if rows[0].noisy else [])]
    shares = [[*row.accuracy_by_condition.values(), *([row.noisy.accuracy] if row.noisy else [])] for row in rows]
    return _table(
        rows, ["Role", *heads], [[r.role, *(f"{s:.1%}" for s in own)] for r, own in zip(rows, shares, strict=True)]
    )


def _errors(rows: Sequence[Row]) -> str:
    cells = []
    for row in rows:
        numbers = row.class_number_errors
        of_numbers = [f"{value:.2f}" for value in (numbers.mse, numbers.mae, numbers.rmse)] if numbers else [""] * 3
        cells.append([row.role, *(f"{value:.4f}" for value in (row.mse, row.mae, row.rmse)), *of_numbers])
    return _table(rows, ["Role", "MSE", "MAE", "RMSE", "MSE of numbers", "MAE of numbers", "RMSE of numbers"], cells)


def _table(rows: Sequence[Row], heads: Sequence[str], cells: Sequence[Sequence[str]]) -> str:
    lines = [f"<table><tr>{_tagged('th', ['Kind', *heads])}</tr>"]
    for row, own in zip(rows, cells, strict=True):
        kind = f"<b>{row.kind}</b>" if row.best_of_role else row.kind
        lines.append(f'<tr class="first"><td>{kind} <small>{_standing(row)}</small></td>{_tagged("td", own)}</tr>')
    return "\n".join([*lines, "</table>"])


def _listed(title: str, items: Sequence[str]) -> list[str]:
    return [f"<h2>{title}</h2><ul>{_tagged('li', items)}</ul>"] if items else []


def _note(text: str) -> str:
    return f'<p class="note">{html.escape(text)}</p>'


def _tagged(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)
