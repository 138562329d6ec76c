"""From a failure to its cause: explaining, shrinking and waves."""
