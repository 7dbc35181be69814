"""Seeded fuzzing of model files: a mutated file is refused with `HmmieError`, or gives a model that works."""

import io
import json
import random
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import hmmie
from hmmie.core.model_file import save_model

RELEASED_DIRECTORY = Path(__file__).parents[1] / "released" / "format_1"
HEADER_NAME = "hmmie.json"
JSON_VALUES = (
    None,
    True,
    -1,
    0,
    1,
    7,
    2**31,
    10**30,
    0.5,
    float("nan"),
    float("inf"),
    "",
    "x",
    [],
    [[]],
    [1],
    {},
    {"a": 1},
)
TEXT = "Table 4 for 9 on 4 June 2027 at 7 pm, about £1,200.50.\npls snd 2 kg dal, thx Nora Quill"


def mutate_json(value, generator):
    """Return `value` with one node, at any depth, replaced or removed."""
    if not isinstance(value, dict | list) or not value or generator.random() < 0.1:
        return generator.choice(JSON_VALUES)
    key = generator.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if generator.random() < 0.1:
        del value[key]
    else:
        value[key] = mutate_json(value[key], generator)
    return value


def mutate_array(array, generator):
    """Return `array` with another shape, another dtype, or an extreme element."""
    mutation = generator.randrange(8)
    if mutation == 0 or not array.size or not array.ndim:
        return generator.choice([array[None], array.ravel(), array.ravel()[:0], np.zeros((), array.dtype)])
    if mutation == 1:
        return generator.choice([array[:-1], array[..., :-1], array[::-1], np.concatenate([array, array])])
    with np.errstate(all="ignore"):
        if mutation == 2:
            return array.astype(generator.choice(["i1", "u4", "i8", "f2", "f8", ">i4", "?", "c8"]))
        extremes = [np.nan, np.inf, -np.inf, 1e30, -1, 0] if array.dtype.kind == "f" else [-1, 0, 127, 2**31 - 1, 2**31]
        array = array.copy()
        index = generator.choice([0, -1, generator.randrange(array.size)])
        array.flat[index] = np.array(generator.choice(extremes)).astype(array.dtype)
    return array


def mutate_model_file(content, generator):
    """Return the model file `content` with a mutation of its bytes, its header or one of its arrays."""
    if generator.random() < 0.1:
        offset = generator.randrange(len(content))
        return content[:offset] + generator.randbytes(generator.randrange(3)) + content[offset + 2 :]
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    name = generator.choice([HEADER_NAME, generator.choice(list(entries))])
    if name == HEADER_NAME:
        entries[name] = json.dumps(mutate_json(json.loads(entries[name]), generator)).encode()
    elif generator.random() < 0.1:
        # The first bytes describe the dtype and the shape.
        offset = generator.randrange(100)
        entries[name] = entries[name][:offset] + generator.choice([b"9", b"(", b"\0"]) + entries[name][offset + 1 :]
    else:
        stream = io.BytesIO()
        np.save(stream, mutate_array(np.load(io.BytesIO(entries[name])), generator))
        entries[name] = stream.getvalue()
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, entry in entries.items():
            archive.writestr(name, entry)
    return stream.getvalue()


def run_extractor(path):
    extractor = hmmie.Extractor.load(path)
    extractor.detect_drift(extractor.find([TEXT]))
    hmmie.extract_to(extractor, [hmmie.Document("a", TEXT)], io.BytesIO(), jobs=1)
    return extractor.extract(TEXT)


def run_hmm(path):
    model = hmmie.HMM.load(path)
    return model.viterbi(model.sample(5, seed=0).symbols, jobs=1)


def run_normalizer(path):
    return hmmie.Normalizer.load(path).normalize(TEXT)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("model_name", "run_model", "mutation_count"),
    [("bookings", run_extractor, 40), ("weather", run_hmm, 200), ("normalizer", run_normalizer, 10)],
)
def test_mutated_model_file_raises_only_hmmie_error(model_name, run_model, mutation_count, tmp_path):
    content = (RELEASED_DIRECTORY / f"{model_name}.hmmie").read_bytes()
    path = tmp_path / "model.hmmie"
    loaded_count = 0
    for seed in range(mutation_count):
        path.write_bytes(mutate_model_file(content, random.Random(seed)))
        with suppress(hmmie.HmmieError):
            run_model(path)
            loaded_count += 1
    assert 0 < loaded_count < mutation_count


@pytest.mark.parametrize("key_name", ["context_keys", "trait_keys"])
def test_unsorted_keys_of_single_value_model_fail_on_loading(key_name, train_bookings, tmp_path):
    payload = hmmie.Extractor.train(train_bookings[:15], structure="at-most-once").to_payload()
    array_name = f"single_values/token_weights/{key_name}"
    payload.arrays[array_name] = payload.arrays[array_name][::-1]
    save_model(tmp_path / "model.hmmie", "extractor", payload)
    with pytest.raises(hmmie.HmmieError, match="damaged"):
        hmmie.Extractor.load(tmp_path / "model.hmmie")
