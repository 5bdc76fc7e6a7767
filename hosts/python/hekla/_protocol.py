"""The requests, answers and errors of OpenAI's protocol."""

import time
import uuid
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from hekla._generator import GenerationOptions
from hekla._scheduler import Job

Json = dict[str, Any]
Count = Annotated[int, Field(ge=1, lt=2**31)]
StopString = Annotated[str, Field(min_length=1, max_length=256)]

# Hekla lacks these, but clients send them with the values that ask for nothing.
NEUTRAL_VALUES: Json = {
    "n": 1,
    "best_of": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "logit_bias": {},
    "logprobs": False,
    "echo": False,
    "suffix": "",
    "store": False,
    "tools": [],
    "tool_calls": [],
    "annotations": [],
    "tool_choice": "none",
    "response_format": {"type": "text"},
}


class ProtocolError(Exception):
    def __init__(self, status: int, message: str, code: str | None = None, parameter: str | None = None) -> None:
        super().__init__(message)
        kind = {429: "rate_limit_error", 500: "server_error"}.get(status, "invalid_request_error")
        self.status = status
        self.body = {"error": {"message": message, "type": kind, "param": parameter, "code": code}}


class Part(BaseModel):
    """A part of a request, which takes no member that it does not know."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_neutral_values(cls, given: Any) -> Any:
        def is_neutral(name: str, value: Any) -> bool:
            neutral = NEUTRAL_VALUES.get(name)
            return value is None or (value == neutral and isinstance(value, bool) == isinstance(neutral, bool))

        return {k: v for k, v in given.items() if not is_neutral(k, v)} if isinstance(given, dict) else given


class TextPart(Part):
    type: Literal["text"]
    text: str


class ChatMessage(Part):
    role: Literal["system", "developer", "user", "assistant"]
    content: list[TextPart] | str

    def plain(self) -> dict[str, str]:
        text = self.content if isinstance(self.content, str) else "".join(part.text for part in self.content)
        return {"role": "system" if self.role == "developer" else self.role, "content": text}


class StreamOptions(Part):
    include_usage: bool = False


class Generation(Part):
    """What both kinds of request have. OpenAI itself lacks the last four."""

    id_prefix: ClassVar[str]
    objects: ClassVar[tuple[str, str]]
    """What a whole answer is called, and a chunk."""

    model: str | None = None
    max_tokens: Count | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] = 1
    top_p: Annotated[float, Field(ge=0, le=1)] = 1
    seed: int | None = None
    stop: Annotated[list[StopString], Field(max_length=16)] | StopString = []
    stream: bool = False
    stream_options: StreamOptions = StreamOptions()
    user: str | None = None
    top_k: Annotated[int, Field(ge=0, lt=2**31)] = 0
    min_p: Annotated[float, Field(ge=0, le=1)] = 0
    repetition_penalty: Annotated[float, Field(ge=1e-6, le=1e6)] = 1
    ignore_eos: bool = False

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            first = error.errors()[0]
            # Of a union, the path also names the alternative.
            parameter = ".".join(str(step) for step in first["loc"] if "[" not in str(step)) or None
            if first["type"] == "extra_forbidden":
                message = f"Hekla cannot honour the parameter {parameter}"
                raise ProtocolError(400, message, "unsupported_parameter", parameter) from None
            raise ProtocolError(400, f"{parameter or 'the request'}: {first['msg']}", None, parameter) from None

    def options(self) -> GenerationOptions:
        return GenerationOptions(
            max_tokens=self.max_tokens,
            # A top-p of 0 leaves only the likeliest token.
            temperature=self.temperature if self.top_p > 0 else 0,
            top_k=self.top_k,
            top_p=self.top_p or 1,
            min_p=self.min_p,
            repetition_penalty=self.repetition_penalty,
            seed=self.seed,
            stops_at_end_tokens=not self.ignore_eos,
        )

    def heading(self, model: str) -> Json:
        identity = f"{self.id_prefix}-{uuid.uuid4().hex}"
        return {"id": identity, "object": self.objects[self.stream], "created": int(time.time()), "model": model}

    def choice(self, text: str, finish: str | None, *, first: bool = True) -> Json:
        return {"index": 0, **self._content(text, first=first), "logprobs": None, "finish_reason": finish}

    def _content(self, text: str, *, first: bool) -> Json:
        return {"text": text}


class Completion(Generation):
    id_prefix = "cmpl"
    objects = ("text_completion", "text_completion")

    prompt: list[Annotated[int, Field(ge=0, lt=2**31)]] | Annotated[list[str], Field(max_length=1)] | str
    max_tokens: Count = 16


class ChatCompletion(Generation):
    id_prefix = "chatcmpl"
    objects = ("chat.completion", "chat.completion.chunk")

    messages: Annotated[list[ChatMessage], Field(min_length=1)]
    max_completion_tokens: Count | None = None

    def options(self) -> GenerationOptions:
        limits = filter(None, [self.max_tokens, self.max_completion_tokens])
        return super().options() | GenerationOptions(max_tokens=min(limits, default=None))

    def _content(self, text: str, *, first: bool) -> Json:
        role = {"role": "assistant"} if first else {}
        return {"delta" if self.stream else "message": role | {"content": text}}


def usage(job: Job) -> Json:
    return {
        "prompt_tokens": len(job.prompt),
        "completion_tokens": job.stream.tokens,
        "total_tokens": len(job.prompt) + job.stream.tokens,
        "prompt_tokens_details": {"cached_tokens": job.reused_tokens},
    }
