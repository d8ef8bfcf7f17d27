"""Where a browser finds the live page."""

import hashlib
import ssl

from hacasdm_runtime.config.site import Site
from hacasdm_runtime.updates.client import PLAIN_HOST, access_key


def page_url(site: Site, host: str) -> str:
    """The page at one of the edge's addresses, with the key that only reads."""
    scheme = "http" if host == PLAIN_HOST else "https"
    return f"{scheme}://{host}:{site.link.edge[1]}/?key={access_key(site.keys.secret, 'viewer')}"


def tablet_directions(site: Site) -> str:
    """How to open the page on another device, or why that cannot be done."""
    host = site.link.edge[0]
    if host == PLAIN_HOST:
        return (
            "Only this computer can open the page. For a phone or tablet, set link.edge in site.toml to this "
            "computer's address on the site's network, and start the edge again."
        )
    certificate = ssl.PEM_cert_to_DER_cert(site.keys.edge_certificate.decode())
    return (
        f"On a phone or tablet on the site's network, open {page_url(site, host)}\n"
        "The browser warns of the site's own certificate. Go on if its SHA-256 fingerprint is "
        + hashlib.sha256(certificate).digest().hex(" ").upper()
    )
