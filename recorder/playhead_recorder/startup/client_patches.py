"""Makes Python's HTTP clients behave through a Playhead run as they would without it.

A client that has no proxy is led to the run. Each connection to the run begins with a greeting (see
`listeners/greeting.py`) that holds the client's TLS settings, so that the run can apply them to
the upstream. aiohttp and httpx raise their own errors for an upstream that cannot be reached.

`sitecustomize.py` runs this file in Python 3.6 or later, and sets `ENVIRON` and `FOLDER` first.
"""

import errno
import functools
import os
import sys
from contextlib import contextmanager, suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_ENVIRON, _FOLDER = globals()["ENVIRON"], globals()["FOLDER"]
_PROXY = _ENVIRON["HTTPS_PROXY"]
_HOST, _, _PORT = _PROXY.rpartition("@")[2].partition(":")
_RUN: "tuple[str, int]" = (_HOST, int(_PORT))
_RUN_CA = _ENVIRON.get("PLAYHEAD_CA", "")
_LONGEST_ANSWER = 4096
_FAILURE = "playhead:"


def _is_run(host: object, port: object) -> bool:
    return (host, port) == _RUN


def _is_runs_bundle(path: object) -> bool:
    return bool(_RUN_CA) and os.path.dirname(str(path)) == os.path.dirname(_RUN_CA)


def _read(path: "Any") -> str:
    with open(path, encoding="latin-1") as file:
        return file.read()


def _noted(context: "Any") -> "dict[str, Any]":
    """Return what has been loaded into a context, which `ssl` itself cannot tell."""
    noted: dict[str, Any] = vars(context).setdefault("_playhead", {"trusts_defaults": False})
    return noted


def _note_authorities(
    context: "Any", cafile: "Any" = None, capath: "Any" = None, cadata: "Any" = None
) -> None:
    import glob
    import ssl

    noted, found = _noted(context), []
    if _is_runs_bundle(cafile):
        noted["trusts_defaults"] = True
    elif cafile:
        found.append(_read(cafile))
    if capath:
        found += map(_read, glob.glob(os.path.join(glob.escape(os.fsdecode(capath)), "*.[0-9]")))
    if cadata:
        found.append(cadata if isinstance(cadata, str) else ssl.DER_cert_to_PEM_cert(cadata))
    noted["authorities"] = noted.get("authorities", "") + "".join(found)


def _note_defaults(context: "Any") -> None:
    _noted(context)["trusts_defaults"] = True
    _note_authorities(context, os.environ.get("SSL_CERT_FILE"))


def _note_identity(
    context: "Any", certfile: "Any", keyfile: "Any" = None, password: "Any" = None
) -> None:
    import base64

    noted = _noted(context)
    noted.update(certificate=_read(certfile), key=_read(keyfile or certfile))
    if password and "ENCRYPTED" in noted["key"]:
        password = password() if callable(password) else password
        noted["password"] = base64.b64encode(os.fsencode(password)).decode()


def _greeting(context: "Any", *, raises_failures: bool = True, **settings: object) -> bytes:
    """Return the greeting of a client with this context, which then trusts the run too."""
    import json
    import ssl

    base = ssl._SSLContext  # type: ignore[attr-defined]
    # truststore's context holds the real one, and adds the system's authorities to it.
    if isinstance(getattr(context, "_ctx", None), base):
        context, settings = context._ctx, {**settings, "trusts_defaults": True}
    if isinstance(context, base):
        verifies = context.verify_mode != ssl.CERT_NONE
        own = {"verifies": verifies, "checks_name": context.check_hostname, **_noted(context)}
        settings = {**own, **settings}
        if not vars(context).get("_trusts_run"):
            with suppress(OSError):
                # By the base class's method, so that it is not noted.
                base.load_verify_locations(context, _RUN_CA)
            vars(context)["_trusts_run"] = True
    fields = {"tls": settings, "raises_failures": raises_failures}
    return f"PLAYHEAD-CLIENT {json.dumps(fields)}\n".encode()


