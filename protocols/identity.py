"""A key that is made in an actor and never leaves it, with its self-signed certificate."""

import secrets
import ssl
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def new_identity(private_folder: Path) -> tuple[bytes, ssl.SSLContext, ssl.SSLContext]:
    """The certificate, and a client's and a server's context that as yet trust nobody."""
    key = Ed25519PrivateKey.generate()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, secrets.token_hex(16))])
    # The key lives for one epoch whatever the dates say, and wide ones forgive a wrong clock.
    dates = datetime(1970, 1, 2, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), *dates
    )
    certificate = builder.sign(key, None)

    file = private_folder / "identity.pem"  # ssl reads keys from files only
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    file.write_bytes(private + certificate.public_bytes(Encoding.PEM))
    client, server = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
    )
    for context in (client, server):
        context.check_hostname = False  # a peer is known by its whole certificate
        context.verify_mode = ssl.CERT_REQUIRED
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.load_cert_chain(file)
    server.num_tickets = 0
    file.unlink()
    return certificate.public_bytes(Encoding.DER), client, server
