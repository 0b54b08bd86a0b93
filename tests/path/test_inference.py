import codecs
import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from covey.actors import SHIPPED, load_path_planner
from covey.core.path.actor import INPUT_SHAPE, MODEL_NAME, OUTPUT_SHAPE
from covey.core.plan import Mission
from covey.errors import InputError
from covey.inference import MAX_MODEL_BYTES, load_model


@pytest.fixture
def file(tmp_path):
    shutil.copy(SHIPPED / "path.json", tmp_path)
    return Path(shutil.copy(SHIPPED / "path.tflite", tmp_path))


def load(file):
    return load_model(file, MODEL_NAME, INPUT_SHAPE, OUTPUT_SHAPE)


def edit_card(file, **changes):
    card = file.with_suffix(".json")
    card.write_text(json.dumps(json.loads(card.read_text()) | changes))


def refusal(file):
    with pytest.raises(InputError) as caught:
        load_path_planner(Mission(kind="goto", path_model=str(file)))
    assert str(file.parent) in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("value", [1.2, -1.2, 1e9, -np.inf])
def test_an_input_past_its_range_saturates_and_is_counted(file, value):
    model = load(file)
    features = np.zeros(INPUT_SHAPE, np.float32)
    features[0, -8:] = np.sign(value) * 1.005  # the last step of the range
    at_the_limit = model(features)
    model.saturated = 0
    features[0, -8:] = value
    assert (model(features) == at_the_limit).all()
    assert model.saturated == 8


def test_a_nan_is_counted_and_gives_a_finite_answer(file):
    model = load(file)
    assert np.isfinite(model(np.full(INPUT_SHAPE, np.nan, np.float32))).all()
    assert model.saturated == np.prod(INPUT_SHAPE)


def test_swapped_actor_files_are_refused():
    assert "the wrong actor" in refusal(SHIPPED / "coverage.tflite")


@pytest.mark.parametrize(
    "wanted",
    [("path_v0", INPUT_SHAPE, OUTPUT_SHAPE), (MODEL_NAME, (1, 3), OUTPUT_SHAPE), (MODEL_NAME, INPUT_SHAPE, (1, 1))],
)
def test_tensors_are_matched_by_name_and_shape(file, wanted):
    with pytest.raises(InputError, match="the wrong actor"):
        load_model(file, *wanted)


def test_a_model_that_gives_other_answers_than_its_card_is_refused(file):
    stored = json.loads(file.with_suffix(".json").read_text())["example_outputs"]
    edit_card(file, example_outputs=(np.array(stored) + 0.1).tolist())
    assert "failed its self-test" in refusal(file)


def test_one_flipped_bit_is_noticed(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)
    assert "damaged" in refusal(file)


@pytest.mark.parametrize("content", [b"", b"not a flatbuffer at all"])
def test_a_file_that_is_no_model_is_refused_even_with_a_matching_card(file, content):
    file.write_bytes(content)
    edit_card(file, sha256=hashlib.sha256(content).hexdigest())
    assert "not a model that can be flown" in refusal(file)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 2, "input": None}, "needs a newer Covey"),
        ({"seed": "one"}, "not a model card"),
        ({"example_inputs": [[1.0]]}, "examples do not fit"),
        ({"example_inputs": [], "example_outputs": []}, "examples do not fit"),
    ],
)
def test_a_bad_card_is_refused_with_the_cause(file, changes, cause):
    edit_card(file, **changes)
    assert cause in refusal(file)


@pytest.mark.parametrize("suffix", [".json", ".tflite"])
def test_a_missing_file_is_named(file, suffix):
    file.with_suffix(suffix).unlink()
    assert f"path{suffix}: No such file" in refusal(file)


def test_a_huge_file_is_refused(file):
    with file.open("ab") as stream:
        stream.truncate(MAX_MODEL_BYTES + 1)
    assert "larger than the limit" in refusal(file)


def test_a_card_saved_on_windows_or_with_new_keys_still_opens(file):
    edit_card(file, added_later=[1])
    card = file.with_suffix(".json")
    card.write_bytes(codecs.BOM_UTF8 + card.read_bytes() + b"\r\n")
    assert load(file).input.name == MODEL_NAME
