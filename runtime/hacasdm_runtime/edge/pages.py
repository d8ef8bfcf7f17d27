"""The edge's HTML pages, put together from the files in `page/`."""

import base64
import functools
import hashlib
from importlib import resources


@functools.cache
def build_page(name: str, *scripts: str) -> tuple[str, dict[str, str]]:
    """One document, so that one request with the key loads it, and headers that let nothing else run in it."""
    folder = resources.files(__package__) / "page"
    page, style, *parts = ((folder / file).read_text("utf-8") for file in (name, "page.css", *scripts))
    script = "\n".join(parts)
    style_hash, script_hash = (
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in (style, script)
    )
    policy = (
        f"default-src 'none'; connect-src 'self'; form-action 'self'; img-src data:; frame-ancestors 'none'; "
        f"style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'"
    )
    headers = {
        "Content-Type": "text/html; charset=utf-8",
        "Content-Security-Policy": policy,
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-store",
    }
    return page.replace("/* style */", style).replace("/* script */", script), headers
