"""The fixtures that pytest finds through this package's entry point."""

from collections.abc import Iterator, Mapping

import pytest

from lastword import Broker


@pytest.fixture
def lastword_settings() -> Mapping[str, object]:
    """The settings of `lastword_broker`. Override this fixture, or parametrize a test with it."""
    return {}


@pytest.fixture
def lastword_broker(lastword_settings: Mapping[str, object]) -> Iterator[Broker]:
    """A new, empty Kafka broker, with `bootstrap_servers`, `compact` and `advance_clock`."""
    with Broker(lastword_settings) as broker:
        yield broker
        # pytest shows this only if asked, or if the test has failed.
        print(broker.log(), end="")
