"""A stand-in for Hugging Face on loopback, which has one folder under every model's name."""

from hashlib import sha1
from urllib.parse import urlsplit

from harness.rule_server import RuleServer


class ModelHub(RuleServer):
    def __init__(self, folder):
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.commit = "c0ffee00" * 5
        super().__init__()

    def _respond(self, request):
        if request.mode != "ok":
            return super()._respond(request)
        path = urlsplit(request.path).path
        if "/tree/" in path:
            return 200, {}, [self._entry(name) for name in self.files]
        if path.startswith("/api/"):
            return 200, {}, {"id": "model", "sha": self.commit}
        name = path.rpartition("/")[2]
        entry = self._entry(name)
        facts = {
            "X-Repo-Commit": self.commit,
            "ETag": entry["oid"],
            "Content-Length": entry["size"],
        }
        return 200, facts, self.files[name]

    def _entry(self, name):
        content = self.files[name]
        return {
            "type": "file",
            "path": name,
            "size": len(content),
            "oid": sha1(content).hexdigest(),
        }
