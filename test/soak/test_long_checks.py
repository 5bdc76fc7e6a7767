"""The slower forms of what `.ci/run` checks."""

import subprocess

from scripts.tidy import ROOT


def test_long_cpp_cases(program):
    subprocess.run([program.with_name("hekla_tests"), "[long]"], check=True)


def test_each_source_passes_lint_alone():
    subprocess.run([ROOT / "dev", "lint", ROOT], check=True)
