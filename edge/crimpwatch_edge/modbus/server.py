"""The Modbus TCP server. pymodbus reads and answers each request, and this decides when one is read.

pymodbus's own server takes all that a client sends at once, and keeps every answer that is not fetched.
Here a client's next request waits in its socket, so neither a flood nor a deaf client costs the loop time.
"""

import asyncio
import logging
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from time import monotonic

from pymodbus import ExcCodes, ModbusIOException, ModbusPdu
from pymodbus.framer import FramerSocket
from pymodbus.pdu import PDUexception

from crimpwatch_edge.agent import Agent
from crimpwatch_edge.config import ModbusSettings
from crimpwatch_edge.modbus.plc import Plc
from crimpwatch_shared.web.settings import cannot_listen

UNITS = (1, 0, 255)
"""Ours, and the two by which a client says that it means whatever is at this address."""
READS, WRITE = (3, 4), 16
"""The function codes that are served."""
MAX_CONNECTIONS = 8
ACCEPT_S = 0.02
"""Between two new connections."""
REQUEST_S, BURST = 0.004, 10
"""A connection is read once in this time, on average over so many requests."""
FLOOD_S = 0.04
"""A client that is not listed, and asks faster, is read only once in this time."""
SILENT_S = 1.0
"""A connection that was silent for so long gives its place to a new one, if there is no other."""

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _Client:
    connection: socket.socket
    address: str
    may_write: bool
    heard_at: float = field(default_factory=monotonic)


@contextmanager
def serving(settings: ModbusSettings, agent: Agent) -> Iterator[None]:
    """Serve for the length of the block."""
    host, port = settings.address()
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:  # The second is for a host's name that cannot be encoded.
        raise cannot_listen(settings.listen, error) from None
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # It would log each bad frame.
    stop: Future[None] = Future()

    async def serve() -> None:
        accepting = asyncio.create_task(_Server(settings, Plc(agent)).accept(listener))
        await asyncio.wrap_future(stop)
        accepting.cancel()

    with listener:
        listener.setblocking(False)
        thread = threading.Thread(target=asyncio.run, args=[serve()], name="modbus")
        thread.start()
        try:
            log.info("Modbus at %s, port %d", host, listener.getsockname()[1])
            yield
        finally:
            stop.set_result(None)
            thread.join()


class _Server:
    def __init__(self, settings: ModbusSettings, plc: Plc) -> None:
        self._settings, self._plc = settings, plc
        self._loop, self._framer = asyncio.get_running_loop(), FramerSocket(True, None)
        self._clients: dict[_Client, asyncio.Task[None]] = {}

    async def accept(self, listener: socket.socket) -> None:
        while True:
            with suppress(OSError):  # It has hung up already, or the process is out of files for now.
                connection, (address, *_) = await self._loop.sock_accept(listener)
                client = _Client(connection, address, self._settings.may_write(address))
                if self._make_room(client):
                    self._clients[client] = asyncio.create_task(self._serve(client))
                else:
                    connection.close()
            await asyncio.sleep(ACCEPT_S)

    def _make_room(self, new: _Client) -> bool:
        """A PLC that lost its power or its cable leaves a connection behind that never closes."""
        if len(self._clients) < MAX_CONNECTIONS:
            return True
        silent = [client for client in self._clients if client.heard_at < new.heard_at - SILENT_S]
        lesser = [client for client in self._clients if client.may_write < new.may_write]
        candidates = lesser or [client for client in silent if client.may_write <= new.may_write]
        if candidates:
            self._clients.pop(min(candidates, key=lambda client: client.heard_at)).cancel()
        return bool(candidates)

    async def _serve(self, client: _Client) -> None:
        received, due = b"", 0.0
        try:
            client.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                now = monotonic()
                due = max(due, now - BURST * REQUEST_S) + REQUEST_S
                if due > now:
                    due = due if client.may_write else now + FLOOD_S
                    await asyncio.sleep(due - now)
                if not (received and (answered := await self._answer(received, client))):
                    if not (more := await self._loop.sock_recv(client.connection, FramerSocket.MAX_SIZE)):
                        return
                    received += more
                    answered = await self._answer(received, client)
                received = received[answered:]
        except OSError:
            return  # The client has gone, or does not speak Modbus.
        finally:
            self._clients.pop(client, None)
            client.connection.close()

    async def _answer(self, received: bytes, client: _Client) -> int:
        """Answers the first request, and returns its length. 0 if it has not come whole yet."""
        response: ModbusPdu
        try:
            length, request = self._framer.handleFrame(received, 0, 0)
        except ModbusIOException as error:
            length, unit, transaction = error.used_len, error.dev_id, error.transaction_id
            response = PDUexception(unit, error.fcode or 0, ExcCodes.ILLEGAL_FUNCTION)
        else:
            if request is None and length:
                raise ConnectionAbortedError  # After a bad header, nothing tells where the next frame begins.
            if request is None:
                return 0
            client.heard_at, transaction = monotonic(), request.transaction_id
            response = await self._respond(request, client)
        response.transaction_id = transaction
        await self._loop.sock_sendall(client.connection, self._framer.buildFrame(response))
        return length

    async def _respond(self, request: ModbusPdu, client: _Client) -> ModbusPdu:
        if request.isError():  # Its fields make no sense, and pymodbus has put the answer in its place.
            return request
        if request.dev_id not in UNITS:  # It may mean the machine's other press.
            return request.respondExp(ExcCodes.GATEWAY_NO_RESPONSE)
        if request.function_code not in (*READS, WRITE):
            return request.respondExp(ExcCodes.ILLEGAL_FUNCTION)
        return await request.build_response(self._read, partial(self._write, client))

    async def _read(self, _unit: int, _function: int, address: int, count: int) -> list[int] | ExcCodes:
        data = self._plc.read()
        if 2 * (address + count) > len(data):
            return ExcCodes.ILLEGAL_ADDRESS
        return list(struct.unpack_from(f">{count}H", data, 2 * address))

    async def _write(
        self, client: _Client, _unit: int, _function: int, address: int, values: Sequence[int]
    ) -> ExcCodes | None:
        if not client.may_write:
            _warn_once(client.address)
            return ExcCodes.ILLEGAL_FUNCTION
        return await self._plc.write(address, struct.pack(f">{len(values)}H", *values), client.address)


@lru_cache
def _warn_once(address: str) -> None:
    log.warning("Modbus: %s may not write. If that is the PLC, add it to writers under [modbus].", address)
