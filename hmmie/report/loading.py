"""Loading of a model whose kind is not known in advance."""

from pathlib import Path

from hmmie.core.model_file import ModelBuilder, load_model
from hmmie.extractor import Extractor
from hmmie.hmm import HMM
from hmmie.normalize import Normalizer
from hmmie.structures import PRESETS, Topology, resolve_topology

#: Anything that can be drawn.
type Model = Extractor | Topology | HMM | Normalizer


def load_any_model(path_or_preset: str) -> Model:
    """Load a model file of any kind, a `.toml` topology file or, if no such file exists, a preset topology."""
    is_preset = path_or_preset in PRESETS and not Path(path_or_preset).exists()
    if is_preset or path_or_preset.lower().endswith(".toml"):
        return resolve_topology(path_or_preset)
    builders: dict[str, ModelBuilder[Model]] = {
        "extractor": Extractor.from_payload,
        "hmm": HMM.from_payload,
        "normalizer": Normalizer.from_payload,
    }
    return load_model(path_or_preset, **builders)
