"""The subcommands of npu-dv. Each has `add_arguments` and `main`, which gives the exit status."""
