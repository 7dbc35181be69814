"""The digest of a module's source and of every module of its package that it imports, directly or not."""

import hashlib
import re
import sys
from functools import cache
from pathlib import Path

#: Matches an import statement at module level. Numba cannot resolve a lazy import, so none affects compiled code.
_IMPORT_PATTERN = re.compile(r"^(?:from ([\w.]+) )?import (\([^)]*\)|.+)", re.MULTILINE)
_NAME_PATTERN = re.compile(r"[\w.]+")


@cache
def compute_source_digest(module_name: str) -> bytes:
    """Return the SHA-256 digest of all source files that can affect the compiled code of module `module_name`.

    Files are read once in a process, so the digest describes the code that was imported, whatever is edited later.
    """
    module_names = [module_name]
    digest = hashlib.sha256()
    for name in module_names:
        file_digest, imported_names = _scan_module(name)
        digest.update(file_digest)
        module_names += [imported_name for imported_name in imported_names if imported_name not in module_names]
    return digest.digest()


@cache
def _scan_module(module_name: str) -> tuple[bytes, list[str]]:
    """Return the digest of the file of `module_name`, and the modules of the same top-level package that it imports."""
    source_path = _find_source_path(module_name)
    source = source_path.read_bytes() if source_path else b""
    package_name = module_name.partition(".")[0]
    candidate_names = []
    for parent_name, name_list in _IMPORT_PATTERN.findall(source.decode()):
        names = _NAME_PATTERN.findall(name_list)
        if not parent_name:
            candidate_names += names
        elif _is_package(parent_name, package_name):
            candidate_names += [parent_name, *(f"{parent_name}.{name}" for name in names)]
        else:
            candidate_names.append(parent_name)
    imported_names = [
        name
        for name in dict.fromkeys(candidate_names)
        if name.partition(".")[0] == package_name and _find_source_path(name)
    ]
    return hashlib.sha256(source).digest(), imported_names


def _is_package(module_name: str, top_level_name: str) -> bool:
    """Return whether `module_name` is `top_level_name` or one of its subpackages."""
    if module_name.partition(".")[0] != top_level_name:
        return False
    source_path = _find_source_path(module_name)
    return source_path is not None and source_path.name == "__init__.py"


@cache
def _find_source_path(module_name: str) -> Path | None:
    """Return the source file of `module_name` without importing it, or None if it has none."""
    top_level_name, *child_names = module_name.split(".")
    top_level_file = getattr(sys.modules.get(top_level_name), "__file__", None)
    if top_level_file is None:
        return None
    if not child_names:
        return Path(top_level_file)
    base_path = Path(top_level_file).parent.joinpath(*child_names)
    return next((path for path in (base_path.with_suffix(".py"), base_path / "__init__.py") if path.is_file()), None)
