"""The one path by which span labels, sheets and corrections become labelled documents.

They are merged field by field. A correction replaces a cell of a sheet, which replaces labelled spans. A field of which
a document's own sources have no label is unknown in it, rather than absent.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from hmmie.core.documents import Document
from hmmie.core.paths import FilePath
from hmmie.core.span_validation import unify_labels
from hmmie.evaluation.gold_index import collect_field_names
from hmmie.formats.frames import FRAME_NAME, DataFrame, is_frame
from hmmie.formats.training_data.known_values import read_frame_values
from hmmie.records.fields import IGNORE_TYPE_SPEC, Field, FieldOverride, parse_field_overrides
from hmmie.training.column_roles import ColumnRole
from hmmie.training.distant_supervision import add_located_cells, label_from_sheets, load_sheets
from hmmie.training.item_labels import label_typed_cells
from hmmie.training.row_matching import DocumentIdIndex
from hmmie.training.searchable_document import SearchableDocument
from hmmie.training.sheet_cells import Sheet, locate_cell
from hmmie.training.sheet_columns import infer_column_field

logger = logging.getLogger(__name__)

#: One sheet or several, each as its path, its rows or a data frame.
type SheetSources = FilePath | Sheet | DataFrame | Sequence[FilePath | Sheet | DataFrame] | None


def merge_labels(
    documents: Sequence[Document],
    sheet_sources: SheetSources = None,
    type_specs: Mapping[str, str] = frozendict(),
    model_fields: Sequence[Field] | None = None,
) -> list[Document]:
    """Return the documents that have labels from any source, each with all of its labels.

    Args:
        documents: Documents with or without spans. One that has `known_values` is a correction of those with its text.
        sheet_sources: The sheets that describe `documents`.
        type_specs: The user's specifications by field name, such as "date:dmy", "category" or "ignore".
        model_fields: For an evaluation, the fields of the model. The other columns of the sheets are then ignored.

    Raises:
        InputError: If a sheet is unreadable or describes none of `documents`.
    """
    model_names = [field.name for field in model_fields or ()]
    documents = unify_labels(documents, model_names)
    corrections = [document for document in documents if document.known_values]
    originals = [document for document in documents if not document.known_values]
    span_names = collect_field_names(originals)
    source_list = _list_sheet_sources(sheet_sources)
    if not source_list and not corrections and IGNORE_TYPE_SPEC not in type_specs.values():
        return originals

    # A corrected document may be the only copy of its text, which a row of a sheet then describes.
    original_texts = {document.text for document in originals}
    id_index = DocumentIdIndex(originals)
    only_copies = [
        replace(_remove_labels(document), has_id=document.has_id and not id_index.find_documents(str(document.id)))
        for document in corrections
        if document.text not in original_texts
    ]
    candidates = [*originals, *only_copies]
    known_names = [*model_names, *type_specs, *sorted(collect_all_field_names(documents))]
    sheets = load_sheets(source_list, known_names)
    sheet_labels = _label_with_sheets(candidates, sheets, type_specs, model_fields, span_names) if sheets else {}
    sheet_names = collect_all_field_names(list(sheet_labels.values()))
    sheet_names.update(*(document.unknown for document in sheet_labels.values()))
    field_names = frozenset(span_names | sheet_names | collect_all_field_names(corrections))
    extracted_names = collect_field_names([*documents, *sheet_labels.values()])

    labelled_sources = {document.source for document in originals if document.spans or document.choices}
    correction_by_text = {document.text: _locate_known_values(document, extracted_names) for document in corrections}
    merged_documents = []
    for index, document in enumerate(candidates):
        # A document without spans is a negative example, unless it may be among the inputs only for a sheet.
        is_negative = not sheets or (document.source in labelled_sources and index not in sheet_labels)
        has_span_labels = index < len(originals) and bool(
            span_names and (document.spans or document.choices or is_negative)
        )
        layers = [layer for layer in (sheet_labels.get(index), correction_by_text.get(document.text)) if layer]
        if not has_span_labels and not layers:
            continue
        unknown = field_names.difference(span_names) | document.unknown if has_span_labels else field_names
        document = replace(document, unknown=unknown)
        if index in sheet_labels:
            document = _replace_labels(document, layers[0], _list_sheet_fields(layers[0], sheet_names))
        if correction := correction_by_text.get(document.text):
            document = _replace_labels(document, correction, collect_all_field_names([correction]))
        merged_documents.append(document)
    if sheets and len(merged_documents) < len(candidates):
        left_out_count = len(candidates) - len(merged_documents)
        logger.info("%s: has no row for %d of the documents, which were left out", sheets[0].name, left_out_count)
    ignored_names = {name for name, type_spec in type_specs.items() if type_spec == IGNORE_TYPE_SPEC}
    return [remove_fields(document, ignored_names) for document in merged_documents]


def collect_all_field_names(documents: Sequence[Document]) -> set[str]:
    """Return the labels of the spans and choices of `documents`, and the names of their known values."""
    return collect_field_names(documents) | {*document.known_values for document in documents}


def remove_fields(document: Document, names: Collection[str]) -> Document:
    """Return `document` without any label of the fields `names`."""
    if not names:
        return document
    return replace(
        document,
        spans=[span for span in document.spans if span.label not in names],
        choices=[candidates for candidates in document.choices if candidates and candidates[0].label not in names],
        unknown=document.unknown.difference(names),
        known_values={name: values for name, values in document.known_values.items() if name not in names},
    )


def _remove_labels(document: Document) -> Document:
    """Return `document` without any labels."""
    return replace(document, spans=(), choices=(), known_values={}, known_items=(), unknown=frozenset())


def _list_sheet_sources(sheet_sources: SheetSources) -> list[FilePath | Sheet]:
    """Return `sheet_sources` as a list, with the rows of each data frame."""
    if sheet_sources is None:
        return []
    if isinstance(sheet_sources, Sequence) and not isinstance(sheet_sources, str | Sheet):
        return [*_list_sheet_sources(source) for source in sheet_sources]
    if is_frame(sheet_sources):
        return [Sheet(FRAME_NAME, read_frame_values(sheet_sources))]
    return [sheet_sources]


def _label_with_sheets(
    documents: Sequence[Document],
    sheets: Sequence[Sheet],
    type_specs: Mapping[str, str],
    model_fields: Sequence[Field] | None,
    span_names: Collection[str],
) -> dict[int, Document]:
    """Call `label_from_sheets` with the types and roles that the model, the user or the span labels have set."""
    column_names = {*row.cells for sheet in sheets for row in sheet.rows}
    if model_fields is None:
        roles = {name: ColumnRole.IGNORED for name, type_spec in type_specs.items() if type_spec == IGNORE_TYPE_SPEC}
        column_specs = {name: type_specs[name] for name in type_specs if name in column_names and name not in roles}
        overrides = parse_field_overrides(column_specs, column_specs)
        roles = dict.fromkeys(span_names, ColumnRole.EXTRACTED) | roles
    else:
        roles = dict.fromkeys(column_names, ColumnRole.IGNORED)
        overrides = {
            field.name: FieldOverride(field.value_type, is_multivalued=field.group_id is not None)
            for field in model_fields
        }
    for name, override in overrides.items():
        roles[name] = ColumnRole.CATEGORY if override.value_type == "category" else ColumnRole.EXTRACTED
    return label_from_sheets(documents, sheets, overrides, roles)


def _list_sheet_fields(document: Document, sheet_names: set[str]) -> set[str]:
    """Return those of `sheet_names` for which the sheets have a cell of `document`."""
    return collect_all_field_names([document]) | (sheet_names - document.unknown)


def _locate_known_values(correction: Document, extracted_names: Collection[str]) -> Document:
    """Return `correction` with choices for the typed values of those `extracted_names` that it has no spans for."""
    correction = replace(correction)
    label_typed_cells(correction)
    labelled_names = collect_field_names([correction]) | correction.unknown
    documents = [SearchableDocument(correction)]
    for name, known_values in correction.known_values.items():
        if name in extracted_names and name not in labelled_names:
            texts = [known_value.text for known_value in known_values]
            field = infer_column_field(name, texts, FieldOverride())
            add_located_cells(correction, name, [locate_cell(documents, 0, field, "", text) for text in texts])
    return correction


def _replace_labels(document: Document, layer: Document, names: set[str]) -> Document:
    """Return `document` with the labels that `layer` has for the fields `names`.

    A span of another field that overlaps a span of `layer` is removed, which makes that field unknown.
    """
    remainder = remove_fields(document, names)
    overlapping_spans = [
        span for span in remainder.spans if any(span.start < new.end and new.start < span.end for new in layer.spans)
    ]
    spans = [*(span for span in remainder.spans if span not in overlapping_spans), *layer.spans]
    kept_items = [item for item in document.known_items if names.isdisjoint(item)]
    return replace(
        remainder,
        spans=sorted(spans, key=lambda span: span.start),
        choices=[*remainder.choices, *layer.choices],
        unknown=remainder.unknown | (layer.unknown & names) | {span.label for span in overlapping_spans},
        known_values={**remainder.known_values, **layer.known_values},
        known_items=[*kept_items, *layer.known_items],
    )
