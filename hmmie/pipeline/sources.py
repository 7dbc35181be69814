"""Sources of document batches, and the partitioning of input files into Dask tasks."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self, cast, override

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.core.parallel import batch_texts
from hmmie.core.paths import FilePath
from hmmie.formats.discovery import InputPaths, InputShard, list_shards, split_shard
from hmmie.formats.frames import DataFrame, is_frame, read_frame
from hmmie.formats.options import PdfOrder, ReadOptions
from hmmie.formats.reading import read_shard
from hmmie.formats.splitting import split_documents
from hmmie.pipeline.summary import Summary

#: One or more paths, glob patterns or URLs; documents; or a data frame.
type ExtractionInputs = InputPaths | Iterable[Document] | DataFrame
#: A shard to read, a document that is already in memory, or the error of a directory that could not be listed.
type InputItem = InputShard | Document | InputError
#: The input of one Dask task.
type Task = list[InputItem]
#: Wraps the stream of items before they are read, to observe or to skip them.
type ItemFilter = Callable[[Iterable[InputItem]], Iterable[InputItem]]

BATCH_CHARACTERS = 1 << 20
#: The target input size of a Dask task.
TASK_BYTES = 8 << 20
#: The fixed costs of opening a file and of sending a document, as equivalent input sizes.
_FILE_OVERHEAD_BYTES = 4096
_DOCUMENT_OVERHEAD_BYTES = 100


class Source(ABC):
    """The input of a run. It can be read once."""

    @abstractmethod
    def read_batches(self, filter_items: ItemFilter, summary: Summary) -> Iterator[list[Document]]:
        """Yield non-empty batches of documents. Input items pass through `filter_items`, and errors go to `summary`."""


@dataclass(frozen=True)
class InputSource(Source):
    """The documents of files, standard input, database queries or an iterable.

    Attributes:
        items: The items to read, in order.
        options: The options of the readers.
        paths: The paths, patterns and URLs that `items` stem from.
    """

    items: Iterable[InputItem]
    options: ReadOptions
    paths: tuple[str, ...] = ()

    @classmethod
    def from_inputs(
        cls, inputs: ExtractionInputs, options: ReadOptions, excluded_paths: Iterable[FilePath | None] = ()
    ) -> Self:
        """Return the source for `inputs`, whose first element decides whether they are documents or paths.

        The files of `excluded_paths`, such as the model and the outputs of the run, are skipped. None is ignored.

        Raises:
            InputError: If a path or a pattern matches no file.
        """
        if is_frame(inputs):
            return cls(read_frame(inputs, options), options)
        elements = iter([inputs] if isinstance(inputs, str | os.PathLike) else inputs)
        first_element = next(elements, None)
        if first_element is None:
            return cls((), options)
        all_elements = chain([first_element], elements)
        if isinstance(first_element, Document):
            return cls(cast(Iterable[Document], all_elements), options)
        paths = tuple(os.fspath(path) for path in cast(Iterable[FilePath], all_elements))
        return cls(list_shards(paths, filter(None, excluded_paths)), options, paths)

    def apply_pdf_order(self, pdf_order: PdfOrder) -> Self:
        """Return this source reading PDF files in `pdf_order`, unless its options name an order already."""
        return replace(self, options=self.options._replace(pdf_order=self.options.pdf_order or pdf_order))

    @override
    def read_batches(self, filter_items: ItemFilter, summary: Summary) -> Iterator[list[Document]]:
        """Yield batches of about `BATCH_CHARACTERS` characters."""
        return batch_texts(self._read_documents(filter_items(self.items), summary), BATCH_CHARACTERS)

    def _read_documents(self, items: Iterable[InputItem], summary: Summary) -> Iterator[Document]:
        """Yield the documents of `items`, and add each read error to `summary`."""
        for item in items:
            if not isinstance(item, Document):
                results = read_shard(item, self.options)
            elif self.options.split:
                results = split_documents([item], self.options.split)
            else:
                yield item
                continue
            for result in results:
                if isinstance(result, Document):
                    if result.skipped_attachment_count:
                        summary.counts["skipped_attachments"] += result.skipped_attachment_count
                    yield result
                else:
                    summary.add_error(result, _get_item_path(item))

    def split_into_tasks(self) -> Iterator[Task]:
        """Yield the items in tasks of about `TASK_BYTES`."""
        task: Task = []
        task_bytes = 0
        for item in chain.from_iterable(map(self._split_item, self.items)):
            task.append(item)
            task_bytes += _estimate_bytes(item)
            if task_bytes >= TASK_BYTES:
                yield task
                task = []
                task_bytes = 0
        if task:
            yield task

    def _split_item(self, item: InputItem) -> Iterable[InputItem]:
        """Return `item` as items that a worker can process. A pipe or a database query is read in this process."""
        if not isinstance(item, InputShard):
            return [item]
        if "://" in item.path or not Path(item.path).is_file():
            # The worker splits the documents.
            return read_shard(item, self.options._replace(split=None))
        try:
            return list(split_shard(item._replace(working_directory=str(Path.cwd())), TASK_BYTES))
        except OSError:
            # The worker reports the error when it opens the file.
            return [item]


def _get_item_path(item: InputItem) -> str:
    """Return the path or URL of `item` as this process can open it, or "" if it has none."""
    if not isinstance(item, InputShard):
        return ""
    return str(Path(item.working_directory, item.path)) if item.working_directory else item.path


def _estimate_bytes(item: InputItem) -> int:
    """Return the cost of processing `item`, as an input size."""
    if isinstance(item, Document):
        return _DOCUMENT_OVERHEAD_BYTES + len(item.text)
    if isinstance(item, InputError):
        return 0
    try:
        end_offset = item.end_offset or Path(item.path).stat().st_size
    except OSError:
        return 0
    return _FILE_OVERHEAD_BYTES + end_offset - item.start_offset
