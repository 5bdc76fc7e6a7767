"""The operator tests and the self-test on other drivers and sizes of subgroup; plans compiled for other GPUs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from scripts.drivers.shims import ROOT, SWIFTSHADER
from scripts.drivers.targets import TARGETS

SECOND_DRIVER = Path(os.environ.get("HEKLA_SECOND_DRIVER", "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json"))


def operator_tests(program, launcher=(), **variables):
    """Returns the line that names the device."""
    shards = 4 * min(os.cpu_count(), 8)

    def run(shard):
        # In Catch2's random order, shards would overlap and leave tests out.
        selection = ["[ops]", "--order", "lex", "--shard-count", str(shards), "--shard-index", str(shard)]
        words = [*launcher, program.with_name("hekla_tests"), *selection]
        result = subprocess.run(
            words, env=os.environ | variables, capture_output=True, text=True, check=False, timeout=3600
        )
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


def test_swiftshader(program):
    assert "SwiftShader" in operator_tests(program, SWIFTSHADER.launcher())


def test_the_whole_range_of_functions_on_swiftshader():
    tests = ROOT / "test/ops/test_functions.py"
    subprocess.run([*SWIFTSHADER.launcher(), sys.executable, "-m", "pytest", "-q", tests], check=True)


@pytest.mark.parametrize("driver", ["default", "swiftshader"])
def test_selftest(program, tmp_path, driver):
    launcher = SWIFTSHADER.launcher() if driver == "swiftshader" else []
    # What fails would stay barred in the cache.
    environment = os.environ | {"HEKLA_CACHE_DIR": str(tmp_path)}
    subprocess.run([*launcher, program, "selftest"], cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize("device", TARGETS)
def test_compiled_plans(device):
    subprocess.run([ROOT / "dev", "drivers", "--devices", device], check=True)