def _failure(status: int, reason: str) -> "OSError | None":
    """Return the error that the run's reply stands for, if it stands for one."""
    import socket
    import ssl

    if status != 502 or not reason.startswith(_FAILURE):
        return None
    code = reason[len(_FAILURE) :].partition(" ")[0]
    if code == "ENOTFOUND":
        return socket.gaierror(socket.EAI_NONAME, "Name or service not known")
    if code == "EAI_AGAIN":
        return socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
    if hasattr(errno, code):
        return OSError(getattr(errno, code), os.strerror(getattr(errno, code)))
    return ssl.CertificateError(1, f"[SSL: CERTIFICATE_VERIFY_FAILED] {code}")


def patch_ssl(ssl: "Any") -> None:
    """Note what each context loads, and greet before a blocking client's handshake with the run."""

    def noting(name: str, note: "Any") -> None:
        original = getattr(ssl.SSLContext, name)

        @functools.wraps(original)
        def load(*given: "Any", **named: "Any") -> None:
            original(*given, **named)
            with suppress(OSError):
                note(*given, **named)

        setattr(ssl.SSLContext, name, load)

    noting("load_verify_locations", _note_authorities)
    noting("set_default_verify_paths", _note_defaults)
    noting("load_cert_chain", _note_identity)
    wrap = ssl.SSLContext.wrap_socket

    @functools.wraps(wrap)
    def wrap_socket(context: "Any", sock: "Any", *rest: "Any", **options: "Any") -> "Any":
        with suppress(OSError, TypeError):
            if _is_run(*sock.getpeername()[:2]) and sock.gettimeout() != 0:
                # urllib3 may turn `check_hostname` off only to check the name itself.
                settings = {"checks_name": True, "server_name": options.get("server_hostname")}
                # On macOS, truststore does the same with all verification.
                if "truststore" in sys._getframe(1).f_globals.get("__name__", ""):
                    settings.update(verifies=True, trusts_defaults=True)
                sock.sendall(_greeting(context, raises_failures=False, **settings))
        return wrap(context, sock, *rest, **options)

    ssl.SSLContext.wrap_socket = wrap_socket


def patch_aiohttp_connector(module: "Any") -> None:
    """Make the run the proxy of each request that has none, and greet it.

    `trust_env` would set the proxy too, but would also send the passwords in `~/.netrc`.
    """
    import base64

    from yarl import URL

    proxy, connector_class = URL(_PROXY), module.TCPConnector
    connect, create = connector_class.connect, connector_class._create_direct_connection
    create_by_proxy = connector_class._create_proxy_connection
    credentials = base64.b64encode(f"{proxy.user}:{proxy.password}".encode()).decode()

    def connect_by_proxy(connector: "Any", req: "Any", *rest: "Any", **options: "Any") -> "Any":
        req.proxy = req.proxy or proxy
        if req.proxy.origin() == proxy.origin() and not req.is_ssl():
            # Some versions send this only with a connection's first request.
            req.headers.setdefault("Proxy-Authorization", f"Basic {credentials}")
        return connect(connector, req, *rest, **options)

    async def create_greeted(connector: "Any", req: "Any", *rest: "Any", **options: "Any") -> "Any":
        transport, protocol = await create(connector, req, *rest, **options)
        greeting = greetings.pop(_current_task(), None)
        if greeting:
            transport.write(greeting)
        return transport, protocol

    async def create_for(connector: "Any", req: "Any", *rest: "Any", **options: "Any") -> "Any":
        if req.proxy.origin() == proxy.origin():
            # A request to a base URL is plain HTTP, and aiohttp would choose no context for it.
            own = next((it for it in (req.ssl, connector._ssl) if it not in (None, True)), None)
            name = getattr(req, "server_hostname", None)
            settings = {"verifies": False} if own is False else {}
            # The run cannot check a fingerprint, and verifies as usual in its place.
            is_pinned = hasattr(own, "fingerprint")
            context = None if is_pinned else connector._get_ssl_context(req) or own
            greetings[_current_task()] = _greeting(context, server_name=name, **settings)
        try:
            return await create_by_proxy(connector, req, *rest, **options)
        finally:
            greetings.pop(_current_task(), None)

    greetings: dict[object, bytes] = {}
    connector_class.connect = connect_by_proxy
    connector_class._create_proxy_connection = create_for
    connector_class._create_direct_connection = create_greeted


