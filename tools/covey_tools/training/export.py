"""From float weights to a full-int8 TFLite model and its card."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from zipfile import BadZipFile

import msgspec
import numpy as np

from covey.errors import InputError
from covey.inference import CARD_FORMAT, Card, Model, card_path
from covey_tools.training.network import Network

WEIGHTS_FORMAT = 1
_EXAMPLES = 3


class _Notes(msgspec.Struct):
    format: int
    name: str
    sizes: list[int]
    command: str
    seed: int
    results: dict[str, float]
    genes: dict[str, float] = {}


@dataclass(frozen=True)
class Trained:
    """A float actor, and all that is needed to convert it."""

    name: str  # of the input tensor: the actor, and the version of its features
    network: Network
    calibration: np.ndarray  # float32 [samples, rows, features]: inputs met in flight, shaped as the model takes them
    command: str
    seed: int
    results: dict[str, float] = field(default_factory=dict)
    genes: dict[str, float] = field(default_factory=dict)  # for the card

    def save(self, path: Path) -> None:
        sizes = list(self.network.sizes)
        notes = _Notes(WEIGHTS_FORMAT, self.name, sizes, self.command, self.seed, self.results, self.genes)
        text = msgspec.json.encode(notes).decode()
        np.savez(path, notes=text, parameters=self.network.parameters, calibration=self.calibration)

    @classmethod
    def load(cls, path: Path) -> "Trained":
        try:
            with np.load(path) as stored:
                notes = msgspec.json.decode(str(stored["notes"]), type=_Notes)
                if notes.format > WEIGHTS_FORMAT:
                    raise InputError(f"{path}: weights format {notes.format} needs a newer Covey")
                network, calibration = Network(notes.sizes), stored["calibration"].astype(np.float32)
                network.parameters[:] = stored["parameters"].reshape(network.parameters.shape)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except (ValueError, KeyError, TypeError, EOFError, MemoryError, BadZipFile, msgspec.DecodeError):
            raise InputError(f"{path}: not the actor.npz that `covey train` writes") from None
        if calibration.ndim != 3 or len(calibration) < 2 or calibration.shape[2:] != network.sizes[:1]:
            raise InputError(f"{path}: its calibration inputs do not fit its network")
        if not (np.isfinite(network.parameters).all() and np.isfinite(calibration).all()):
            raise InputError(f"{path}: it holds numbers that are not finite; the training diverged")
        return cls(notes.name, network, calibration, notes.command, notes.seed, notes.results, notes.genes)


def require_train_extra() -> None:
    """Called before a long job, so that it does not fail at its last step."""
    if not (find_spec("tensorflow") and find_spec("matplotlib")):
        raise InputError("this needs TensorFlow and matplotlib: install Covey with its extra, pip install '.[train]'")


def quantise(trained: Trained) -> bytes:
    """The model file's bytes. Three samples in four set the ranges; `write_model` measures on the rest."""
    samples = np.delete(trained.calibration, np.s_[::4], axis=0)
    with _quiet():
        import tensorflow as tf  # takes seconds, and is only in the train extra

        @tf.function(input_signature=[tf.TensorSpec(samples.shape[1:], tf.float32, trained.name)], autograph=False)
        def actor(values: tf.Tensor) -> tf.Tensor:
            for depth, (weights, biases) in enumerate(trained.network.layers):
                values = tf.matmul(tf.nn.relu(values) if depth else values, weights) + biases
            return values

        converter = tf.lite.TFLiteConverter.from_concrete_functions([actor.get_concrete_function()])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([sample] for sample in samples)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tf.int8
        return bytes(converter.convert())


def write_model(trained: Trained, content: bytes, path: Path) -> Card:
    """Write the model, and beside it a card with its loss against the float network."""
    model, held_out = Model(content), trained.calibration[::4]
    exact = np.array([trained.network(sample) for sample in held_out])
    answers = np.array([model(sample) for sample in held_out])
    error = answers - exact
    loss = {
        "rms_error": np.sqrt(np.mean(error**2)),
        "max_error": np.abs(error).max(),
        "output_range": np.ptp(exact),
        "saturated_pct": 100 * model.saturated / held_out.size,
    }
    examples = held_out[:_EXAMPLES].astype(float).round(4)
    card = Card(
        format=CARD_FORMAT,
        sha256=hashlib.sha256(content).hexdigest(),
        input=model.input,
        output=model.output,
        command=trained.command,
        seed=trained.seed,
        results={name: round(value, 4) for name, value in trained.results.items()},
        genes=trained.genes,
        quantisation={name: round(float(value), 5) for name, value in loss.items()},
        example_inputs=[example.ravel().tolist() for example in examples],
        example_outputs=[model(x.astype(np.float32)).astype(float).round(6).ravel().tolist() for x in examples],
    )
    lines = (
        b'  "%s": %s' % (key.encode(), msgspec.json.format(msgspec.json.encode(value), indent=0))
        for key, value in msgspec.structs.asdict(card).items()
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        card_path(path).write_bytes(b"{\n" + b",\n".join(lines) + b"\n}\n")
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be written: {error.strerror}") from None
    print(
        f"Wrote {path} ({len(content) / 1000:.1f} kB) and its card. Against the float network its error is "
        f"{loss['rms_error']:.4f} rms and {loss['max_error']:.4f} at most, on outputs that span "
        f"{loss['output_range']:.2f}."
    )
    return card


@contextmanager
def _quiet() -> Iterator[None]:
    """TensorFlow's converter writes pages of notes straight to the standard error's descriptor."""
    sys.stderr.flush()
    kept = os.dup(2)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(kept, 2)
            os.close(kept)
