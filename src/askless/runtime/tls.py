"""TLS for a rule system or a webhook, from certificates given as PEM text."""

import ssl
from pathlib import Path
from tempfile import TemporaryDirectory

from askless.errors import InvalidInputError


def make_tls_context(
    ca: str | None, certificate: str | None = None, key: str | None = None
) -> ssl.SSLContext:
    """Trusts `ca` alone if there is one, and otherwise the machine's authorities."""
    try:
        # Bundles carry comments, and `ssl` refuses any that are not ASCII.
        context = ssl.create_default_context(cadata=ca and ca.encode("ascii", "replace").decode())
    except ssl.SSLError:
        raise InvalidInputError("The ca_certificate is not a certificate in PEM form.") from None
    if certificate is not None:
        # `ssl` reads keys from files only. The folder is private to this user.
        with TemporaryDirectory() as folder:
            path = Path(folder) / "client.pem"
            path.write_text(f"{certificate}\n{key}\n", encoding="utf-8")
            try:
                context.load_cert_chain(path, password="")  # Never ask on the terminal.
            except ssl.SSLError:
                raise InvalidInputError(
                    "The client_certificate and client_key must be a matching pair in PEM form, "
                    "the key without a password."
                ) from None
    return context
