"""The clouds' SDKs, recorded with each kind of login and replayed in a home that has none."""

import hashlib
import json
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from urllib.parse import parse_qs

from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from interop.case import Case
from interop.model_apis import FAKE_KEY, calling
from interop.stage import PROGRAMS, Stage, check_same
from playhead_replayer import scripted
from playhead_replayer.scripted import Turn
from tests.support.project import stored_bytes
from tests.support.upstream import stream

# Every credential of a case holds this, and so the cassette must not.
SECRET = "Zq7Lm2Xw9Rt4Vb6Nk8Jh3Gf5"
ROLE = "arn:aws:iam::111122223333:role/agent"
TENANT = "72f988bf-0000-41af-91ab-2d7cd011db47"
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
# Nor may `DefaultAzureCredential` go on to a managed identity.
ONLY_ENVIRONMENT = {"AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential"}


class Login(NamedTuple):
    # The arguments of `clouds_agent.py`.
    clients: list[str]
    env: dict[str, str]
    # By path in the home folder. A variable's value may name that folder as `~`.
    files: dict[str, str]
    # A path that the recording must have asked for a token.
    fetches: str | None = None


def aws_keys(profile: str, secret: str = FAKE_KEY) -> str:
    key_id = hashlib.sha1(profile.encode()).hexdigest()[:16].upper()
    return f"[{profile}]\naws_access_key_id = AKIA{key_id}\naws_secret_access_key = {secret}\n"


def aws_profiles() -> Login:
    config = "[default]\nregion = eu-west-1\n[profile shop]\nregion = ap-south-1\n"
    keys = aws_keys("default") + aws_keys("shop") + aws_keys("bystander", SECRET)
    clients = ["boto3", "boto3 shop", "anthropic AnthropicBedrock"]
    return Login(clients, {}, {".aws/config": config, ".aws/credentials": keys})


def aws_role() -> Login:
    config = f"[profile shop]\nregion = eu-west-1\nrole_arn = {ROLE}\nsource_profile = base\n"
    files = {".aws/config": config, ".aws/credentials": aws_keys("base", SECRET)}
    clients = ["boto3", "boto3 shop", f"boto3_assuming {ROLE}", "anthropic AnthropicBedrock"]
    return Login(clients, {"AWS_PROFILE": "shop"}, files, "/")


def aws_web_identity() -> Login:
    env = {"AWS_ROLE_ARN": ROLE, "AWS_WEB_IDENTITY_TOKEN_FILE": "~/token"}
    return Login(["boto3"], env | {"AWS_DEFAULT_REGION": "us-west-2"}, {"token": SECRET}, "/")


def aws_sso() -> Login:
    config = "[profile shop]\nregion = eu-west-1\nsso_session = firm\nsso_role_name = Agent\n"
    config += "sso_account_id = 111122223333\n[profile bystander]\nsso_account_id = 999999999999\n"
    config += "[sso-session firm]\nsso_region = us-east-1\nsso_start_url = https://firm.invalid\n"
    # So near its end that the SDK refreshes it first.
    soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 600))
    token = dict.fromkeys(("accessToken", "refreshToken", "clientSecret", "clientId"), SECRET)
    token |= {"expiresAt": soon, "registrationExpiresAt": "2099-01-01T00:00:00Z"}
    cache = f".aws/sso/cache/{hashlib.sha1(b'firm').hexdigest()}.json"
    files = {".aws/config": config, cache: json.dumps(token)}
    return Login(["boto3 shop"], {}, files, "/federation/credentials")


def aws_process() -> Login:
    keys = {"Version": 1, "AccessKeyId": f"ASIA{SECRET}", "SecretAccessKey": FAKE_KEY}
    config = "[profile shop]\nregion = eu-west-1\ncredential_process = sh -c 'cat ~/keys'\n"
    return Login(["boto3 shop"], {}, {".aws/config": config, "keys": json.dumps(keys)})


