"""The manual's reference and links, against what the project has."""

import re

import pytest

import npu_dv
import npu_models
from support import ROOT


@pytest.mark.parametrize("package", [npu_dv, npu_models], ids=lambda each: each.__name__)
def test_every_public_name_is_in_the_reference_with_a_docstring(package):
    page = (ROOT / f"docs/reference/{package.__name__}.md").read_text()
    assert sorted(re.findall(r"::: \w+\.(\w+)", page)) == sorted(package.__all__)
    for name in package.__all__:
        told = getattr(package, name).__doc__
        assert told and not told.startswith(f"{name}("), name  # as a dataclass gives itself


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)#\s]+)[^)\s]*\)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
