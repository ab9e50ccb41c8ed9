"""A client's own TLS settings and connection errors are the same through Playhead as without it."""

import json
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives import serialization as formats
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12

from tests.support.project import finish, stored_bytes
from tests.support.upstream import Upstream, private_ca

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")

# Each case is a server, the client's settings, and whether the request succeeds. A lenient client
# comes before a strict one, which must not get its connection.
CASES = {
    "unverified": ("private", {"verify": False}, True),
    "own authority": ("private", {"ca": "private/ca.pem"}, True),
    "no settings": ("private", {}, False),
    "other authority": ("private", {"ca": "public/ca.pem"}, False),
    "usual authorities": ("public", {}, True),
    "only its own authority": ("public", {"ca": "private/ca.pem"}, False),
    "wrong name": ("misnamed", {"ca": "misnamed/ca.pem"}, False),
    "client certificate": ("mutual", {"ca": "mutual/ca.pem", "cert": "client.pem"}, True),
    "closed port": ("closed", {}, False),
    "closed TLS port": ("closed TLS", {}, False),
}

PYTHON = """
import asyncio, json, os, ssl, sys, urllib.request, warnings, aiohttp, httpx, requests
warnings.simplefilter("ignore")
def context(verify=True, ca=None, cert=None):
    made = ssl.create_default_context(cafile=ca) if verify else ssl._create_unverified_context()
    if cert:
        made.load_cert_chain(cert)
    return made
async def by_aiohttp(url, **own):
    async with aiohttp.ClientSession() as session:
        return (await session.get(url, ssl=own.get("verify", True) and context(**own))).status
async def by_async_httpx(url, **own):
    async with httpx.AsyncClient(verify=context(**own)) as client:
        return (await client.get(url)).status_code
def by_httpx(url, **own):
    return httpx.get(url, verify=context(**own)).status_code
def by_requests(url, verify=True, ca=None, cert=None):
    session = requests.Session()
    session.verify, session.cert = ca or (verify and os.environ["SSL_CERT_FILE"]), cert
    return session.get(url).status_code
def by_urllib(url, **own):
    return urllib.request.urlopen(url, context=context(**own)).status
for client in by_aiohttp, by_async_httpx, by_httpx, by_requests, by_urllib:
    for name, (url, own) in json.loads(sys.argv[1]).items():
        try:
            got = client(url + "/" + client.__name__, **own)
            print(name, asyncio.run(got) if asyncio.iscoroutine(got) else got, sep=": ")
        except Exception as error:
            print(name, type(error).__name__, sep=": ")
"""
NODE = """
const [fs, tls] = [require("fs"), require("tls")];
const options = ({ verify = true, ca, cert, pfx, ...rest }) => ({
  rejectUnauthorized: verify, ...rest,
  ...(ca && { ca: fs.readFileSync(ca) }),
  ...(cert && { cert: fs.readFileSync(cert), key: fs.readFileSync(cert) }),
  ...(pfx && { pfx: fs.readFileSync(pfx) }),
});
const get = (url, own) => new Promise((answered, failed) =>
  require(url.split(":")[0]).get(url, own, (reply) => answered(reply.resume().statusCode)).on("error", failed));
const byContext = (url, own) => get(url, { ...own, ca: undefined, agent: false, secureContext: tls.createSecureContext(own) });
async function byFetch(url, connect) {
  if (Object.keys(connect).length === 1 && connect.rejectUnauthorized) return (await fetch(url)).status;
  await fetch("data:,");
  const usual = globalThis[Symbol.for("undici.globalDispatcher.1")];
  const dispatcher = usual.constructor.name === "Agent" ? new usual.constructor({ connect }) : null;
  return dispatcher ? (await fetch(url, { dispatcher })).status : get(url, connect);
}
(async () => {
  for (const client of [get, byContext, byFetch])
    for (const [name, [url, own]] of Object.entries(JSON.parse(process.argv[2])))
      console.log(`${name}:`, await client(`${url}/${client.name}`, options(own)).catch((error) => (error.cause ?? error).code));
})();
"""
NODE_CASES = {
    "other name": ("misnamed", {"ca": "misnamed/ca.pem", "servername": "shop.test"}, True),
    "pkcs12": ("mutual", {"verify": False, "pfx": "client.p12", "passphrase": "open"}, True),
}


@pytest.fixture
def servers(project):
    """Start a server for each name in the cases, and write the files that those name."""
    folder, key = project.folder, ec.generate_private_key(ec.SECP256R1())
    me, now = x509.Name.from_rfc4514_string("CN=me"), datetime.now(UTC)
    valid = (now - timedelta(days=1), now + timedelta(days=1))
    own = x509.CertificateBuilder(me, me, key.public_key(), 1, *valid).sign(key, hashes.SHA256())
    pem, locked = formats.Encoding.PEM, formats.BestAvailableEncryption(b"open")
    plain_key = key.private_bytes(pem, formats.PrivateFormat.PKCS8, formats.NoEncryption())
    (folder / "client.pem").write_bytes(plain_key + own.public_bytes(pem))
    bundle = pkcs12.serialize_key_and_certificates(b"me", key, own, None, locked)
    (folder / "client.p12").write_bytes(bundle)
    hosts = dict.fromkeys(("private", "public", "mutual"), "127.0.0.1") | {"misnamed": "shop.test"}
    contexts = {name: private_ca(folder / name, host)[0] for name, host in hosts.items()}
    contexts["mutual"].verify_mode = ssl.CERT_REQUIRED
    contexts["mutual"].load_verify_locations(cadata=own.public_bytes(pem).decode())
    with ExitStack() as stack:
        started = {name: stack.enter_context(Upstream(tls)) for name, tls in contexts.items()}
        (closed := stack.enter_context(socket.socket())).bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        urls = {name: each.url for name, each in started.items()}
        yield urls | {"closed": f"http://{host}", "closed TLS": f"https://{host}"}, started


