"""Training of the fields that occur at most once.

`examples` turns labels into gold spans over steps, `gradient` and `fitting` estimate the weights of one field,
`selector_fitting` the confidence model, and `trainer` cross-validates both. `search` chooses each field's structure.
"""
