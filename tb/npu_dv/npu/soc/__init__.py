"""The bench and the driver of npu_soc."""
