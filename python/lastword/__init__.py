"""A temporary lastword broker for tests. With pytest, ask for the fixture `lastword_broker`."""

from lastword._broker import Broker, BrokerError

__all__ = ["Broker", "BrokerError"]
