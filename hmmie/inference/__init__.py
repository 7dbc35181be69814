"""Decoding and calibration with a trained model.

A batch passes through `scoring` (features to emission scores), `tagger` (scores to span posteriors), `candidates`
(calibration features) and `calibration` (confidences and overlap resolution), all in one compiled call.
"""
