"""Model topologies, the moves between them, and hill climbing over those moves."""

from hmmie.structures.hill_climbing import Trial, climb, get_best_trial
from hmmie.structures.presets import PRESETS, resolve_topology
from hmmie.structures.topology import FieldTopology, Topology

__all__ = ["PRESETS", "FieldTopology", "Topology", "Trial", "climb", "get_best_trial", "resolve_topology"]
