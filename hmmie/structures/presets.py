"""The predefined topologies, and the lookup of a topology by name or path."""

from pathlib import Path

from hmmie.core.errors import InputError
from hmmie.core.paths import FilePath
from hmmie.structures.single_value import SingleValueTopology
from hmmie.structures.topology import FieldTopology, Topology

#: Separate states for a one-token value and for the first, middle and last tokens of a longer one (BILOU).
_BILOU_TARGET = ("only", "first middle* last")

PRESETS = {
    "four-state": Topology(default=FieldTopology(prefix=("before",), target=("value+",), suffix=("after",))),
    "segments": Topology(default=FieldTopology(target=("first rest*",))),
    "boundaries": Topology(default=FieldTopology(prefix=("before",), target=_BILOU_TARGET, suffix=("after",))),
    "long-context": Topology(
        default=FieldTopology(prefix=("third second before",), target=_BILOU_TARGET, suffix=("after later",))
    ),
    # A field with several values cannot occur at most once, and then has the states of "boundaries".
    "at-most-once": Topology(
        default=FieldTopology(
            prefix=("before",), target=_BILOU_TARGET, suffix=("after",), single_value=SingleValueTopology()
        )
    ),
}


def resolve_topology(structure: FilePath | Topology) -> Topology:
    """Return the topology for `structure`, which is a key of `PRESETS`, the path of a TOML file, or a topology.

    Raises:
        InputError: If `structure` is neither a preset nor a valid topology file.
    """
    if isinstance(structure, Topology):
        return structure
    if isinstance(structure, str) and structure in PRESETS:
        return PRESETS[structure]
    if not Path(structure).exists():
        raise InputError(f"{structure}: no such structure; give a file or one of learn, {', '.join(PRESETS)}")
    return Topology.load(structure)
