"""The review queue: which documents are listed, in which order, and the search."""

import re
from typing import Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, func, literal_column, select

from hmmie.core.errors import InputError
from hmmie.db.catalog import load_field_names, load_fields, load_schemas
from hmmie.db.database import Database
from hmmie.db.sanitization import sanitize_text
from hmmie.records.columns import CONFIDENCE_SUFFIX

#: All fields are corrected; all are, but a value is unreadable; or only some are.
type ReviewStatus = Literal["reviewed", "flagged", "partly"]

DEFAULT_PAGE_SIZE = 50
_EXCERPT_LENGTH = 120
#: The length of the start of the text from which an excerpt is taken.
_PREFIX_LENGTH = 2000
#: Matches the mail headers at the start of a text, with their continuation lines and the empty line after them.
_HEADER_BLOCK_PATTERN = re.compile(r"\s*(?:<\S+>\s*\n)?(?:[A-Z][\w-]*:.*\n(?:[ \t]+\S.*\n)*){2,}\s*\n")
_ROUTING_HEADER_PATTERN = re.compile(r"^(From|To|Received|Message-I[Dd]):", re.MULTILINE)
_SUBJECT_PATTERN = re.compile(r"^Subject:(.*)", re.MULTILINE)
#: The no-break space is listed because PostgreSQL's class of whitespace depends on the locale.
_WHITESPACE_PATTERN = "[\\s\u00a0]+"


class QueueEntry(NamedTuple):
    """A document in the review queue.

    Attributes:
        id: The id in `documents`.
        name: The identifier of the document within its source.
        excerpt: The start of the text, without mail headers other than the subject.
        doubt: The probability that the record has an error. It is 0 only if every field is corrected and readable.
        status: The progress of its review, or None if it has no corrections.
    """

    id: int
    name: str
    excerpt: str
    doubt: float
    status: ReviewStatus | None


def get_review_status(doubt: float, corrected_field_count: int, field_count: int) -> ReviewStatus | None:
    """Return the status of a record with `doubt`, or None if none of its fields is corrected."""
    if doubt == 0:
        return "reviewed"
    if corrected_field_count == 0:
        return None
    return "flagged" if corrected_field_count == field_count else "partly"


def list_queue(
    database: Database, *, reviewed: bool = False, search: str = "", field: str = "", limit: int = DEFAULT_PAGE_SIZE
) -> list[QueueEntry]:
    """Return the first documents of the review queue.

    Args:
        database: The database under review.
        reviewed: If False, list the partly reviewed documents and then the others, least confident first. If True,
            list the documents that have corrections, most recently corrected first.
        search: If not empty, list instead all documents whose name or text contains it, ignoring case and the amount
            of whitespace. Those whose whole name it is come first.
        field: If not empty, sort by the confidence of this field or, with `reviewed`, keep only documents that
            have a value for it.
        limit: The maximum number of entries.

    Raises:
        InputError: If `field` does not exist.
    """
    entry_by_id: dict[int, QueueEntry] = {}
    with database.begin_read() as connection:
        field_names = load_field_names(database, connection)
        if search.strip():
            queries = _build_search_queries(database, field_names, sanitize_text(search))
        elif reviewed:
            queries = [_build_reviewed_query(database, connection, field_names, field)]
        else:
            queries = _build_unreviewed_queries(database, connection, field_names, field)
        for query in queries:
            for document_id, name, prefix, doubt, corrected_count in connection.execute(query.limit(limit)):
                status = get_review_status(doubt, corrected_count, len(field_names))
                entry_by_id[document_id] = QueueEntry(document_id, name, build_excerpt(prefix), doubt, status)
            if len(entry_by_id) >= limit:
                break
    return list(entry_by_id.values())[:limit]


def build_excerpt(text: str) -> str:
    """Return the first words of `text`. Of its leading mail headers, only the subject is included."""
    header_block = _HEADER_BLOCK_PATTERN.match(text)
    if header_block and _ROUTING_HEADER_PATTERN.search(header_block.group()):
        text = " ".join([*_SUBJECT_PATTERN.findall(header_block.group()), text[header_block.end() :]])
    return " ".join(text.split())[:_EXCERPT_LENGTH]


def _count_corrected_fields(database: Database, field_names: list[str]) -> ColumnElement[int]:
    """Return the number of `field_names` that are corrected in the document of the enclosing query."""
    columns = database.tables.corrections.c
    has_same_text = columns.text_hash == database.tables.documents.c.text_hash
    query = select(func.count(columns.label.distinct())).where(has_same_text, columns.label.in_(field_names))
    return query.scalar_subquery()