def _current_task() -> object:
    import asyncio

    return (getattr(asyncio, "current_task", None) or asyncio.Task.current_task)()  # type: ignore[attr-defined]


def patch_aiohttp_response(module: "Any") -> None:
    """Raise aiohttp's own error for an upstream that the run could not reach."""
    import ssl

    start = module.ClientResponse.start

    async def start_or_raise(response: "Any", connection: "Any") -> "Any":
        import aiohttp

        key, started = connection._key, await start(response, connection)
        error = _failure(response.status, response.reason or "")
        if isinstance(error, ssl.CertificateError):
            raise aiohttp.ClientConnectorCertificateError(key, error) from error
        if error:
            raise aiohttp.ClientConnectorError(key, error) from error
        return started

    module.ClientResponse.start = start_or_raise


def _tunnel_request(host: str, port: int) -> bytes:
    import base64

    credentials = base64.b64encode(_PROXY[len("http://") :].rpartition("@")[0].encode()).decode()
    peer = f"[{host}]:{port}" if ":" in host and host[0] != "[" else f"{host}:{port}"
    return f"CONNECT {peer} HTTP/1.1\r\nProxy-Authorization: Basic {credentials}\r\n\r\n".encode()


def _is_tunnel(answer: bytes) -> bool:
    # The run writes its answer in one piece, and an HTTP server never speaks first.
    return answer.startswith(b"HTTP/1.1 200")


def _open_tunnel(address: "Any", *rest: "Any") -> "Any":
    """Act as `socket.create_connection`, through the run."""
    import socket

    sock = socket.create_connection(_RUN, *rest)
    try:
        sock.sendall(_tunnel_request(*address))
        if not _is_tunnel(sock.recv(_LONGEST_ANSWER)):
            raise ConnectionRefusedError(errno.ECONNREFUSED, os.strerror(errno.ECONNREFUSED))
    except OSError:
        sock.close()
        raise
    return sock


def patch_http_client(module: "Any") -> None:
    """Tunnel each HTTPS connection that has no proxy. A plain one may itself lead to a proxy."""
    if not hasattr(module, "HTTPSConnection"):
        return
    connect = module.HTTPSConnection.connect

    def connect_by_run(connection: "Any") -> None:
        if not (connection._tunnel_host or _is_run(connection.host, connection.port)):
            connection._create_connection = _open_tunnel
        connect(connection)

    module.HTTPSConnection.connect = connect_by_run


def patch_urllib3(module: "Any") -> None:
    """Tunnel each connection that has no proxy."""
    new_socket = module.HTTPConnection._new_conn

    def new_socket_by_run(connection: "Any") -> "Any":
        has_proxy = getattr(connection, "proxy", None) or connection._tunnel_host
        if has_proxy or _is_run(connection.host, connection.port):
            return new_socket(connection)
        timeout = connection.timeout if isinstance(connection.timeout, (int, float)) else None
        try:
            sock = _open_tunnel((connection.host, connection.port), timeout)
        except OSError as error:
            message = f"Failed to establish a new connection: {error}"
            raise module.NewConnectionError(connection, message) from error
        for option in connection.socket_options or ():
            sock.setsockopt(*option)
        return sock

    module.HTTPConnection._new_conn = new_socket_by_run


class _RunBackend:
    """Acts as a httpcore pool's network backend. It greets the run, and tunnels if it must."""

    def __init__(self, pool: "Any", error_class: "Any") -> None:
        self._backend = pool._network_backend
        self._context = pool._ssl_context
        self._has_proxy = getattr(pool, "_proxy", None) or hasattr(pool, "_proxy_url")
        self._error_class = error_class

    def __getattr__(self, name: str) -> "Any":
        return getattr(vars(self).get("_backend"), name)

    def connect_tcp(self, host: str, port: int, *rest: "Any", **options: "Any") -> "Any":
        if self._has_proxy and not _is_run(host, port):
            return self._backend.connect_tcp(host, port, *rest, **options)
        stream = self._backend.connect_tcp(*_RUN, *rest, **options)
        stream.write(_greeting(self._context))
        if not _is_run(host, port):
            stream.write(_tunnel_request(host, port))
            if not _is_tunnel(stream.read(_LONGEST_ANSWER, options.get("timeout"))):
                stream.close()
                raise self._error_class(f"cannot reach {host}:{port}")
        return stream


