"""A model on any NPU: its plan, the host, other runtimes and conformance suites."""
