"""Peak memory of `playhead record` while its agent downloads 200 MB that do not compress.

The figure is the kernel's high-water mark for the process, sealing included. The download is
then read back from the cassette, and must be what the agent got.
"""

import hashlib
import random
import tempfile
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psutil

from benchmarks.figures import Figure
from playhead_core.cassette.reading import read_records
from playhead_core.cassette.records import FrameRecord
from tests.support.project import Project

MEGABYTES, MOST_MEGABYTES = 200, 300
AGENT = """
import hashlib, sys, urllib.request
print(hashlib.file_digest(urllib.request.urlopen(sys.argv[1]), "sha256").hexdigest())
"""
# A process starts with its parent's high-water mark, so this small one is the parent.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_maxrss, used.ru_utime + used.ru_stime)
"""


class _Download(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response_only(200)
        self.send_header("Content-Length", str(MEGABYTES * 10**6))
        self.end_headers()
        for number in range(MEGABYTES):
            self.wfile.write(random.Random(number).randbytes(10**6))


def figures() -> Iterator[Figure]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Project(Path(folder, "project")) as project,
        HTTPServer(("127.0.0.1", 0), _Download) as server,
    ):
        threading.Thread(target=server.handle_request, daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        agent = ["python", "-c", AGENT, f"http://{host}/weights.bin"]
        command = ["playhead", "record", "run", "--capture", host, "--", *agent]
        received, most, seconds = project.run(
            "-c", METER, *command, program="python"
        ).stdout.split()
        assert _stored_digest(project / "cassettes/run.cassette") == received
    peak = int(most) * (1 if psutil.MACOS else 1024) / 1e6
    yield Figure(
        f"Peak memory to record a {MEGABYTES} MB download",
        f"{peak:.0f} MB, in {float(seconds):.1f} s of CPU",
        target=f"≤ {MOST_MEGABYTES} MB",
        is_met=peak <= MOST_MEGABYTES,
    )


def _stored_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for record in read_records(file):
            digest.update(record.data if isinstance(record, FrameRecord) else b"")
    return digest.hexdigest()
