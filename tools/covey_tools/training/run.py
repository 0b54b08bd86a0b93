"""A training run's folder: its checkpoint, progress bar and learning curves."""

import csv
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from tqdm import tqdm

from covey.errors import InputError

CHECKPOINT_FORMAT = 1


class Run:
    """Training in rounds. Run again with the same folder, it goes on from the last round that was finished.

    All that a trainer carries from round to round must be in `arrays`, and be changed in place. Each round
    has its own random generator, so a run that was interrupted ends with the same weights as one that was not.
    """

    def __init__(self, folder: Path, seed: int, settings: Mapping[str, object], arrays: Sequence[np.ndarray]) -> None:
        self.curve: list[dict[str, float]] = []
        self._folder, self._seed, self._arrays = folder, seed, arrays
        self._settings = {key: str(value) for key, value in {**settings, "seed": seed}.items()}
        self._checkpoint = folder / "checkpoint.npz"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot be used as a folder: {error.strerror}") from None
        if self._checkpoint.exists():
            self._restore()

    def rounds(self, count: int) -> Iterator[tuple[int, np.random.Generator]]:
        """Each round that is left, with its generator. Call `log` during each."""
        with tqdm(total=count, initial=len(self.curve), unit="round") as bar:
            for number in range(len(self.curve), count):
                self.curve.append({"round": number + 1})
                yield number, np.random.default_rng([self._seed, number])
                self._save()
                bar.set_postfix(dict(list(self.curve[-1].items())[1:4]), refresh=False)
                bar.update()
        self._plot()

    def log(self, **figures: float) -> None:
        """Add to this round's row of the curves. The first three are shown on the progress bar."""
        self.curve[-1].update({name: float(value) for name, value in figures.items()})

    @property
    def _names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.curve for name in row))

    def _save(self) -> None:
        notes = json.dumps({"format": CHECKPOINT_FORMAT, "settings": self._settings, "curve": self.curve})
        partial = self._checkpoint.with_suffix(".partial.npz")
        try:
            np.savez(partial, *self._arrays, notes=notes)
            partial.replace(self._checkpoint)
            with (self._folder / "curves.csv").open("w", newline="") as file:
                writer = csv.DictWriter(file, self._names)
                writer.writeheader()
                writer.writerows(self.curve)
        except OSError as error:
            raise InputError(f"{self._folder}: cannot save the checkpoint: {error.strerror}") from None

    def _restore(self) -> None:
        advice = "give another --out, or delete it to start again"
        try:
            with np.load(self._checkpoint) as stored:
                notes = json.loads(str(stored["notes"]))
                for key, value in self._settings.items():
                    if (was := notes["settings"].get(key)) != value:
                        raise InputError(f"{self._checkpoint}: from a run with {key} {was}, not {value}; {advice}")
                for index, array in enumerate(self._arrays):
                    array[...] = stored[f"arr_{index}"].reshape(array.shape)
                self.curve = notes["curve"]
        except (OSError, ValueError, KeyError, EOFError, BadZipFile):
            raise InputError(f"{self._checkpoint}: damaged, or from another trainer; {advice}") from None

    def _plot(self) -> None:
        from matplotlib.figure import Figure  # slow to import, and only in the extras

        names = self._names[1:]
        rows = max(math.ceil(len(names) / 3), 1)
        figure = Figure(figsize=(11, 2.6 * rows), layout="constrained")
        for index, name in enumerate(names):
            axes = figure.add_subplot(rows, 3, index + 1, title=name, xlabel="round")
            axes.plot(*zip(*[(row["round"], row[name]) for row in self.curve if name in row], strict=True), ".-")
            axes.grid(alpha=0.3)
        figure.savefig(self._folder / "curves.png", dpi=90)
