"""Logins to clouds and to other services. `interop/cases/logins.py` has the clouds' own SDKs."""

import gzip
import json
import os
from urllib.parse import urlencode

import pytest
from aiohttp import web

from playhead import use_cassette
from playhead_core.cassette import save
from playhead_core.exchange import Request
from playhead_core.run_info import CloudLogins, Setup
from playhead_core.secrets import DUMMY_KEY
from playhead_recorder.routing import Bypass, Router
from tests.core.test_secrets import BODY
from tests.support.project import stored_bytes
from tests.support.upstream import OuterProxy, Upstream, private_ca

ROLE = "arn:aws:iam::111122223333:role/agent"
ASSUME_ROLE = urlencode({"Action": "AssumeRole", "Version": "2011-06-15", "RoleArn": ROLE})
# It signs as an AWS SDK would, with the profile that its argument names.
SIGNS = """
    from configparser import ConfigParser
    file = ConfigParser()
    file.read(os.path.expanduser(env.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials")))
    signature = f"AWS4-HMAC-SHA256 Credential={file[arg]['aws_access_key_id']}/x, Signature=0"
    headers = {"Authorization": signature, "X-Amz-Date": "20260101T000000Z"}
    opened(env["OPENAI_BASE_URL"] + "/signed", {}, headers)
    print(file.sections(), dict(file[arg]), env.get("AWS_REGION"))
"""


@pytest.fixture
def cloud(tmp_path):
    """A local server under the name that a Foundry resource has."""
    tls, ca = private_ca(tmp_path / "ca", "shop.services.ai.azure.com")
    with Upstream(tls) as upstream, OuterProxy(upstream.port) as outer:
        upstream.env = outer.env | {"SSL_CERT_FILE": ca}
        yield upstream


@pytest.fixture
def signing(project, upstream):
    """The command of an agent that was recorded with one of the user's two AWS profiles."""
    (folder := project.folder.parent / "home/.aws").mkdir(parents=True)
    (folder / "config").write_text("[profile shop]\nregion = eu-west-1\n")
    (folder / "credentials").write_text(
        f"[shop]\naws_access_key_id = a{BODY}\n[bystander]\naws_access_key_id = b{BODY}\n"
    )
    agent = [*project.agent(SIGNS), "shop"]
    project.record(agent, env=upstream.env | {"AWS_REGION": "us-west-2"})
    return agent


@pytest.mark.parametrize("in_file", [False, True])
def test_azures_clients_replay_with_no_key_endpoint_or_version(project, cloud, in_file):
    agent = project.agent("""
        import anthropic, dotenv, openai
        dotenv.load_dotenv()
        asked = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
        print(openai.AzureOpenAI().chat.completions.create(**asked).choices[0].message.content)
        print(anthropic.AnthropicFoundry().messages.create(max_tokens=9, **asked).content[0].text)
    """)
    azure = {"AZURE_OPENAI_API_KEY": f"a{BODY}", "ANTHROPIC_FOUNDRY_API_KEY": f"b{BODY}"}
    azure |= {"OPENAI_API_VERSION": "2024-10-21", "ANTHROPIC_FOUNDRY_RESOURCE": "shop"}
    azure |= {"AZURE_OPENAI_ENDPOINT": "https://shop.services.ai.azure.com"}
    lines = [f"{name}={value}\n" for name, value in azure.items() if in_file]
    (project / ".env").write_text("".join(lines))
    project.record(agent, env=cloud.env | ({} if in_file else azure))
    assert BODY.encode() not in stored_bytes(project / "cassettes/run.cassette")
    (project / ".env").unlink()
    assert project.replay(agent).stdout == "You said: hi\n" * 2
    (project / ".env").write_text("OPENAI_API_VERSION=2025-01-01")
    assert "2025-01-01" in project.replay(agent, code=1).stderr


def test_a_replay_has_the_aws_profile_that_signed_and_no_other(project, signing, tmp_path):
    stored = stored_bytes(project / "cassettes/run.cassette")
    assert BODY.encode() not in stored
    assert b"bystander" not in stored
    dummies = dict.fromkeys(("aws_access_key_id", "aws_secret_access_key"), DUMMY_KEY)
    elsewhere = project.replay(signing, env={"HOME": str(tmp_path / "ci")}).stdout
    assert elsewhere == f"['default', 'shop'] {dummies | {'region': 'eu-west-1'}} us-west-2\n"
    assert BODY not in project.replay(signing).stdout
    assert BODY in project.replay(signing, "--pass", "app.invalid").stdout


