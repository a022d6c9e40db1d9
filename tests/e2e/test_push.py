"""--push, against a stand-in for Pyroscope on loopback."""

import base64
import gzip
import io
import re
import socket
import ssl
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from harness import TESTS, need, node_tool
from nodes import NODE
from peers import Pprof


def fields_of(message):
    """Yields each field's number and value. pprof has only numbers and sized fields."""
    stream = io.BytesIO(message)
    while stream.tell() < len(message):
        key, value = take_number(stream), take_number(stream)
        yield key >> 3, stream.read(value) if key & 7 else value


def take_number(stream):
    byte = stream.read(1)[0]
    return byte if byte < 0x80 else byte & 0x7F | take_number(stream) << 7


def judge(server, body):
    """Pyroscope's answer under its default limits."""
    plain = gzip.decompress(body)
    fields = defaultdict(list)
    for number, value in fields_of(plain):
        fields[number].append(value)
    types = [fields[6][dict(fields_of(each))[1]] for each in fields[1]]
    (start,) = fields[9]
    if len(plain) > 2 << 20:
        return 429
    if len(fields[2]) > 16000 or b"-" in b"".join(types) or start / 1e9 < time.time() - 3600:
        return 422
    # Of two with one time, it keeps one.
    counts = [take_number(io.BytesIO(dict(fields_of(each))[2])) for each in fields[2]]
    server.kept[start // 10**6] = sum(counts)
    return 200


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status = self.server.answers.pop(0) if self.server.answers else judge(self.server, body)
        url = urlsplit(self.path)
        query = {key: value for key, (value,) in parse_qs(url.query).items()}
        self.server.requests.append(
            SimpleNamespace(
                path=url.path, query=query, headers=self.headers, body=body, status=status
            )
        )
        if status == "never":
            self.server.released.wait()
            return
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(b"" if status == 200 else b"no \x1b[2J")

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.answers, server.released = [], [], threading.Event()
    server.kept = {}
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.start = lambda: threading.Thread(
        target=server.serve_forever, args=[0.05], daemon=True
    ).start()
    yield server
    server.released.set()
    server.shutdown()
    server.server_close()


def push(js, url, *options, seconds=0.7):
    return js.record_jit(
        options=["--push", url, "--service", "shop", "--rotate", 0.25, "--keep", 999, *options],
        seconds=seconds,
    )


def totals(js):
    return tuple(
        map(
            int,
            re.search(r"pushed (\d+) profiles?, and dropped (\d+)", js.recording.stderr).groups(),
        )
    )


def test_each_period_arrives_as_pprof(js, server):
    server.start()
    start = time.time()
    labels = ["--label", "env=prod", "--label", "note=a b&c=d", "--tenant", "team-1"]
    profile = push(js, server.url + "/prefix/", *labels, seconds=1.5)
    assert totals(js) == (len(server.requests), 0) and len(server.requests) >= 3
    hot = 0
    for request in server.requests:
        assert request.path == "/prefix/ingest"
        assert request.query["name"] == "shop{env=prod,note=a b&c=d}"
        assert (request.query["format"], request.query["sampleRate"]) == ("pprof", "4000")
        assert (
            int(start) <= int(request.query["from"]) <= int(request.query["until"]) <= time.time()
        )
        assert (
            request.headers["X-Scope-OrgID"] == "team-1" and "Authorization" not in request.headers
        )
        (js.directory / "sent.pb.gz").write_bytes(request.body)
        pprof = Pprof(js, "sent.pb.gz")
        assert "samples/count cpu/nanoseconds" in pprof.raw
        assert "tid:" not in pprof.raw and "seconds=" not in pprof.raw
        hot += sum(count for stack, count in pprof.stacks.items() if stack[-1] == "hot")
    assert hot == profile.stopping_in("hot").count("hot")


def test_allocations_and_lock_waits_go_beside_cpu_time(js, server, classes):
    server.start()
    options = ["-e", "cpu-clock,alloc,lock", "--push", server.url, "--service", "shop"]
    js.run("record", *options, "java", "-cp", classes, "example.Events", "contend", "allocate")
    sent = {}
    for request in server.requests:
        (js.directory / "sent.pb.gz").write_bytes(request.body)
        pprof = Pprof(js, "sent.pb.gz")
        sent[re.search(r"samples/count (\w+/\w+)", pprof.raw)[1]] = pprof.stacks.total()
    counts = [each["samples"] for each in js.json("report")["events"]]
    assert sent == dict(zip(["cpu/nanoseconds", "alloc_space/bytes", "delay/nanoseconds"], counts))
    assert len(server.kept) == 3


def test_a_failure_is_retried_and_a_refusal_is_not(js, server):
    server.answers += [503, 429, 200, 400, 302]
    server.start()
    push(js, server.url, seconds=1)
    first, second, third, refused, moved, *rest = server.requests
    assert first.body == second.body == third.body != refused.body != moved.body
    assert totals(js) == (1 + len(rest), 2)
    assert "will be tried again: the server answered 503" in js.recording.stderr
    assert "answered 400: no \\x1b[2J" in js.recording.stderr


def test_a_profile_that_is_always_refused_does_not_hold_up_the_rest(js, one_build, server):
    server.answers += [422, 429, 422]
    server.start()
    push(js, server.url, seconds=0.7)
    stuck, *rest = [request.body for request in server.requests]
    assert rest[:2] == [stuck] * 2 and rest[2] != stuck == rest[-1]
    assert totals(js) == (len(rest) - 2, 0)


def test_sample_types_have_valid_names(js, server):
    server.start()
    js.record("true", options=["-e", "page-faults", "--push", server.url, "--service", "a"])
    assert totals(js) == (1, 0) and b"page_faults" in gzip.decompress(server.requests[0].body)


@pytest.mark.parametrize("compiler", ["tsc", "javac"])
def test_a_real_compiler_arrives_whole(js, one_build, server, compiler):
    server.start()
    if compiler == "tsc":
        (js.directory / "a.ts").write_text("export const title: string = document.title;")
        command = [NODE, node_tool("typescript/lib/tsc.js"), "--noEmit", "a.ts"]
    else:
        command = ["javac", "-d", "classes", TESTS / "programs/Work.java"]
    options = ["--push", server.url, "--service", "a", "--rotate", 600, "-F", 10000]
    profile = js.record(*command, options=options)
    assert totals(js) == (1, 0) and len(server.requests) > 1
    assert sum(server.kept.values()) == profile.total


@pytest.mark.parametrize("trouble", ["silent", "absent"])
def test_a_bad_server_costs_no_samples_and_drops_are_counted(js, one_build, server, trouble):
    server.answers.append("never")
    server.start()
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = server.url if trouble == "silent" else f"http://127.0.0.1:{unused.getsockname()[1]}"
        profile = push(js, url, "--push-queue", 2, seconds=1.5)
    assert profile.total + profile.report["skipped"] >= 0.97 * 6000 and profile.report["lost"] == 0
    assert totals(js) == (0, len(list(js.directory.glob("jitscope.data.*"))))
    assert "dropped before it could be pushed" in js.recording.stderr


def test_tls_and_credentials(js, one_build, server):
    need("openssl")
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    js.finish(js.spawn("openssl", "req", "-x509", *key, *subject, "-out", "ca.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(js.directory / "ca.pem", js.directory / "key.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.start()
    options = ["--push", server.url.replace("http", "https"), "--service", "shop"]

    js.environment["JITSCOPE_PUSH_CREDENTIALS"] = "a-token"
    assert "certificate" in js.run("record", *options, "true").stderr
    assert server.requests == []
    result = js.run("record", *options, "--push-ca", "ca.pem", "env")
    assert "a-token" not in result.stdout + result.stderr
    assert server.requests[-1].headers["Authorization"] == "Bearer a-token"
    (js.directory / "secret").write_text("me:pass word\r\n")
    js.run("record", *options, "--push-ca", "ca.pem", "--push-credentials", "secret", "true")
    assert (
        server.requests[-1].headers["Authorization"]
        == "Basic " + base64.b64encode(b"me:pass word").decode()
    )


@pytest.mark.parametrize(
    "options, message",
    [
        ("--service a", "Add --push"),
        ("--push URL", "--service"),
        ("--push file:///dev/null --service a", "server's URL"),
        ("--push http://me:secret@127.0.0.1:0 --service a", "--push-credentials"),
        ("--push URL --service a{b", "letters"),
        ("--push URL --service a --label a=b,c=d", "KEY=VALUE"),
        ("--push URL --service a --label __name__=b", "KEY=VALUE"),
        ("--push URL --service a --tenant a\nX-Evil:1", "--tenant"),
        ("--push URL --service a --push-credentials two-lines", "one line"),
    ],
)
def test_misuse(js, one_build, server, options, message):
    server.start()
    (js.directory / "two-lines").write_text("token\nX-Evil: 1\n")
    words = options.replace("URL", server.url).split(" ")
    assert message in js.run("record", *words, "true", status=125).stderr
    assert server.requests == []
