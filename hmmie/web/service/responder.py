"""`Responder`, which turns documents into the JSON objects of `hmmie extract -o FILE.jsonl`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from werkzeug.exceptions import HTTPException

from hmmie.core.documents import Document
from hmmie.extractor import Extractor
from hmmie.formats.options import ReadOptions
from hmmie.pipeline.executors import ThreadExecutor
from hmmie.pipeline.runner import iter_extraction
from hmmie.pipeline.sinks.encoders import encode_record_lines
from hmmie.pipeline.sinks.streams import StreamSink
from hmmie.pipeline.sources import InputSource
from hmmie.pipeline.summary import Summary
from hmmie.web.service.requests import parse_json_body

_WARM_UP_TEXTS = ("Dear Ms Müller, we paid £1,200.50 for 3 items on 14 March 2027 at 7:30 pm.\nThanks", "")


class Responder:
    """Builds response bodies. It is thread-safe.

    Attributes:
        extractor: The model.
    """

    def __init__(self, extractor: Extractor) -> None:
        """Load the compiled code and the tables of `extractor`, so that no request waits for them."""
        self.extractor = extractor
        self._response_by_body: dict[bytes, bytes] = {}
        for text in _WARM_UP_TEXTS:
            self.encode_documents([Document(1, text)])
            for field in extractor.fields:
                field.parse(text)

    def respond_to_json(self, body: bytes) -> bytes:
        """Return an object for the "text" of the request `body`, or an array for its "texts".

        Raises:
            HTTPException: If `body` is invalid.
        """
        if response := self.get_precomputed_response(body):
            return response
        parsed = parse_json_body(body)
        return self._extract_lines([parsed])[0] if isinstance(parsed, Document) else self.encode_documents(parsed)

    def get_precomputed_response(self, body: bytes) -> bytes | None:
        """Return the response to the request `body` if `precompute_responses` has it, and otherwise None."""
        return self._response_by_body.get(body)

    def encode_documents(self, documents: list[Document]) -> bytes:
        """Return a JSON array with the object of each of `documents`."""
        return b"[%b]" % b",".join(self._extract_lines(documents))

    @contextmanager
    def precompute_responses(self, bodies: Iterable[bytes]) -> Iterator[None]:
        """Extract the single texts among the request `bodies` in one batch, for `respond_to_json` within the block.

        Most of the cost of a short text is per batch, and no result depends on its batch. Only one thread may call it.
        """
        document_by_body = {}
        for body in bodies:
            with suppress(HTTPException):
                if isinstance(parsed := parse_json_body(body), Document):
                    document_by_body[body] = parsed
        # After a failure each request is extracted separately, so that only the one that caused it fails.
        with suppress(Exception):
            lines = self._extract_lines(list(document_by_body.values()))
            self._response_by_body = dict(zip(document_by_body, lines, strict=True))
        try:
            yield
        finally:
            self._response_by_body = {}

    def _extract_lines(self, documents: list[Document]) -> list[bytes]:
        """Return the JSON object of each of `documents`."""
        chunks: list[bytes] = []
        source = InputSource(documents, ReadOptions(labels=False))
        sink = StreamSink(encode_record_lines, chunks.append)
        for _ in iter_extraction(source, self.extractor, [sink], ThreadExecutor(1), Summary()):
            pass
        return b"".join(chunks).split(b"\n")[:-1]
