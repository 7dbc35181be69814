"""The topology of an extractor as data, and its TOML format.

Each field has prefix, target and suffix states, and all fields share the background states (Freitag and McCallum,
"Information Extraction with HMM Structures Learned by Stochastic Optimization", 2000).
"""

import json
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from hmmie.core.atomic_write import open_atomic
from hmmie.core.errors import InputError
from hmmie.core.paths import FilePath
from hmmie.structures.single_value import (
    SINGLE_VALUE_KEYS,
    SingleValueTopology,
    format_single_value,
    parse_single_value,
)
from hmmie.structures.state_strings import STATE_STRING_PATTERN, RoleAutomaton
from hmmie.structures.tagger_features import (
    DEFAULT_FEATURES,
    FEATURE_KEYS,
    TaggerFeatures,
    format_tagger_features,
    parse_tagger_features,
)
lazy from hmmie.core.output_guard import check_output_path

#: The roles of a field's states, which are also the keys of its TOML table.
ROLES = ("prefix", "target", "suffix")
MAX_STATES_PER_ROLE = 32
_TOP_LEVEL_KEYS = ("background", "default", "fields", "groups", "features")

#: The topology search asks for the same few automata once for each field and move. Callers must not modify them.
_build_cached_automaton = lru_cache(1024)(RoleAutomaton.from_state_strings)


@dataclass(frozen=True)
class FieldTopology:
    """The states of one field, as alternative state strings for each role (see `state_strings`).

    Attributes:
        prefix: The state strings for the tokens before a value.
        target: The state strings for the tokens of a value.
        suffix: The state strings for the tokens after a value.
        single_value: The settings of the left-to-right topology that replaces these states if the field occurs at most
            once, or None if it repeats.
    """

    prefix: tuple[str, ...] = ()
    target: tuple[str, ...] = ("value+",)
    suffix: tuple[str, ...] = ()
    single_value: SingleValueTopology | None = None

    @property
    def state_count(self) -> int:
        """The number of states in all three roles."""
        return sum(len(self.build_automaton(role).states) for role in ROLES)

    def get_state_strings(self, role: str) -> tuple[str, ...]:
        """Return the state strings of `role`, which is one of `ROLES`."""
        return {"prefix": self.prefix, "target": self.target, "suffix": self.suffix}[role]

    def replace_roles(self, state_strings_by_role: Mapping[str, tuple[str, ...]]) -> FieldTopology:
        """Return a copy with new state strings for the roles that are keys of `state_strings_by_role`."""
        return replace(
            self,
            prefix=state_strings_by_role.get("prefix", self.prefix),
            target=state_strings_by_role.get("target", self.target),
            suffix=state_strings_by_role.get("suffix", self.suffix),
        )

    def build_automaton(self, role: str) -> RoleAutomaton:
        """Return the automaton of `role`, which is one of `ROLES`."""
        return _build_cached_automaton(self.get_state_strings(role))


@dataclass(frozen=True)
class Topology:
    """The states of an extractor.

    Attributes:
        background_state_count: The number of states for tokens that belong to no field.
        default: The topology of each field that is not in `fields`.
        fields: The topologies of individual fields, by field name.
        groups: By group name, the fields of a line item in the order of their loop.
        features: The features of the tagger by training method, for the methods that do not use their default.
    """

    background_state_count: int = 1
    default: FieldTopology = FieldTopology()
    fields: Mapping[str, FieldTopology] = field(default_factory=dict)
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    features: Mapping[str, TaggerFeatures] = field(default_factory=dict)

    def get_features(self, method: str) -> TaggerFeatures:
        """Return the features of the tagger under the training method `method`."""
        return self.features.get(method, DEFAULT_FEATURES[method])

    def replace_features(self, method: str, features: TaggerFeatures) -> Topology:
        """Return a copy with `features` for `method`, in canonical form: without entries equal to their default."""
        merged_features = {**self.features, method: features}
        overrides = {name: value for name, value in merged_features.items() if value != DEFAULT_FEATURES[name]}
        return replace(self, features=overrides)

    def get_field_topology(self, field_name: str) -> FieldTopology:
        """Return the topology that applies to the field `field_name`."""
        return self.fields.get(field_name, self.default)

    def replace_fields(self, fields: Mapping[str, FieldTopology]) -> Topology:
        """Return a copy updated with `fields`, in canonical form: sorted, and without entries equal to `default`."""
        merged_fields = {**self.fields, **fields}
        overrides = {name: merged_fields[name] for name in sorted(merged_fields) if merged_fields[name] != self.default}
        return replace(self, fields=overrides)

    def assign_single_values(self, single_values: Mapping[str, SingleValueTopology | None]) -> Topology:
        """Return a copy in which each field of `single_values` occurs at most once or, for None, repeats."""
        fields = {
            name: replace(self.get_field_topology(name), single_value=single_value)
            for name, single_value in single_values.items()
            if single_value != self.get_field_topology(name).single_value
        }
        return self.replace_fields(fields) if fields else self

    def count_states(self, field_names: Iterable[str]) -> int:
        """Return the number of states in a model of the fields `field_names`, including the background states."""
        return self.background_state_count + sum(self.get_field_topology(name).state_count for name in field_names)

    def to_toml(self) -> str:
        """Return the topology as TOML. Model files store this text, so it is part of their fingerprint."""
        sections = [
            f"background = {self.background_state_count}\n",
            _format_table("default", self.default, FieldTopology()),
        ]
        for name, field_topology in self.fields.items():
            sections.append(_format_table(f"fields.{_quote_string(name)}", field_topology, self.default))
        for name, field_names in self.groups.items():
            sections.append(f"[groups.{_quote_string(name)}]\nloop = [{', '.join(map(_quote_string, field_names))}]\n")
        sections += [format_tagger_features(method, features) for method, features in self.features.items()]
        return "\n".join(sections)

    @classmethod
    def from_toml(cls, text: str) -> Topology:
        """Parse the TOML document `text`. Keys other than field names are case-insensitive.

        Raises:
            ValueError: If `text` is not a valid topology. The message has the form "error; hint".
        """
        try:
            document = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"{error}; write it as TOML, as `hmmie show MODEL -o FILE.toml` does") from None
        table = _normalize_keys(document, "the top level", _TOP_LEVEL_KEYS)
        background_state_count = table.get("background", 1)
        if type(background_state_count) is not int or not 1 <= background_state_count <= MAX_STATES_PER_ROLE:
            raise ValueError(f"background is {background_state_count!r}; give a count from 1 to {MAX_STATES_PER_ROLE}")
        default = _parse_field_topology(table.get("default", {}), "[default]", FieldTopology())
        field_tables = table.get("fields", {})
        if not isinstance(field_tables, dict):
            raise ValueError(f"fields is {field_tables!r}, not a table; give each field a [fields.NAME] section")
        fields = {
            name: _parse_field_topology(field_table, f"[fields.{name}]", default)
            for name, field_table in field_tables.items()
        }
        features = {
            method: parse_tagger_features(method, _normalize_keys(keys, f"[features.{method}]", FEATURE_KEYS[method]))
            for method, keys in _normalize_keys(table.get("features", {}), "[features]", list(FEATURE_KEYS)).items()
        }
        return cls(background_state_count, default, fields, _parse_groups(table.get("groups", {})), features)

    def save(self, path: FilePath) -> None:
        """Write the topology to the TOML file `path` atomically.

        Raises:
            OutputError: If `path` cannot be written, or is an existing file other than a saved topology.
        """
        check_output_path(path)
        with open_atomic(path) as stream:
            stream.write(self.to_toml().encode())

    @classmethod
    def load(cls, path: FilePath) -> Topology:
        """Read a topology from the TOML file `path`.

        Raises:
            InputError: If `path` is unreadable or not a valid topology.
        """
        try:
            return cls.from_toml(Path(path).read_text("utf-8-sig"))
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from error
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error


