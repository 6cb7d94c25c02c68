"""Simulated logs of an accelerometer on a wrist: three axes at 50 Hz, in thousandths of g, for four gestures."""

from pathlib import Path

import numpy as np

from plainsvm.errors import InputError
from plainsvm.files import PathLike, write_files
from plainsvm.model import Floats

GESTURES = ("circle", "rest", "shake", "wave")
RATE, SECONDS = 50, 12
GRAVITY, FULL_SCALE = 1000, 4000
TAKES = {"train": range(6), "test": range(6, 9)}


def simulate_take(gesture: str, take: int) -> Floats:
    """(samples, 3). Each take has its own tilt, pace and strength, and the pace wanders."""
    rng, n = np.random.default_rng([GESTURES.index(gesture), take]), RATE * SECONDS
    hertz = {"circle": 1.5, "rest": 0.3, "shake": 5.0, "wave": 1.8}[gesture] * rng.uniform(0.8, 1.25)
    phase = 2 * np.pi * np.cumsum(hertz * (1 + np.cumsum(rng.normal(0, 0.005, n)))) / RATE
    along, across = np.sin(phase), np.cos(phase)
    motion = {
        "circle": [450 * along, 450 * across, 60 * along],
        "rest": [15 * along, 10 * across, 5 * along],
        "shake": [900 * along, 250 * along, 150 * across],
        "wave": [500 * along, 300 * along, 120 * np.sin(2 * phase)],
    }[gesture]
    down = np.array([0, 0, 1]) + rng.normal(0, 0.2, 3)
    strength = rng.uniform(0.6, 1.4)
    noise = rng.normal(0, 8 if gesture == "rest" else 70 * strength, (n, 3))
    x = GRAVITY * down / np.sqrt(np.square(down).sum()) + strength * np.transpose(motion) + noise
    return np.asarray(np.clip(np.rint(x), -FULL_SCALE, FULL_SCALE))


def write_logs(directory: PathLike) -> None:
    """train/GESTURE/N.csv and test/GESTURE/N.csv, as a data logger would write them."""
    files = {}
    for part, takes in TAKES.items():
        for gesture in GESTURES:
            for take in takes:
                rows = enumerate(simulate_take(gesture, take).astype(int).tolist())
                text = "ms,ax,ay,az\n" + "".join(f"{t * 1000 // RATE},{x},{y},{z}\n" for t, (x, y, z) in rows)
                files[Path(directory, part, gesture, f"{take + 1}.csv")] = text
    for path, text in files.items():
        if path.exists() and not (path.is_file() and path.read_bytes() == text.encode()):
            raise InputError(f"{path} exists and is no simulated log, so it is not replaced; choose another folder")
    write_files(files)
