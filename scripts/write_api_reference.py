"""Write docs/api.md from the signatures and docstrings of the public API. A test checks that it is current."""

import inspect
import re
from annotationlib import Format
from pathlib import Path

import hmmie
from hmmie.evaluation.metrics import Evaluation
from hmmie.hmm import Decoding, Fit, Sample
from hmmie.normalize import Edit, Normalized
from hmmie.pipeline.summary import Summary
from hmmie.structures import climb

REFERENCE_PATH = Path(__file__).parents[1] / "docs" / "api.md"
PREFACE = """# Python API

`scripts/write_api_reference.py` generates this page from the docstrings. Errors that a user can fix are subclasses of
`hmmie.HmmieError`, and repairs of the input are reported through the `hmmie` logger.
"""
RESULT_TYPES = (Summary, Evaluation, Normalized, Edit, Decoding, Fit, Sample)
#: Methods that other packages of hmmie call, but that are not for users.
INTERNAL_METHOD_PATTERN = re.compile(r"_.*|(to|from)_(payload|json)|begin_.*")
SECTION_PATTERN = re.compile(r"^(Args|Attributes|Returns|Yields|Raises):\n((?:    .*\n?)+)", re.MULTILINE)


def format_section(match):
    """Return a Google-style docstring section as Markdown."""
    heading, body = match.groups()
    if heading in ("Returns", "Yields"):
        return f"{heading}: {' '.join(body.split())}\n"
    entries = (" ".join(entry.split()).split(": ", 1) for entry in re.split(r"\n(?=    \S)", body))
    return f"{heading}:\n\n" + "".join(f"- `{name}`: {description}\n" for name, description in entries)


def format_parameters(function):
    """Return the parameter list of `function` with its defaults, and without annotations or `self`."""
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(parameters)))


def format_entry(heading, definition):
    """Return `heading`, followed by the docstring of `definition` as Markdown."""
    return f"{heading}\n\n{SECTION_PATTERN.sub(format_section, inspect.getdoc(definition) or '').strip()}\n"


def format_definition(name, definition):
    """Yield the sections of a function, or of a class and its public methods."""
    if not inspect.isclass(definition):
        yield format_entry(f"## `{name}{format_parameters(definition)}`", definition)
        return
    constructor = vars(definition).get("__init__")
    has_documented_constructor = "Args:" in f"{definition.__doc__}{constructor and constructor.__doc__}"
    parameters = format_parameters(constructor) if has_documented_constructor else ""
    yield format_entry(f"## `{name}{parameters}`", definition)
    if has_documented_constructor and constructor.__doc__:
        yield format_entry("", constructor).lstrip()
    for member_name in vars(definition):
        member = getattr(definition, member_name, None)
        if not INTERNAL_METHOD_PATTERN.fullmatch(member_name) and (
            inspect.isfunction(member) or inspect.ismethod(member)
        ):
            yield format_entry(f"### `{definition.__name__}.{member_name}{format_parameters(member)}`", member)


def build_api_reference():
    """Return the text of docs/api.md."""
    definitions = {f"hmmie.{name}": getattr(hmmie, name) for name in hmmie.__all__}
    definitions["hmmie.structures.climb"] = climb
    definitions |= {result_type.__name__: result_type for result_type in RESULT_TYPES}
    return "\n".join([PREFACE, *(*format_definition(name, definition) for name, definition in definitions.items())])


if __name__ == "__main__":
    REFERENCE_PATH.write_text(build_api_reference(), "utf-8")
