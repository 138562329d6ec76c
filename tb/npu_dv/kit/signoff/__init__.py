"""The evidence for a review: test plan, coverage, mutants, proofs, size, and their report."""
