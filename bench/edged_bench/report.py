"""Prints the benches' results."""

import msgspec
import rich
from rich import box
from rich.table import Column, Table

from edged_bench.batch import BatchReport
from edged_bench.latency import LatencyReport
from edged_bench.timing import Spread

_SPREAD_HEADS = ("p50 ms", "p95 ms", "p99 ms", "count")


def print_json(report: msgspec.Struct) -> None:
    print(msgspec.json.format(msgspec.json.encode(report)).decode())


def print_latency(report: LatencyReport) -> None:
    _print_machine(report.machine)
    print(f"{report.model} on {report.provider}, one stream in real time")
    table = _table(["input", "stage"], _SPREAD_HEADS)
    for condition in report.conditions:
        notes = [
            condition.name,
            f"RTF {condition.real_time_factor:.4f}",
            f"live CPU {condition.live_cpu_share:.1%}",
            f"{condition.speech_share:.0%} speech",
        ]
        totals = {"sample to done": condition.sample_to_done_ms, "sample to send": condition.sample_to_send_ms}
        for stage, spread in (condition.stages_ms | totals).items():
            table.add_row(
                notes.pop(0) if notes else "", stage, *_cells(spread), style="bold" if stage in totals else ""
            )
        table.add_section()
    table.add_row("back to back", "front end alone", *_cells(report.front_end_ms))
    rich.print(table)
    print("RTF (real-time factor) is CPU time over audio time, with steps back to back. Live CPU adds waking for each.")


def print_batches(report: BatchReport) -> None:
    _print_machine(report.machine)
    table = _table(["provider"], ("streams", "RTF a stream", *_SPREAD_HEADS))
    for batch in report.batches:
        table.add_row(batch.provider, str(batch.streams), f"{batch.real_time_factor:.5f}", *_cells(batch.step_ms))
    rich.print(table)


def _print_machine(machine: dict[str, str]) -> None:
    print(", ".join(f"{name} {value}" for name, value in machine.items()))


def _table(words: list[str], figures: tuple[str, ...]) -> Table:
    return Table(*words, *(Column(head, justify="right") for head in figures), box=box.SIMPLE_HEAD)


def _cells(spread: Spread | None) -> list[str]:
    if spread is None:
        return ["-", "-", "-", "0"]
    return [f"{spread.p50:.3f}", f"{spread.p95:.3f}", f"{spread.p99:.3f}", str(spread.count)]
