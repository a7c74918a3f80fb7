"""What to do about a failed download."""

from __future__ import annotations

import re

from envkit.errors import WorkError

SIGN_IN = "sign in to the network or proxy in a browser, then run the command again"


def network_advice(cause: str, mirror_setting: str) -> str:
    if re.search(r"certificate|UnknownIssuer", cause, re.IGNORECASE):
        return "if your network inspects TLS, set SSL_CERT_FILE to its certificate bundle"
    if re.search(r"\bHTTP 511\b", cause):
        return SIGN_IN
    if re.search(r"\b429\b", cause):
        return "the server asks for fewer requests: wait a while, then run the command again"
    if re.search(r"\b40[137]\b", cause):
        return "check the credentials for the mirror or the proxy"
    if re.search(r"\b404\b|not found|could not find", cause, re.IGNORECASE):
        return f"check the name, or use a mirror that has it ({mirror_setting})"
    return (
        f"check the connection, the proxy (HTTPS_PROXY) and the mirror ({mirror_setting}), "
        "then run the command again: finished downloads are kept"
    )


def login_page(what: str, host: str) -> WorkError:
    return WorkError(
        f"a web page came in place of {what}, so nothing was installed",
        fault="hash",
        cause=f"{host} answered with a page, as a proxy or a network does when it wants a login",
        next=SIGN_IN,
    )
