"""Reconstruction of the table as it was exported, which the edited table is compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, select

from hmmie.core.documents import Document
from hmmie.core.parallel import batch_texts
from hmmie.db.bulk import build_in_clause
from hmmie.db.database import Database
from hmmie.db.model_history import StoredModel, load_model_file
from hmmie.db.stored_documents import StoredDocument
from hmmie.extractor import Extractor
from hmmie.formats.parsers.columns import normalize_column_name
from hmmie.pipeline.edited_sheets.cells import CellValues
from hmmie.pipeline.edited_sheets.matching import Term, list_terms
from hmmie.pipeline.sinks.base import ExtractedBatch
from hmmie.pipeline.sinks.encoders import build_rows
from hmmie.records.aggregation import Records
from hmmie.records.columns import CONFIDENCE_SUFFIX


class Cell(NamedTuple):
    """The content of one field of a record.

    Attributes:
        values: The serialized values.
        currencies: The currency of each of `values`.
    """

    values: CellValues
    currencies: CellValues


class PredictedMention(NamedTuple):
    """The `label`, the offsets and the serialized `value` of a predicted mention."""

    label: str | None
    start: int
    end: int
    value: str | None


class ExportedRow(NamedTuple):
    """The row of one document before it was edited.

    Attributes:
        cells: The content of each field by label.
        mentions: The predicted mentions.
        fixed_terms: The terms of the confidences and of the input's columns.
        value_terms: The terms of the fields' values.
    """

    cells: dict[str, Cell]
    mentions: list[PredictedMention]
    fixed_terms: set[Term]
    value_terms: set[Term]


@dataclass(frozen=True)
class Export:
    """The rows that one model gives for some documents.

    Attributes:
        model: The model.
        column_by_label: The normalized name of each field's column.
        rows: The rows by document id.
    """

    model: StoredModel
    column_by_label: dict[str, str]
    rows: dict[int, ExportedRow]


def load_metadata(database: Database, connection: Connection, document_ids: Sequence[int]) -> dict[int, dict]:
    """Return the metadata of each of `document_ids`."""
    columns = database.tables.documents.c
    query = select(columns.id, columns.metadata).where(build_in_clause(connection, columns.id, document_ids))
    return {document_id: metadata or {} for document_id, metadata in connection.execute(query)}


def list_cells(records: Records, field_index: int) -> list[Cell]:
    """Return the cell of the field at `field_index` for each of `records`."""
    values = records.get_field_values(field_index, "serialized")
    currencies = records.get_field_values(field_index, "currency")
    if records.fields[field_index].is_multivalued:
        return [
            Cell(items or [], item_currencies or []) for items, item_currencies in zip(values, currencies, strict=True)
        ]
    return [Cell([value], [currency]) for value, currency in zip(values, currencies, strict=True)]


def reconstruct_export(
    database: Database, model: StoredModel, documents: Sequence[StoredDocument], metadata_by_id: Mapping[int, dict]
) -> Export:
    """Extract `documents` with `model`, as `extract -o` did. An export has no corrections."""
    extractor = Extractor.from_bytes(load_model_file(database, model.id)[1], f"{database.name}, model {model.id}")
    export = Export(model, {}, {})
    input_documents = (
        Document(document.id, document.text, metadata=metadata_by_id[document.id], timestamp=document.timestamp)
        for document in documents
    )
    for batch_documents in batch_texts(input_documents):
        mentions = extractor.find([document.text for document in batch_documents])
        _add_batch(export, ExtractedBatch(batch_documents, extractor.fields, mentions))
    return export


def _add_batch(export: Export, batch: ExtractedBatch) -> None:
    """Add the rows of `batch` to `export`."""
    labels = export.model.labels
    mentions = batch.mentions
    cells_by_label = {label: list_cells(batch.records, index) for index, label in enumerate(labels) if label}
    for document_index, row in enumerate(build_rows(batch)):
        document_id = row["id"]
        # The columns of the fields precede "needs_review", and those of the input follow it.
        names = list(row)
        field_names = names[: names.index("needs_review")]
        value_names = [name for name in field_names if name + CONFIDENCE_SUFFIX in field_names]
        fixed_names = [name + CONFIDENCE_SUFFIX for name in value_names] + names[len(field_names) + 1 :]
        if not export.rows:
            export.column_by_label.update(
                (label, normalize_column_name(name)) for label, name in zip(labels, value_names, strict=True) if label
            )
        export.rows[document_id] = ExportedRow(
            cells={label: cells[document_index] for label, cells in cells_by_label.items()},
            mentions=[
                PredictedMention(
                    labels[mentions.field_index[index]],
                    int(mentions.start[index]),
                    int(mentions.end[index]),
                    batch.records.parsed_values[index].serialized,
                )
                for index in range(*mentions.offsets[document_index : document_index + 2])
            ],
            fixed_terms=list_terms({name: row[name] for name in fixed_names}),
            value_terms=list_terms({name: row[name] for name in value_names}),
        )
