"""The model file keys of a list of feature sources.

There are two layouts. The explicit layout has the key "sources", which lists each source's name and template names,
and nests the payload of source n under "source{n}". The implicit layout has no such list, and means `WordForms`,
`TokenContext`, up to two `WordClasses` and an optional `Gazetteer`, in that order. It is written whenever it applies,
so those models keep their fingerprints and open in every version.
"""

from collections.abc import Sequence

import msgspec

from hmmie.core.errors import ModelFileError
from hmmie.core.model_file import ModelPayload
from hmmie.features.context_features import TokenContext
from hmmie.features.gazetteers import Gazetteer
from hmmie.features.geometry import Geometry
from hmmie.features.templates import FeatureSource
from hmmie.features.word_classes import WordClasses
from hmmie.features.word_features import WordForms

_SOURCE_TYPES: tuple[type[FeatureSource], ...] = (WordForms, TokenContext, WordClasses, Gazetteer, Geometry)
_SOURCE_TYPE_BY_NAME = {source_type.source_name: source_type for source_type in _SOURCE_TYPES}
_MAX_IMPLICIT_CLASS_SOURCE_COUNT = 2


class _SourceEntry(msgspec.Struct):
    """One element of the "sources" list."""

    source_name: str = msgspec.field(name="name")
    template_names: list[str] = msgspec.field(name="templates")


def serialize_sources(sources: Sequence[FeatureSource]) -> ModelPayload:
    """Return the payload of `sources`, in the implicit layout if that can express them."""
    class_sources = [source for source in sources if isinstance(source, WordClasses)]
    gazetteers = [source for source in sources if isinstance(source, Gazetteer)]
    implicit_sources = [WordForms(), TokenContext(), *class_sources[:_MAX_IMPLICIT_CLASS_SOURCE_COUNT], *gazetteers[:1]]
    if list(sources) != implicit_sources:
        return _serialize_explicit(sources)
    payload = ModelPayload({"classes": len(class_sources)}, {})
    for index, class_source in enumerate(class_sources):
        payload.add_child(f"classes{index}", class_source.to_payload())
    if gazetteers:
        payload.add_child("lists", gazetteers[0].to_payload())
    return payload


def deserialize_sources(payload: ModelPayload) -> tuple[FeatureSource, ...]:
    """Rebuild the sources in `payload`, which may have either layout.

    Raises:
        ModelFileError: If a source or a template is unknown to this version.
        ValueError: If `payload` is inconsistent.
    """
    if "sources" not in payload.settings:
        return _deserialize_implicit(payload)
    entries = msgspec.convert(payload.settings["sources"], list[_SourceEntry])
    return tuple(_deserialize_source(entry, payload.get_child(f"source{index}")) for index, entry in enumerate(entries))


def _list_template_names(source: FeatureSource) -> list[str]:
    """Return the names of the word templates and then the context templates of `source`."""
    return [template.name for template in (*source.word_templates, *source.context_templates)]


def _serialize_explicit(sources: Sequence[FeatureSource]) -> ModelPayload:
    """Return the payload of `sources` in the explicit layout."""
    entries = [_SourceEntry(source.source_name, _list_template_names(source)) for source in sources]
    payload = ModelPayload({"sources": msgspec.to_builtins(entries)}, {})
    for index, source in enumerate(sources):
        payload.add_child(f"source{index}", source.to_payload())
    return payload


def _deserialize_source(entry: _SourceEntry, payload: ModelPayload) -> FeatureSource:
    """Rebuild the source that `entry` names from its `payload`, and check that it has the templates of `entry`."""
    if entry.source_name not in _SOURCE_TYPE_BY_NAME:
        raise ModelFileError(f"uses the feature source {entry.source_name!r}, which this version lacks; upgrade hmmie")
    source = _SOURCE_TYPE_BY_NAME[entry.source_name].from_payload(payload)
    template_names = _list_template_names(source)
    for template_name in entry.template_names:
        if template_name not in template_names:
            raise ModelFileError(
                f"uses the template {template_name!r} of the feature source {entry.source_name!r}, "
                "which this version lacks; upgrade hmmie"
            )
    if entry.template_names != template_names:
        raise ValueError(f"{entry.source_name} lists the templates {entry.template_names}; expected {template_names}")
    return source


def _deserialize_implicit(payload: ModelPayload) -> tuple[FeatureSource, ...]:
    """Rebuild the sources of a payload in the implicit layout."""
    class_source_count = payload.settings["classes"]
    if not 0 <= class_source_count <= _MAX_IMPLICIT_CLASS_SOURCE_COUNT:
        raise ValueError(f"classes is {class_source_count}; expected 0 to {_MAX_IMPLICIT_CLASS_SOURCE_COUNT}")
    sources: list[FeatureSource] = [WordForms(), TokenContext()]
    for index in range(class_source_count):
        sources.append(WordClasses.from_payload(payload.get_child(f"classes{index}")))
    if "lists" in payload.settings:
        sources.append(Gazetteer.from_payload(payload.get_child("lists")))
    return tuple(sources)
