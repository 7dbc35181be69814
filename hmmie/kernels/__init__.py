"""The Viterbi, forward and backward algorithms over a state graph and an emission score for each state and step.

Each kernel processes one sequence and writes to buffers that the caller owns. Compiled code can therefore loop over a
batch, with one graph or with a graph for each sequence, without allocating.

The kernels share these parameters and terms:

- `graph`: the states and the weighted edges. The weights need not be normalized.
- `scores`: a table of emission scores, with a column for each state.
- `score_rows`: integers, shape (step_count,), the row of `scores` for each step. In an HMM these are the symbols.
- A block is the consecutive states that fill one SIMD vector, and `block_start` is the first of them.
- A name that ends in `_offset` counts elements from the start of a flattened array.
- The log partition function is the log of the summed weight of all paths. In an HMM it is the log likelihood.
"""
