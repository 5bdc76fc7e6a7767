"""`hekla serve` on a free port of loopback."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import openai


@contextmanager
def served(model, *options, api_key="unused"):
    """Gives the official client, and the server's process. Ctrl-C must end that without a complaint."""
    command = [sys.executable, "-m", "hekla", "serve", model, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            announcement = process.stdout.readline()
            assert announcement.startswith("serving "), process.stderr.read()
            # No proxy may come between.
            direct = openai.DefaultHttpxClient(trust_env=False)
            with openai.OpenAI(
                base_url=announcement.split()[-1], api_key=api_key, max_retries=0, http_client=direct
            ) as client:
                yield client, process
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in (errors := process.communicate(timeout=60)[1]), errors
        finally:
            process.kill()
