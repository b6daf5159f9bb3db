"""The Python package, as installed from a wheel."""

import os
import signal
import socket
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from lastword import Broker, BrokerError

COMPACT = {"log.cleanup.policy": "compact"}


def write(broker, *records):
    producer = KafkaProducer(bootstrap_servers=broker.bootstrap_servers)
    for key, value in records:
        producer.send("users", key=key, value=value).get()
    producer.close()


def first_key(broker):
    consumer = KafkaConsumer(bootstrap_servers=broker.bootstrap_servers, auto_offset_reset="earliest")
    consumer.assign([TopicPartition("users", 0)])
    key = next(consumer).key
    consumer.close()
    return key


@pytest.mark.parametrize("lastword_settings", [COMPACT])
def test_a_timedelta_moves_the_clock_by_just_that(lastword_broker):
    write(lastword_broker, (b"alice", b"Alice"), (b"alice", None), (b"bob", b"Bob"))
    lastword_broker.compact("users")
    lastword_broker.advance_clock(timedelta(hours=23))
    assert first_key(lastword_broker) == b"alice"
    lastword_broker.advance_clock(timedelta(hours=2))
    assert first_key(lastword_broker) == b"bob"


def test_what_is_not_done_raises_with_the_reason(lastword_broker):
    with pytest.raises(BrokerError, match="no topic.*--missing"):
        lastword_broker.compact("--missing")
    write(lastword_broker, (b"alice", b"Alice"))
    with pytest.raises(BrokerError, match="cleanup.policy"):
        lastword_broker.compact("users")
    with pytest.raises(BrokerError, match="soon"):
        lastword_broker.advance_clock("soon")
    with pytest.raises(ValueError, match="forward"):
        lastword_broker.advance_clock(timedelta(days=-1))
    with pytest.raises(TypeError, match="timedelta"):
        lastword_broker.advance_clock(2)


@pytest.mark.parametrize("lastword_settings", [{**COMPACT, "log.cleaner.min.compaction.lag.ms": 3_600_000}])
def test_a_compaction_that_is_held_back_raises(lastword_broker):
    write(lastword_broker, (b"alice", b"Alice"), (b"alice", None))
    with pytest.raises(BrokerError, match="min.compaction.lag.ms"):
        lastword_broker.compact("users")


def test_a_failed_start_gives_the_brokers_own_error():
    with pytest.raises(BrokerError, match='num.partitions cannot be "many"'):
        Broker({"num.partitions": "many"})


def test_settings_win_over_a_file_and_a_token_is_passed_on(tmp_path):
    file = tmp_path / "broker.toml"
    file.write_text('log.cleaner.enable = false\n[[topics]]\nname = "users"\ncleanup.policy = "compact"\n')
    settings = {"log.cleaner.enable": True, "log.cleanup.policy": ["compact", "delete"], "http.token": "secret"}
    with Broker(settings, file=file) as broker:
        broker.compact("users")
        assert broker.data_dir.is_dir()
    assert not broker.data_dir.exists()
    assert "is ready" in broker.log()
    with pytest.raises(BrokerError, match="has stopped"):
        broker.compact("users")


def test_variables_for_other_programs_change_nothing(monkeypatch, tmp_path):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        elsewhere = f"127.0.0.1:{refusing.getsockname()[1]}"
        for name in ["http_proxy", "HTTP_PROXY", "ALL_PROXY", "LASTWORD_HTTP"]:
            monkeypatch.setenv(name, f"http://{elsewhere}")
        for name in ["LASTWORD_HTTP_USER", "LASTWORD_HTTP_CA_FILE", "KAFKA_LOG_DIRS", "PATH"]:
            monkeypatch.setenv(name, str(tmp_path))
        with Broker() as broker:
            broker.advance_clock("1h")
            assert list(tmp_path.iterdir()) == []


def test_it_stops_while_a_forked_child_holds_its_input():
    broker = Broker()
    child = os.fork()
    if child == 0:
        signal.pause()
    try:
        broker.stop()
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    assert not broker.data_dir.exists()


def test_it_cleans_up_after_a_run_whose_process_group_is_killed():
    script = "import lastword; broker = lastword.Broker(); print(broker.data_dir, flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True, **pipes) as run:
        directory = Path(run.stdout.readline().strip())
        assert directory.name.startswith("lastword-") and directory.is_dir()
        os.killpg(run.pid, signal.SIGKILL)
    deadline = time.monotonic() + 60
    while directory.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)
