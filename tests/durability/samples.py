"""Small, sound files of each kind that Playhead reads."""

import base64
import io
import json
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519
from cryptography.hazmat.primitives.serialization import pkcs12

from playhead_core.cassette import Cassette
from playhead_core.exchange import Ending, Exchange, Frame, Head, Request
from playhead_core.run_info import RunFooter, RunHeader

URL = "https://api.openai.com/v1/chat/completions"
ASKED = {"model": "m", "messages": [{"role": "user", "content": "Where is my order? " * 3}]}
EVENTS = b': hi\n\nevent: a\ndata: {"choices":[{"delta":{"content":"Hi"}}]}\n\ndata: [DONE]\n\n'

VCR = f"""
interactions:
- request:
    method: POST
    uri: {URL}?key=1
    headers: &headers {{Content-Type: [application/json], Cookie: [a=b]}}
    body: '{json.dumps(ASKED)}'
  response:
    status: {{code: 200, message: OK}}
    headers: {{<<: *headers, Date: ['Mon, 02 Jun 2025 10:00:00 GMT'], Content-Length: ['2']}}
    body: {{string: !!binary e30=}}
- request: {{method: GET, uri: "http://[::1]:80/\\u00e9", parsed_body: {{a: [1.5, null]}}}}
  response: {{status_code: !!python/object/apply:http.HTTPStatus [404], content: "\\U0001F600"}}
""".encode()

RUBY_VCR = json.dumps(
    {
        "http_interactions": [
            {
                "request": {"method": "get", "uri": URL, "body": {"base64_string": "e30="}},
                "response": {"status": 200, "body": {"encoding": "ISO-8859-1", "string": "é"}},
                "recorded_at": "2025-06-02T10:00:00+01:00",
            }
        ]
    }
).encode()

_ENTRY = {
    "startedDateTime": "2025-06-02T10:00:00.000Z",
    "time": 20.5,
    "timings": {"wait": 10, "receive": -1},
    "request": {
        "method": "POST",
        "url": URL,
        "headers": [{"name": "Authorization", "value": "Bearer 1"}],
        "postData": {"mimeType": "application/json", "text": json.dumps(ASKED), "params": []},
    },
    "response": {"status": 200, "content": {"text": '["e30="]', "encoding": "base64"}},
}
HAR = json.dumps({"log": {"entries": [_ENTRY]}}).encode()

YAML = b"""
base: &base {a: 1.10, b: [true, ~, 'it''s', "\\t"], c: !!int 0x1f, d: 12:30}
more:
  - <<: [*base]
    ? long
    : |
      text
"""


def flows():
    from mitmproxy.io import FlowWriter
    from mitmproxy.test.tflow import tflow

    flow = tflow(resp=True)
    flow.id = flow.client_conn.id = flow.server_conn.id = "0"
    FlowWriter(file := io.BytesIO()).add(flow)
    return file.getvalue()


def cassette():
    longer = ASKED | {"messages": [*ASKED["messages"], {"role": "user", "content": "Well?"}]}
    requests = [Request("POST", URL, [("accept", "*/*")], body) for body in (ASKED, longer)]
    exchanges = [
        Exchange(seq, 1.5, "model", request, Head(2.0, 200), [Frame(3.0, EVENTS)], Ending(4.0))
        for seq, request in enumerate(requests)
    ]
    return Cassette(
        RunHeader("record", datetime(2025, 6, 2, tzinfo=UTC)), exchanges, RunFooter(9.0, 0)
    )


COMMANDS = [
    b"cd a && A=1 timeout 5 grep -rn -e 'x|y' \"a b\" 2>/dev/null | head -3; echo $(date) # c",
    b"cat > a <<'EOF'\nhi\nEOF\nbash -lc 'for a in *; do find -L . -name \\*.py; done | sort'",
    b'{"action": {"command": ["sh", "-c", "ls -la"]}}',
    b'await tools.exec({cmd: "git log -1"})',
]
# A command, its recorded result and its live one.
RESULTS = [
    b"\0".join(each)
    for each in [
        (b"pytest -q", b"..\n2 passed in 0.12s\n", b"..\n2 passed in 1.30s\nExit code: 1"),
        (b"find . -name '*.py'", b"./a.py\n./b.py\n", b"./b.py\n./.playhead/c.py\n./a.py\n"),
        (
            b"ls -la",
            b"total 8\n-rw-r--r-- 1 a a 5 Mar  4 09:07 x\n",
            b"total 4\n-rw-r--r-- 1 b b 5 Nov 21 17:45 x\n",
        ),
        (
            b"git commit -m a",
            b"[main 1a2b3c4] a\n 1 file changed",
            b"[main 9f8e7d6] a\n 1 file changed",
        ),
        (
            b"date",
            b'{"out": "2026-03-09T09:07:05Z", "pid": 12}',
            b'{"out": "2027-11-26T17:45:30Z", "pid": 9}',
        ),
    ]
]
LOGINS = [
    b"POST https://sts.amazonaws.com/\n\nAction=AssumeRole&Version=2011-06-15&RoleArn=arn:aws:iam::1:role/a&RoleSessionName=s",
    b"GET https://sso.test/federation/credentials?account_id=1\nx-amz-sso_bearer_token: t",
    b"POST https://oauth2.googleapis.com/token\ncontent-type: application/x-www-form-urlencoded\n\ngrant_type=urn:ietf:params:oauth:grant-type:jwt-bearer&assertion=a",
    b"GET https://login.test/t/v2.0/.well-known/openid-configuration?authorization_endpoint=https://a/t/oauth2/\nuser-agent: azsdk-python",
    b'POST https://oidc.test/token\namz-sdk-invocation-id: 1\n\n{"refreshToken": "a", "grant_type": "refresh_token"}',
    b"POST https://bedrock.test/model\nauthorization: AWS4 Credential=A/b\nx-amz-date: 1",
]


def greetings():
    """Greetings with each of the TLS settings, around a key that is made here."""
    key, pem = ed25519.Ed25519PrivateKey.from_private_bytes(bytes(32)), serialization.Encoding.PEM
    me, valid = x509.Name.from_rfc4514_string("CN=me"), [datetime(2020, 1, 1, tzinfo=UTC)] * 2
    own = x509.CertificateBuilder(me, me, key.public_key(), 1, *valid).sign(key, None)
    plain = serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain).decode()
    bundle = pkcs12.serialize_key_and_certificates(b"me", key, own, None, plain)
    settings = [
        {"verifies": False, "server_name": "shop.test"},
        {"trusts_defaults": False, "authorities": own.public_bytes(pem).decode()},
        {"certificate": own.public_bytes(pem).decode(), "key": private, "password": "b3Blbg=="},
        {"pkcs12": base64.b64encode(bundle).decode()},
    ]
    return [json.dumps({"tls": each, "raises_failures": True}).encode() for each in settings]
