"""The tasks and regions in Label Studio's exports."""

import re
from typing import Any

from hmmie.core.errors import InputError
from hmmie.formats.parsers.columns import Record

#: Matches the path or URL that a task holds in place of its text when the project uses `valueType="url"`.
_FILE_REFERENCE_PATTERN = re.compile(r"(/data/|(https?|s3|gs|azure-blob)://)\S+")


def mark_unlabelled_tasks(values: list[Any]) -> list[Any]:
    """Set "annotation_id" to None in the tasks of a JSON-MIN export that lack it."""
    if any(type(value) is dict and "annotation_id" in value for value in values):
        return [{"annotation_id": None, **value} if type(value) is dict else value for value in values]
    return values


def is_region(value: Any) -> bool:
    """Return whether `value` labels a part of a task, and not the whole task."""
    if type(value) is not dict:
        return False
    return any(key.endswith("labels") for key in value) or {"start", "taxonomy"} <= value.keys()


def select_regions(annotations: list[Record]) -> list[Record] | None:
    """Return the regions of the ground truth or else the latest annotation, or None if all are cancelled."""
    completed = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    if not completed:
        return None
    selected = max(reversed(completed), key=lambda annotation: bool(annotation.get("ground_truth")))
    return [result["value"] for result in selected["result"] if is_region(result.get("value"))]


def convert_regions(regions: list[Record], text: str, location: str) -> list[Record]:
    """Return `regions` as span objects. The label of a taxonomy is the last name of its path.

    Raises:
        InputError: If the regions do not refer to offsets in `text`.
    """
    if regions and _FILE_REFERENCE_PATTERN.fullmatch(text) and not all(region.get("text") for region in regions):
        raise InputError(
            f"{location}: the task holds the address of its text, so its labels cannot be read; "
            'import the texts into Label Studio with valueType="text"'
        )
    labelled_offsets = {(region.get("start"), region.get("end")) for region in regions if region.get("labels")}
    span_objects = []
    for region in regions:
        if "labels" in region and "start" in region:
            span_objects.append(region)
        elif "taxonomy" not in region:
            label_type = next(key for key in region if key.endswith("labels"))
            raise InputError(
                f"{location}: has labels of the type {label_type!r}, which cannot be read; "
                "label plain text with the tags <Text> and <Labels>"
            )
        elif (region["start"], region["end"]) not in labelled_offsets:
            span_objects.append(region | {"labels": [path[-1] for path in region["taxonomy"]]})
    return span_objects
