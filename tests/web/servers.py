"""What stands around the gateway at a bank: an identity provider, and an ingress with https."""

import json
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from importlib.metadata import version
from operator import attrgetter
from urllib.parse import parse_qsl, urlsplit

import httpx
import oidc_provider_mock
import trustme
from authlib.integrations.flask_oauth2.requests import FlaskOAuth2Request
from flask import request
from werkzeug.serving import make_server

# In place of the mock's own, which loads a stylesheet from elsewhere.
_FORM = '<form method="post"><input name="sub" aria-label="User"><button>Log in</button></form>'


def _adapt_the_mock():
    """Its last release for Python 3.11 uses names that Authlib 1.10's server has dropped."""
    for name in ("redirect_uri", "data"):
        setattr(FlaskOAuth2Request, name, property(attrgetter(f"payload.{name}")))
    signer = oidc_provider_mock._app.OpenIDCode
    signer.get_client_claims = lambda own, _: {"iss": own.get_jwt_config(None)["iss"]}
    signer.resolve_client_private_key = lambda own, _: own.get_jwt_config(None)["key"]


@contextmanager
def _serving(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


class Provider:
    """oidc-provider-mock. While `tokens` are set, they are handed out in place of the right."""

    def __init__(self):
        self.tokens, self.exchanges = None, []
        if version("oidc-provider-mock").startswith("0.3."):
            _adapt_the_mock()
        app = oidc_provider_mock.app(require_nonce=True)
        app.before_request(self._plain_form)
        app.after_request(self._exchanged)
        self.server = make_server("127.0.0.1", 0, app, threaded=True)
        # Another site than 127.0.0.1, so that browsers hold cookies back as they would at a bank.
        self.url = f"http://localhost:{self.server.server_port}"

    def running(self):
        return _serving(self.server)

    def add(self, user, *groups, **claims):
        claims = {"email": f"{user}@bank.example", "groups": list(groups), **claims}
        httpx.put(f"{self.url}/users/{user}", json=claims).raise_for_status()

    def log_in(self, url, user):
        """The query with which the browser comes back."""
        back = httpx.post(url, data={"sub": user}).headers["location"]
        reply = dict(parse_qsl(urlsplit(back).query))
        return {name: reply[name] for name in ("code", "state")}

    def tokens_for(self, url, user):
        """Properly signed tokens, in answer to the request at this address."""
        asked = dict(parse_qsl(urlsplit(url).query))
        form = {
            "grant_type": "authorization_code",
            "code": self.log_in(url, user)["code"],
            "redirect_uri": asked["redirect_uri"],
        }
        reply = httpx.post(f"{self.url}/oauth2/token", data=form, auth=(asked["client_id"], "any"))
        return reply.json()

    def _plain_form(self):
        return _FORM if (request.method, request.path) == ("GET", "/oauth2/authorize") else None

    def _exchanged(self, response):
        if request.path == "/oauth2/token":
            self.exchanges.append(request.form.to_dict())
            if self.tokens:
                response.set_data(json.dumps(self.tokens))
        return response


class Ingress(socketserver.ThreadingTCPServer):
    """Ends TLS, and passes plain http on to the port `behind` it."""

    daemon_threads = True
    behind = None

    def __init__(self):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.url = f"https://127.0.0.1:{self.server_address[1]}"
        self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        trustme.CA().issue_cert("127.0.0.1").configure_cert(self._tls)

    def running(self):
        return _serving(self)

    def finish_request(self, connection, _):
        with (
            suppress(OSError),
            self._tls.wrap_socket(connection, server_side=True) as browser,
            socket.create_connection(("127.0.0.1", self.behind)) as gateway,
        ):
            other = {browser: gateway, gateway: browser}
            while ready := select.select(other, [], [], 60)[0]:
                if not (data := ready[0].recv(1 << 16)):
                    return
                other[ready[0]].sendall(data)
