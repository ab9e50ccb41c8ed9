"""Serves the hook in front of an agent's shell. Each command is one call of an own tool.

The call's result is the command's output, and its `effects` hold the rest. The frames are those of
`playhead.client.tools.shell`.

A replay has no delays, but a command in the background must not end before its time. So time is
counted in the agent's model calls, and `native` says how much had been printed after each.
"""

import asyncio
import hmac
import os
import socket
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from playhead_core import jsonvalue
from playhead_core.jsonvalue import JsonObject, mapping
from playhead_core.protocols.own_tools import SHELL_HOOK
from playhead_core.words import printable, shorten
from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.listeners import sockets
from playhead_recorder.listeners.tools import ToolListener
from playhead_recorder.pipeline import Pipeline
from playhead_recorder.shell.applying import ChangeRefusedError
from playhead_recorder.shell.changes import MOST_PER_COMMAND, Change, left_out_warning, lines_of
from playhead_recorder.shell.folder import WorkingFolder
from playhead_recorder.shell.shims import GREETING, Command, command_in, holds

_COMMAND, _LEAVE, _RUN, _RUN_HELD, _OUTPUT, _EXIT = b"C", b"L", b"R", b"H", b"O", b"X"
_STOPPED = b"stopped"
_UNKNOWN_SCRIPT = "this version of the agent wraps a command in a script that is not known"
_KILLED, _TIMED_OUT = 137, 124
# How much longer than in the recording a command waits for the agent to catch up with it.
_GRACE_SECONDS = 5
# The longest that an agent takes to call its model after it has started a background command.
_RACE_SECONDS = 0.3


class _Effects(Struct, omit_defaults=True):
    # Negative for a signal: only those that end a process.
    exit_code: Annotated[int, Meta(ge=-64, le=255)]
    # Whether the agent ended it, or the run did.
    stopped: bool = False
    # The folder that it ended in, if that is another.
    cwd: str | None = None
    # The processes that it left running, for an agent that tells its model of them.
    jobs: list[int] = []
    earlier: list[Change] = []
    changes: list[Change] = []
    # Whether other commands ran meanwhile, or the agent went on.
    parallel: bool = False
    left_out: list[str] = []
    # What else an agent's own hook tells it, such as that the command timed out.
    details: JsonObject = {}


class _Timing(Struct):
    seconds: float = 0
    # Whether the agent called its model meanwhile.
    background: bool = False
    # Pairs: after the agent's model call of this number, so many lines had been printed.
    progress: list[tuple[int, int]] = []


class ShellListener:
    def __init__(self, endpoint: ProxyEndpoint, pipeline: Pipeline, tools: ToolListener) -> None:
        self.pipeline, self.tools = pipeline, tools
        self.folder = WorkingFolder(pipeline.hooks.surroundings, pipeline.secrets)
        self.running: set[_Call] = set()
        self._endpoint = endpoint

    async def prepare(self) -> None:
        """Read the working folder while a coding agent starts, if its commands will be recorded."""
        hooks = self.pipeline.hooks
        if hooks.profile.shell and not hooks.recorded:
            await self.folder.scan()

    async def serve(self, connection: socket.socket) -> None:
        token = (await sockets.read_until(connection, b"\n"))[len(GREETING) : -1]
        reader, writer = await asyncio.open_connection(sock=connection)
        hook = _Hook(reader, writer)
        try:
            if hmac.compare_digest(token, self._endpoint.token.encode()):
                await self._answer(hook, *await hook.receive())
        finally:
            writer.close()

    async def _answer(self, hook: "_Hook", kind: bytes, payload: bytes) -> None:
        hooks = self.pipeline.hooks
        folder, *words = map(os.fsdecode, payload.split(b"\0"))
        first = None if self.pipeline.clock.has_command else hooks.first_command
        if kind == _COMMAND:
            await _Call(self, hook, Command(words[0], "\0".join(words[1:]), folder)).answer()
        elif (shell := hooks.profile.shell) and (command := command_in(shell, words, folder)):
            await _Call(self, hook, command).answer()
        elif first and holds(words, first):
            hooks.problems[SHELL_HOOK] = _UNKNOWN_SCRIPT
            await hook.show(f"playhead: {_UNKNOWN_SCRIPT}\n")
            await hook.exit(2)
        else:
            await hook.send(_LEAVE)


