"""The start-up files that bring aiohttp and Node to Playhead, and what they leave alone."""

import asyncio
import glob
import os
import shutil
import subprocess
import sys

import pytest
from aiohttp import web

from playhead_recorder import environment
from playhead_recorder.endpoint import ListenOptions, ProxyEndpoint
from tests.support.upstream import OuterProxy, Upstream, private_ca, stream

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")

# Each agent reads a stream's first event before it lets the server send the second.
AIOHTTP = """
import asyncio, ssl, sys, aiohttp
async def main(url):
    async with aiohttp.ClientSession() as session:
        async with session.post(url + "/events", json={}) as events:
            first = await events.content.readuntil(b"\\n\\n")
            # A context of its own, which knows nothing of the CA variables.
            own = ssl.create_default_context(cafile="ca/ca.pem")
            for path in ("/again", "/release"):
                await (await session.post(url + path, ssl=own)).read()
            print((first + await events.read()).decode(), end="")
asyncio.run(main(sys.argv[1]))
"""
FETCH = """
const url = process.argv[2];
for await (const chunk of (await fetch(url + "/events", { method: "POST", body: "{}" })).body) {
  process.stdout.write(chunk);
  if (chunk.includes(49))
    for (const path of ["/again", "/release"]) await (await fetch(url + path, { method: "POST" })).text();
}
"""
HTTP = """
const url = process.argv[2], { request } = require(url.split(":")[0]);
const post = (path) => new Promise((answered) => request(url + path, { method: "POST" }, answered).end());
post("/events").then(async (events) => {
  for await (const chunk of events) {
    process.stdout.write(chunk);
    if (chunk.includes(49)) for (const path of ["/again", "/release"]) await (await post(path)).toArray();
  }
});
"""
OWN_AGENT = HTTP.replace("{ request }", "{ request, Agent }").replace(
    '"POST" }', '"POST", agent: new Agent({ keepAlive: true }) }'
)
# As the `ws` package connects.
OWN_CONNECTION = HTTP.replace(
    '"POST" }',
    """"POST", defaultPort: url.startsWith("https") ? 443 : 80, createConnection: (options) =>
        require(url.startsWith("https") ? "tls" : "net").connect({ ...options, path: undefined }) }""",
)


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(
    ("program", "name", "code"),
    [
        pytest.param("python", "agent.py", AIOHTTP, id="aiohttp"),
        pytest.param("node", "agent.mjs", FETCH, id="fetch", marks=needs_node),
        pytest.param("node", "agent.cjs", HTTP, id="http", marks=needs_node),
        pytest.param("node", "agent.cjs", OWN_AGENT, id="own agent", marks=needs_node),
        pytest.param("node", "agent.cjs", OWN_CONNECTION, id="own connection", marks=needs_node),
    ],
)
def test_a_fixed_url_is_recorded_as_it_streams_and_replayed(project, scheme, program, name, code):
    (project / name).write_text(code)
    agent = [shutil.which(program) if program == "node" else program, name, f"{scheme}://shop.test"]
    tls, ca = private_ca(project / "ca", "shop.test")
    released = asyncio.Event()

    async def release(request, body):
        released.set()
        return web.Response()

    with Upstream(tls if scheme == "https" else None) as shop, OuterProxy(shop.port) as outer:
        frames = [b"data: 1\n\n", released.wait(), b"data: 2\n\n"]
        shop.routes = {"/release": release, "/events": lambda request, _: stream(request, frames)}
        recorded = project.record(agent, env=outer.env | {"SSL_CERT_FILE": ca})
    assert recorded.stdout == "data: 1\n\ndata: 2\n\n"
    replayed = project.replay(agent)
    assert (replayed.stdout, "3 hits, 0 misses" in replayed.stderr) == (recorded.stdout, True)


@needs_node
def test_nodes_http2_client_is_covered(project, tmp_path):
    tls, ca = private_ca(tmp_path / "ca", "shop.test")
    code = """
        const session = http2.connect("https://shop.test");
        session.request({ ":path": "/stock" }).on("end", () => session.close()).pipe(process.stdout);
    """
    agent = [shutil.which("node"), "-e", code]
    with Upstream(tls) as shop, OuterProxy(shop.port) as outer:
        recorded = project.record(agent, env=outer.env | {"SSL_CERT_FILE": ca})
    assert '"path": "/stock"' in recorded.stdout
    assert project.replay(agent).stdout == recorded.stdout


@pytest.fixture
def started(tmp_path, monkeypatch):
    """Run a command with a run's variables and without, from an install with an awkward path."""
    folder = shutil.copytree(environment.STARTUP_FOLDER, tmp_path / 'my "site" packages')
    monkeypatch.setattr(environment, "STARTUP_FOLDER", str(folder))
    endpoint = ProxyEndpoint({}, ListenOptions())

    def both(*command, **own):
        environs = (own | environment.routing_variables(endpoint, own), own)
        runs = [subprocess.run(command, env=each, capture_output=True) for each in environs]
        return [(each.returncode, each.stdout, each.stderr) for each in runs]

    yield both
    endpoint.close()


