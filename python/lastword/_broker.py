"""Runs `lastword serve --temporary`, and the commands that drive it."""

from __future__ import annotations

import json
import os
import selectors
import subprocess
import tempfile
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from lastword._binary import find_binary

if TYPE_CHECKING:
    from typing_extensions import Self

# For starting and for stopping. Each takes well under a second, unless the machine is stuck.
_PATIENCE_SECONDS = 60


class BrokerError(Exception):
    """The broker did not start, stop or do what it was asked. The text is its own reason."""


class Broker:
    """A broker on free ports, with a temporary directory. It ends with this process at the latest.

    `settings` has Kafka's names for broker settings, and wins over the TOML or properties `file`.
    """

    bootstrap_servers: str
    """What to give clients as `bootstrap.servers`."""
    http: str
    """The HTTP port as `HOST:PORT`, for the `--http` of lastword's commands."""
    data_dir: Path
    """Where its files are, until it stops."""

    def __init__(
        self,
        settings: Mapping[str, object] | None = None,
        *,
        file: str | os.PathLike[str] | None = None,
    ) -> None:
        texts = {name: _as_text(value) for name, value in (settings or {}).items()}
        self._binary = find_binary()
        self._token = texts.get("http.token")
        arguments = [f"--override={name}={text}" for name, text in texts.items()]
        if file is not None:
            arguments += ["--", os.fspath(file)]
        self._log = ""
        self._log_file = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (`stop` closes it)
        self._process = subprocess.Popen(
            [self._binary, "serve", "--temporary", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log_file,
            # Whatever kills our whole process group then leaves the broker to remove its data.
            start_new_session=True,
        )
        try:
            line = self._first_line()
        except BaseException:
            self._end()
            raise
        if not line:
            raise BrokerError(f"lastword did not start: {self._end()}")
        announced = json.loads(line)
        self.bootstrap_servers = announced["bootstrap_servers"]
        self.http = announced["http"]
        self.data_dir = Path(announced["data_dir"])

    def compact(self, topic: str) -> None:
        """Compacts all of a topic now. Tombstones stay for their `delete.retention.ms`.

        Raises `BrokerError` if that is not done, as when an open transaction protects records.
        """
        self._command("compact", topic)

    def advance_clock(self, by: timedelta | str) -> None:
        """Moves the broker's clock forward, as by "2d", and waits for all that this makes due."""
        if isinstance(by, timedelta):
            if by < timedelta(0):
                raise ValueError(f"the clock only moves forward, and not by {by!r}")
            by = f"{by // timedelta(milliseconds=1)}ms"
        elif not isinstance(by, str):
            raise TypeError(f'advance_clock takes a timedelta or text such as "2d", not {by!r}')
        self._command("advance-clock", by)

    def log(self) -> str:
        """What the broker has logged so far."""
        if not self._log_file.closed:
            self._log_file.seek(0)
            self._log = self._log_file.read().decode(errors="replace")
        return self._log

    def stop(self) -> None:
        """Stops the broker and removes its data. Raises `BrokerError` if it had failed."""
        if not self._log_file.closed:
            ending = self._end()
            if self._process.returncode != 0:
                raise BrokerError(f"lastword failed: {ending}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _first_line(self) -> bytes:
        assert self._process.stdout is not None
        with self._process.stdout as output, selectors.DefaultSelector() as selector:
            selector.register(output, selectors.EVENT_READ)
            return output.readline() if selector.select(_PATIENCE_SECONDS) else b""

    def _end(self) -> str:
        """Returns how the process ended, with its log."""
        assert self._process.stdin is not None
        self._process.stdin.close()
        # A child that the test has forked would keep the input open.
        self._process.terminate()
        try:
            self._process.wait(_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        with self._log_file:
            return f"exit status {self._process.returncode}\n{self.log().rstrip()}"

    def _command(self, name: str, argument: str) -> None:
        if self._process.poll() is not None:
            raise BrokerError(f"lastword {name}: the broker has stopped")
        # Those variables are for some other broker.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("LASTWORD_HTTP")}
        if self._token is not None:
            environment["LASTWORD_HTTP_TOKEN"] = self._token
        finished = subprocess.run(
            [self._binary, name, "--http", self.http, "--", argument],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if finished.returncode != 0:
            reason = (finished.stderr + finished.stdout).strip()
            raise BrokerError(f"lastword {name} {argument}: {reason}")


def _as_text(value: object) -> str:
    if isinstance(value, (list, tuple)):
        return ",".join(map(_as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