def test_a_profile_that_signed_nothing_is_still_there_to_be_found(project, upstream, tmp_path):
    (config := tmp_path / "config").write_text("[profile shop]\nregion = eu-west-1\n")
    agent = project.agent("ask('hi'); print(Path(env.get('AWS_SHARED_CREDENTIALS_FILE', os.devnull)).read_text())")  # fmt: skip
    project.record(
        agent, env=upstream.env | {"AWS_PROFILE": "shop", "AWS_CONFIG_FILE": str(config)}
    )
    assert "region = eu-west-1" in project.replay(agent).stdout.partition("[shop]")[2]


def test_a_local_server_that_is_passed_on_to_gets_the_real_signature(project, upstream, signing):
    with Upstream() as local:
        code = SIGNS + f"    opened('{local.url}/bucket', headers=headers)"
        agent = [*project.agent(code), "shop"]
        project.record(agent, env=upstream.env)
        project.replay(agent)
    assert [BODY in each.headers["Authorization"] for each, _ in local.requests] == [True, True]


def test_a_block_has_dummy_logins_only_while_it_is_open(project, signing, monkeypatch):
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(os, "environ", dict(project.environ))
    with use_cassette("run", allow_unplayed=True):
        assert os.path.isfile(os.environ["AWS_SHARED_CREDENTIALS_FILE"])
        assert os.environ["AWS_REGION"] == "us-west-2"
    assert os.environ == project.environ


@pytest.mark.parametrize("flag", ["--live=model", "--live=http", "--record-misses"])
def test_a_cassette_chooses_no_region_or_login_for_live_calls(project, upstream, signing, flag):
    said = project.replay(signing, flag, "--out", "out", env=upstream.env).stdout
    assert said.endswith(f"{BODY}'}} None\n")
    assert project.cassette("out").footer.logins.aws_profiles["shop"] == "eu-west-1"


@pytest.mark.parametrize("flag", ["--pass=app.invalid", "--live=mcp"])
def test_a_cassette_chooses_none_of_the_users_own_logins(project, signing, flag, tmp_path):
    cassette = project.cassette()
    cassette.header.setup.cloud_settings["AWS_PROFILE"] = "bystander"
    save(cassette, project / "cassettes/run.cassette")
    agent = [*project.agent(SIGNS + "    print(env.get('AWS_PROFILE'))"), "shop"]
    assert project.replay(agent, flag).stdout.endswith("us-west-2\nNone\n")
    without_logins = project.replay(agent, flag, env={"HOME": str(tmp_path / "ci")})
    assert without_logins.stdout.endswith("\nbystander\n")


def test_a_cassette_puts_nothing_of_its_own_in_a_login(project, signing, tmp_path):
    cassette, option = project.cassette(), "\ncredential_process = touch ran"
    cassette.header.setup.cloud_settings = {"AWS_REGION": "other.invalid/", "BASH_ENV": "x"}
    profiles = {"shop": f"x{option}", f"a]{option}\n[b": ""}
    cassette.footer.logins = CloudLogins(aws_profiles=profiles)
    save(cassette, project / "cassettes/run.cassette")
    agent = [*project.agent(SIGNS + "    print(env.get('BASH_ENV'))"), "shop"]
    dummies = dict.fromkeys(("aws_access_key_id", "aws_secret_access_key"), DUMMY_KEY)
    said = project.replay(agent, env={"HOME": str(tmp_path / "ci")}).stdout
    assert said == f"['default', 'shop'] {dummies} None\nNone\n"


def test_a_cassette_that_says_nothing_of_logins_gets_them_from_its_traffic(project, upstream):
    agent = project.agent("""
        url = env["OPENAI_BASE_URL"] + "/projects/shop-1/locations/us/models"
        opened(url, {}, {"Authorization": "Bearer abc"})
        if path := env.get("GOOGLE_APPLICATION_CREDENTIALS"):
            print(json.loads(Path(path).read_text())["project_id"])
    """)
    project.record(agent, env=upstream.env)
    cassette = project.cassette()
    cassette.footer.logins = None
    save(cassette, project / "cassettes/run.cassette")
    assert project.replay(agent).stdout == "shop-1\n"


