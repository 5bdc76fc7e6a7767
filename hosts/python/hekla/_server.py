"""`hekla serve`: OpenAI's protocol over one language model."""

import asyncio
import contextlib
import ipaddress
import json
import socket
import time
from collections.abc import AsyncIterator

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from hekla._errors import Error
from hekla._gate import Gate, error_response, read_body
from hekla._language_model import LanguageModel
from hekla._protocol import ChatCompletion, Completion, Json, ProtocolError, usage
from hekla._scheduler import Job, RefusedError, Scheduler

SHUTDOWN_SECONDS = 2


def protocol_error(error: Exception) -> ProtocolError:
    if isinstance(error, HTTPException):
        return ProtocolError(error.status_code, error.detail)
    if isinstance(error, ProtocolError):
        return error
    return ProtocolError(400 if isinstance(error, RefusedError | ClientDisconnect) else 500, str(error))


def event(data: Json) -> str:
    return f"data: {json.dumps(data)}\n\n"


class Endpoints:
    def __init__(self, model: LanguageModel, name: str, batch: int) -> None:
        self._model, self._name = model, name
        self._scheduler = Scheduler(model.generator, batch)
        self._card = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "hekla"}
        # The event loop itself holds tasks only weakly.
        self._watchers: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(self._scheduler.run())
        yield
        task.cancel()

    async def models(self) -> Response:
        return JSONResponse({"object": "list", "data": [self._card]})

    async def one_model(self, name: str) -> Response:
        self._check_name(name)
        return JSONResponse(self._card)

    async def chat_completions(self, request: Request) -> Response:
        return await self._answer(request, ChatCompletion.parse(await read_body(request)))

    async def completions(self, request: Request) -> Response:
        return await self._answer(request, Completion.parse(await read_body(request)))

    def _check_name(self, name: str | None) -> None:
        if name not in (None, self._name):
            raise ProtocolError(
                404, f"this server has the model {self._name!r}, not {name!r}", "model_not_found", "model"
            )

    def _job(self, asked: ChatCompletion | Completion) -> Job:
        vocabulary, options = self._model.vocabulary, asked.options()
        if isinstance(asked, ChatCompletion):
            try:
                prompt = vocabulary.encode_chat(message.plain() for message in asked.messages)
            except Error as error:
                raise ProtocolError(400, str(error), None, "messages") from None
        else:
            parts = [asked.prompt] if isinstance(asked.prompt, str) else asked.prompt
            prompt = [t for part in parts for t in (vocabulary.encode(part) if isinstance(part, str) else [part])]
        context = self._model.generator.context_length
        if context is not None and len(prompt) >= context:
            message = f"the prompt has {len(prompt)} tokens, and the context of {context} must hold the answer too"
            raise ProtocolError(400, message, "context_length_exceeded")
        before = prompt if isinstance(asked, Completion) else []
        return Job(prompt, options, self._model.text_stream(asked.stop, before, options))

    async def _drop_at_disconnection(self, request: Request, job: Job) -> None:
        """That also comes once the answer has been sent."""
        while (await request.receive())["type"] != "http.disconnect":
            pass
        self._scheduler.drop(job)

    async def _answer(self, request: Request, asked: ChatCompletion | Completion) -> Response:
        self._check_name(asked.model)
        job = await asyncio.to_thread(self._job, asked)
        self._scheduler.submit(job)
        watcher = asyncio.create_task(self._drop_at_disconnection(request, job))
        self._watchers.add(watcher)
        watcher.add_done_callback(self._watchers.discard)

        heading, pieces = asked.heading(self._name), job.pieces()
        # Until the first token, an error can still have a status of its own.
        first = await anext(pieces, "")
        if asked.stream:
            return StreamingResponse(self._events(asked, job, heading, first, pieces), media_type="text/event-stream")
        text = first + "".join([piece async for piece in pieces])
        return JSONResponse(heading | {"choices": [asked.choice(text, job.stream.finish)], "usage": usage(job)})

    @staticmethod
    async def _events(
        asked: ChatCompletion | Completion, job: Job, heading: Json, first: str, pieces: AsyncIterator[str]
    ) -> AsyncIterator[str]:
        yield event(heading | {"choices": [asked.choice(first, None)]})
        try:
            async for piece in pieces:
                if piece:
                    yield event(heading | {"choices": [asked.choice(piece, None, first=False)]})
        except Exception as error:
            yield event(protocol_error(error).body)
            return
        yield event(heading | {"choices": [asked.choice("", job.stream.finish, first=False)]})
        if asked.stream_options.include_usage:
            yield event(heading | {"choices": [], "usage": usage(job)})
        yield "data: [DONE]\n\n"


def bind(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise Error(f"cannot listen on port {port} of {host}: {error}") from None


def serve(
    model: LanguageModel, listener: socket.socket, name: str, api_key: str | None, batch: int, queue: int
) -> None:
    """Returns once a signal has ended it."""
    endpoints = Endpoints(model, name, batch)
    app = FastAPI(lifespan=endpoints.lifespan, openapi_url=None)
    app.get("/v1/models")(endpoints.models)
    app.get("/v1/models/{name:path}")(endpoints.one_model)
    app.post("/v1/chat/completions")(endpoints.chat_completions)
    app.post("/v1/completions")(endpoints.completions)
    for kind in (ProtocolError, Error, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, lambda _, error: error_response(protocol_error(error)))

    host, port = listener.getsockname()[:2]
    gate = Gate(app, on_loopback=ipaddress.ip_address(host).is_loopback, api_key=api_key, most_requests=batch + queue)
    print(f"serving {name} at http://{f'[{host}]' if ':' in host else host}:{port}/v1", flush=True)
    settings = uvicorn.Config(gate, log_level="warning", ws="none", timeout_graceful_shutdown=SHUTDOWN_SECONDS)
    uvicorn.Server(settings).run([listener])
