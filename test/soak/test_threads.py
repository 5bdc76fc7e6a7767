"""The tests of threads, under ThreadSanitizer."""

import os
import subprocess

from sanitized import build


def test_no_race():
    programs = build("thread-sanitizer", ["hekla_thread_tests"], "-fsanitize=thread -g1")
    # The driver is not built with the sanitizer, which therefore does not see how its threads are ordered.
    variables = os.environ | {"TSAN_OPTIONS": "ignore_noninstrumented_modules=1"}
    result = subprocess.run(
        [programs / "hekla_thread_tests"], env=variables, capture_output=True, text=True, check=False
    )
    assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr[:20000]
