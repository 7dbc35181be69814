"""Tests of topology files."""

import pytest

from hmmie import HmmieError
from hmmie.structures import Topology


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[default]\ntarget = []", "has no target"),
        ("[default]\nsufix = 'a'", "unknown key 'sufix'; use prefix, target, suffix"),
        ("default = 3", "is 3, not a table"),
        ("background = ", "TOML"),
        ("[features.viterbi]", "unknown key 'viterbi'; use gradient, baum-welch"),
        ("[features.gradient]\ncontext_tokens = 3", "context_tokens = 3; give 0 to 2"),
        ("[features.gradient]\nsources = [['line']]", "give a list of any of nearest_words"),
        ("[features.gradient]\nemission_weight = 0.5", "unknown key 'emission_weight'"),
        ("[features.baum-welch]\nemission_weight = nan", "emission_weight = nan; give 0.1 to 1"),
    ],
)
def test_load_invalid_topology_names_file_and_error(text, message, tmp_path):
    path = tmp_path / "custom.toml"
    path.write_text(text)
    with pytest.raises(HmmieError, match=f"custom.toml: .*{message}"):
        Topology.load(path)
