"""For mkdocs. Pages link to the examples from docs/, and the built manual lies a folder deeper."""

from typing import Any


def on_page_content(html: str, **_: Any) -> str:
    return html.replace('href="../examples/', 'href="../../examples/')