def _quote_string(text: str) -> str:
    """Return `text` as a TOML basic string."""
    return json.dumps(text, ensure_ascii=False)


def _format_table(table_name: str, field_topology: FieldTopology, default: FieldTopology) -> str:
    """Return `field_topology` as the TOML table `table_name`, whose omitted keys are those of `default`."""
    lines = [f"[{table_name}]\n", format_single_value(field_topology.single_value, default.single_value)]
    for role in ROLES:
        quoted_strings = ", ".join(map(_quote_string, field_topology.get_state_strings(role)))
        lines.append(f"{role} = [{quoted_strings}]\n")
    return "".join(lines)


def _normalize_keys(table: object, location: str, valid_keys: Sequence[str]) -> dict[str, object]:
    """Return the TOML table `table` with lower-case keys, after checking that each is one of `valid_keys`."""
    if not isinstance(table, dict):
        raise ValueError(f"{location} is {table!r}, not a table; give a table with the keys {', '.join(valid_keys)}")
    for key in table:
        if key.lower() not in valid_keys:
            raise ValueError(f"{location} has the unknown key {key!r}; use {', '.join(valid_keys)}")
    return {key.lower(): value for key, value in table.items()}


def _parse_field_topology(table: object, location: str, default: FieldTopology) -> FieldTopology:
    """Parse the TOML table of one field. Roles that `table` omits are taken from `default`."""
    settings = _normalize_keys(table, location, (*ROLES, *SINGLE_VALUE_KEYS))
    state_strings_by_role = {
        role: _parse_state_strings(settings[role], location, role) for role in ROLES if role in settings
    }
    single_value = parse_single_value(settings, location, default.single_value)
    field_topology = replace(default.replace_roles(state_strings_by_role), single_value=single_value)
    if not field_topology.target:
        raise ValueError(f'{location} has no target; give one, such as "value+"')
    return field_topology


def _parse_groups(tables: object) -> dict[str, tuple[str, ...]]:
    """Parse the TOML table of all groups."""
    if not isinstance(tables, dict):
        raise ValueError(f"groups is {tables!r}, not a table; give each group a [groups.NAME] section")
    groups: dict[str, tuple[str, ...]] = {}
    for name, table in tables.items():
        loop = _normalize_keys(table, f"[groups.{name}]", ("loop",)).get("loop")
        if not isinstance(loop, list) or not loop or not all(isinstance(field_name, str) for field_name in loop):
            raise ValueError(f'[groups.{name}] has the loop {loop!r}; list its fields, as in ["quantity", "price"]')
        groups[name] = tuple(loop)
    for field_name, count in Counter(*loop for loop in groups.values()).items():
        if count > 1:
            raise ValueError(f"groups lists the field {field_name!r} {count} times; give a field one group")
    return groups


def _parse_state_strings(value: object, location: str, role: str) -> tuple[str, ...]:
    """Validate `value`, which is one state string or a list of them, and normalize its whitespace."""
    state_strings = []
    for item in value if isinstance(value, list) else [value]:
        if not (isinstance(item, str) and STATE_STRING_PATTERN.fullmatch(item)):
            raise ValueError(f'{location} has the {role} {item!r}; list state names, as in "first rest*"')
        state_strings.append(" ".join(item.split()))
    term_count = sum(len(state_string.split()) for state_string in state_strings)
    if term_count > MAX_STATES_PER_ROLE:
        raise ValueError(
            f"{location} has {term_count} {role} states, and the limit is {MAX_STATES_PER_ROLE}; remove some"
        )
    return tuple(state_strings)
