"""Parameter estimation, topology search and calibration of an extractor.

`inputs` loads the user's data and `train` runs the stages in order. The two estimation methods, `crf` and
`baum_welch`, share the E-step in `constrained_posteriors`.
"""
