"""The groups of fields that form line items: declared, given by a sheet, or inferred from the labels."""

from collections.abc import Mapping, Sequence
from copy import replace

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.records.fields import IGNORE_TYPE_SPEC, Field
from hmmie.records.item_loop import list_groups

#: The names of the fields of each group, by group name.
type Groups = Mapping[str, Sequence[str]]

_DEFAULT_GROUP_NAME = "items"


def normalize_groups(groups: Mapping[str, str | Sequence[str]]) -> dict[str, tuple[str, ...]]:
    """Return the declared `groups` with each comma-separated string split into field names.

    Raises:
        InputError: If a group is empty, or a field is listed twice.
    """
    normalized_groups = {}
    listed_names = set()
    for group_name, members in groups.items():
        names = [name.strip() for name in members.split(",")] if isinstance(members, str) else list(members)
        normalized_groups[group_name] = tuple(filter(None, names))
        if not normalized_groups[group_name]:
            raise InputError(f"group {group_name!r} has no fields; list them, as in {group_name}=quantity,price")
        for name in normalized_groups[group_name]:
            if name.casefold() in listed_names:
                raise InputError(f"group {group_name!r}: the field {name!r} is listed twice; give a field one group")
            listed_names.add(name.casefold())
    return normalized_groups


def mark_multivalued(type_specs: Mapping[str, str], groups: Groups) -> dict[str, str]:
    """Return `type_specs` with the option "many" for the fields of `groups`, so that sheets give them for each item."""
    marked_specs = dict(type_specs)
    for name in (*names for names in groups.values()):
        if type_specs.get(name) != IGNORE_TYPE_SPEC:
            marked_specs[name] = f"{type_specs[name]}:many" if name in type_specs else "many"
    return marked_specs


def assign_groups(
    fields: Sequence[Field], documents: Sequence[Document], declared_groups: Groups, topology_groups: Groups
) -> tuple[list[Field], list[str]]:
    """Return `fields` with their `group_id`, and the name of each group.

    A group is omitted if it shares a field with one from an earlier source.

    Args:
        fields: The extracted fields, with the groups that their labels suggest, which are the last source.
        documents: The labelled documents, whose `known_items` are the third source.
        declared_groups: The user's groups, which are the first source.
        topology_groups: The groups of a given topology, which are the second. They may list fields without labels.

    Raises:
        InputError: If one of `declared_groups` lists a name that is not among `fields`.
    """
    spellings = {field.name.casefold(): field.name for field in fields}
    for group_name, names in declared_groups.items():
        for name in names:
            if name.casefold() not in spellings:
                raise InputError(
                    f"group {group_name!r}: there is no extracted field {name!r}; "
                    f"choose from {', '.join(spellings.values())}"
                )
    proposals: list[tuple[str | None, Sequence[str]]] = [*declared_groups.items(), *topology_groups.items()]
    proposals += [(None, names) for names in _list_sheet_groups(documents)]
    proposals += [(None, [fields[index].name for index in group]) for group in list_groups(fields)]

    group_names: list[str] = []
    group_ids: dict[str, int] = {}
    for proposed_name, names in proposals:
        members = [spellings[name.casefold()] for name in names if name.casefold() in spellings]
        if members and group_ids.keys().isdisjoint(members):
            group_ids |= dict.fromkeys(members, len(group_names))
            group_names.append(_choose_group_name(proposed_name or _DEFAULT_GROUP_NAME, group_names))
    grouped_fields = [
        replace(
            field,
            group_id=group_ids.get(field.name),
            group_rank=field.group_rank if field.name in group_ids else 0,
            is_multivalued=field.is_multivalued or field.name in group_ids,
        )
        for field in fields
    ]
    return grouped_fields, group_names


def _list_sheet_groups(documents: Sequence[Document]) -> list[list[str]]:
    """Return the sets of fields that the `known_items` of `documents` connect, each sorted."""
    groups: list[set[str]] = []
    for names in {frozenset(item) for document in documents for item in document.known_items}:
        merged_group = set(names).union(*(group for group in groups if group & names))
        groups = [*(group for group in groups if not group & names), merged_group]
    return sorted(map(sorted, groups))


def _choose_group_name(base_name: str, used_names: Sequence[str]) -> str:
    """Return `base_name`, numbered if it is among `used_names`."""
    name = base_name
    duplicate_number = 1
    while name in used_names:
        duplicate_number += 1
        name = f"{base_name}_{duplicate_number}"
    return name
