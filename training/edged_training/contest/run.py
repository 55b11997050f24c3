"""`edged train` and `edged export`, from start to end."""

import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

from edged.errors import EdgedError
from edged.model.file import Model
from edged_training.candidates import CANDIDATES, FROM_ENCODER
from edged_training.contest import report
from edged_training.contest.entrant import compete
from edged_training.contest.folder import RunFolder, Settings, digest
from edged_training.contest.leaderboard import Leaderboard, finished, rank
from edged_training.contest.progress import ticker
from edged_training.contest.release import Live, release
from edged_training.contest.workers import Failure, attempt_all
from edged_training.data.dataset import Dataset, prepare
from edged_training.data.listing import Entry
from edged_training.files import save
from edged_training.options import Options

log = logging.getLogger(__name__)


def choose_kinds(asked: str | None, has_encoder: bool) -> list[str]:
    kinds = list(dict.fromkeys(filter(None, (kind.strip().lower() for kind in (asked or "").split(",")))))
    for kind in kinds:
        if kind not in CANDIDATES:
            raise EdgedError(f"there is no kind {kind!r}; choose from {', '.join(CANDIDATES)}")
        if kind in FROM_ENCODER and not has_encoder:
            raise EdgedError(f"{kind} needs an encoder; run `edged models pull campplus`, or give --encoder")
    if not kinds and not has_encoder:
        log.info("no encoder is installed, so none is tried; `edged models pull campplus` gets the most accurate")
    return kinds or [kind for kind in CANDIDATES if has_encoder or kind not in FROM_ENCODER]


def train(
    run: RunFolder,
    corpus: Sequence[Entry],
    test: Sequence[Entry],
    options: Options,
    kinds: Sequence[str],
    encoder: Model | None,
    export: bool,
) -> None:
    with run.begun(Settings(digest(corpus, test), options)):
        if encoder and FROM_ENCODER.keys() & kinds:
            run.keep_encoder(encoder)
        log.info("reading %d recordings", len(corpus) + len(test))
        prepare(run.work, corpus, test, options, ticker("preparing"))
        _describe(data := Dataset(run.work))
        failures = _compete(run, kinds, len(data.splits))
        if failures.keys() == set(kinds):
            raise EdgedError(f"no kind could be trained; the details are in {run.trace(kinds[0])}")
        board = rank(data, finished(run, len(data.splits)))
        save(run.leaderboard, board.json())
        save(run.report, report.render(board, data, options, failures, {}))
        print(report.table(board), flush=True)
        if export:
            live = _export_best(run, board)
            save(run.report, report.render(board, data, options, failures, live))
        log.info("the report is %s", run.report)


def export(run: RunFolder, kind: str | None, out: Path | None) -> None:
    """One kind, or else the best of each role."""
    with run.held():
        data = Dataset(run.work) if run.leaderboard.exists() else None
        if not data:
            raise EdgedError(
                f"the run in {run.path} has not finished; give the same `edged train` command to resume it"
            )
        results = finished(run, len(data.splits))
        if kind is None:
            _export_best(run, rank(data, results))
        elif kind in results:
            _export(run, {kind: out or run.path / f"trained-{kind}.onnx"})
        else:
            raise EdgedError(f"{run.path} has no kind {kind!r}; choose from {', '.join(results)}")


def _describe(data: Dataset) -> None:
    for reason in data.left_out:
        log.warning("left out: %s", reason)
    part = data.splits[0]
    tested = {data.recordings[number].speaker for each in data.splits for number in each.test}
    if untested := [speaker for speaker in data.speakers if speaker not in tested]:
        log.warning("no recording is left to test on for %s; add some to see how they fare", ", ".join(untested))
    counts = (len(data.speakers), len(part.train), len(part.validation), len(part.test), data.is_copy.sum())
    log.info("%d speakers: %d recordings to train on, %d to validate, %d to test; %d augmented copies", *counts)


def _compete(run: RunFolder, kinds: Sequence[str], folds: int) -> dict[str, str]:
    """Trains whatever has no result yet. Returns why some kinds failed."""
    jobs = [(run, kind, fold) for kind in kinds for fold in range(folds) if not run.result(kind, fold).exists()]
    if done := len(kinds) * folds - len(jobs):
        log.info("resuming: %d of %d are done", done, len(kinds) * folds)
    failures = {}
    for count, (place, outcome) in enumerate(attempt_all(compete, jobs), start=done + 1):
        _, kind, fold = jobs[place]
        what = f"[{count}/{done + len(jobs)}] {kind}" + (f", fold {fold + 1}" if folds > 1 else "")
        if isinstance(outcome, Failure):
            failures[kind] = outcome.cause
            save(run.trace(kind), (outcome.trace or outcome.cause).encode(errors="backslashreplace"))
            log.warning("%s failed, and is left out: %s", what, outcome.cause)
        else:
            log.info("%s: %.1f%% on validation, in %.0f s", what, 100 * outcome.validation_accuracy, outcome.train_s)
    return failures


def _export_best(run: RunFolder, board: Leaderboard) -> dict[str, Live]:
    live = _export(run, {row.kind: run.best(row.role) for row in board.best})
    path = shlex.quote(str(run.best(board.winner.role)))
    log.info("the winner is %s; to use it, run: edged models add %s", board.winner.kind, path)
    return live


def _export(run: RunFolder, paths: dict[str, Path]) -> dict[str, Live]:
    live, failures = {}, []
    for kind, outcome in release(run, list(paths)).items():
        if isinstance(outcome, Failure):
            save(run.trace(kind), (outcome.trace or outcome.cause).encode(errors="backslashreplace"))
            failures.append(f"{kind} could not be calibrated ({outcome.cause})")
        else:
            save(paths[kind], run.calibrated(kind).read_bytes())
            print(f"{paths[kind]}: {kind}. {outcome}", flush=True)
            live[kind] = outcome
    if failures:
        raise EdgedError(f"{'; '.join(failures)}; choose another with `edged export {run.path} --model KIND`")
    return live
