"""For each operator, on any ports: stimulus, shrinking and the usual suspects."""
