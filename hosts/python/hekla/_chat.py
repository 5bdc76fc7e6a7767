"""`hekla chat`: a conversation in a terminal."""

import contextlib
import re
import sys
import time

from hekla._errors import Error
from hekla._generator import GenerationOptions
from hekla._language_model import LanguageModel
from hekla._progress import ProgressLine

# A model's text must not steer the terminal.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def show_answer(
    model: LanguageModel, messages: list[dict[str, str]], options: GenerationOptions, progress: ProgressLine
) -> str:
    """Returns as much as was shown."""
    length, context = len(model.vocabulary.encode_chat(messages)), model.generator.context_length
    if context is not None and length >= context:
        raise Error(f"the conversation would have {length} tokens, and the context holds {context}; /new forgets it")
    start, pieces, ending = time.perf_counter(), [], ""
    first: tuple[float, int] | None = None
    answer = model.chat(messages, **options)
    progress.show()
    try:
        for piece in answer:
            progress.hide()
            first = first or (time.perf_counter(), answer.tokens)
            pieces.append(piece)
            print(CONTROL_CHARACTERS.sub("", piece), end="", flush=True)
    except KeyboardInterrupt:
        ending = ", stopped"
    finally:
        progress.hide()
    print(flush=True)
    facts = f"{answer.tokens} tokens" + (", cut at the limit" if answer.finish == "length" else ending)
    if first:
        facts += f"; the first after {first[0] - start:.2f} s"
    if first and answer.tokens > first[1]:
        facts += f", then {(answer.tokens - first[1]) / (time.perf_counter() - first[0]):.1f} a second"
    note(f"[{facts}]\n")
    return "".join(pieces)


def prepare_terminal() -> None:
    """Gives `input` editing and a history, and makes a pasted text one message, however many lines it has."""
    with contextlib.suppress(ImportError):
        import readline

        if "libedit" not in (readline.__doc__ or ""):
            readline.parse_and_bind("set enable-bracketed-paste on")
    note("Ctrl-C stops an answer, /new forgets the conversation, and Ctrl-D or /exit leaves.\n")


def chat(model: LanguageModel, system: str | None, options: GenerationOptions, progress: ProgressLine) -> int:
    """Each line of the standard input is a message. Returns the exit status."""
    opening = [] if system is None else [{"role": "system", "content": system}]
    interactive = sys.stdin.isatty()
    if interactive:
        # That loads the weights and the first kernels, and finds a bad option or template before anything is typed.
        first = model.vocabulary.encode_chat([*opening, {"role": "user", "content": ""}])
        list(model.generator.generate(first, **options | GenerationOptions(max_tokens=2)))
        progress.hide()
        prepare_terminal()
    messages = opening
    while True:
        try:
            line = input("> " if interactive else "").encode(errors="replace").decode()
            if line.strip() == "/exit":
                return 0
            if line.strip() == "/new":
                messages = opening
            elif line.strip():
                asked = [*messages, {"role": "user", "content": line}]
                messages = [*asked, {"role": "assistant", "content": show_answer(model, asked, options, progress)}]
        except EOFError:
            if interactive:
                print()
            return 0
        except KeyboardInterrupt:
            note("\nCtrl-D leaves.")
        except Error as error:
            note(f"hekla: {error}")
            if not interactive:
                return 1
