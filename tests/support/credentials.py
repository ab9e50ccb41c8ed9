"""Made-up credentials, and the places and spellings in which people leak them."""

import base64
import json
import string
import uuid
from urllib.parse import quote

ALPHANUMERIC = string.ascii_letters + string.digits


def made_up(random, length=36, alphabet=ALPHANUMERIC):
    return "".join(random.choices(alphabet, k=length))


# Each makes a value of no known shape.
VALUES = {
    "36 letters and digits": made_up,
    "16 letters and digits": lambda random: made_up(random, 16),
    "32 hex digits": lambda random: made_up(random, 32, "0123456789abcdef"),
    "24 small letters and digits": lambda random: made_up(random, 24, ALPHANUMERIC.lower()),
    "32 small letters": lambda random: made_up(random, 32, string.ascii_lowercase),
    "UUID": lambda random: str(uuid.UUID(int=random.getrandbits(128))),
    "base64": lambda random: base64.b64encode(random.randbytes(31)).decode(),
    "base64url": lambda random: base64.urlsafe_b64encode(random.randbytes(30)).decode(),
}
# `@@` is the value. In a URL it is `%%`, and percent-encoded.
PLACES = [
    *("DB_PASSWORD=@@", "export GITHUB_TOKEN='@@'", 'MAPS_KEY="@@"', "PGPASSWORD=@@ psql shop"),
    *("ENV API_KEY @@", "- REDIS_PASS=@@", "set SHOP_SECRET=@@", '$env:SHOP_TOKEN = "@@"'),
    *("aws_secret_access_key = @@", "aws_session_token=@@", "//registry.example/:_authToken=@@"),
    *("spring.datasource.password=@@", "password: @@", "  client_secret: '@@'", "token: @@"),
    *("secret_key_base: @@", "api-key: |\n  @@", "- name: DB_PASSWORD\n  value: @@"),
    *('{"BRAVE_API_KEY": "@@"}', '{"accessToken":"@@"}', '{"auths": {"a": {"auth": "@@"}}}'),
    *('{"name": "SHOP_TOKEN", "value": "@@"}', '{"SecretString": "@@"}', "{'apiKey': '@@'}"),
    *('{"SecretString": "{\\"user\\":\\"ada\\",\\"stripe\\":\\"@@\\"}"}', '"private_key": "@@"'),
    '{"Name": "/shop/db", "Type": "SecureString", "Value": "@@"}',
    *("<SecretAccessKey>@@</SecretAccessKey>", "<SessionToken>\n @@\n</SessionToken>"),
    *('<wsse:Password Type="text">@@</wsse:Password>', "<password><![CDATA[@@]]></password>"),
    *('<add key="ClearTextPassword" value="@@" />', '<db user="ada" password="@@"/>'),
    *("<key>apiKey</key><string>@@</string>", 'api_key: str = "@@"', 'const apiKey = "@@";'),
    *('token := "@@"', "'secret_key' => '@@',", 'headers["X-Api-Key"] = "@@"'),
    *("define('DB_PASSWORD', '@@');", 'os.getenv("API_KEY", "@@")', 'Client(api_key="@@")'),
    *("Server=db;User Id=ada;Password=@@;", "AccountName=a;AccountKey=@@;EndpointSuffix=b"),
    *("Driver={x};Uid=ada;Pwd=@@;", "Endpoint=sb://a/;SharedAccessKey=@@", "host=a password=@@"),
    *("postgres://ada:%%@db/shop", "redis://:%%@cache:6379", "https://%%@git.example/a.git"),
    *("ada:%%@tcp(db:3306)/shop", "jdbc:mysql://db/shop?user=ada&password=%%"),
    *("https://a.example/?X-Amz-Signature=%%", "https://a.example/?a=1&X-Amz-Security-Token=%%"),
    *("https://a.example/?sv=1&sig=%%&se=2", "https://a.example/?token=%%"),
    *("https://a.example/?key=%%", "https://a.example/#access_token=%%&state=1"),
    *('<a href="/a?b=1&amp;api_key=%%">', "https://a.example/api?code=%%"),
    "grant_type=refresh_token&refresh_token=%%",
    *("curl -H 'x-api-key: @@' a.example", 'curl -H "Authorization: Bearer @@"'),
    *("Authorization: Basic @@", "authorization: token @@", "PRIVATE-TOKEN: @@", "Bearer @@"),
    *("Cookie: theme=dark; sessionid=@@", "Set-Cookie: sid=@@; Path=/"),
    *("curl -u ada:@@ a.example", "mysql -u root -p@@ shop", "docker login -u ada -p @@"),
    *("deploy --token @@", "deploy --password=@@", "machine a.example login ada password @@"),
    *("aws configure set aws_secret_access_key @@", "CREATE USER ada IDENTIFIED BY '@@';"),
    *("ALTER ROLE ada PASSWORD '@@';", "Your API key: @@", "**Password:** `@@`"),
    *("The password is @@.", "DBPASS=@@", "password:\n  @@", '"apiKeys": ["@@"]'),
    *("| api_key | @@ |", "SALT=@@", "define('AUTH_SALT', '@@');", "password\t@@", "bindpw @@"),
    *("PASSWORD\t=\t@@", '"apiKeys": [\n  "a",\n  "@@"\n]', "api_keys:\n  - a\n  - @@"),
    *("passcode: @@", "password: !!str @@", "psk=@@", 'psk="@@"', "MNEMONIC_SEED=@@"),
    *("Password for ada: @@", "Password for 'https://ada@git.example': @@", "AUTH @@", "TOKEN @@"),
    *("ENV SHOP_TOKEN @@", "user,password\nada,@@", "name;API Key;plan\nbob;;free\nada;@@;pro"),
    *('"Name","Password"\n"Lovelace, Ada","@@"', "api_key\tuser\n@@\tada"),
    *("| user | password |\n|---|---|\n| ada | `@@` |", " id | api_key \n----+----\n  1 | @@"),
    "User name,Access key ID,Secret access key\nada,1,@@",
]
PREFIXES = [
    *("sk-", "sk-proj-", "sk-ant-api03-", "sk-or-v1-", "AIza", "gsk_", "xai-", "pplx-", "hf_"),
    *("ghp_", "ghs_", "github_pat_", "glpat-", "glrt-", "npm_", "xoxb-1", "xapp-1", "ya29."),
    *("sk_live_", "rk_test_", "rk_live_", "whsec_", "lin_api_", "dop_v1_", "hvs.", "dckr_pat_"),
    *("ntn_", "PMAK-", "sq0atp-", "dp.pt.", "glsa_", "https://hooks.slack.com/services/"),
]
# How a text may be carried.
SPELLINGS = {
    "plain": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "in JSON": lambda text: json.dumps({"output": text}),
    "in JSON twice": lambda text: json.dumps([json.dumps({"output": text})]),
    "in Go's JSON": lambda text: json.dumps([text]).replace("&", "\\u0026"),
    "in PHP's JSON": lambda text: json.dumps([text]).replace("/", "\\/"),
}


def planted(place, value):
    return place.replace("%%", "\0").replace("@@", value).replace("\0", quote(value, safe=""))


def is_left(value, text):
    """Whether any eight letters and digits of the value are still in the text."""
    bare, text = ("".join(filter(str.isalnum, each)) for each in (value, text))
    return any(bare[at : at + 8] in text for at in range(len(bare) - 7))
