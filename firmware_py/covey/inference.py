"""Run a full-int8 TFLite actor, once its card has vouched for it. The only module that imports a runtime."""

import hashlib
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from covey.errors import InputError

if find_spec("ai_edge_litert"):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType
else:
    from tflite_runtime.interpreter import Interpreter, OpResolverType

CARD_FORMAT = 1
MAX_MODEL_BYTES = 16 << 20
_SELF_TEST_STEPS = 2  # runtimes and processors round differently, by up to this many steps of the output


class Tensor(Struct, frozen=True):
    name: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.name} {list(self.shape)}"


class Card(Struct, frozen=True, kw_only=True):
    """The JSON file beside a model. Later releases may add keys, and a reader skips those it does not know."""

    format: int
    sha256: str
    input: Tensor  # its name says which actor this is, and which version of that actor's features it takes
    output: Tensor
    command: str
    seed: int
    results: dict[str, float]
    genes: dict[str, float] = {}  # the named weights that evolution found, from which training can go on
    quantisation: dict[str, float]
    example_inputs: list[list[float]]
    example_outputs: list[list[float]]


class _Format(Struct):
    format: int


class Model:
    """Float in, float out. Raises ValueError unless the network has one int8 input and one int8 output."""

    def __init__(self, content: bytes) -> None:
        # The XNNPACK delegate gains nothing on networks this small, and announces itself on stderr.
        plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = Interpreter(model_content=content, num_threads=1, experimental_op_resolver_type=plain)
        interpreter.allocate_tensors()
        sources, sinks = interpreter.get_input_details(), interpreter.get_output_details()
        if [len(sources), len(sinks)] != [1, 1] or any(end["dtype"] != np.int8 for end in sources + sinks):
            raise ValueError("it needs one int8 input and one int8 output")
        source, sink = sources[0], sinks[0]
        self.input, self.output = _tensor(source), _tensor(sink)
        self.saturated = 0  # how many input values have been past the calibrated range
        self.output_step, zero = sink["quantization"]
        self._interpreter, self._source, self._sink = interpreter, source["index"], sink["index"]
        step, source_zero = source["quantization"]
        # On so few numbers, numpy is twice as fast with whole arrays as with scalars.
        self._gain, self._zero, self._least, self._most = (
            np.full(self.input.shape, value, np.float32) for value in (1 / step, source_zero, -128, 127)
        )
        self._floats = ((np.arange(256).astype(np.int8) - np.float32(zero)) * self.output_step).astype(np.float32)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        steps = np.rint(features * self._gain + self._zero)
        held = np.fmin(np.fmax(steps, self._least), self._most)  # a cast would wrap round; these absorb a NaN too
        self.saturated += np.count_nonzero(held != steps)
        self._interpreter.set_tensor(self._source, held.astype(np.int8))
        self._interpreter.invoke()
        return self._floats.take(self._interpreter.get_tensor(self._sink))


def card_path(model_path: Path) -> Path:
    return model_path.with_suffix(".json")


def load_model(
    path: Path, name: str, input_shape: tuple[int, ...], output_shape: tuple[int, ...], earlier: Sequence[Tensor] = ()
) -> Model:
    """The model at `path`, if it is the actor asked for and gives its card's answers. Raises InputError.

    `earlier` holds the inputs of that actor's earlier versions, which are taken too.
    """
    content = _read(path)
    card = read_card(card_path(path))
    if hashlib.sha256(content).hexdigest() != card.sha256:
        raise InputError(f"{path}: damaged, or not the model that {card_path(path).name} describes; copy both again")
    try:
        model = Model(content)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{path}: not a model that can be flown: {error}") from None
    wanted = Tensor(name, input_shape)
    if model.input not in (wanted, *earlier) or model.output.shape != output_shape:
        raise InputError(
            f"{path}: the wrong actor: it takes {model.input} and gives {list(model.output.shape)}, "
            f"where one is needed that takes {wanted} and gives {list(output_shape)}"
        )
    try:
        inputs = np.array(card.example_inputs, np.float32).reshape(len(card.example_inputs), *model.input.shape)
        stored = np.array(card.example_outputs).reshape(len(inputs), *output_shape)
        error_steps = np.abs([model(example) for example in inputs] - stored).max() / model.output_step
    except ValueError:
        raise InputError(f"{card_path(path)}: its examples do not fit the model") from None
    if not error_steps < _SELF_TEST_STEPS + 0.5:
        raise InputError(f"{path}: failed its self-test: an answer is {error_steps:.0f} steps from its card's")
    model.saturated = 0
    return model


def read_card(path: Path) -> Card:
    try:
        text = _read(path).decode("utf-8-sig")
        if (version := msgspec.json.decode(text, type=_Format).format) > CARD_FORMAT:
            raise InputError(f"{path}: card format {version} needs a newer Covey; this one reads {CARD_FORMAT}")
        return msgspec.json.decode(text, type=Card)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: not a model card: {error}") from None


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_MODEL_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_MODEL_BYTES >> 20} MB")
    return content


def _tensor(details: dict[str, Any]) -> Tensor:
    return Tensor(details["name"], tuple(details["shape"].tolist()))
