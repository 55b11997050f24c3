"""Draws docs/benchmarks.md's plots as SVG: `python scripts/plot_benchmarks.py PEER.json BUNDLED.json CAPACITY.json`.

The first two are from `edged bench peer` with and without a window model, and the last from `edged bench capacity`.
"""

import json
import sys
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

with_window, bundled, capacity = (json.loads(Path(name).read_text()) for name in sys.argv[1:])


def cpu_ms(results, system):
    return 1000 * next(row for row in results["rows"] if row["system"] == system)["figures"]["cpu"]["value"]


figure = Figure(figsize=(10, 2.8), layout="constrained")
cost, load = figure.subplots(1, 2)
costs = {
    "edged, bundled": cpu_ms(bundled, "edged"),
    "edged with CAM++": cpu_ms(with_window, "edged"),
    "sherpa-onnx": cpu_ms(with_window, "sherpa-onnx"),
}
cost.bar_label(cost.barh(list(costs), list(costs.values()), color=["#0b6e99", "#0b6e99", "#d9822b"]), fmt=" %.1f")
cost.set(xlabel="CPU ms for a second of conversation")
trials = sorted((trial for trial in capacity["trials"] if trial["latency_ms"]), key=lambda trial: trial["streams"])
for name, colour in (("p99", "#d9822b"), ("p50", "#0b6e99")):
    load.semilogy([t["streams"] for t in trials], [t["latency_ms"][name] for t in trials], "o-", c=colour, label=name)
load.axhline(capacity["p99_limit_ms"], color="#8a8f98", linestyle=":")
load.set(xlabel="Live streams on one core", ylabel="Packet to event, ms", xlim=(0, None))
load.legend(frameon=False)
for axes in (cost, load):
    axes.spines[["top", "right"]].set_visible(False)
with mpl.rc_context({"svg.fonttype": "none"}):
    figure.savefig(sys.stdout, format="svg", metadata={"Date": None, "Creator": None})
