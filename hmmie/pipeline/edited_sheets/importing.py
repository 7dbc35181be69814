"""`import_corrections`: the changed cells of an edited export become corrections."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection

from hmmie.core.errors import InputError
from hmmie.core.paths import FilePath
from hmmie.db.catalog import load_schemas
from hmmie.db.corrected_records import build_corrected_records
from hmmie.db.corrections import CorrectionEntry, load_corrections, merge_corrections, replace_corrections
from hmmie.db.database import Database
from hmmie.db.model_history import StoredModel, list_models
from hmmie.db.predictions import load_predictions
from hmmie.db.rebuilding import rebuild_records_with_text
from hmmie.db.stored_documents import StoredDocument, load_documents
from hmmie.formats.parsers.columns import normalize_column_name
from hmmie.formats.training_data.known_values import KnownValuesRow, read_known_values
from hmmie.pipeline.edited_sheets.cells import ColumnReader
from hmmie.pipeline.edited_sheets.edits import build_entries, has_content, parse_cell
from hmmie.pipeline.edited_sheets.exports import Cell, Export, list_cells, load_metadata, reconstruct_export
from hmmie.pipeline.edited_sheets.matching import CandidateFinder, Candidates, TermIndex, list_terms
from hmmie.records.fields import Field

logger = logging.getLogger(__name__)

#: The number of models, current first and then newest first, that are tried as the origin of a sheet.
_MAX_TRIED_MODELS = 10
#: A model with which this fraction of the confidences and values agrees is the origin, and no other is tried.
_EARLY_STOP_AGREEMENT = 0.98


@dataclass
class ImportSummary:
    """The outcome of `import_corrections`. `str()` gives one sentence for the user.

    Attributes:
        row_count: The number of rows of the sheet.
        cell_count: The number of corrected cells.
        document_count: The number of distinct texts with a corrected cell.
        errors: A message for each row that matches no document, and for each cell that cannot be read.
    """

    row_count: int
    cell_count: int = 0
    document_count: int = 0
    errors: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        """Return the counts."""
        sentence = (
            f"Corrected {self.cell_count:,} cells of {self.document_count:,} documents, from {self.row_count:,} rows"
        )
        return f"{sentence}; {len(self.errors):,} rows or cells were skipped." if self.errors else f"{sentence}."

    def add_error(self, message: str) -> None:
        """Log and keep `message`."""
        logger.error("%s", message)
        self.errors.append(message)


class _MatchedSheet(NamedTuple):
    """A reconstructed `export`, the document of each row or None, and the fraction of the cells that agree."""

    export: Export
    document_ids: list[int | None]
    agreement: float


class _Edit(NamedTuple):
    """The new `entries` of the field `label` of `document`, from the row at `location`."""

    document: StoredDocument
    label: str
    entries: list[CorrectionEntry]
    location: str


def import_corrections(database: Database, sheet_path: FilePath, name: str | None = None) -> ImportSummary:
    """Store, in one transaction, a correction for each cell that someone has changed in an exported table.

    Args:
        database: The database that has the documents, and the model that exported them.
        sheet_path: A CSV, TSV or workbook that `extract -o` wrote. Rows may be sorted and deleted, and columns too.
        name: The extractor. None selects the one whose results are most like the sheet.

    Returns:
        The summary. Rows and cells that cannot be imported are logged, skipped and listed in it.

    Raises:
        InputError: If the sheet cannot be read, has no `id` or field column, or matches no document.
    """
    rows = [_normalize_header(row) for row in read_known_values(sheet_path)]
    rows = _remove_item_rows(rows, sheet_path)
    if not any("id" in row.cells or "documentname" in row.cells for row in rows):
        raise InputError(f"{sheet_path}: has no id column; keep the id and source columns of the export")
    with database.begin_read() as connection:
        candidates = list(map(CandidateFinder(database, connection, sheet_path).find_candidates, rows))
        document_ids = sorted(frozenset().union(*{candidate.document_ids for candidate in candidates}))
        documents = load_documents(database, connection, document_ids)
        metadata_by_id = load_metadata(database, connection, document_ids)
    if not documents:
        raise InputError(f"{sheet_path}: no row matches a document of {database.name}; check the id and source columns")
    best_match = None
    for model in _list_possible_models(database, rows, name, sheet_path):
        match = _match_rows(reconstruct_export(database, model, documents, metadata_by_id), rows, candidates, documents)
        if best_match is None or match.agreement > best_match.agreement:
            best_match = match
        if match.agreement >= _EARLY_STOP_AGREEMENT:
            break
    assert best_match is not None
    summary = ImportSummary(len(rows))
    with database.begin_write() as connection:
        edits = list(_find_edits(database, connection, best_match, rows, summary))
        _save_edits(database, connection, edits, summary)
    return summary


def _normalize_header(row: KnownValuesRow) -> KnownValuesRow:
    """Return `row` with normalized column names. Of two that become equal, the first is kept."""
    return row._replace(cells={normalize_column_name(name): cell for name, cell in reversed(row.cells.items())})


def _remove_item_rows(rows: Sequence[KnownValuesRow], sheet_path: FilePath) -> list[KnownValuesRow]:
    """Return `rows` without those of an exported table of line items, or raise `InputError` if no others remain."""
    record_rows = [
        row
        for row in rows
        if not row.location.startswith(f"{sheet_path}#items,")
        if "needsreview" in row.cells or not {"ordinal", "group"} <= row.cells.keys()
    ]
    if not record_rows:
        raise InputError(f"{sheet_path}: is a table of line items, which is not imported; correct them in hmmie review")
    if len(record_rows) < len(rows):
        logger.warning("%s: the sheet of line items is not imported; correct them in hmmie review", sheet_path)
    return record_rows


def _list_possible_models(
    database: Database, rows: Sequence[KnownValuesRow], name: str | None, sheet_path: FilePath
) -> list[StoredModel]:
    """Return the kept models of the extractor `name`, or of any, that have a field among the columns of `rows`."""
    column_names = {*row.cells for row in rows}
    models = [
        model
        for model in reversed(list_models(database))
        if model.file_size and name in (None, model.extractor_name)
        if not column_names.isdisjoint(map(normalize_column_name, filter(None, model.labels)))
    ]
    if not models:
        owner = f"the extractor {name!r}" if name else database.name
        raise InputError(f"{sheet_path}: no column is a field of {owner}; keep the header of the export")
    return sorted(models, key=lambda model: not model.is_current)[:_MAX_TRIED_MODELS]


def _match_rows(
    export: Export,
    rows: Sequence[KnownValuesRow],
    candidates: Sequence[Candidates],
    documents: Sequence[StoredDocument],
) -> _MatchedSheet:
    """Match `rows`, which have `candidates` among `documents`, on the assumption that they originate from `export`."""
    term_index = TermIndex(
        {document_id: exported_row.fixed_terms for document_id, exported_row in export.rows.items()},
        {document.id: document.text_hash for document in documents},
    )
    document_ids = []
    equal_count = 0
    total_count = 0
    for row, row_candidates in zip(rows, candidates, strict=True):
        terms = list_terms(row.cells)
        document_id = term_index.choose_document(row_candidates, terms)
        document_ids.append(document_id)
        if document_id is not None:
            exported_terms = export.rows[document_id].fixed_terms | export.rows[document_id].value_terms
            equal_count += len(terms & exported_terms)
            total_count += sum(column_name in row.cells for column_name, _ in exported_terms)
    matched_fraction = 1 - document_ids.count(None) / len(rows)
    return _MatchedSheet(export, document_ids, matched_fraction * equal_count / max(total_count, 1))


def _find_edits(
    database: Database,
    connection: Connection,
    match: _MatchedSheet,
    rows: Sequence[KnownValuesRow],
    summary: ImportSummary,
) -> Iterator[_Edit]:
    """Yield the cells of `rows` that differ both from the export and from the stored record."""
    documents = load_documents(database, connection, sorted(set(filter(None, match.document_ids))))
    index_by_id = {document.id: index for index, document in enumerate(documents)}
    matched_rows = []
    for row, document_id in zip(rows, match.document_ids, strict=True):
        if document_id is not None and document_id in index_by_id:
            matched_rows.append((row, match.export.rows[document_id], index_by_id[document_id]))
        else:
            summary.add_error(f"{row.location}: matches no document, or several; restore its id and source")
    for stored_field, stored_cells in _load_stored_cells(database, connection, match.export.model, documents):
        label = stored_field.name
        column_name = match.export.column_by_label.get(label, "")
        column_rows = [
            matched_row for matched_row in matched_rows if column_name and column_name in matched_row[0].cells
        ]
        reader = ColumnReader(
            stored_field, [(row.cells[column_name], exported.cells[label].values) for row, exported, _ in column_rows]
        )
        for row, exported, document_index in column_rows:
            currency_text = row.cells.get(f"{column_name}currency") if stored_field.value_type == "money" else None
            texts = (row.cells[column_name], currency_text)
            if any(has_content(reader, *texts, cell) for cell in (exported.cells[label], stored_cells[document_index])):
                continue
            try:
                parsed_values = parse_cell(reader, *texts, exported.cells[label])
            except InputError as error:
                summary.add_error(f"{row.location}, column {label}: {error}")
                continue
            document = documents[document_index]
            entries = build_entries(stored_field, parsed_values, document.text, exported.mentions)
            yield _Edit(document, label, entries, row.location)


def _load_stored_cells(
    database: Database, connection: Connection, model: StoredModel, documents: Sequence[StoredDocument]
) -> list[tuple[Field, list[Cell]]]:
    """Return each field of the extractor of `model`, with its stored cell for each of `documents`."""
    if not documents:
        return []
    (schema,) = [
        schema for schema in load_schemas(database, connection).values() if schema.name == model.extractor_name
    ]
    corrections = load_corrections(database, connection, documents)
    predictions = merge_corrections(load_predictions(database, connection, schema, documents), corrections)
    records = build_corrected_records(predictions, corrections)
    return [(stored_field, list_cells(records, index)) for index, stored_field in enumerate(records.fields)]


def _save_edits(database: Database, connection: Connection, edits: Sequence[_Edit], summary: ImportSummary) -> None:
    """Store `edits` and rebuild their records. Edits of one text and field that disagree are all skipped."""
    edits_by_cell: dict[tuple[str, str], list[_Edit]] = {}
    for edit in edits:
        edits_by_cell.setdefault((edit.document.text_hash, edit.label), []).append(edit)
    corrected_hashes = set()
    for edit, *other_edits in edits_by_cell.values():
        try:
            for other_edit in other_edits:
                if other_edit.entries != edit.entries:
                    raise InputError(f"{other_edit.location} has the same text but another value; make them equal")
            replace_corrections(database, connection, edit.document, {edit.label: edit.entries})
        except InputError as error:
            summary.add_error(f"{edit.location}, column {edit.label}: {error}")
        else:
            summary.cell_count += 1
            corrected_hashes.add(edit.document.text_hash)
    for text_hash in corrected_hashes:
        rebuild_records_with_text(database, connection, text_hash)
    summary.document_count = len(corrected_hashes)
