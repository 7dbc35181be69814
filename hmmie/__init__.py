"""Turn messy text into database rows with hidden Markov models."""

# The imports are lazy so that `hmmie --help` does not load Numba or SQLAlchemy.
lazy from hmmie.core.documents import Document, Span
lazy from hmmie.core.errors import HmmieError
lazy from hmmie.db.corrections import labelled_documents
lazy from hmmie.db.database import Database
lazy from hmmie.extractor import Extractor
lazy from hmmie.formats.reading import read, read_bytes
lazy from hmmie.hmm import HMM, random_stochastic
lazy from hmmie.normalize import Normalizer
lazy from hmmie.normalize.letter_corrector import LetterCorrector
lazy from hmmie.pipeline.edited_sheets.importing import import_corrections
lazy from hmmie.pipeline.exporting import extract_items, extract_rows, extract_to
lazy from hmmie.pipeline.frames import extract_frame
lazy from hmmie.pipeline.storing import extract_into
lazy from hmmie.records.plain_records import to_json
lazy from hmmie.report.export import show
lazy from hmmie.structures import Topology
lazy from hmmie.structures.hmm_search import learn_structure
lazy from hmmie.values import parse_values

__all__ = [
    "HMM",
    "Database",
    "Document",
    "Extractor",
    "HmmieError",
    "LetterCorrector",
    "Normalizer",
    "Span",
    "Topology",
    "extract_frame",
    "extract_into",
    "extract_items",
    "extract_rows",
    "extract_to",
    "import_corrections",
    "labelled_documents",
    "learn_structure",
    "parse_values",
    "random_stochastic",
    "read",
    "read_bytes",
    "show",
    "to_json",
]
