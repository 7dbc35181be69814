"""Zip archives, such as doccano's exports. Each member is read as a separate file."""

import io
import logging
import re
import zipfile
from collections.abc import Callable
from typing import Any

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.formats.discovery import is_ignored_name
from hmmie.formats.input_file import ArchiveMember, InputFile, ReadResults
from hmmie.formats.limits import MAX_ARCHIVE_BYTES, MAX_IN_MEMORY_BYTES, MEGABYTE
from hmmie.formats.parsers.zip_container import ZIP_ERRORS, open_zip
from hmmie.formats.registry import JSON_FORMATS, get_format_by_suffix

logger = logging.getLogger(__name__)

#: Matches the start of a record that doccano exports.
_DOCCANO_RECORD_PATTERN = re.compile(rb'\[?\s*\{\s*"id"\s*:.*?"(?:label|labels|entities)"\s*:\s*\[\s*[\[\]{]')


def read_archive(file: InputFile, read_member: Callable[[InputFile], ReadResults]) -> ReadResults:
    """Yield the results of `read_member` for each member of `file`, in the order of their names."""
    archive = _open_archive(file)
    names = [
        name
        for name in sorted(archive.namelist())
        if not name.endswith("/") and not any(map(is_ignored_name, name.split("/")))
    ]
    results = (result for name in names for result in _read_member(ArchiveMember(archive, name), file, read_member))
    is_doccano_export = len(names) > 1 and all(_has_doccano_records(archive, name) for name in names)
    return _merge_annotator_copies(results) if is_doccano_export else results


def _read_member(
    member: ArchiveMember, file: InputFile, read_member: Callable[[InputFile], ReadResults]
) -> ReadResults:
    """Yield the results of `read_member` for `member` of `file`. No `InputError` is raised."""
    try:
        member_stream: Any = member.archive.open(member.name)
        with io.BufferedReader(member_stream, MEGABYTE) as stream:
            member_file = InputFile(f"{file.name}#{member.name}", stream, file.options, member=member)
            with member_file.report_undecodable_lines():
                yield from read_member(member_file)
    except InputError as error:
        yield error
    except ZIP_ERRORS:
        yield file.make_error(f"the member {member.name} is corrupt or encrypted; extract it with another program")


def _has_doccano_records(archive: zipfile.ZipFile, name: str) -> bool:
    """Return whether the member `name` is JSON that is empty or starts with a record of doccano."""
    if get_format_by_suffix(name.lower().rpartition(".")[2]) not in JSON_FORMATS:
        return False
    try:
        with archive.open(name) as stream:
            head = stream.read(MEGABYTE)
    except ZIP_ERRORS:
        return False
    return not head.strip() or bool(_DOCCANO_RECORD_PATTERN.match(head))


def _merge_annotator_copies(results: ReadResults) -> ReadResults:
    """Yield one document for each id and text: the first with the most spans.

    doccano exports a file for each member of a project, which has every text whether or not that member labelled it.
    """
    documents: dict[tuple[str | int, str], Document] = {}
    for result in results:
        if isinstance(result, InputError):
            yield result
            continue
        key = (result.id, result.text)
        previous = documents.setdefault(key, result)
        if len(result.spans) > len(previous.spans):
            documents[key] = result
        if previous.spans and result.spans and previous.spans != result.spans:
            logger.warning(
                "%s: the labels differ from those in %s; kept those in %s",
                result.location,
                previous.source,
                documents[key].source,
            )
    yield from documents.values()


def _open_archive(file: InputFile) -> zipfile.ZipFile:
    """Open `file` as a zip archive, and check the limits on nesting and size."""
    if file.member:
        raise file.make_error("is a nested archive, beyond the limit of one level; extract it")
    stream = file.stream if file.stream.seekable() else io.BytesIO(file.read_bytes(MAX_IN_MEMORY_BYTES))
    try:
        return open_zip(stream, file, MAX_ARCHIVE_BYTES)
    except ZIP_ERRORS as error:
        raise file.make_error("is corrupt or not a zip archive; copy or compress it again") from error
