"""An S3 server on loopback, which can be stopped and made to answer badly."""

import logging
import os
import threading
from uuid import uuid4

import pytest

from attention_assets_tests.ports import free_port

SECRET = "hunter2-not-a-real-key"


class Bucket:
    def __init__(self):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.moto_server.werkzeug_app import create_backend_app
        from moto.s3.models import s3_backends

        self.name, self.port = f"logs-{uuid4().hex}", free_port()
        self._app, self._backend = create_backend_app("s3"), s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
        self._backend.create_bucket(self.name, "us-east-1")
        self.downloads = []
        self.stops_in = None
        """The key in the middle of which the server goes down."""

    def put(self, key, content):
        self._backend.put_object(self.name, key, content.encode() if isinstance(content, str) else content)

    def delete(self, key):
        self._backend.delete_object(self.name, key)

    def start(self):
        from werkzeug.serving import make_server

        self._server = make_server("127.0.0.1", self.port, self._answer, threaded=True)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request, respond):
        key = request["PATH_INFO"].removeprefix(f"/{self.name}").lstrip("/")
        body = b"".join(self._app(request, respond))
        if key and request["REQUEST_METHOD"] == "GET":
            self.downloads.append(key)
            if key == self.stops_in:
                self.stops_in = None
                self.stop()
                return [body[: len(body) // 2]]
        return [body]


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    """The AWS libraries get this server and dummy credentials, so they look nowhere else."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    variables = {
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "AWS_MAX_ATTEMPTS": "1",
        "NO_PROXY": "127.0.0.1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    bucket = Bucket()
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{bucket.port}")
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    bucket.start()
    yield bucket
    bucket.stop()
