"""Builders of mentions for the tests of `hmmie.records`."""

import numpy as np

from hmmie.records.mentions import Mentions
from tests.helpers import parse_markup


def build_mentions(markup, fields, confidences=None, miss_probability=0.0):
    """Return the `Mentions` of the one document that `markup` describes. The default confidence is 0.9."""
    document = parse_markup(markup)
    field_names = [field.name for field in fields]
    return Mentions(
        texts=[document.text],
        offsets=np.array([0, len(document.spans)]),
        field_index=np.array([field_names.index(span.label) for span in document.spans], int),
        start=np.array([span.start for span in document.spans], int),
        end=np.array([span.end for span in document.spans], int),
        confidence=np.array(confidences or [0.9] * len(document.spans)),
        miss_probability=np.full((1, len(fields)), miss_probability),
        token_count=np.zeros(1, int),
        unseen_token_count=np.zeros(1, int),
    )