def aws_api_keys() -> Login:
    env = {"ANTHROPIC_AWS_API_KEY": SECRET, "ANTHROPIC_AWS_WORKSPACE_ID": "wrkspc_1"}
    clients = ["anthropic AnthropicAWS", "anthropic AnthropicBedrockMantle"]
    return Login(clients, env | {"AWS_REGION": "us-west-2"}, {})


VERTEX = {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_CLOUD_LOCATION": "europe-west4"}
VERTEX |= {"CLOUD_ML_REGION": "us-east5", "ANTHROPIC_VERTEX_PROJECT_ID": "shop-ai"}
ON_VERTEX = ["genai", "anthropic AnthropicVertex"]


def google_service_account() -> Login:
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    account = {
        "type": "service_account",
        "project_id": "shop-prod",
        "client_email": "agent@shop-prod.iam.gserviceaccount.com",
        "private_key": pem.decode(),
        "token_uri": "https://oauth2.googleapis.com/token",
    }
    env = VERTEX | {"GOOGLE_APPLICATION_CREDENTIALS": "~/key.json"}
    return Login([*ON_VERTEX, "genai_from_file"], env, {"key.json": json.dumps(account)}, "/token")


def google_user(**more: str) -> Login:
    user = dict.fromkeys(("client_id", "client_secret", "refresh_token"), SECRET)
    file = ".config/gcloud/application_default_credentials.json"
    files = {file: json.dumps(user | {"type": "authorized_user", "quota_project_id": "shop-dev"})}
    return Login(ON_VERTEX, VERTEX | {"GOOGLE_CLOUD_PROJECT": "shop-dev"} | more, files, "/token")


def google_base_url() -> Login:
    return google_user(GOOGLE_VERTEX_BASE_URL="https://europe-west4-aiplatform.googleapis.com")


AZURE = {"AZURE_OPENAI_ENDPOINT": "https://shop.openai.azure.com"}
AZURE |= {"OPENAI_API_VERSION": "2024-10-21", "ANTHROPIC_FOUNDRY_RESOURCE": "shop"}


def azure_keys() -> Login:
    keys = dict.fromkeys(("AZURE_OPENAI_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY"), SECRET)
    return Login(["azure", "foundry"], AZURE | keys, {})


def azure_entra() -> Login:
    env = {"AZURE_TENANT_ID": TENANT, "AZURE_CLIENT_ID": "agent", "AZURE_CLIENT_SECRET": SECRET}
    clients = ["azure DefaultAzureCredential", "foundry EnvironmentCredential"]
    return Login(clients, AZURE | env | ONLY_ENVIRONMENT, {}, f"/{TENANT}/oauth2/v2.0/token")


def azure_cli() -> Login:
    token = {"accessToken": SECRET, "expires_on": int(time.time()) + 3600}
    files = {"bin/az": f"#!/bin/sh\necho '{json.dumps(token)}'\n"}
    return Login(["azure AzureCliCredential"], AZURE, files)


def answering(document: dict) -> Callable:
    async def answer(*_):
        return web.json_response(document)

    return answer


async def sts(_, body):
    (action,) = parse_qs(body.decode())["Action"]
    keys = f"<AccessKeyId>ASIA{SECRET}</AccessKeyId><SecretAccessKey>{FAKE_KEY}</SecretAccessKey>"
    keys += f"<SessionToken>s{SECRET}</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>"
    result = f"<{action}Result><Credentials>{keys}</Credentials></{action}Result>"
    return web.Response(text=f"<{action}Response>{result}</{action}Response>")


async def claude(request, body):
    reply = scripted.anthropic_messages(
        Turn("It has shipped"), {"model": "c"} | json.loads(body), 1
    )
    return await stream(request, reply.frames, reply.content_type)


def routes() -> dict[str, Callable]:
    token = {"access_token": f"t{SECRET}", "expires_in": 3600, "token_type": "Bearer"}
    role = {"accessKeyId": f"ASIA{SECRET}", "secretAccessKey": FAKE_KEY, "sessionToken": SECRET}
    entra = f"https://login.microsoftonline.com/{TENANT}"
    endpoints = {"issuer": f"{entra}/v2.0", "token_endpoint": f"{entra}/oauth2/v2.0/token"}
    endpoints["authorization_endpoint"] = f"{entra}/oauth2/v2.0/authorize"
    role["expiration"] = 4 * 10**12
    vertex = "/v1/projects/shop-ai/locations/us-east5/publishers/anthropic/models/claude:rawPredict"
    return {
        "/": sts,
        "/federation/credentials": answering({"roleCredentials": role}),
        "/token": answering(token | {"accessToken": f"t{SECRET}", "expiresIn": 3600}),
        f"/{TENANT}/v2.0/.well-known/openid-configuration": answering(endpoints),
        f"/{TENANT}/oauth2/v2.0/token": answering(token),
        "/model/claude/invoke": claude,
        vertex: claude,
    }


def round_trip(make_login: Callable[[], Login], stage: Stage, flags: tuple[str, ...] = ()) -> str:
    login, desk = make_login(), stage.recording
    for name, text in login.files.items():
        (desk.home / name).parent.mkdir(parents=True, exist_ok=True)
        (desk.home / name).write_text(text)
        (desk.home / name).chmod(0o700)
    env = {name: value.replace("~", str(desk.home)) for name, value in login.env.items()}
    env |= NO_METADATA | {"PATH": f"{desk.home}/bin:{desk.environ['PATH']}"}
    stage.copy_in(PROGRAMS / "clouds_agent.py")
    stage.routes |= routes()
    command = ["python", "clouds_agent.py", *login.clients]
    with stage.upstream(calling()) as apis:
        said = desk.record(command, *flags, env=env).stdout
        paths = [each.request.path for each in apis.seen]
        assert login.fetches in [*paths, None], f"no token was fetched: {paths}"
        # With the login at hand, and every endpoint within reach.
        kept = {path: path.read_bytes() for path in desk.home.rglob("*") if path.is_file()}
        check_same(said, desk.replay(command, env=env).stdout)
        assert len(apis.seen) == len(paths), "the replay sent a request onward"
        assert kept == {path: path.read_bytes() for path in kept}, "the replay changed a login"
    check_same(said, stage.replay(command, env=NO_METADATA).stdout)
    assert not stage.replaying.summary["passed"], stage.replaying.summary
    stored = stored_bytes(stage.cassette)
    for private in (SECRET, "PRIVATE KEY", "bystander"):
        assert private.encode() not in stored, f"{private} is in the cassette"
    return stage.check_calls(len(login.clients), []).partition(",")[0]


def case(name: str, client: str, package: str, login: Callable[[], Login], *flags: str) -> Case:
    run = partial(round_trip, login, flags=flags)
    return Case(f"{name}-login", client, package, ["clouds"], "proxy", run)


CASES = [
    case("aws", "AWS, by profiles in `~/.aws`", "boto3", aws_profiles),
    case("aws", "AWS, by an assumed role", "boto3", aws_role),
    case("aws", "AWS, by web identity", "boto3", aws_web_identity),
    case("aws", "AWS, by web identity, with `--capture`", "boto3", aws_web_identity, "--capture=*"),
    case("aws", "AWS, by SSO", "boto3", aws_sso),
    case("aws", "AWS, by `credential_process`", "boto3", aws_process),
    case("aws", "Claude on AWS, by key", "anthropic", aws_api_keys),
    case("vertex", "Vertex, by a service account", "google-genai", google_service_account),
    case("vertex", "Vertex, by a user's default credentials", "google-genai", google_user),
    case("vertex", "Vertex, with a base URL", "google-genai", google_base_url),
    case("azure", "Azure OpenAI and Foundry, by keys", "openai", azure_keys),
    case("azure", "Azure OpenAI and Foundry, by Entra", "azure-identity", azure_entra),
    case("azure", "Azure OpenAI, by `az login`", "azure-identity", azure_cli),
]
