"""Which variables hold a secret, judged by their names and by the look of their values."""

import re
from urllib.parse import unquote

SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(r"(?i)(KEYS?|TOKEN)($|[_-])|SECRET|PASSW(OR)?D")
# These say where a secret is, or (git's) which setting a value belongs to.
_HARMLESS_NAME = re.compile(r"(?i)_(FILE|PATH|DIR)$|^GIT_CONFIG_KEY_")
# Keys that look something up, and unlock nothing.
_LOOKUP_KEY = re.compile(
    r"(?i)(^|[_-])(SORT|PRIMARY|FOREIGN|PARTITION|CACHE|ISSUE|TICKET|PROJECT|OBJECT|IDEMPOTENCY)"
    r"[_-]?KEYS?$"
)
# What these hold is a secret however plain it looks, since people choose words as passwords.
_CREDENTIAL = re.compile(
    r"(?i)SECRET|PASSW(OR)?D|TOKEN|(API|ACCESS|PRIVATE|AUTH|APP|ADMIN|MASTER|SIGNING|ENCRYPTION"
    r"|DEPLOY|LICEN[CS]E|SSH|GPG|SERVICE|SESSION|CLIENT|ACCOUNT|SHARED|JWT|HMAC)[_-]?KEY"
)
# These describe a credential, as `SECRET_NAME` does, and aren't one.
_ABOUT_A_CREDENTIAL = re.compile(r"(?i)[_-](NAME|TYPE|FIELD|HEADER|ENV|VAR|PREFIX|POLICY)$")
# A word in capitals, in lower case or in camel case; or a small number.
_WORD = r"([A-Z]{1,14}|[A-Z]?[a-z]{1,14}([A-Z][a-z]{2,13}){0,3}|v?\d{1,6})"
_WORDS = re.compile(rf"{_WORD}([-_./: ]{_WORD}){{0,5}}")
# Signs that it is no word after all: a run of consonants, a key's usual prefix, or no letter.
_UNSPEAKABLE = re.compile(r"(?i)[bcdfgjkmpqvwxz]{3}|^[sprg]k[-_]|^[\d\W]+$")
_DEFAULT_PASSWORDS = frozenset({"postgres", "postgresql", "password", "changeme", "minioadmin"})
_EXPORTER_HEADERS = re.compile(r"OTEL_EXPORTER_OTLP_(\w+_)?HEADERS")
_AUTH_HEADER = re.compile(r"(?i)auth|cookie")


def secrets_in(name: str, value: str) -> list[str]:
    """The secrets that a variable holds: its whole value, and any parts that may be shown alone."""
    if _EXPORTER_HEADERS.fullmatch(name):
        secrets = [value, *_secrets_in_headers(value)]
        return [secret for secret in secrets if len(secret.strip()) >= SHORTEST_SECRET]
    return [value] if is_secret(name, value.strip()) else []


def _secrets_in_headers(headers: str) -> list[str]:
    """They are `name=value,name=value`, in URL encoding. A plain word may just name a data set."""
    secrets = []
    for header in headers.split(","):
        name, _, encoded = header.partition("=")
        value = unquote(encoded or name).strip()
        if _AUTH_HEADER.search(name) or is_secret(name, value) or not _is_identifier(value):
            without_scheme = value.rpartition(" ")[2]
            secrets += [encoded, value, without_scheme]
    return secrets


def is_secret(name: str, value: str) -> bool:
    if len(value) < SHORTEST_SECRET or not _SECRET_NAME.search(name):
        return False
    if _HARMLESS_NAME.search(name):
        return False
    if _CREDENTIAL.search(name) and not _ABOUT_A_CREDENTIAL.search(name):
        return True
    if _LOOKUP_KEY.search(name):  # some services do call a credential a primary or project key
        return _looks_random(value)
    return not _is_identifier(value)


def is_common_knowledge(name: str, value: str) -> bool:
    """Whether anybody could tell the value, as of `POSTGRES_PASSWORD=postgres`."""
    return value.lower() in _DEFAULT_PASSWORDS or value.lower() in name.lower()


def _is_identifier(value: str) -> bool:
    """Whether the value is a few words and small numbers, as `customer_id` and `PROJ-1234` are."""
    return bool(_WORDS.fullmatch(value)) and not _UNSPEAKABLE.search(value)


def _looks_random(value: str) -> bool:
    """Whether the value has a long part that is no word."""
    longest = max(re.split(r"[\W_]", value), key=len)
    return len(longest) >= 20 and not _is_identifier(longest)
