"""The extraction pipeline: a source yields batches of documents, an executor extracts them, and sinks write them."""
