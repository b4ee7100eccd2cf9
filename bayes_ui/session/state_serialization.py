"""The module serializes a session for the browser, as a short state string and encrypted tables.

The state string contains the key, without which the tables cannot be read. It lasts as long as its browser
tab, unless the visitor chooses to keep it.
"""

import base64
import hashlib
import secrets
import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from pydantic import BaseModel, Field

import bayes_core as bc
from bayes_ui.session.log_store import LogStore
from bayes_ui.session.view_state import RangesDraft

MAX_STATE_BYTES = 30_000_000
MAX_UNDO_STEPS = 100
# Above this uncompressed size, undo steps are omitted, starting with the farthest from the current step.
_MAX_HISTORY_BYTES = 1_000_000
_NONCE_BYTES, _TAG_BYTES, _CHUNK_BYTES = 12, 16, 2**20


class StateHeader(BaseModel):
    """The header holds everything in a serialized state except the scenarios.

    `key` is the encryption key, `position` is the index of the current scenario in the history, and `saved`
    is whether that scenario has been saved to a file. `parts` lists the names of the blobs, and `choices`
    holds `ViewState.selections`.
    """

    key: str = Field(pattern="^[0-9a-f]{64}$")
    position: int
    saved: bool
    parts: list[str] = Field(max_length=3 * (MAX_UNDO_STEPS + 1))
    choices: dict[str, str]
    draft: RangesDraft | None
    logs: LogStore | None = None


def serialize_state(header: StateHeader, serialized_steps: list[bytes]) -> str:
    """Return `header` and `serialized_steps`, the history from oldest to newest, as compressed base64."""
    header, serialized_steps = _trim_history(header, serialized_steps)
    lines = [header.model_dump_json(exclude_defaults=True).encode(), *serialized_steps]
    return base64.b64encode(zlib.compress(b"\n".join(lines), 1)).decode()


def deserialize_state(encoded_state: bytes) -> tuple[StateHeader, list[bc.Scenario]]:
    """Return the header and the history in `encoded_state`.

    Raises InputError if the state is corrupt, exceeds a limit, or comes from a newer version.
    """
    try:
        content = zlib.decompressobj().decompress(base64.b64decode(encoded_state), MAX_STATE_BYTES)
        header_json, *serialized_steps = content.split(b"\n", MAX_UNDO_STEPS + 2)
        header = StateHeader.model_validate_json(header_json)
        step_count = len(serialized_steps)
        if step_count <= MAX_UNDO_STEPS + 1 and header.position not in range(step_count):
            raise ValueError(f"position {header.position} is out of range for {step_count} steps")
    except ValueError, zlib.error:
        raise bc.InputError("The browser's copy of your work is damaged.") from None
    if step_count > MAX_UNDO_STEPS + 1:
        raise bc.InputError(
            f"The browser's copy of your work is past the limit of {MAX_UNDO_STEPS} steps of undo."
        )
    header, serialized_steps = _trim_history(header, serialized_steps)
    return header, [bc.load_scenario(step) for step in serialized_steps]


def _trim_history(header: StateHeader, serialized_steps: list[bytes]) -> tuple[StateHeader, list[bytes]]:
    """Return the updated header, and the steps nearest the current one that fit `_MAX_HISTORY_BYTES`."""
    nearest_first = sorted(range(len(serialized_steps)), key=lambda i: abs(i - header.position))
    retained_indices, total_bytes = nearest_first[:1], 0
    for i in nearest_first[1:]:
        if (total_bytes := total_bytes + len(serialized_steps[i])) > _MAX_HISTORY_BYTES:
            break
        retained_indices.append(i)
    header = header.model_copy(update={"position": header.position - min(retained_indices)})
    return header, serialized_steps[min(retained_indices) : max(retained_indices) + 1]


@dataclass(frozen=True)
class TableCipher:
    """The cipher applies AES-GCM on the server, since browsers have no Web Crypto over plain HTTP."""

    key: str

    @classmethod
    def generate(cls) -> TableCipher:
        """Return a cipher with a random 256-bit key."""
        return cls(secrets.token_hex(32))

    def derive_label(self, name: str = "") -> str:
        """Return the label under which the browser stores the blob `name`.

        An empty `name` gives the session's own label, which is the prefix of every blob's label.
        """
        digest = hashlib.sha256(f"{self.key} {name}".encode()).hexdigest()[:16]
        return f"{self.derive_label()}-{digest}" if name else digest

    def encrypt(self, name: str, plaintext: bytes) -> Iterator[bytes]:
        """Yield the nonce, the ciphertext in chunks, and the authentication tag.

        Chunking avoids copying a large blob whole, and avoids blocking other visitors.
        """
        nonce = secrets.token_bytes(_NONCE_BYTES)
        encryptor = self._create_cipher(modes.GCM(nonce)).encryptor()
        encryptor.authenticate_additional_data(name.encode())
        yield nonce
        yield from map(encryptor.update, iter_chunks(plaintext))
        yield encryptor.finalize() + encryptor.tag

    def decrypt(self, name: str, ciphertext: bytes | bytearray) -> bytes | None:
        """Return the plaintext of the blob `name`, or None if `ciphertext` is corrupt."""
        nonce = ciphertext[:_NONCE_BYTES]
        body = memoryview(ciphertext)[_NONCE_BYTES:-_TAG_BYTES]
        tag = ciphertext[-_TAG_BYTES:]
        try:
            decryptor = self._create_cipher(modes.GCM(bytes(nonce), bytes(tag))).decryptor()
            decryptor.authenticate_additional_data(name.encode())
            return b"".join([*map(decryptor.update, iter_chunks(body)), decryptor.finalize()])
        except InvalidTag, ValueError:
            return None

    def _create_cipher(self, mode: modes.GCM) -> Cipher[modes.GCM]:
        return Cipher(algorithms.AES(bytes.fromhex(self.key)), mode)


def iter_chunks(content: bytes | memoryview) -> Iterator[memoryview]:
    """Return an iterator over views of `content`, each of at most `_CHUNK_BYTES` bytes."""
    return (
        memoryview(content)[start : start + _CHUNK_BYTES] for start in range(0, len(content), _CHUNK_BYTES)
    )
