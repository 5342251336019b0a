"""What concerns the whole system: projects and keys."""

from typing import Self
from urllib.parse import quote

from askless.api.access import IssuedKey, Key, Keys, Link, NewKey, NewLink, Rotation
from askless.api.projects import CreatedProject, NewProject, Project, Projects
from askless.client.project import ProjectClient
from askless.client.transport import Transport
from askless.runtime.connection import Connection


class Client:
    def __init__(self, url: str, key: str) -> None:
        self._transport = Transport(Connection(url, key))
        self._call = self._transport.call

    @classmethod
    def from_environment(cls) -> Self:
        found = Connection.from_environment()
        return cls(found.url, found.key)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._transport.http.close()

    def project(self, name: str) -> ProjectClient:
        return ProjectClient(self._transport, name)

    def projects(self) -> list[Project]:
        return self._call(Projects, "GET", "/v1/projects").projects

    def create_project(self, project: NewProject) -> CreatedProject:
        return self._call(CreatedProject, "POST", "/v1/projects", project)

    def own_key(self) -> Key:
        return self._call(Key, "GET", "/v1/me")

    def list_keys(self) -> list[Key]:
        return self._call(Keys, "GET", "/v1/keys").keys

    def create_key(self, key: NewKey) -> IssuedKey:
        return self._call(IssuedKey, "POST", "/v1/keys", key)

    def rotate_key(self, key_id: str, grace_seconds: int = 0) -> IssuedKey:
        rotation = Rotation(grace_seconds=grace_seconds)
        return self._call(IssuedKey, "POST", f"{_key_path(key_id)}/rotate", rotation)

    def revoke_key(self, key_id: str) -> None:
        self._transport.send("DELETE", _key_path(key_id))

    def sign_in_link(self, key_id: str, *, end_sessions: bool = False) -> Link:
        """The key's earlier links stop working."""
        link = NewLink(end_sessions=end_sessions)
        return self._call(Link, "POST", f"{_key_path(key_id)}/links", link)


def _key_path(key_id: str) -> str:
    return f"/v1/keys/{quote(key_id, safe='')}"
