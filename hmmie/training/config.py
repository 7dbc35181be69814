"""The settings of a training run."""

from collections.abc import Mapping
from dataclasses import dataclass

from hmmie.core.paths import FilePath
from hmmie.core.progress import ProgressCallback
from hmmie.structures import Topology


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """The settings of one training run.

    Attributes:
        structure: "learn", the name of a preset, the path of a topology file, or a topology.
        method: A key of `TRAINING_METHODS`.
        field_overrides: Overrides of the inferred value type or cardinality, by field name.
        groups: The fields of each declared group of line items, by group name.
        search_timeout_seconds: The time limit of the topology search, or None for no limit.
        seed: The seed of every random choice.
        jobs: The number of threads, or None for one per core.
        progress: The progress callback.
    """

    structure: FilePath | Topology
    method: str
    field_overrides: Mapping[str, str]
    groups: Mapping[str, tuple[str, ...]] = frozendict()
    search_timeout_seconds: float | None
    seed: int
    jobs: int | None
    progress: ProgressCallback
