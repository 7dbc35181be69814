"""The source of a run that refreshes the documents of a database."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import override

from hmmie.core.documents import Document
from hmmie.db.database import Database
from hmmie.db.stored_documents import iter_stale_documents
from hmmie.pipeline.sources import ItemFilter, Source
from hmmie.pipeline.summary import Summary


@dataclass(frozen=True)
class StaleDocumentSource(Source):
    """The documents of `database` that have no results of the model `model_id`."""

    database: Database
    model_id: int | None

    @override
    def read_batches(self, filter_items: ItemFilter, summary: Summary) -> Iterator[list[Document]]:
        """Yield batches in which `Document.id` is the database id. There are no input items and no read errors."""
        for stored_documents in iter_stale_documents(self.database, self.model_id):
            yield [
                Document(stored_document.id, stored_document.text, timestamp=stored_document.timestamp)
                for stored_document in stored_documents
            ]
