import functools

import pytest

import hekla
from zoo.seeded_decoder import Architecture, write_decoder


@pytest.fixture(scope="session")
def decoder(tmp_path_factory):
    """Gives the folder of a tiny decoder, with these changes to a 4-bit Llama."""
    return functools.cache(lambda **changes: write_decoder(Architecture(**changes), tmp_path_factory.mktemp("decoder")))


@pytest.fixture(scope="session")
def device():
    return functools.cache(lambda limits="device": hekla.Device(limits=limits))
