"""Creates a conda environment with py-rattler, for machines that have no conda client."""

import argparse
import asyncio
from pathlib import Path

import rattler
import yaml


async def create(specification: str, prefix: Path) -> None:
    environment = yaml.safe_load(specification)
    channels = [channel for channel in environment["channels"] if channel != "nodefaults"]
    records = await rattler.solve(
        channels, environment["dependencies"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specification", type=Path)
    parser.add_argument("prefix", type=Path)
    arguments = parser.parse_args()
    asyncio.run(create(arguments.specification.read_text(), arguments.prefix))


if __name__ == "__main__":
    main()
