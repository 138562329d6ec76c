"""The bench of npu_top."""
