"""The decorators that compile hmmie's functions: without the GIL, with IEEE infinities, and cached on disk."""

from collections.abc import Callable
from functools import partial
from typing import Any, overload

import numba

from hmmie.jit.numba_internals import create_dispatcher

type CompiledFunction = Callable[..., Any]

#: Every fast-math flag except "nnan" and "ninf", since minus infinity is the log probability of an impossible event.
_FASTMATH_FLAGS = {"nsz", "arcp", "contract", "afn", "reassoc"}


@overload
def jit_compile(function: Callable[..., Any], /) -> CompiledFunction: ...
@overload
def jit_compile(
    *, inline: bool = ..., allocates: bool = ..., fastmath: bool = ..., python_callable: bool = ...
) -> Callable[[Callable[..., Any]], CompiledFunction]: ...
def jit_compile(
    function: Callable[..., Any] | None = None,
    /,
    *,
    inline: bool = False,
    allocates: bool = True,
    fastmath: bool = True,
    python_callable: bool = True,
) -> Any:
    """Compile `function` with Numba on its first call.

    Args:
        function: The function, or None to return a decorator with the given options.
        inline: Whether LLVM must inline the function into its callers.
        allocates: False if the function creates and returns no array. It then has no reference counting, so it
            compiles faster and is cheaper to call.
        fastmath: False to keep the floating-point operations exactly as written.
        python_callable: False to omit the wrapper that Python callers need, which saves compile time.
    """
    if function is None:
        return partial(
            jit_compile, inline=inline, allocates=allocates, fastmath=fastmath, python_callable=python_callable
        )
    return create_dispatcher(
        function,
        reference_counting=allocates,
        nogil=True,
        error_model="numpy",
        fastmath=_FASTMATH_FLAGS if fastmath else False,
        forceinline=inline,
        no_cfunc_wrapper=True,
        no_cpython_wrapper=not python_callable,
    )


def jit_inline(function: Callable[..., Any]) -> CompiledFunction:
    """Compile `function` for compiled callers only: inlined, without allocation and without fast-math."""
    return jit_compile(inline=True, allocates=False, fastmath=False, python_callable=False)(function)


def cache_signature(dispatcher: Any) -> CompiledFunction:
    """Wrap `dispatcher` so that argument types are resolved on the first call only.

    Typing nested tuples takes longer than processing a short sequence. Every call must come from Python and pass
    the same types, with contiguous arrays.
    """
    entry_point: CompiledFunction | None = None

    def call_entry_point(*arguments: object) -> Any:
        nonlocal entry_point
        if entry_point is None:
            entry_point = dispatcher.compile(tuple(map(numba.typeof, arguments)))
        return entry_point(*arguments)

    return call_entry_point
