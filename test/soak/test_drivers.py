"""The operator tests at other sizes of subgroup and on a second driver, and the node tests under minimum limits."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

SECOND_DRIVER = Path(os.environ.get("HEKLA_SECOND_DRIVER", "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json"))


def operator_tests(program, **variables):
    """Returns the line that names the device."""
    shards = 4 * min(os.cpu_count(), 8)

    def run(shard):
        # In Catch2's random order, shards would overlap and leave tests out.
        selection = ["[ops]", "--order", "lex", "--shard-count", str(shards), "--shard-index", str(shard)]
        words = [program.with_name("hekla_tests"), *selection]
        result = subprocess.run(words, env=os.environ | variables, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-2000:]
        return result.stdout

    with ThreadPoolExecutor(shards // 4) as pool:
        [line] = {
            line for text in pool.map(run, range(shards)) for line in text.splitlines() if line.startswith("Testing on")
        }
    print(line)
    return line


def test_node_tests_under_minimum_limits(program):
    output = subprocess.check_output([program.with_name("hekla_tests"), "[minimum]"], text=True)
    assert "under minimum limits" in output


# `./dev test` has the usual size of 8.
@pytest.mark.parametrize("size", [4, 16])
def test_subgroup_size(program, size):
    [manifest] = Path(sys.prefix, "share/vulkan/icd.d").glob("lvp_*.json")
    # Mesa's cache does not tell the widths apart, and code of another width gives wrong results.
    cache = program.parents[1] / f"mesa-cache-{size}"
    line = operator_tests(
        program, LP_NATIVE_VECTOR_WIDTH=str(32 * size), VK_DRIVER_FILES=str(manifest), MESA_SHADER_CACHE_DIR=str(cache)
    )
    assert f"subgroups of {size} " in line


@pytest.mark.skipif(
    not SECOND_DRIVER.exists(), reason="install Debian's mesa-vulkan-drivers, or set HEKLA_SECOND_DRIVER"
)
def test_second_driver(program):
    operator_tests(program, VK_DRIVER_FILES=str(SECOND_DRIVER))
