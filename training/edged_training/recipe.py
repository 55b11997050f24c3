"""The recipe for the bundled models: `python -m edged_training.recipe --help`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import tensorflow as tf
import typer

from edged.calibration.fit import calibrate_stream
from edged.cli.console import run_command
from edged.errors import EdgedError
from edged.model.file import Model, load_model
from edged.model.models import BUNDLED, Models
from edged.model.provider import start_runners
from edged_export.convert import calibrated, export
from edged_training.corpus import Material, load_material
from edged_training.development import closed_set_accuracy, fit_effort_axis, hear_development, log_figures
from edged_training.fit import fit
from edged_training.gate_task import GateTask
from edged_training.speaker_task import SpeakerTask
from edged_training.zoo import GATE, KINDS


def train(kind: str, material: Material, hours: float, seed: int, checkpoint: Path, bfloat16: bool = False) -> Model:
    """Trains, exports and verifies the gate or a stream model."""
    definition, task_type = (GATE, GateTask) if kind == "gate" else (KINDS[kind], SpeakerTask)
    task = task_type(np.random.default_rng(seed), material.training, material.noises, material.rooms)
    network = fit(definition, task, hours, seed, checkpoint, bfloat16)
    provenance: dict[str, str | float] = {
        "hours": hours,
        "seed": seed,
        "precision": "bfloat16" if bfloat16 else "float32",
        "speakers": len({clip.speaker for clip in material.training}),
        "collections": ", ".join(sorted({clip.collection for clip in material.training})),
    }
    return export(network, definition.front_end, "gate" if kind == "gate" else "stream", kind, provenance)


def calibrate(models: Models, material: Material, seed: int) -> Model:
    """The stream model with its calibration, fitted on the development speakers."""
    rng, runners = np.random.default_rng(seed), start_runners(models, 32)
    trial_set, degrade = hear_development(rng, runners, material)
    calibration, figures = calibrate_stream(
        rng, runners, trial_set, degrade, fit_effort_axis(rng, runners, material.training)
    )
    log_figures(closed_set_accuracy(trial_set) | figures)
    return calibrated(models.stream, calibration)


app = typer.Typer(add_completion=False, rich_markup_mode=None)


@app.command()
def recipe(
    kind: Annotated[str, typer.Argument(help=f"One of gate, {', '.join(KINDS)}.")],
    corpora: Annotated[Path, typer.Argument(help="Holds train/manifest.csv, noise/train/ and rooms/train/.")],
    out: Annotated[Path, typer.Option(help="For checkpoints, decoded audio and KIND.onnx.")],
    hours: Annotated[float, typer.Option(min=0.01, help="How much augmented audio to train on.")],
    seed: Annotated[int, typer.Option(min=0)] = 0,
    bfloat16: Annotated[bool, typer.Option(help="Faster on CPUs with AVX-512 BF16, far slower on others.")] = False,
    threads: Annotated[int, typer.Option(min=0, help="0 uses every core.")] = 0,
) -> None:
    """Train one model, export it, verify it and calibrate it. The same command resumes an interrupted run."""
    if kind != "gate" and kind not in KINDS:
        raise EdgedError(f"there is no kind {kind!r}; use gate, {', '.join(KINDS)}")
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    material = load_material(corpora, out / "cache")
    model = train(kind, material, hours, seed, out / f"{kind}-{hours:g}h-seed{seed}.weights.h5", bfloat16)
    if kind != "gate":
        gate = load_model((out if (out / "gate.onnx").exists() else BUNDLED) / "gate.onnx", "gate")
        model = calibrate(Models(gate, model), material, seed)
    (path := out / f"{kind}.onnx").write_bytes(model.graph)
    print(path)


if __name__ == "__main__":
    run_command(app)
