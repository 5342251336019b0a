import ssl
from datetime import date

import polars as pl
import pytest
import trustme


@pytest.fixture
def rows():
    return pl.DataFrame(
        {
            "id": ["a", "b", "c"],
            "text": ["FRESHWICK #12", "Bäckerei Lindenhof", "PRIVATE CLINIC"],
            "amount": [-12.5, None, 3.0],
            "date": [date(2025, 3, 1), None, date(2025, 12, 31)],
            "original": [{"MCC": code, "Holder": "private"} for code in ("5411", " ", None)],
        }
    )


class Authority:
    def __init__(self):
        self._ca = trustme.CA()
        self.pem = self._ca.cert_pem.bytes().decode()
        self.server = self._ca.issue_cert("127.0.0.1")
        client = self._ca.issue_cert("askless.test")
        self.client = {
            "client_certificate": client.cert_chain_pems[0].bytes().decode(),
            "client_key": client.private_key_pem.bytes().decode(),
        }

    def mutual_tls(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.verify_mode = ssl.CERT_REQUIRED
        self.server.configure_cert(context)
        self._ca.configure_trust(context)
        return context


@pytest.fixture(scope="session")
def bank():
    return Authority()


@pytest.fixture(scope="session")
def stranger():
    return Authority()