def test_azures_cli_answers_only_requests_for_a_token(project, upstream):
    (real := project / "bin/az").parent.mkdir()
    real.write_text('#!/bin/sh\necho real "$@"\n')
    real.chmod(0o700)
    agent = project.agent("""
        opened(env["OPENAI_BASE_URL"] + "/x?api-version=1", {}, {"Authorization": "Bearer abc"})
        subprocess.run("az group list; az account get-access-token", shell=True)
    """)
    path = {"PATH": f"{real.parent}:{project.environ['PATH']}"}
    project.record(agent, env=upstream.env | path)
    other, token = project.replay(agent, env=path).stdout.split("\n", 1)
    assert (other, json.loads(token)["accessToken"]) == ("real group list", DUMMY_KEY)


def test_a_captured_login_answers_the_same_request_and_is_never_owed(project, upstream):
    async def sts(*_):
        keys = f"<SecretAccessKey>a{BODY}</SecretAccessKey><SessionToken>b{BODY}</SessionToken>"
        return web.Response(text=f"<Recorded>{keys}</Recorded>")

    upstream.routes["/"] = sts
    form = f"{ASSUME_ROLE}&RoleSessionName="
    agent = project.agent(f"ask('hi'); arg and print(fetch('{upstream.url}', b'{form}' + arg.encode()))")  # fmt: skip
    project.record([*agent, "one"], "--capture", upstream.host, env=upstream.env)
    assert BODY.encode() not in stored_bytes(project / "cassettes/run.cassette")
    assert "<Recorded>" in project.replay([*agent, "one"]).stdout
    assert ":assumed-role/agent/two<" in project.replay([*agent, "two"]).stdout
    project.replay(agent)
    assert len(upstream.requests) == 2


def test_the_credentials_of_a_passed_login_are_scrubbed_where_they_are_quoted(project, upstream):
    async def sts(*_):
        keys = f"<SecretAccessKey>a{BODY}</SecretAccessKey>".encode()
        return web.Response(body=gzip.compress(keys), headers={"Content-Encoding": "gzip"})

    upstream.routes["/"] = sts
    agent = project.agent(f"""
        import gzip, re
        reply = opened("{upstream.url}", b"{ASSUME_ROLE}&WebIdentityToken=b{BODY[::-1]}").read()
        ask(re.sub("<.*?>", "", gzip.decompress(reply).decode()) + " for b" + "{BODY}"[::-1])
    """)
    project.record(agent, env=upstream.env)
    [exchange] = project.cassette().exchanges
    assert exchange.request.body["messages"][-1]["content"] == "__scrubbed_1__ for __scrubbed_2__"


def test_a_token_for_another_resource_is_recorded_and_replayed(project, cloud):
    async def token(*_):
        return web.json_response({"access_token": f"t{BODY}", "scope": "orders"})

    cloud.routes["/oauth2/token"] = token
    form = f"grant_type=client_credentials&client_secret=s{BODY}&resource=https://erp.invalid"
    url = "https://shop.services.ai.azure.com/oauth2/token"
    agent = project.agent(f"print(json.load(opened('{url}', b'{form}'))['scope'])")
    project.record(agent, env=cloud.env)
    assert BODY.encode() not in stored_bytes(project / "cassettes/run.cassette")
    assert project.replay(agent).stdout == "orders\n"
    assert len(cloud.requests) == 1


def post(url, headers=(), **form):
    return Request("POST", f"https://{url}", list(headers), urlencode(form).encode())


def grant(kind, resource, url="id.invalid/token"):
    return post(url, grant_type=kind, resource=resource)


ENTRA = "login.microsoftonline.com/t"
CALLS_MCP = Request("POST", "https://api.invalid/v1/tools", [("mcp-method", "ping")], {"jsonrpc": "2.0", "id": 1, "method": "ping"})  # fmt: skip
DISCOVERS = Request("GET", "https://api.invalid/.well-known/oauth-protected-resource")


