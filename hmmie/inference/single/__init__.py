"""Extraction of the fields that occur at most once: each gets one value of a document, or none.

`words` and `steps` prepare a batch, `emissions` scores it, `trellis` runs forward-backward on the left-to-right
topology, and `decoding` lists the probable spans. `pooling` merges the spans of equal value, and `selection` picks one.
"""
