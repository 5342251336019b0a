"""Generate the gRPC stubs from proto/. With --check, fail if the committed ones are stale."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STUBS = Path("askless/v1")


def generate(out: Path) -> None:
    contracts = sorted((ROOT / "proto" / STUBS).glob("*.proto"))
    services = [path for path in contracts if "\nservice " in path.read_text()]
    plugins = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for options, files in [
        ([f"--python_out={out}", f"--mypy_out=quiet:{out}"], contracts),
        ([f"--grpc_python_out={out}", f"--mypy_grpc_out=quiet:{out}"], services),
    ]:
        command = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto'}", *options]
        subprocess.run([*command, *files], check=True, env=os.environ | {"PATH": plugins})
    (out / STUBS / "__init__.py").write_text('"""Generated from proto/ by `make stubs`."""\n')


def contents(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*.py*")}


def main() -> None:
    committed = ROOT / "src" / STUBS
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch))
        fresh = Path(scratch) / STUBS
        if contents(fresh) == contents(committed):
            return
        if "--check" in sys.argv:
            sys.exit("The gRPC stubs are stale: run `make stubs`.")
        for name in contents(committed).keys() - contents(fresh).keys():
            (committed / name).unlink()
        shutil.copytree(fresh, committed, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
