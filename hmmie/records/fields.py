"""The description of a field, and the syntax with which users override what training infers about it."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import msgspec

from hmmie.core.errors import InputError
from hmmie.values import FormatOverrides, ParsedValue, ValueFormat, ValueParser, ValueType, parse_type_spec

#: The type specification of a label or a sheet column that is not a field.
IGNORE_TYPE_SPEC = "ignore"

type _Index = Annotated[int, msgspec.Meta(ge=0, lt=10_000)]
type _Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
#: The number of features of a step in `item_loop`.
JOIN_FEATURE_COUNT = 6
type _Weight = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
type _JoinWeights = Annotated[
    tuple[_Weight, ...], msgspec.Meta(min_length=JOIN_FEATURE_COUNT, max_length=JOIN_FEATURE_COUNT)
]


class SumRelation(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """States that the amounts of a document's line items add up to one of its fields.

    Attributes:
        total_name: The name of that field.
        rate: The fraction of the training documents in which they do.
    """

    total_name: str = msgspec.field(name="field")
    rate: _Probability = msgspec.field(name="rate")


class LoopState(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The parameters of one field in the loop of its group. See `item_loop`.

    Attributes:
        group_name: The name of the group.
        join_weights: The weights of the features of a mention that joins a row.
        predecessor_weights: The further weight for joining after a mention of each named field.
        wrap_weights: The weights for continuing the field's value on another line, or None if it never wraps.
        empty_confidence: The probability that a row in which the field is not found has no such value.
        sum_relation: The field to which the values of all rows add up, or None.
    """

    group_name: str = msgspec.field(name="group")
    join_weights: _JoinWeights = msgspec.field(name="join")
    predecessor_weights: tuple[tuple[str, _Weight], ...] = msgspec.field(name="after", default=())
    wrap_weights: _JoinWeights | None = msgspec.field(name="wrap", default=None)
    empty_confidence: _Probability = msgspec.field(name="empty", default=1.0)
    sum_relation: SumRelation | None = msgspec.field(name="sum", default=None)


class Field(msgspec.Struct, frozen=True, dict=True, forbid_unknown_fields=True):
    """The name, value type and cardinality of a field.

    The JSON keys and their order are stored in model files and databases, and are part of a model's fingerprint.

    Attributes:
        name: The label of the field's spans.
        value_type: The type that its mentions are parsed as.
        value_format: How its values are written, which resolves ambiguous mentions.
        is_multivalued: Whether a record keeps all its distinct values, rather than the most probable one.
        group_id: Equal for fields that repeat together and form line items, and None for any other field.
        group_rank: The field's usual 0-based position within a line item.
        review_threshold: A record needs review if the product of its confidences is below this, which is equal for all
            fields of a model. It is None in a model of format 1, which requires `REVIEW_THRESHOLD` of each cell.
        loop_state: The field's part of the loop of its group. It is None outside a group and in a model of format 1.
    """

    name: str = msgspec.field(name="name")
    value_type: ValueType = msgspec.field(name="kind", default="text")
    value_format: ValueFormat = msgspec.field(name="conventions", default=ValueFormat())
    is_multivalued: bool = msgspec.field(name="several", default=False)
    group_id: _Index | None = msgspec.field(name="group", default=None)
    group_rank: _Index = msgspec.field(name="rank", default=0)
    review_threshold: _Probability | None = msgspec.field(name="review_threshold", default=None)
    loop_state: LoopState | None = msgspec.field(name="loop", default=None)

    @cached_property
    def parser(self) -> ValueParser:
        """The parser of this field's mentions. Its cache lives as long as the field."""
        return ValueParser(self.value_type, self.value_format)

    def parse(self, text: str, document_text: str = "", timestamp: datetime | None = None) -> ParsedValue:
        """Parse the mention `text`. `document_text` and `timestamp` resolve what `value_format` leaves ambiguous."""
        return self.parser.parse(text, document_text, timestamp)

    def to_json(self) -> dict[str, Any]:
        """Return the stored form of the field."""
        stored = msgspec.to_builtins(self)
        if self.review_threshold is None:
            del stored["review_threshold"]
        if self.loop_state is None:
            del stored["loop"]
        return stored

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Field:
        """Return the field whose stored form is `stored`.

        Raises:
            ValueError: If `stored` has an unknown key or an invalid value, or lacks the name.
        """
        return msgspec.convert(stored, cls)


class FieldOverride(NamedTuple):
    """The properties of a field that the user has set. Training infers the others.

    Attributes:
        value_type: The value type, or None to infer it.
        format_overrides: Replacements for attributes of the inferred `ValueFormat`.
        is_multivalued: The cardinality, or None to infer it.
    """

    value_type: ValueType | None = None
    format_overrides: FormatOverrides = frozendict()
    is_multivalued: bool | None = None


def parse_field_overrides(type_specs: Mapping[str, str], field_names: Iterable[str]) -> dict[str, FieldOverride]:
    """Return an override for each of `field_names`, in order. It is empty for a field that `type_specs` omits.

    Args:
        type_specs: Specifications such as "date:dmy" or "text:many", by field name.
        field_names: The names of all fields.

    Raises:
        InputError: If `type_specs` names an unknown field or holds an invalid specification.
    """
    overrides = dict.fromkeys(field_names, FieldOverride())
    for field_name, type_spec in type_specs.items():
        if type_spec == IGNORE_TYPE_SPEC:
            continue
        if field_name not in overrides:
            raise InputError(f"kinds: there is no field {field_name!r}; choose from {', '.join(overrides)}")
        try:
            overrides[field_name] = _parse_field_override(type_spec)
        except InputError as error:
            raise InputError(f"field {field_name!r}: {error}") from None
    return overrides


def _parse_field_override(type_spec: str) -> FieldOverride:
    """Parse `type_spec`, whose colon-separated options are a value type with its settings, "one" or "many"."""
    options = [option.strip() for option in type_spec.lower().split(":")]
    is_multivalued = None
    if "many" in options:
        is_multivalued = True
    elif "one" in options:
        is_multivalued = False
    type_options = [option for option in options if option not in ("one", "many")]
    if not type_options:
        return FieldOverride(is_multivalued=is_multivalued)
    value_type, format_overrides = parse_type_spec(":".join(type_options))
    return FieldOverride(value_type, format_overrides, is_multivalued)