def _build_entry_query(database: Database, field_names: list[str]) -> Select:
    """Return the unordered query for the id, name, text prefix, `doubt` and corrected field count of all documents."""
    documents = database.tables.documents.c
    records = database.tables.records.c
    prefix = func.substr(documents.text, 1, _PREFIX_LENGTH)
    corrected_count = _count_corrected_fields(database, field_names)
    return select(documents.id, documents.name, prefix, records.doubt, corrected_count).where(
        documents.id == records.document_id
    )


def build_corrected_condition(database: Database) -> ColumnElement[bool]:
    """Return the condition that the text of a row of `documents` has corrections."""
    return database.tables.documents.c.text_hash.in_(select(database.tables.corrections.c.text_hash))


def _build_reviewed_query(database: Database, connection: Connection, field_names: list[str], field: str) -> Select:
    """Return the query for the documents with corrections, latest first. With `field`, they have a value for it."""
    query = _build_entry_query(database, field_names).where(build_corrected_condition(database))
    if field:
        query = query.where(_build_field_column(database, connection, field, "").is_not(None))
    documents = database.tables.documents.c
    latest_correction_id = select(func.max(database.tables.corrections.c.id)).filter_by(text_hash=documents.text_hash)
    return query.order_by(latest_correction_id.scalar_subquery().desc(), documents.id)


def _build_unreviewed_queries(
    database: Database, connection: Connection, field_names: list[str], field: str
) -> list[Select]:
    """Return the queries for the partly reviewed documents, and for all unreviewed ones, least confident first."""
    documents = database.tables.documents.c
    records = database.tables.records.c
    # `+ 0` stops the planner from using the index on `doubt` for the filter, so it picks an index for ORDER BY.
    query = _build_entry_query(database, field_names).where(records.doubt + 0 > 0)
    listed_names = [field] if field else field_names
    lacks_field = _count_corrected_fields(database, listed_names) < len(listed_names)
    partly_reviewed_query = query.where(build_corrected_condition(database), lacks_field).order_by(documents.id)
    if not any(schema.model_id for schema in load_schemas(database, connection).values()):
        # The hash gives a pseudo-random order, so the first labelled documents are a representative sample.
        return [partly_reviewed_query, query.order_by(documents.text_hash)]
    if field:
        confidence = _build_field_column(database, connection, field, CONFIDENCE_SUFFIX)
        return [partly_reviewed_query, query.order_by(confidence.nulls_first(), documents.id)]
    return [partly_reviewed_query, query.order_by(records.doubt.desc(), records.document_id.desc())]


def _build_search_queries(database: Database, field_names: list[str], search: str) -> list[Select]:
    """Return the queries for the documents whose name is `search`, whose name contains it, and whose text does."""
    documents = database.tables.documents.c
    query = _build_entry_query(database, field_names).order_by(documents.id)
    pattern = _WHITESPACE_PATTERN.join("".join(map(_build_caseless_pattern, word)) for word in search.split())
    # LIKE ignores the case of ASCII only, but it is much faster than a regular expression.
    longest_ascii_run = max(re.findall(r"[!-~]*", search), key=len)
    return [
        query.where(column.icontains(longest_ascii_run, autoescape=True), column.regexp_match(column_pattern))
        for column, column_pattern in (
            (documents.name, f"^{pattern}$"),
            (documents.name, pattern),
            (documents.text, pattern),
        )
    ]


def _build_caseless_pattern(character: str) -> str:
    """Return a pattern, for Python and for PostgreSQL in any locale, that matches `character` in any case."""
    variants = {character, character.lower(), character.upper(), character.upper().lower()}
    if len(variants) == 1:
        return re.escape(character)
    return f"[{''.join(sorted(variant for variant in variants if len(variant) == 1))}]"


def _build_field_column(database: Database, connection: Connection, label: str, suffix: str) -> ColumnElement:
    """Return the column with `suffix` of the field `label` in `records`, which the table definition does not have.

    Raises:
        InputError: If there is no such field.
    """
    quote = database.engine.dialect.identifier_preparer.quote_identifier
    for stored_field in load_fields(database, connection):
        if stored_field.field.name == label:
            return literal_column(f"{quote(database.tables.records.name)}.{quote(stored_field.column_name + suffix)}")
    raise InputError(f"there is no field {label!r}; reload the page")
