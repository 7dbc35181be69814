"""The colors that diagrams, reports and the review page share."""

import colorsys

TEXT_COLOR = "#1f2933"
MUTED_COLOR = "#66717d"
_FIRST_HUE_DEGREES = 210
#: Steps of the golden angle keep consecutive hues distinct for any number of categories.
_GOLDEN_ANGLE_DEGREES = 137.5
_SATURATION = 0.65


def compute_hue(category_index: int) -> int:
    """Return the hue in degrees of the field or state at `category_index`."""
    return round(_FIRST_HUE_DEGREES + _GOLDEN_ANGLE_DEGREES * category_index) % 360


def compute_fill_color(category_index: int, lightness: float) -> str:
    """Return the `#rrggbb` color with the hue of `category_index` and the HLS `lightness`, which is in [0, 1]."""
    channels = colorsys.hls_to_rgb(compute_hue(category_index) / 360, lightness, _SATURATION)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)
