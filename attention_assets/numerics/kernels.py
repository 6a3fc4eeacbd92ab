"""Compiling a function with numba, and keeping the result on disk for later runs.

numba trusts its cache: a cut-off file raises on every run, and a garbled one is run as machine code. So each file here
ends in a checksum, and one that fails it is compiled again.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from filelock import FileLock
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit` with these options, cached, and free of the GIL."""

    def decorate(function: Callable[..., Any]) -> Any:
        compiled: Any = njit(nogil=True, **options)(function)
        # With NUMBA_DISABLE_JIT it is the plain function.
        if compiled is not function:
            compiled._cache = cache = _CheckedCache(function)
            compiled.compile = cache.one_at_a_time()(compiled.compile)
        return compiled

    return decorate


class _CheckedCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        name = self._impl.filename_base
        self._cache_file = _CheckedFiles(self.cache_path, name, self._impl.locator.get_source_stamp())
        self._lock_path = Path(self.cache_path, f"{name}.lock")

    @contextmanager
    def one_at_a_time(self) -> Iterator[None]:
        """Of several processes that need the kernel, one compiles it and the others load that."""
        # numba's lock comes first, since a kernel that calls this one is compiled under it.
        with global_compiler_lock, ExitStack() as stack:
            # Without the file lock, as on a file system that has none, the work is only done twice.
            with suppress(OSError, NotImplementedError):
                stack.enter_context(FileLock(self._lock_path, is_singleton=True))
            yield


class _CheckedFiles(IndexDataCacheFile):
    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[IO[bytes]]:
        with super()._open_for_write(filepath) as file:
            yield file
            file.flush()
            # The files are pickles, whose reader stops before this.
            file.write(_checksum(Path(file.name).read_bytes()))

    def _load_index(self) -> dict[Any, str]:
        return super()._load_index() if _is_whole(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_whole(self._data_path(name)) else None


def _is_whole(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    # The checksum of nothing is 0, so zeroes alone would pass.
    return len(content) > 4 and content[-4:] == _checksum(content[:-4])


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _prefetch(_: Any, array: Any, position: Any) -> Any:
    """In a kernel, `prefetch(array, position)` starts to load that element. A position past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(
            builder.gep(data, [context.cast(builder, arguments[1], position, types.intp)]), cgutils.voidptr_t
        )
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        # For reading, into every cache level, as data.
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"),
            [address, flag(0), flag(3), flag(1)],
        )

    return types.void(array, position), generate


prefetch: Any = intrinsic(_prefetch)
