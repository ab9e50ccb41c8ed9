"""Gets all its URLs at once over one HTTP/2 connection, offering no other protocol."""

import base64
import os
import socket
import ssl
import sys
from urllib.parse import urlsplit

import h2.connection
import h2.events

proxy, urls = urlsplit(os.environ["HTTPS_PROXY"]), [urlsplit(url) for url in sys.argv[1:]]
token = base64.b64encode(f"{proxy.username}:{proxy.password}".encode()).decode()
tunnel = socket.create_connection((proxy.hostname, proxy.port))
tunnel.sendall(
    f"CONNECT {urls[0].netloc} HTTP/1.1\r\nProxy-Authorization: Basic {token}\r\n\r\n".encode()
)
assert b" 200 " in tunnel.recv(4096)
context = ssl.create_default_context()
context.set_alpn_protocols(["h2"])
wire = context.wrap_socket(tunnel, server_hostname=urls[0].hostname)
assert wire.selected_alpn_protocol() == "h2"

connection = h2.connection.H2Connection()
connection.initiate_connection()
replies = {}
for url in urls:
    stream = connection.get_next_available_stream_id()
    target = [
        (":scheme", "https"),
        (":authority", url.netloc),
        (":path", f"{url.path}?{url.query}"),
    ]
    connection.send_headers(stream, [(":method", "GET"), *target], end_stream=True)
    replies[stream] = b""
unfinished = len(urls)
while unfinished:
    wire.sendall(connection.data_to_send())
    data = wire.recv(65536)
    assert data
    for event in connection.receive_data(data):
        if isinstance(event, h2.events.ResponseReceived):
            replies[event.stream_id] += dict(event.headers)[b":status"] + b" "
        elif isinstance(event, h2.events.DataReceived):
            replies[event.stream_id] += event.data
        unfinished -= isinstance(event, h2.events.StreamEnded | h2.events.StreamReset)
for reply in replies.values():
    print(reply.decode())