@pytest.mark.parametrize(
    ("program", "name", "code", "cases"),
    [
        pytest.param(sys.executable, "agent.py", PYTHON, CASES, id="python"),
        pytest.param("node", "agent.cjs", NODE, CASES | NODE_CASES, id="node", marks=needs_node),
    ],
)
def test_clients_get_what_they_would_without_playhead(project, servers, program, name, code, cases):
    (project / name).write_text(code)
    urls, started = servers
    requests = {title: (urls[server], own) for title, (server, own, _) in cases.items()}
    agent = [shutil.which(program), name, json.dumps(requests)]
    trusted = str(project / "public/ca.pem")
    env = dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), trusted)
    direct = subprocess.run(agent, cwd=project.folder, env=env, capture_output=True, text=True)
    assert direct.returncode == 0, direct.stderr
    recorded = project.record(agent, "--capture", "127.0.0.1", env=env)
    lines = zip(direct.stdout.splitlines(), recorded.stdout.splitlines(), strict=True)
    for at, (without, through) in enumerate(lines):
        title, _, got = through.partition(": ")
        assert (got == "200") == cases[title][2], (at, through, recorded.stderr)
        # requests has only a ConnectionError, or its subclass ProxyError, for each failure.
        is_requests = program == sys.executable and at // len(cases) == 3
        assert through == without or (is_requests and got in ("ConnectionError", "ProxyError")), at
    assert b"PRIVATE KEY" not in stored_bytes(project / "cassettes/run.cassette")
    live = sum(len(each.requests) for each in started.values())
    assert project.replay(agent).stdout == recorded.stdout
    assert sum(len(each.requests) for each in started.values()) == live


IN_A_BLOCK = """
import playhead
with playhead.use_cassette("run", mode="once", capture=["127.0.0.1"]):
    exec(open("agent.py").read())
"""


def test_settings_apply_in_a_tests_own_process(project, servers):
    (project / "agent.py").write_text(PYTHON)
    urls, _ = servers
    requests = {title: (urls[server], own) for title, (server, own, _) in CASES.items()}
    env = {"SSL_CERT_FILE": str(project / "public/ca.pem")}
    process = project.start("-c", IN_A_BLOCK, json.dumps(requests), program="python", env=env)
    lines = finish(process).stdout.splitlines()
    assert [line.endswith(": 200") for line in lines] == [each[2] for each in CASES.values()] * 5


def test_settings_apply_behind_a_base_url_and_to_a_passed_host(project, servers):
    urls, started = servers
    code = textwrap.dedent(f"""
        import ssl, urllib.request, httpx, openai
        own = ssl.create_default_context(cafile="mutual/ca.pem")
        own.load_cert_chain("client.pem")
        client = openai.OpenAI(api_key="none", http_client=httpx.Client(verify=own))
        print(client.chat.completions.create(model="m", messages=[{{"role": "user", "content": "hi"}}]).choices[0].message.content)
        print(urllib.request.urlopen("{urls["private"]}", context=ssl.create_default_context(cafile="private/ca.pem")).status)
    """)
    passed = ("--pass", started["private"].host)
    recorded = project.record([sys.executable, "-c", code], *passed, env=started["mutual"].env)
    assert recorded.stdout == "You said: hi\n200\n"
    assert len(project.cassette().exchanges) == 1


@needs_node
def test_settings_apply_over_http2(project, servers):
    urls, started = servers
    code = f"""
        const session = http2.connect("{urls["private"]}", {{ ca: fs.readFileSync("private/ca.pem") }});
        session.request({{ ":path": "/stock" }}).on("end", () => session.close()).pipe(process.stdout);
    """
    recorded = project.record([shutil.which("node"), "-e", code], "--capture", "127.0.0.1")
    assert '"path": "/stock"' in recorded.stdout
    assert not [name for name in started["private"].requests[0][0].headers if "playhead" in name]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.parametrize(("server", "option"), [("private", "-k"), ("mutual", "-Eclient.pem")])
def test_settings_that_cannot_be_seen_are_named_with_the_remedy(project, servers, server, option):
    urls, started = servers
    env = {"SSL_CERT_FILE": str(project / "mutual/ca.pem")}
    curl = [shutil.which("curl"), "-s", option, urls[server]]
    said = project.record(
        ["sh", "-c", f"{shlex.join(curl)}; true"], "--capture", "127.0.0.1", env=env
    ).stderr
    assert "If the client has TLS settings" in said
    assert f"--pass {started[server].host}" in said
