"""Sets the drivers up, and starts a program on one.

A DRM shim stands in for the kernel's driver of a named chip, so that Mesa reports that chip's limits and compiles for
it. Nothing executes."""

import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from scripts.debian import BACKPORTS, Apt
from scripts.environments import ENVIRONMENT, ROOT, ensure_environment
from zoo.store import make_once

FOLDER = ROOT / "build" / "drivers"
LIBRARIES = "usr/lib/x86_64-linux-gnu"
INTEL_SHIM = "libintel_noop_drm_shim.so"

# Mesa builds this shim only with all its Intel tools, which need LLVM.
INTEL_SHIM_ALONE = """
inc_intel = include_directories('.')
subdir('dev')
shared_library(
  'intel_noop_drm_shim',
  ['tools/intel_noop_drm_shim.c', 'common/intel_gem.c', 'common/i915/intel_gem.c', 'common/xe/intel_gem.c'],
  intel_dev_serialize_src,
  include_directories: [inc_include, inc_src, inc_intel, 'common'],
  dependencies: [dep_libdrm, dep_drm_shim, idep_intel_dev, idep_parson],
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--gc-sections',
)
"""


def debian_tree() -> Path:
    def unpack(tree: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Apt.create(Path(folder)).unpack(tree, ["mesa-vulkan-drivers", "mesa-drm-shim"], ["chromium-common"])
        # The environment's loader is the one that finds its validation layer.
        for loader in (tree / LIBRARIES).glob("libvulkan.so*"):
            loader.unlink()

    return make_once(FOLDER / "debian", unpack)


def intel_shim() -> Path:
    def build(library: Path) -> None:
        tools = ensure_environment("shims", Path(__file__).with_name("environment.yml"))
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "mesa")
            Apt.create(Path(folder)).unpack_source(source, "mesa", BACKPORTS)
            (source / "src/intel/meson.build").write_text(INTEL_SHIM_ALONE)
            with (source / "src/meson.build").open("a") as text:
                text.write("subdir('intel')\n")
            options = [f"-D{name}=" for name in ("gallium-drivers", "vulkan-drivers", "platforms")]
            options += ["-Dtools=drm-shim", "-Dopengl=false", "-Dglx=disabled", "-Dzlib=disabled", "-Dbuildtype=plain"]
            # Mesa takes the newest Python on the path, whether that works or not.
            environment = os.environ | {"PATH": f"{tools / 'bin'}:{ENVIRONMENT / 'bin'}:{os.defpath}"}
            made = f"src/intel/{INTEL_SHIM}"
            setup = ["meson", "setup", "built", "--auto-features=disabled", "--wrap-mode=nodownload", *options]
            for command in (setup, ["ninja", "-C", "built", made]):
                result = subprocess.run(command, cwd=source, env=environment, capture_output=True, check=False)
                if result.returncode != 0:
                    raise RuntimeError(f"cannot build Intel's shim:\n{result.stdout.decode()[-3000:]}")
            library.write_bytes((source / "built" / made).read_bytes())

    return make_once(FOLDER / INTEL_SHIM, build)


@dataclass(frozen=True)
class Driver:
    library: str
    """Within Debian's tree."""
    shim: str | None = None
    variables: tuple[tuple[str, str], ...] = ()

    def launcher(self) -> list[str | Path]:
        """The words that go before a program's own. Debian's libraries need its own C library, and so its `ld.so`."""
        tree = debian_tree()
        driver = {"library_path": str(tree / self.library), "api_version": "1.3.0"}
        path = FOLDER / f"{Path(self.library).stem}.json"
        path.write_text(json.dumps({"file_format_version": "1.0.1", "ICD": driver}))
        variables = [f"{name}={value}" for name, value in (*self.variables, ("VK_DRIVER_FILES", path))]
        words: list[str | Path] = ["env", *variables, tree / LIBRARIES / "ld-linux-x86-64.so.2"]
        if self.shim:
            words += ["--preload", intel_shim() if self.shim == INTEL_SHIM else tree / LIBRARIES / self.shim]
        return [*words, "--library-path", tree / LIBRARIES]


def mesa(driver: str, kernel: str, **variables: str) -> Driver:
    return Driver(f"{LIBRARIES}/libvulkan_{driver}.so", f"lib{kernel}_noop_drm_shim.so", tuple(variables.items()))


SWIFTSHADER = Driver("usr/lib/chromium/libvk_swiftshader.so")
