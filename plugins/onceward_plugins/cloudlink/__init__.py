"""CloudLink: signed offers in; topology, observations and signed receipts out."""

__all__ = ["public_key_of"]


def public_key_of(secret: str) -> str:
    """The key to give a Cloud, for the text of a gateway's key file. Raises `ValueError`."""
    # Imported here, so that `onceward --help` does not load the cryptography.
    from onceward_plugins.cloudlink.wire.signing import Signer, key_bytes

    return Signer("", key_bytes(secret)).public_key
