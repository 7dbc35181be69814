"""Export of a model as a diagram, a report or a topology file."""

from pathlib import Path

from hmmie.core.atomic_write import open_atomic
from hmmie.core.errors import InputError
from hmmie.core.output_guard import check_output_path
from hmmie.core.paths import FilePath
from hmmie.extractor import Extractor
from hmmie.report.diagrams import draw_model
from hmmie.report.loading import Model
lazy from hmmie.report.html_report import render_report


def show(model: Model, path: FilePath, word: str | None = None) -> None:
    """Write a diagram of `model` or, for an extractor, its report or topology.

    Args:
        model: An `Extractor`, `Topology`, `HMM` or `Normalizer`.
        path: The output file. Its suffix selects the format: `.svg` for the diagram, `.html` for the report and
            `.toml` for the topology.
        word: The word whose channel model is drawn, if `model` is a normalizer or an extractor that has one.

    Raises:
        InputError: If the suffix of `path` or the value of `word` does not apply to `model`.
        OutputError: If `path` cannot be written, or is an existing file other than an output of this type.
    """
    check_output_path(path)
    suffix = Path(path).suffix.lower()
    if suffix == ".svg":
        content = draw_model(model, word)
    elif suffix in (".html", ".htm") and isinstance(model, Extractor):
        content = render_report(model)
    elif suffix == ".toml" and isinstance(model, Extractor):
        content = model.topology.to_toml()
    else:
        raise InputError(
            f"{path}: the suffix {suffix!r} is not supported for this model; "
            "use .svg or, for an extractor, .html or .toml"
        )
    with open_atomic(path) as stream:
        stream.write(content.encode(errors="replace"))
