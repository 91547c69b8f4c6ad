"""S3, against a real SeaweedFS server on loopback. Nothing else is contacted."""

import json
import select
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import pandas as pd
import pytest
from pyarrow import fs

import crosstally as ct

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("folder", "_credentials")]
KEY, SECRET = "TESTKEY123", "test/secret+456"
RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame({"y": RANDOM.integers(3, size=50_000), "p": RANDOM.integers(3, size=50_000)})
EXPECTED = ct.count(FRAME.y, FRAME.p)


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The port of the store, and a function that puts bytes into it."""
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's weed on the path")
    folder, ports = tmp_path_factory.mktemp("store"), free_ports(8)
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    command = [
        "weed",
        "server",
        "-s3",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        f"-dir={folder}",
        f"-s3.config={folder}/s3.json",
    ]
    command += [f"-{name}={port}" for name, port in zip(names, ports, strict=True)]
    command += ["-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            options = {
                "endpoint_override": f"http://127.0.0.1:{ports[0]}",
                "region": "us-east-1",
                "allow_bucket_creation": True,
            }
            store, deadline = fs.S3FileSystem(access_key=KEY, secret_key=SECRET, **options), time.monotonic() + 90

            def put(path, data):
                with store.open_output_stream(f"bucket/{path}", compression=None) as file:
                    file.write(data.encode() if isinstance(data, str) else data)

            while True:
                with suppress(OSError):
                    store.create_dir("bucket")
                    put("ready", "yes")
                    break
                assert process.poll() is None, (folder / "log").read_text()
                assert time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.5)
            put("wide.parquet", FRAME.assign(other=[RANDOM.bytes(200) for _ in range(len(FRAME))]).to_parquet())
            put("whole.csv", FRAME.to_csv())
            for half in (0, 1):
                put(f"runs/half={half}/part.parquet", FRAME[half::2].to_parquet())
            put("runs/_SUCCESS", "")
            yield ports[0], put
        finally:
            process.kill()


@pytest.fixture
def _credentials(server, monkeypatch):
    settings = {"ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET, "DEFAULT_REGION": "us-east-1"}
    for name, value in (settings | {"ENDPOINT_URL": f"http://127.0.0.1:{server[0]}"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)


@contextmanager
def relay(port, monkeypatch, most=2**60, requests=None):
    """Stand between us and the store, and hang up for good after `most` bytes. Gives the sizes that were relayed."""
    sizes = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as store, suppress(OSError):
                while sum(sizes) < most and (ready := select.select([store, self.request], [], [], 5)[0]):
                    if not (data := ready[0].recv(4096)):
                        return
                    sizes.append(len(data))
                    if requests is not None and data.startswith((b"GET ", b"HEAD ")):
                        requests.append(data.partition(b"\r")[0])
                    (self.request if ready[0] is store else store).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as between:
        between.daemon_threads, between.block_on_close = True, False
        threading.Thread(target=between.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{between.server_address[1]}")
        yield sizes
        between.shutdown()


@pytest.mark.parametrize("path", ["s3a://bucket/runs", "s3a://bucket/whole.csv", "s3n://bucket/runs/*/part.parquet"])
def test_hadoops_names_for_s3(path):
    assert ct.count("y", "p", data=path) == EXPECTED


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("_delta_log/0.json", "Delta table"),
        (".hoodie/hoodie.properties", "Hudi table"),
        ("metadata/v1.metadata.json", "Iceberg table"),
        ("data/day=1/_started_1", "unfinished write"),
        ("data/day=1/c.csv.snappy", "seems to be a shard"),
    ],
)
def test_a_table_with_dead_or_unread_rows_is_refused_from_any_folder(server, marker, message):
    table = f"lake/{message.split()[0]}"
    for name in ("data/day=1/a.csv", "data/day=1/b.csv", marker):
        server[1](f"{table}/{name}", "y,p\n1,1\n")
    for below in ("", "/data", "/data/day=1", "/data/day=*"):
        with pytest.raises(ct.InputError, match=message):
            ct.count("y", "p", data=f"s3://bucket/{table}{below}")
    assert ct.count("y", "p", data=f"s3://bucket/{table}/data/day=1/a.csv").total == 1


@pytest.mark.parametrize("path", ["whole.csv", "runs", "runs/", "runs/*/*.parquet", "r?ns/**/part.*"])
def test_files_folders_and_globs(path):
    assert ct.count("y", "p", data=f"s3://bucket/{path}") == EXPECTED


def test_only_the_named_columns_are_fetched(server, monkeypatch):
    with relay(server[0], monkeypatch) as sizes:
        assert ct.count("y", "p", data="s3://bucket/wide.parquet") == EXPECTED
    assert 0 < sum(sizes) < 1_000_000


def test_on_dask_workers():
    from distributed import Client

    with Client(n_workers=1, host="127.0.0.1", dashboard_address=None) as client:
        groups = ct.count_by("y", "p", by="half", data=ct.scan("s3://bucket/runs", scheduler=client))
    assert (list(groups), groups.total()) == ([0, 1], EXPECTED)


def test_failures_give_one_clear_line_without_secrets(cli, server, monkeypatch):
    def error(url):
        message = cli("score", url, "--truth", "y", "--pred", "p", fails=True)
        assert message.count("\n") == 1
        assert not any(secret in message for secret in (KEY, SECRET, "hunter2"))
        return message

    assert "no bucket 'absent'" in error("s3://absent/whole.csv")
    assert "No such file or folder: 's3://bucket/absent.csv'" in error(
        f"s3://{KEY}:test%2Fsecret%2B456@bucket/absent.csv"
    )
    assert "'s3://bucket/whole.csv' could not be read" in error(f"s3://{KEY}:hunter2@bucket/whole.csv")
    assert "could not be read" in error(f"s3://{KEY}:hunter2@bucket/whole.csv?no_such_option=hunter2")
    assert "not an s3:// or gs:// URL" in error("ftp://me:hunter2@127.0.0.1/whole.csv")
    for url in ("s3://bucket/whole.csv", "s3://bucket/wide.parquet"):
        with relay(server[0], monkeypatch) as sizes:
            assert ct.count("y", "p", data=url) == EXPECTED
        # The store hangs up shortly before the last bytes.
        with relay(server[0], monkeypatch, sum(sizes) - 15_000):
            assert "could not be read from its store" in error(url)


def test_mmlu_pro_as_a_key_and_shuffled_nested_predictions(cli, server, shared_data):
    frame = pd.read_json(shared_data / "mmlu/mmlu_pro_llama3_70b.jsonl", lines=True)
    server[1]("mmlu/key.csv", frame[["question_id", "answer"]].to_csv(index=False))
    rows = frame.sample(frac=1, random_state=0).itertuples()
    lines = (
        json.dumps({"doc": {"id": row.question_id}, "resps": [row.pred if isinstance(row.pred, str) else None]})
        for row in rows
    )
    server[1]("mmlu/run.jsonl", "\n".join(lines))
    flags = ["s3://bucket/mmlu/run.jsonl", "--truth-from", "s3://bucket/mmlu/key.csv", "--on", "doc.id=question_id"]
    for invalid, total in (("wrong", 12_032), ("drop", 12_032 - 814)):
        found = json.loads(
            cli("score", *flags, "--truth", "answer", "--pred", "resps[0]", "--invalid", invalid, "--json")
        )
        assert (found["total"], found["accuracy"]) == (total, 6258 / total)


@pytest.mark.parametrize("backend", ["numpy", "numba"])
def test_neighbouring_chunks_share_a_request(server, monkeypatch, backend):
    server[1]("groups.parquet", FRAME.assign(id=range(len(FRAME))).to_parquet(row_group_size=500))
    requests = []
    with relay(server[0], monkeypatch, requests=requests):
        assert ct.count("y", "p", data="s3://bucket/groups.parquet", backend=backend) == EXPECTED
    assert 0 < len(requests) <= 6, requests
