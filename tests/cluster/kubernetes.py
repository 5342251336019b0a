"""A real kube-apiserver and its etcd on loopback. It has no nodes, so nothing is ever run."""

import subprocess
from contextlib import contextmanager

import httpx
import trustme

from harness.servers import LOOPBACK, Server, free_port, program


class Etcd(Server):
    def command(self):
        self.url = f"http://{LOOPBACK}:{self.port}"
        peers = f"http://{LOOPBACK}:{free_port()}"
        return [
            program("etcd"),
            *(f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"),
            *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
            f"--initial-cluster=default={peers}",
        ]

    def ping(self):
        httpx.get(f"{self.url}/health", verify=False).raise_for_status()


class ApiServer(Server):
    def __init__(self, etcd):
        super().__init__()
        self.etcd, self.url = etcd, f"https://{LOOPBACK}:{self.port}"

    def set_up(self):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.folder / "ca")
        issued = authority.issue_cert(LOOPBACK)
        issued.private_key_and_cert_chain_pem.write_to_path(self.folder / "pem")
        issued.private_key_pem.write_to_path(self.folder / "key")
        (self.folder / "tokens").write_text(f"{self.password},test,1,system:masters\n")

    def command(self):
        return [
            program("kube-apiserver"),
            *(f"--bind-address={LOOPBACK}", f"--advertise-address={LOOPBACK}"),
            *(f"--secure-port={self.port}", f"--etcd-servers={self.etcd.url}"),
            *("--tls-cert-file=pem", "--tls-private-key-file=pem", "--token-auth-file=tokens"),
            *("--service-account-key-file=key", "--service-account-signing-key-file=key"),
            *(f"--service-account-issuer={self.url}", "--endpoint-reconciler-type=none"),
            "--service-cluster-ip-range=10.0.0.0/24",
        ]

    def ping(self):
        headers = {"Authorization": f"Bearer {self.password}"}
        httpx.get(f"{self.url}/readyz", headers=headers, verify=False).raise_for_status()

    def kubectl(self, *arguments, input=None):
        reach = [f"--server={self.url}", f"--token={self.password}", "--certificate-authority=ca"]
        return subprocess.run(
            [program("kubectl"), *reach, *arguments],
            input=input,
            cwd=self.folder,
            env={"HOME": str(self.folder)},  # Not the user's own clusters.
            capture_output=True,
            text=True,
            timeout=120,
        )


@contextmanager
def api_server():
    with Etcd() as etcd, ApiServer(etcd) as server:
        yield server
