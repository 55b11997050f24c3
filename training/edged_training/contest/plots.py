"""The report's figures. Names come from users, so none is read as mathematics."""

import math

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from edged_training.contest.leaderboard import Leaderboard
from edged_training.contest.metrics import predictions
from edged_training.contest.replay import NO_ANSWER

_BLUE, _ORANGE = "#0b6e99", "#d9822b"
_MAX_LABELLED, _LABEL_LETTERS = 40, 24
_COLUMNS = 4


def accuracy_against_latency(board: Leaderboard) -> Figure:
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    axes = figure.subplots()
    for role, colour in (("stream", _BLUE), ("window", _ORANGE)):
        rows = [row for row in board.rows if row.role == role]
        sizes = [130 if row.best_of_role else 35 for row in rows]
        axes.scatter([row.latency_ms for row in rows], [row.accuracy for row in rows], sizes, colour, label=role)
    leader = {"arrowstyle": "-", "color": "#c9cfd6", "linewidth": 0.6, "relpos": (0, 0.5)}
    for place, row in enumerate(board.rows):  # in a column at the side, since many points lie close together
        point, label = (row.latency_ms, row.accuracy), (1.03, 1 - (place + 0.5) / len(board.rows))
        axes.annotate(row.kind, point, label, textcoords="axes fraction", va="center", arrowprops=leader, zorder=0)
    axes.set(xscale="log", xlabel="CPU ms for each 100 ms of speech", ylabel="Test accuracy")
    axes.set_xticks([0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50], ["0.1", "0.2", "0.5", "1", "2", "5", "10", "20", "50"])
    latencies = [row.latency_ms for row in board.rows]
    axes.set_xlim(min(latencies) / 1.6, max(latencies) * 1.6)
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper left", ncols=2, frameon=False)
    return figure


def confusion(board: Leaderboard, speakers: list[str]) -> Figure:
    """Of the best of each role."""
    figure = Figure(figsize=(11, 5.8), layout="constrained")
    for axes, row in zip(figure.subplots(1, len(board.best), squeeze=False)[0], board.best, strict=True):
        predicted, truth = predictions([result.test for result in board.results[row.kind]]), board.trials.truth
        counts = np.zeros((len(speakers), len(speakers)))
        np.add.at(counts, (truth[predicted != NO_ANSWER], predicted[predicted != NO_ANSWER]), 1)
        shares = counts / np.maximum(np.bincount(truth, minlength=len(speakers)), 1)[:, None]
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set(title=row.kind, xlabel="Closest", ylabel="Speaker")
        if len(speakers) <= _MAX_LABELLED:
            labels = [name if len(name) <= _LABEL_LETTERS else f"{name[:_LABEL_LETTERS]}…" for name in speakers]
            axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=8, parse_math=False)
            axes.set_yticks(range(len(labels)), labels, fontsize=8, parse_math=False)
            for y, x in np.argwhere(counts):
                colour = "white" if shares[y, x] > 0.5 else "black"
                axes.text(x, y, f"{counts[y, x]:.0f}", ha="center", va="center", fontsize=7, color=colour)
    return figure


def learning_curves(board: Leaderboard) -> Figure | None:
    """Of the first fold, for the kinds that are trained by gradient descent."""
    curves = {row.kind: curve for row in board.rows if (curve := board.results[row.kind][0].curve)}
    if not curves:
        return None
    rows = math.ceil(len(curves) / _COLUMNS)
    figure = Figure(figsize=(11, 0.4 + 2.1 * rows), layout="constrained")
    for place, (kind, curve) in enumerate(curves.items(), start=1):
        axes, updates = figure.add_subplot(rows, _COLUMNS, place), [point.updates for point in curve]
        axes.plot(updates, [point.train_loss for point in curve], color=_BLUE, label="Training loss")
        axes.plot(updates, [point.validation_loss for point in curve], color=_ORANGE, label="Validation loss")
        axes.set_title(kind, fontsize=10)
        axes.set(ylim=(0, None), xlabel="Updates")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    return figure