@pytest.mark.parametrize("own", [None, "print('mine')", "import not_there"])
def test_python_starts_as_it_would_have(started, tmp_path, own):
    (folder := tmp_path / "my lib").mkdir()
    if own:
        (folder / "sitecustomize.py").write_text(own)
    code = "import sys; print(sys.path, sorted(sys.modules), sys.modules.get('sitecustomize'))"
    with_run, without = started(sys.executable, "-c", code, PYTHONPATH=f"{folder}:")
    assert with_run == without
    assert (b"mine" in with_run[1]) == (own == "print('mine')")


def test_aiohttp_sends_no_netrc_password(project, upstream):
    (netrc := project.folder.parent / "home/.netrc").parent.mkdir()
    netrc.write_text("default login me password mine\n")
    agent = project.agent(f"""
        import asyncio, aiohttp
        async def main():
            async with aiohttp.request("GET", "{upstream.url}/page"):
                pass
        asyncio.run(main())
    """)
    project.record(agent, "--capture", upstream.host)
    assert not {"Authorization", "Proxy-Authorization"} & {*upstream.requests[0][0].headers}


@needs_node
def test_node_keeps_its_options_and_its_other_sockets(started, tmp_path):
    (own := tmp_path / "my hook.js").write_text("console.log('mine')")
    code = """
        const server = net.createServer((peer) => peer.end("direct")).listen(0, "127.0.0.1", () =>
          net.connect({ host: "127.0.0.1", port: server.address().port })
            .on("data", (data) => (console.log(`${data}`), server.close())));
    """
    with_run, without = started(shutil.which("node"), "-e", code, NODE_OPTIONS=f'-r "{own}"')
    assert with_run == without == (0, b"mine\ndirect\n", b"")


@pytest.mark.parametrize("version", ["2.7", "3.6"])
def test_an_old_python_starts_without_a_word(started, version):
    found = glob.glob(os.path.expanduser(f"~/.pyenv/versions/{version}.*/bin/python"))
    if not found:
        pytest.skip(f"pyenv has no Python {version}")
    with_run, without = started(found[0], "-c", "import ssl; print(1)")
    assert with_run == without == (0, b"1\n", b"")


@pytest.mark.parametrize(
    ("own", "override", "taken"),
    [("", False, "src"), ("mine", False, "mine"), ("mine", True, "src")],
)
@pytest.mark.parametrize("program", ["python", pytest.param("node", marks=needs_node)])
def test_a_dotenv_file_sets_the_variables_behind_the_startup_files(
    started, tmp_path, program, own, override, taken
):
    (file := tmp_path / ".env").write_text("PYTHONPATH=src\nNODE_OPTIONS=--no-warnings\n")
    shown = "[env['PYTHONPATH'], env['NODE_OPTIONS']]"
    if program == "python":
        load = f"import dotenv; dotenv.load_dotenv('{file}', override={override})"
        command = [sys.executable, "-c", f"{load}; from os import environ as env; print(*{shown})"]
    elif override:
        pytest.skip("Node's own loader never overrides")
    else:
        code = f"process.loadEnvFile('{file}'); const env = process.env; console.log(...{shown})"
        command = [shutil.which("node"), "-e", code]
    with_run, without = started(*command, **({"PYTHONPATH": own} if own else {}))
    assert without[1].decode() == f"{taken} --no-warnings\n"
    assert with_run[1].decode().startswith(f"{environment.STARTUP_FOLDER}:{taken} --require ")
    assert with_run[1].endswith(b'preload.cjs" --no-warnings\n')


@needs_node
def test_a_host_header_does_not_choose_the_upstream(project, upstream):
    code = f"""http.get("{upstream.url}/page", {{ headers: {{ host: "shop.test" }} }}, (reply) => reply.resume())"""
    project.record([shutil.which("node"), "-e", code], "--capture", upstream.host)
    assert upstream.requests[0][0].headers["Host"] == "shop.test"


IGNORING_PROXIES = """
import asyncio, http.client, httpx, requests, urllib3
url, session = "https://shop.test", requests.Session()
session.trust_env, session.verify = False, "ca/ca.pem"
own = httpx.create_ssl_context(trust_env=False)
own.load_verify_locations("ca/ca.pem")
plain = http.client.HTTPSConnection("shop.test")
plain.request("GET", "/http.client")
for body in [
    plain.getresponse().read(),
    session.get(url + "/requests").content,
    urllib3.request("GET", url + "/urllib3").data,
    httpx.Client(transport=httpx.HTTPTransport(retries=3)).get(url + "/transport").content,
    asyncio.run(httpx.AsyncClient(trust_env=False, verify=own).get(url + "/async")).content,
]:
    print(body.decode())
"""


def test_python_clients_that_ignore_proxy_variables_are_recorded_and_replayed(project):
    tls, ca = private_ca(project / "ca", "shop.test")
    agent = [sys.executable, "-c", IGNORING_PROXIES]
    with Upstream(tls) as shop, OuterProxy(shop.port) as outer:
        recorded = project.record(agent, env=outer.env | {"SSL_CERT_FILE": ca})
    assert len(shop.requests) == 5
    replayed = project.replay(agent)
    assert (replayed.stdout, "5 hits, 0 misses" in replayed.stderr) == (recorded.stdout, True)
