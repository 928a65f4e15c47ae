"""Installs Kubernetes, a container runtime and their tools from conda-forge into a folder."""

import argparse
import asyncio
from pathlib import Path

from rattler import VirtualPackage, install, solve

PROGRAMS = [
    "ca-certificates",
    "cni-plugins",
    "crun",
    "etcd",
    "kubernetes-client 1.34.*",
    "kubernetes-helm",
    "kubernetes-node 1.34.*",
    "kubernetes-server 1.34.*",
    "shellcheck",
    "skopeo",
]


async def install_programs(prefix: Path) -> None:
    """Puts the programs in the `bin` folder of `prefix`."""
    records = await solve(["conda-forge"], PROGRAMS, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path)
    asyncio.run(install_programs(parser.parse_args().prefix))
