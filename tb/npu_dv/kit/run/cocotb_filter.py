"""Chooses tests by cocotb's own variables."""

import glob
import os
import re
from dataclasses import replace

from npu_dv.kit.core.cocotb_variables import asking_for
from npu_dv.kit.core.errors import UsageError
from npu_dv.kit.run.regression import Selection, chosen_jobs


def filtered(selection: Selection) -> Selection:
    """The filter is a regular expression, sought in `block.test`. The others hold whole names."""
    for variable in asking_for("TEST", os.environ):
        text, names = os.environ[variable].strip(), [n.name for n in chosen_jobs(selection)]
        words = text.replace(",", " ").split()
        patterns = [text] if "FILTER" in variable else [rf"(^|\.){re.escape(n)}$" for n in words]
        kept: list[str] = []
        for pattern in patterns:
            try:
                matches = list(filter(re.compile(pattern).search, names))
            except re.error as error:
                raise UsageError(
                    f"{variable} is {text!r}, which is no regular expression ({error}); correct "
                    "it, or use TEST with * as a wildcard"
                ) from error
            if not matches:
                raise UsageError(
                    f"{variable} is {text!r}, which names a test that is not among those chosen; "
                    "`npu-dv regress --list` shows them once it is unset"
                )
            kept += matches
        selection = replace(selection, tests=list(map(glob.escape, kept)))
    return selection
