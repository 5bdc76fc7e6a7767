"""From text and conversations to a model's tokens."""

import functools
import json
import re
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import AddedToken, Tokenizer, normalizers

from hekla import _native
from hekla._errors import Error, UnsupportedError
from hekla._gguf_tokenizer import gguf_tokenizer

Message = Mapping[str, str]

ROLES = ("system", "user", "assistant")
NAMED_TOKENS = ("bos_token", "eos_token")
# Some files do not mark these as control tokens, though turns begin and end with them.
TURN_MARKS = re.compile(r"<[|\uff5c].+[|\uff5c]>|</?s>|<(start|end)_of_turn>")
# Unicode keeps these for a program's own use.
NONCHARACTERS = [chr(code) for code in range(0xFDD0, 0xFDF0)]


def raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def template_environment() -> jinja2.Environment:
    """What transformers gives a template. It comes with a download, so it is not trusted."""
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
    environment.globals |= {
        "raise_exception": raise_exception,
        "strftime_now": lambda form: datetime.now().strftime(form),
    }
    return environment


class Vocabulary:
    """A tokenizer and a chat template, by which text never becomes a control token.

    In text, each character that could begin a control token is exchanged for a stand-in. The tokenizer looks for
    control tokens first, and then its normalizer puts the characters back. So it tokenizes the true text, whatever a
    template has cut or joined meanwhile.
    """

    def __init__(self, tokenizer: Tokenizer, template: str | None, named_tokens: Mapping[str, str]) -> None:
        self.tokenizer, self._source, self._named_tokens = tokenizer, template, named_tokens
        tokenizer.no_truncation()
        tokenizer.no_padding()
        added = tokenizer.get_added_tokens_decoder().values()
        controls = [token for token in added if token.special or TURN_MARKS.fullmatch(token.content)]
        tokenizer.add_tokens(
            [
                AddedToken(one.content, lstrip=one.lstrip, rstrip=one.rstrip, normalized=False, special=one.special)
                for one in controls
                if one.normalized
            ]
        )
        openers = sorted({token.content[0] for token in controls})
        if len(openers) > len(NONCHARACTERS):
            raise UnsupportedError(f"its control tokens begin with {len(openers)} characters, and the limit is 32")
        self._stand_ins = dict(zip(openers, NONCHARACTERS, strict=False))
        restoring = [normalizers.Replace(stand_in, opener) for opener, stand_in in self._stand_ins.items()]
        tokenizer.normalizer = normalizers.Sequence(
            [*restoring, *([] if tokenizer.normalizer is None else [tokenizer.normalizer])]
        )
        # Other added tokens, such as <think>, are text to the publisher, and templates look for them.
        beginnings = {token.content[:end] for token in controls for end in range(len(token.content) + 1)}
        texts = tuple(token.content for token in controls)
        plain = [
            re.escape(token.content)
            for token in added
            if token.content[0] in openers and token.content not in beginnings and not token.content.startswith(texts)
        ]
        self._openers = re.compile(
            f"(?=[{re.escape(''.join(openers))}])(?!{'|'.join([*plain, '(?!)'])})." if openers else "(?!)", re.DOTALL
        )

    @staticmethod
    def of_model(path: Path) -> "Vocabulary":
        """A GGUF file has its own. Any other model's lies in its folder."""
        try:
            if path.is_file() and _native.is_checkpoint(path):
                return Vocabulary._of_gguf(json.loads(_native.gguf_metadata(path)))
            return Vocabulary._of_folder(path if path.is_dir() else path.parent)
        except Error:
            raise
        # The library raises plain exceptions.
        except Exception as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise Error(f'cannot read the tokenizer of "{path}": {cause}') from error

    @staticmethod
    def _of_gguf(metadata: dict[str, Any]) -> "Vocabulary":
        tokenizer = gguf_tokenizer(metadata)
        ids = {name: metadata.get(f"tokenizer.ggml.{name}_id") for name in NAMED_TOKENS}
        named = {name: metadata["tokenizer.ggml.tokens"][token] for name, token in ids.items() if token is not None}
        return Vocabulary(tokenizer, metadata.get("tokenizer.chat_template"), named)

    @staticmethod
    def _of_folder(folder: Path) -> "Vocabulary":
        tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
        settings: dict[str, Any] = {}
        for name in ("special_tokens_map.json", "chat_template.json", "tokenizer_config.json"):
            if (folder / name).exists():
                settings |= json.loads((folder / name).read_bytes())
        template = settings.get("chat_template")
        if (folder / "chat_template.jinja").exists():
            template = (folder / "chat_template.jinja").read_text("utf-8")
        elif isinstance(template, list):
            template = {entry["name"]: entry["template"] for entry in template}["default"]
        found = {name: settings[name] for name in NAMED_TOKENS if settings.get(name)}
        named = {name: token["content"] if isinstance(token, dict) else token for name, token in found.items()}
        return Vocabulary(tokenizer, template, named)

    def encode(self, text: str) -> list[int]:
        """With the token that begins a text, if the model has one."""
        return self._tokens(self._disguised(text), add_special_tokens=True)

    def encode_chat(self, messages: Iterable[Message]) -> list[int]:
        """Up to where the assistant's answer begins."""
        safe = []
        for message in messages:
            if message.keys() != {"role", "content"} or not isinstance(message["content"], str):
                raise Error('a message must have just a "role" and a string as its "content"')
            if message["role"] not in ROLES:
                raise Error(f"a message's role must be one of {', '.join(ROLES)}, not {message['role']!r}")
            safe.append({"role": message["role"], "content": self._disguised(message["content"])})
        if self._source is None:
            raise UnsupportedError("the model has no chat template, so it can only continue a text")
        try:
            text = self._template.render(messages=safe, add_generation_prompt=True, tools=None, **self._named_tokens)
        # A template's expressions may raise anything.
        except Exception as error:
            raise Error(f"the model's chat template fails: {error}") from error
        return self._tokens(text, add_special_tokens=False)

    def decode(self, tokens: Iterable[int]) -> str:
        """Without control tokens."""
        return str(self.tokenizer.decode(list(tokens)))

    @functools.cached_property
    def _template(self) -> jinja2.Template:
        # These tags only mark text for training.
        return template_environment().from_string(
            re.sub(r"({%-?)\s*(end)?generation\s*(-?%})", r"\1 set _ = 0 \3", self._source or "")
        )

    def _disguised(self, text: str) -> str:
        return self._openers.sub(lambda found: self._stand_ins[found[0]], text)

    def _tokens(self, text: str, *, add_special_tokens: bool) -> list[int]:
        # Unlike `encode`, this lets other threads run.
        return list(self.tokenizer.encode_batch_fast([text], add_special_tokens=add_special_tokens)[0].ids)
