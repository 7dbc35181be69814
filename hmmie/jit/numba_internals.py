"""Every use of Numba's private API, including the disk cache of compiled code.

pyproject.toml pins Numba to the minor version that this module is tested with.
"""

import hashlib
import logging
import pickle
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import numba
from numba import types
from numba.core import cgutils
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.cpython.unsafe.numbers import trailing_zeros

from hmmie.core.atomic_write import open_atomic
from hmmie.core.errors import OutputError
from hmmie.jit.source_digest import compute_source_digest

__all__ = ["cgutils", "create_dispatcher", "trailing_zeros"]

logger = logging.getLogger(__name__)


def create_dispatcher(function: Callable[..., Any], *, reference_counting: bool, **options: Any) -> Any:
    """Return `numba.njit(**options)(function)` with hmmie's disk cache and without literal specialization."""
    options["_nrt"] = reference_counting
    dispatcher: Any = numba.njit(**options)(function)
    dispatcher._cache = DiskCache(function)
    dispatcher.get_call_template = partial(_resolve_without_literals, dispatcher.get_call_template)
    return dispatcher


def _resolve_without_literals(
    resolve_call: Callable[..., Any], argument_types: Sequence[types.Type], keyword_types: Mapping[str, types.Type]
) -> Any:
    """Call `resolve_call` with literal types widened, or Numba compiles a callee once for each constant argument."""
    widened_keywords = {name: _widen_literal(keyword_type) for name, keyword_type in dict(keyword_types).items()}
    return resolve_call(tuple(map(_widen_literal, argument_types)), widened_keywords)


def _widen_literal(numba_type: types.Type) -> types.Type:
    """Return the general type of an integer or boolean literal type, and any other `numba_type` unchanged."""
    if isinstance(numba_type, types.IntegerLiteral | types.BooleanLiteral):
        return numba_type.literal_type
    return numba_type


class DiskCache(NullCache):
    """The machine code of one function, in one file for each signature and processor.

    Numba's own cache checks only the file that defines a function, so it runs stale code after a callee or an
    imported constant changes. Here an entry starts with a checksum of its content and of every source file that the
    function's module imports. There is no index file, so concurrent processes cannot mix up entries.

    Numba chooses the directory: NUMBA_CACHE_DIR, else `__pycache__`, else the user's cache directory.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._source_digest = compute_source_digest(function.__module__)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the cached compile result for the signature `sig`, or None if it is missing, stale or corrupt."""
        # Numba's `target_context.refresh()` would import the whole compiler, which takes longer than most commands.
        rtsys.initialize(target_context)
        payload = self._read_entry(sig, target_context.codegen()) if self._backend else None
        if payload is None:
            _log_compilation_notice()
            return None
        return self._backend.rebuild(target_context, pickle.loads(payload))

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Store the compile result `cres` for the signature `sig`."""
        if not self._backend:
            _log_unwritable_cache()
            return
        if not self._backend.check_cachable(cres):
            return
        payload = dumps(self._backend.reduce(cres))
        try:
            with open_atomic(self._get_entry_path(sig, cres.codegen)) as stream:
                stream.write(self._compute_checksum(payload) + payload)
        except OutputError:
            _log_unwritable_cache()

    @cached_property
    def _backend(self) -> Any:
        """Numba's serializer and directory locator, or None if no cache directory is writable."""
        try:
            return CompileResultCacheImpl(self._function)
        except RuntimeError:
            return None

    def _read_entry(self, signature: Any, codegen: Any) -> bytes | None:
        """Return the pickled compile result for `signature`, or None unless its checksum matches."""
        try:
            content = self._get_entry_path(signature, codegen).read_bytes()
        except OSError:
            return None
        checksum_size = hashlib.sha256().digest_size
        payload = content[checksum_size:]
        return payload if content[:checksum_size] == self._compute_checksum(payload) else None

    def _compute_checksum(self, payload: bytes) -> bytes:
        """Return the digest that ties `payload` to the current source files."""
        return hashlib.sha256(self._source_digest + payload).digest()

    def _get_entry_path(self, signature: Any, codegen: Any) -> Path:
        """Return the file for `signature` on the processor that `codegen` targets."""
        closure_values = [cell.cell_contents for cell in self._function.__closure__ or ()]
        variant = (self._backend.filename_base, signature, closure_values, codegen.magic_tuple(), numba.__version__)
        variant_digest = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        return Path(self._backend.locator.get_cache_path(), f"{self._function.__name__}.{variant_digest}.nbc")


@cache
def _log_compilation_notice() -> None:
    """Log, once in a process, that compilation has started."""
    logger.info("Compiling hmmie's inner loops for this machine. It takes a minute or two and is done once.")


@cache
def _log_unwritable_cache() -> None:
    """Warn, once in a process, that compiled code cannot be cached."""
    logger.warning("Compiled code cannot be stored for the next run; set NUMBA_CACHE_DIR to a writable directory.")
