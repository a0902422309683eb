"""The errors of a broker connection.

Each says what is known of the message: it never left, it was refused, or neither.
"""

from onceward import OncewardError


class BrokerError(OncewardError):
    """The connection failed or ended. A message that was waiting may have been delivered."""


class NotSent(BrokerError):
    """Provably, the message did not leave."""


class Denied(BrokerError):
    """The broker refused one request, and the connection goes on."""


class PublishDenied(Denied):
    """The broker refused the message. Only MQTT 5 can say so."""


class NoMqtt5(BrokerError):
    """The broker answered MQTT 5 in the way that an older one does."""
