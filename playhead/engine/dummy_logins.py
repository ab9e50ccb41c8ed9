"""Lets the SDKs of AWS, Google Cloud and Azure start in a replay, on a machine with no login."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from configparser import Error, RawConfigParser
from contextlib import suppress
from functools import cache
from pathlib import Path

from playhead_core import jsonvalue
from playhead_core.cassette import Cassette
from playhead_core.errors import PlayheadError
from playhead_core.files import read_settings_text
from playhead_core.hosts import address
from playhead_core.protocols import providers
from playhead_core.run_info import CloudLogins, Setup
from playhead_core.secrets import DUMMY_KEY
from playhead_recorder.cloud_logins import CLOUDS, Cloud, CloudUse, login_in
from playhead_recorder.endpoint import ProxyEndpoint

type _Environ = Mapping[str, str]

_AWS_FILES = {"AWS_CONFIG_FILE": "config", "AWS_SHARED_CREDENTIALS_FILE": "credentials"}
_AWS_LOGIN_OPTION = re.compile(
    r"aws_|sso_|role_|credential_|source_profile|web_identity_|login_session|mfa_serial"
)
# The first that a profile has is what the traffic would show of it.
_AWS_IDENTITY_OPTIONS = ("role_arn", "sso_account_id", "aws_access_key_id")
_PROFILE_NAME = re.compile(r"\w[\w .:@+=,/-]{0,199}")
_AWS_REGION = re.compile(r"\.([a-z]{2}(?:-[a-z]+)+-\d)\.(?:amazonaws\.com|api\.aws)")
_GOOGLE_FILE_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
_GOOGLE_PROJECT = re.compile(r"/projects/([\w.:-]{2,})/")
_IDENTITY_VARIABLES: dict[Cloud, tuple[str, ...]] = {
    "aws": ("AWS_PROFILE", "AWS_DEFAULT_PROFILE"),
    "azure": ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_TOKEN_CREDENTIALS"),
}
_DUMMY_ID = "00000000-0000-0000-0000-000000000000"
# It is first on PATH, and leaves every other use to the real program.
_AZURE_CLI = f"""case "$1 $2" in "account get-access-token")
  echo '{{"accessToken": "{DUMMY_KEY}", "expires_on": 4102444800, "tokenType": "Bearer",
    "expiresOn": "2100-01-01 00:00:00.000000"}}'; exit;;