class _AsyncRunBackend(_RunBackend):
    async def connect_tcp(self, host: str, port: int, *rest: "Any", **options: "Any") -> "Any":
        if self._has_proxy and not _is_run(host, port):
            return await self._backend.connect_tcp(host, port, *rest, **options)
        stream = await self._backend.connect_tcp(*_RUN, *rest, **options)
        await stream.write(_greeting(self._context))
        if not _is_run(host, port):
            await stream.write(_tunnel_request(host, port))
            if not _is_tunnel(await stream.read(_LONGEST_ANSWER, options.get("timeout"))):
                await stream.aclose()
                raise self._error_class(f"cannot reach {host}:{port}")
        return stream


def patch_httpcore(httpcore: "Any") -> None:
    """Lead each pool to the run, and raise `ConnectError` for an upstream that is not reached."""
    if not hasattr(httpcore, "NetworkBackend"):
        return
    pool_class, async_class = httpcore.ConnectionPool, httpcore.AsyncConnectionPool
    handle, handle_async = pool_class.handle_request, async_class.handle_async_request

    def greet(pool: "Any", backend_class: "Any") -> None:
        if not isinstance(pool._network_backend, _RunBackend):
            pool._network_backend = backend_class(pool, httpcore.ConnectError)

    def failure(response: "Any") -> "OSError | None":
        reason = response.extensions.get("reason_phrase", b"")
        return _failure(response.status, reason.decode("latin-1"))

    def handle_request(pool: "Any", request: "Any") -> "Any":
        greet(pool, _RunBackend)
        response = handle(pool, request)
        error = failure(response)
        if error:
            response.close()
            raise httpcore.ConnectError(error) from error
        return response

    async def handle_async_request(pool: "Any", request: "Any") -> "Any":
        greet(pool, _AsyncRunBackend)
        response = await handle_async(pool, request)
        error = failure(response)
        if error:
            await response.aclose()
            raise httpcore.ConnectError(error) from error
        return response

    pool_class.handle_request = handle_request
    async_class.handle_async_request = handle_async_request


def patch_requests(module: "Any") -> None:
    """Keep a session's own `verify`, which the run's REQUESTS_CA_BUNDLE would override."""
    merge = module.Session.merge_environment_settings

    def merge_environment_settings(session: "Any", *given: "Any", **named: "Any") -> "Any":
        merged = merge(session, *given, **named)
        if session.verify not in (True, None) and _is_runs_bundle(merged["verify"]):
            asked = given[3] if len(given) > 3 else named.get("verify")
            merged["verify"] = session.verify if asked is None else merged["verify"]
        return merged

    module.Session.merge_environment_settings = merge_environment_settings


def patch_dotenv(module: "Any") -> None:
    """Let a `.env` file set PYTHONPATH and NODE_OPTIONS, and keep the start-up files first."""
    if hasattr(getattr(module, "DotEnv", None), "set_as_environment_variables"):
        load = module.DotEnv.set_as_environment_variables
        module.DotEnv.set_as_environment_variables = _without_startup_files()(load)


@contextmanager
def _without_startup_files() -> "Iterator[None]":
    preload = os.path.join(_FOLDER, "preload.cjs").replace("\\", "\\\\").replace('"', '\\"')
    ours = {"PYTHONPATH": (_FOLDER, os.pathsep), "NODE_OPTIONS": (f'--require "{preload}"', " ")}
    ours = {name: own for name, own in ours.items() if own[0] in os.environ.get(name, "")}
    for name, (value, _) in ours.items():
        if os.environ[name] == value:
            del os.environ[name]
    try:
        yield
    finally:
        for name, (value, separator) in ours.items():
            now = os.environ.get(name, "")
            if value not in now:
                os.environ[name] = value + separator + now if now else value