class _Hook:
    """Is the connection to one command's hook."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def receive(self) -> tuple[bytes, bytes]:
        try:
            head = await self._reader.readexactly(5)
            return head[:1], await self._reader.readexactly(int.from_bytes(head[1:]))
        except asyncio.IncompleteReadError:
            raise ConnectionResetError from None

    async def send(self, kind: bytes, payload: bytes = b"") -> None:
        self._writer.write(kind + len(payload).to_bytes(4) + payload)
        await self._writer.drain()

    async def show(self, text: str) -> None:
        if text:
            await self.send(_OUTPUT, text.encode(errors="replace"))

    async def exit(self, code: int, details: JsonObject | None = None) -> None:
        await self.send(_EXIT, b"%d\0%s" % (code, jsonvalue.dump(details or {})))

    async def unless_killed[T](self, work: Coroutine[None, None, T]) -> T:
        """Do work for a hook that is only waiting. Raises `ConnectionError` if it hangs up."""
        working, hung_up = asyncio.create_task(work), asyncio.create_task(self._hang_up())
        try:
            await asyncio.wait([working, hung_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
            hung_up.cancel()
            await asyncio.wait([working, hung_up])
        if working.cancelled():
            raise ConnectionResetError
        return working.result()

    async def _hang_up(self) -> None:
        with suppress(ConnectionError):
            await self._reader.read(1)


class _Call:
    def __init__(self, listener: ShellListener, hook: _Hook, command: Command) -> None:
        self._listener, self._hook, self._command = listener, hook, command
        self._folder, self._hooks = listener.folder, listener.pipeline.hooks
        self._clock = listener.pipeline.clock
        self._effects, self._timing, self._output = _Effects(_KILLED), _Timing(), bytearray()

    async def answer(self) -> None:
        self._clock.note_command()
        command, shell = self._command, self._hooks.profile.shell
        arguments = {shell.argument if shell else "command": command.text}
        if (folder := self._folder.shown(command.folder)) != ".":
            arguments["cwd"] = folder
        begin = self._post(
            "begin", {"hook": SHELL_HOOK, "name": command.tool, "arguments": arguments}
        )
        match await self._hook.unless_killed(begin):
            case {"action": "leave"}:
                await self._hook.send(_LEAVE)
            case {"action": "run", "id": int(number)}:
                await self._run(number)
            case answer:
                await self._hook.unless_killed(self._play(answer))

    async def _post(self, route: str, fields: JsonObject) -> JsonObject:
        return await self._listener.tools.handle(route, jsonvalue.dump(fields))

    async def _run(self, number: int) -> None:
        """Have the hook run the command, and record it however it ends."""
        effects, running = self._effects, self._listener.running
        # A fault may change the output, which the agent then must not have seen.
        is_held = self._hooks.may_be_faulted(self._command.tool)
        effects.earlier, effects.left_out = await self._folder.begin(self._command.text)
        running.add(self)
        for each in running:
            each._effects.parallel |= len(running) > 1
        try:
            await self._hook.send(_RUN_HELD if is_held else _RUN)
            await self._listen()
        except (ConnectionError, asyncio.CancelledError):
            # It was killed, or the run is ending. A fault that hangs must not hold that up.
            ending = await self._ending(number)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._post("end", ending), _GRACE_SECONDS)
            raise
        answer = await self._hook.unless_killed(self._post("end", await self._ending(number)))
        if answer["action"] == "keep":
            await self._hook.show(self._output.decode(errors="replace") if is_held else "")
            await self._hook.exit(effects.exit_code, effects.details)
        else:
            await self._hook.show(_output_in(answer))
            await self._hook.exit(_exit_code(answer, effects))

    async def _listen(self) -> None:
        effects, timing, clock = self._effects, self._timing, self._clock
        started, first_call, lines = time.perf_counter(), clock.calls, 0
        progress: dict[int, int] = {}
        effects.stopped = True
        try:
            while (frame := await self._hook.receive())[0] == _OUTPUT:
                data = frame[1][: MOST_PER_COMMAND - len(self._output)]
                self._output += data
                progress[clock.calls] = lines = lines + data.count(b"\n")
            code, _, more = frame[1].partition(b"\0")
            effects.exit_code, effects.stopped = int(code), more == _STOPPED
            effects.details = mapping(jsonvalue.parse_container(more))
        finally:
            timing.seconds = round(time.perf_counter() - started, 2)
            timing.background = clock.calls > first_call
            timing.progress = [*(progress | {clock.calls: lines}).items()]

    async def _ending(self, number: int) -> JsonObject:
        """Find what the command did, and return that as the end of its call."""
        self._listener.running.remove(self)
        effects = self._effects
        effects.parallel |= self._timing.background
        effects.changes, left_out = await self._folder.end()
        effects.left_out += left_out
        if len(self._output) >= MOST_PER_COMMAND:
            effects.left_out.append("the end of the output")
        ended_in, effects.jobs = self._command.read_ending()
        if ended_in != self._command.folder:
            effects.cwd = self._folder.shown(ended_in)
        self._warn_of(effects)
        # A server that was stopped in the end has not failed.
        has_failed = effects.exit_code and not (effects.stopped and self._timing.background)
        result = {"error" if has_failed else "value": self._output.decode(errors="replace")}
        extras = msgspec.to_builtins({"effects": effects, "native": self._timing})
        return {"id": number, **result, **extras}

    async def _play(self, answer: JsonObject) -> None:
        """Give the agent a recorded, mocked or faulted answer, and make its changes."""
        try:
            effects = msgspec.convert(answer.get("effects", {"exit_code": 0}), _Effects)
            timing = msgspec.convert(answer.get("native", {}), _Timing)
            await self._folder.apply(effects.earlier, is_shared=True)
            rest = await self._show_in_time(_output_in(answer), timing)
            await self._folder.apply(effects.changes, is_shared=effects.parallel)
        except (ChangeRefusedError, msgspec.ValidationError) as error:
            shown = shorten(self._command.text, 80)
            why = printable(f"the changes of `{shown}` cannot be made: {shorten(str(error), 300)}.")
            self._hooks.on_miss(why)
            await self._hook.show(f"playhead: miss: {why}\n")
            await self._hook.exit(1)
            return
        self._warn_of(effects)
        await self._hook.show(rest)
        if effects.stopped:
            # Only the agent's own timeout can tell it that the command took too long.
            await asyncio.sleep(timing.seconds + _GRACE_SECONDS)
        code = _exit_code(answer, effects)
        folder = os.path.join(self._folder.root, effects.cwd or self._command.folder)
        self._command.write_ending(folder if effects.cwd or not code else None, effects.jobs)
        await self._hook.exit(code, effects.details)

    async def _show_in_time(self, output: str, timing: _Timing) -> str:
        """Show what was printed before the agent's last model call, and return the rest."""
        seconds = timing.seconds
        seconds = seconds + _GRACE_SECONDS if timing.background else min(seconds, _RACE_SECONDS)
        lines, shown, deadline = lines_of(output), 0, time.perf_counter() + seconds
        for at, (calls, printed) in enumerate(timing.progress, 1):
            await self._clock.reach(calls, deadline - time.perf_counter())
            if at < len(timing.progress) and printed > shown:
                await self._hook.show("".join(lines[shown:printed]))
                shown = printed
        return "".join(lines[shown:])

    def _warn_of(self, effects: _Effects) -> None:
        if effects.left_out:
            self._listener.pipeline.warn(left_out_warning(effects.left_out))


def _output_in(answer: JsonObject) -> str:
    return jsonvalue.as_text(answer.get("value", answer.get("message")))


def _exit_code(answer: JsonObject, effects: _Effects) -> int:
    """Return the code that goes with an answer, which a fault or a mock may have made."""
    if answer["action"] == "return":
        return 0
    # A signal that stops a process would leave the agent waiting.
    code = 128 - effects.exit_code if -22 <= effects.exit_code <= -19 else effects.exit_code
    return _TIMED_OUT if answer.get("timeout") else code or 1
