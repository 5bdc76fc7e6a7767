"""The arguments of `hekla chat` and `hekla serve`, which are the package's and not the program's."""

import argparse
import functools
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from hekla._errors import Error, needing_text_extra
from hekla._generator import GenerationOptions
from hekla._progress import ProgressLine

if TYPE_CHECKING:
    from hekla._language_model import LanguageModel

INTERRUPTED = 130


def at_least(least: int, text: str) -> int:
    if not text.isdecimal() or not least <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from {least} to {2**31 - 1}")
    return int(text)


def parse(words: list[str]) -> argparse.Namespace:
    positive = functools.partial(at_least, 1)
    shared = argparse.ArgumentParser(add_help=False)
    add = shared.add_argument
    add("model", metavar="MODEL", help="a GGUF file, a model's folder, or a name on the Hugging Face hub")
    add("--device", help="one of `hekla devices` [the best]")
    add("--precision", choices=["fp32", "fp16"], default="fp16", help="how to store floats [fp16]")
    add("--context", type=positive, metavar="N", help="the most tokens of a conversation [the model's]")
    parser = argparse.ArgumentParser("hekla")
    commands = parser.add_subparsers(dest="command", required=True)

    add = commands.add_parser("chat", parents=[shared], description="Talk to a language model").add_argument
    add("--system", metavar="TEXT", help="the system message [the template's]")
    add("--max-tokens", type=positive, metavar="N", help="the most tokens of an answer")
    add("--temperature", type=float, default=0.6, metavar="T", help="0 takes the likeliest token [0.6]")
    add("--top-p", type=float, default=0.9, metavar="P", help="draw from the likeliest that add up to P [0.9]")
    add("--seed", type=int, metavar="S", help="repeats the draws")

    add = commands.add_parser("serve", parents=[shared], description="Serve OpenAI's protocol").add_argument
    add("--host", default="127.0.0.1", help="the address to listen on [127.0.0.1]")
    add("--port", type=int, default=8080, help="0 takes a free one [8080]")
    add("--api-key", default=os.environ.get("HEKLA_API_KEY"), metavar="KEY", help="asked of clients [$HEKLA_API_KEY]")
    add("--name", help="what clients call the model [its name on the hub, or its file's or folder's]")
    add("--batch", type=positive, default=16, metavar="N", help="the requests that run together [16]")
    add("--queue", type=functools.partial(at_least, 0), default=64, metavar="N", help="those that may wait [64]")
    return parser.parse_args(words)


def load(arguments: argparse.Namespace, batch: int, progress: ProgressLine) -> "LanguageModel":
    from hekla._language_model import LanguageModel

    model = LanguageModel(
        arguments.model,
        device=arguments.device,
        precision=arguments.precision,
        context_length=arguments.context,
        batch_sequences=batch,
        progress=progress,
    )
    device = model.generator.device.info
    print(f"running on {device.name}{', which is the CPU, not a GPU' * (device.kind == 'cpu')}", file=sys.stderr)
    return model


def run_chat(arguments: argparse.Namespace) -> int:
    with needing_text_extra():
        from hekla._chat import chat
    options = GenerationOptions(
        max_tokens=arguments.max_tokens, temperature=arguments.temperature, top_p=arguments.top_p, seed=arguments.seed
    )
    progress = ProgressLine()
    model = load(arguments, 1, progress)
    # It ends with the reader of its answers. During a download, a broken connection must stay an error.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return chat(model, arguments.system, options, progress)


def run_server(arguments: argparse.Namespace) -> int:
    with needing_text_extra():
        from hekla._server import bind, serve
    if arguments.api_key == "":
        raise Error("the API key is empty")
    path = Path(os.path.normpath(Path(arguments.model).absolute()))
    name = arguments.name or (path.name.removesuffix(".gguf") if path.exists() else arguments.model)
    # First, so that a port that is taken costs no loading.
    with bind(arguments.host, arguments.port) as listener:
        progress = ProgressLine()
        model = load(arguments, arguments.batch, progress)
        # The weights and the first kernels then are on the device.
        list(model.generator.generate([0], max_tokens=1))
        progress.hide()
        serve(model, listener, name, arguments.api_key, arguments.batch, arguments.queue)
    return 0


def main(words: list[str]) -> int:
    arguments = parse(words)
    try:
        return run_chat(arguments) if arguments.command == "chat" else run_server(arguments)
    except (Error, ImportError) as error:
        print(f"hekla: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
