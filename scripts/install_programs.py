"""Installs a Kubernetes control plane and its tools from conda-forge into a folder."""

import argparse
import asyncio
from pathlib import Path

from rattler import VirtualPackage, install, solve

PROGRAMS = [
    "etcd",
    "kubernetes-client 1.34.*",
    "kubernetes-helm",
    "kubernetes-server 1.34.*",
    "shellcheck",
]


async def install_programs(prefix: Path) -> None:
    """Puts the programs in the `bin` folder of `prefix`."""
    records = await solve(["conda-forge"], PROGRAMS, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    asyncio.run(install_programs(parser.parse_args().prefix))