esac
PATH=${{PATH#*"${{0%/*}}":}} exec az "$@\""""


def logins_used(
    use: CloudUse, setup: Setup, earlier: CloudLogins | None = None
) -> CloudLogins | None:
    """Return what a replay needs to know of a live run's logins. None of it is a credential."""
    earlier, clouds = earlier or CloudLogins(), set(use.clouds)
    # A client that is made and never called needs its region or its credentials file too.
    if os.environ.get(_GOOGLE_FILE_VARIABLE):
        clouds.add("google")
    chosen = _chosen_aws_profile(setup.env_file.cloud_settings | setup.cloud_settings)
    own_project = _google_project(os.environ) if "google" in clouds else None
    found = CloudLogins(
        clouds=sorted({*earlier.clouds, *clouds}),
        passed=sorted({*earlier.passed, *use.passed}),
        aws_profiles=earlier.aws_profiles | _aws_profiles_used(use, chosen),
        google_project=own_project or earlier.google_project,
    )
    return None if found == CloudLogins() else found


class DummyLogins:
    """Gives a replay a made-up login for each cloud that its recording used."""

    def __init__(self, recorded: Cassette, setup: Setup, *, keeps_own: bool) -> None:
        """`keeps_own` leaves this machine's logins in place, for what goes live."""
        self._setup, self._keeps_own = setup, keeps_own
        noted = recorded.footer.logins if recorded.footer else None
        self._then = then = noted or CloudLogins()
        by_channel = sorted(recorded.exchanges, key=lambda each: not each.traits.is_model)
        self._requests = {each.request.url: each.request for each in by_channel}
        # An import, or a cassette that is older or was cut off, has only its traffic to tell.
        use = CloudUse()
        for url, request in () if noted else self._requests.items():
            use.note(request, address(url), login_in(request, address(url)))
        used = {*use.clouds, *then.clouds, *(["aws"] if then.aws_profiles else [])}
        kept = CLOUDS if keeps_own or not noted else then.passed
        self.clouds = {
            cloud
            for cloud in CLOUDS
            if cloud in used and not (cloud in kept and _HAS_LOGIN[cloud](os.environ))
        }

    def install(self, endpoint: ProxyEndpoint, environ: _Environ) -> dict[str, str]:
        """Write the logins in the run's folder, and return the variables that lead to them."""
        left_out = {providers.AWS_ENDPOINT_VARIABLE}
        for cloud, names in _IDENTITY_VARIABLES.items():
            # A cassette does not choose which of the user's logins goes live.
            if self._keeps_own and cloud not in self.clouds:
                left_out.update(names)
        settings = self._setup.cloud_settings
        variables = {name: value for name, value in settings.items() if name not in left_out}
        # A `.env` file's values count too, and a variable that is set here would hide them.
        environ = {**self._setup.env_file.cloud_settings, **variables, **environ}
        installers = {"aws": self._aws, "google": self._google, "azure": self._azure}
        for cloud in self.clouds:
            variables |= installers[cloud](endpoint, environ)
        return variables

    def _aws(self, endpoint: ProxyEndpoint, environ: _Environ) -> dict[str, str]:
        """Copy the user's two AWS files, with dummy keys and with the recording's profiles."""
        config, credentials = files = _aws_files(environ)
        own, chosen = _aws_profiles(files), _chosen_aws_profile(environ)
        regions = {"default": "", chosen: ""} | self._then.aws_profiles
        regions[chosen] = regions[chosen] or _first(_AWS_REGION, self._requests)
        for file in files:
            for section in file.values():
                for option in list(filter(_AWS_LOGIN_OPTION.match, section)):
                    del section[option]
        for name in [*own, *filter(_PROFILE_NAME.fullmatch, regions)]:
            options = dict.fromkeys(("aws_access_key_id", "aws_secret_access_key"), DUMMY_KEY)
            region = regions.get(name, "")
            if providers.PLAIN_SETTING.fullmatch(region) and "region" not in own.get(name, {}):
                options["region"] = region
            credentials.read_dict({name: options})
        variables = {
            name: str(endpoint.folder / f"aws-{file}") for name, file in _AWS_FILES.items()
        }
        for file, path in zip((config, credentials), variables.values(), strict=True):
            with open(path, "w", encoding="utf-8") as text:
                file.write(text)
        if providers.AWS_SESSION_VARIABLE in self._setup.keys:
            variables[providers.AWS_SESSION_VARIABLE] = DUMMY_KEY
        return variables

    def _google(self, endpoint: ProxyEndpoint, environ: _Environ) -> dict[str, str]:
        project = self._then.google_project or _first(_GOOGLE_PROJECT, self._requests)
        account: jsonvalue.JsonObject = {
            "type": "service_account",
            "project_id": project if providers.PLAIN_SETTING.fullmatch(project) else "playhead",
            "client_email": "dummy@playhead.invalid",
            "private_key": _private_key(),
            "token_uri": "https://oauth2.googleapis.com/token",
        }
        (path := endpoint.folder / "google-service-account.json").write_bytes(
            jsonvalue.dump(account)
        )
        return {_GOOGLE_FILE_VARIABLE: str(path)}

    def _azure(self, endpoint: ProxyEndpoint, environ: _Environ) -> dict[str, str]:
        endpoint.add_program("az", _AZURE_CLI)
        missing = [name for name in ("AZURE_TENANT_ID", "AZURE_CLIENT_ID") if not environ.get(name)]
        return dict.fromkeys(missing, _DUMMY_ID) | {"AZURE_CLIENT_SECRET": DUMMY_KEY}


def _first(pattern: re.Pattern[str], urls: Iterable[str]) -> str:
    return next((found[1] for url in urls if (found := pattern.search(url))), "")


def _chosen_aws_profile(environ: _Environ) -> str:
    return environ.get("AWS_DEFAULT_PROFILE") or environ.get("AWS_PROFILE") or "default"


def _aws_files(environ: _Environ) -> list[RawConfigParser]:
    files = []
    for variable, name in _AWS_FILES.items():
        files.append(file := RawConfigParser(strict=False))
        # Whether a broken file matters is for the agent to say.
        with suppress(OSError, PlayheadError, Error):
            path = os.path.expanduser(environ.get(variable) or f"~/.aws/{name}")
            file.read_string(read_settings_text(Path(path)))
    return files


def _aws_profiles(files: list[RawConfigParser]) -> dict[str, dict[str, str]]:
    config, credentials = files
    profiles = {
        section.removeprefix("profile ").strip(" \"'"): dict(config[section])
        for section in config.sections()
        if section == "default" or section.startswith("profile ")
    }
    for name in credentials.sections():
        profiles.setdefault(name, {}).update(credentials[name])
    return profiles


def _aws_profiles_used(use: CloudUse, chosen: str) -> dict[str, str]:
    """Return the region of each profile that was used. Other profiles stay out of cassettes."""
    profiles = _aws_profiles(_aws_files(os.environ))
    identities = {
        name: next(filter(None, map(options.get, _AWS_IDENTITY_OPTIONS)), None)
        for name, options in profiles.items()
    }
    used = [name for name, identity in identities.items() if identity in use.aws_identities]
    is_explained = used or os.environ.get("AWS_ACCESS_KEY_ID") in use.aws_identities
    if use.aws_identities and not is_explained:
        # A `credential_process`, or a role from the CLI's cache, leaves no trace in the traffic.
        used = [name for name, each in profiles.items() if "aws_access_key_id" not in each]
    regions = {name: profiles.get(name, {}).get("region", "") for name in (chosen, *used)}
    return {name: region for name, region in regions.items() if region or name != "default"}


def _google_file(environ: _Environ) -> Path:
    folder = environ.get("CLOUDSDK_CONFIG") or os.path.expanduser("~/.config/gcloud")
    named = environ.get(_GOOGLE_FILE_VARIABLE)
    return Path(named or Path(folder, "application_default_credentials.json"))


def _google_project(environ: _Environ) -> str | None:
    with suppress(OSError, PlayheadError):
        account = jsonvalue.parse_container(read_settings_text(_google_file(environ)).encode())
        if isinstance(project := jsonvalue.dig(account, "project_id"), str):
            return project
    return None


@cache
def _private_key() -> str:
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    # It protects nothing, and a longer one would keep the agent waiting.
    key = rsa.generate_private_key(public_exponent=65537, key_size=1024)
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


_HAS_LOGIN: dict[Cloud, Callable[[_Environ], object]] = {
    "aws": lambda environ: (
        environ.get("AWS_ACCESS_KEY_ID")
        or environ.get("AWS_ROLE_ARN")
        or _aws_profiles(_aws_files(environ))
    ),
    "google": lambda environ: os.path.isfile(_google_file(environ)),
    "azure": lambda environ: (
        environ.get("AZURE_CLIENT_ID") or os.path.isdir(os.path.expanduser("~/.azure"))
    ),
}