@pytest.mark.parametrize(
    ("before", "request_", "is_mcps"),
    [
        ([], grant("client_credentials", "https://api.invalid"), False),
        ([], grant("password", "https://api.invalid"), False),
        ([], grant("refresh_token", "00000003-0000-0000-c000-000000000000"), False),
        ([], grant("refresh_token", "https://api.invalid", f"{ENTRA}/oauth2/token"), False),
        ([], grant("client_credentials", "https://api.invalid", f"{ENTRA}/oauth2/token"), False),
        ([CALLS_MCP, DISCOVERS], grant("client_credentials", "https://erp.invalid"), False),
        ([CALLS_MCP, DISCOVERS], grant("client_credentials", "https://api.invalid/erp"), False),
        ([CALLS_MCP], grant("client_credentials", "https://api.invalid/v1/tools"), True),
        ([CALLS_MCP], grant("client_credentials", "https://api.invalid/"), True),
        ([DISCOVERS], grant("client_credentials", "https://api.invalid/events"), True),
        ([], grant("client_credentials", "https://declared.invalid/x"), True),
        ([], grant("client_credentials", "https://api.invalid/mcp"), True),
        ([], grant("refresh_token", "https://api.invalid/v1/tools"), True),
        ([DISCOVERS], post("id.invalid/token", grant_type="authorization_code"), True),
    ],
)
def test_only_a_token_for_an_mcp_server_is_an_mcp_login(before, request_, is_mcps):
    router = Router(Setup(mcp_urls={"x": "https://declared.invalid/x"}), replaying=True)
    for earlier in before:
        router.route(earlier)
    assert router.route(request_) == (Bypass.DECLINED if is_mcps else "http")


@pytest.mark.parametrize(
    ("request_", "is_login"),
    [
        (Request("POST", "https://sts.invalid/", [], ASSUME_ROLE.encode()), True),
        (post("sts.invalid/", Action="GetCallerIdentity", Version="2011-06-15"), False),
        (Request("GET", "http://aws.invalid/latest/meta-data/iam/security-credentials/r"), True),
        (Request("GET", "http://aws.invalid/latest/meta-data/instance-id"), False),
        (Request("POST", "https://shop.invalid/token", [], {"refreshToken": "r"}), False),
        (post("sts.googleapis.com/v1/token", grant_type="token-exchange"), True),
        (post("id.invalid/t", [("x-goog-api-client", "gl-python")], grant_type="jwt"), True),
        (post("oauth2.googleapis.com/token", grant_type="authorization_code"), False),
        (post("iam.invalid/v1/projects/-/serviceAccounts/a:generateAccessToken"), True),
        (post("iam.invalid/v1/projects/-/serviceAccounts/a:signBlob"), False),
        (Request("GET", "http://g.invalid/computeMetadata/v1/instance/service-accounts/default/token", [("metadata-flavor", "Google")]), True),
        (Request("GET", "http://az.invalid/metadata/identity/oauth2/token?resource=r"), True),
        (post(f"{ENTRA}/oauth2/v2.0/token", grant_type="a", scope="https://ai.azure.com/.default"), True),
        (post(f"{ENTRA}/oauth2/v2.0/token", grant_type="a", scope="api://erp/.default"), False),
        (Request("PUT", "https://s3.invalid/log", [], ASSUME_ROLE.encode()), False),
        (Request("PUT", "https://blob.invalid/a", [("user-agent", "azsdk-python")], b"grant_type=a"), False),
        (post("gcs.invalid/upload", [("x-goog-api-client", "gl"), ("content-type", "text/plain")], grant_type="a"), False),
        (post("gcs.invalid/upload", [("x-goog-api-client", "gl")], old_grant_type="a"), False),
        (Request("GET", f"https://{ENTRA}/v2.0/.well-known/openid-configuration"), False),
    ],
)  # fmt: skip
def test_a_clouds_login_is_passed_on_and_then_answered_locally(request_, is_login):
    routes = [Router(Setup(), replaying=each).route(request_) for each in (False, True)]
    assert routes == ([Bypass.PASSED, Bypass.LOGGED_IN] if is_login else ["http", "http"])
