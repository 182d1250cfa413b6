"""The `notify` settings. The URLs contain secrets, so no error message or repr includes any part of one."""

import re
from datetime import time
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from svr_online.errors import UserError
from svr_online.settings import FilePath, Settings, parse_time_of_day

MAX_URL_COUNT = 10  # sending takes one child process per URL
MAX_URL_LENGTH = 4000
MAX_FILE_LENGTH = 100_000

_URL_PATTERN = re.compile(r"[a-z][a-z0-9]*://.+", re.IGNORECASE)
_WEB_URL_PATTERN = re.compile(r"https?://[!-~]+", re.IGNORECASE)
_INVALID_URL_MESSAGE = "this is not a URL like ntfys://ntfy.sh/your-topic"


def _is_url(text: str) -> bool:
    return len(text) <= MAX_URL_LENGTH and bool(_URL_PATTERN.fullmatch(text))


def _check_url(url: SecretStr) -> SecretStr:
    if not _is_url(url.get_secret_value()):
        raise ValueError(f"{_INVALID_URL_MESSAGE}; a URL that holds a comma needs quotes")
    return url


def _check_web_url(url: SecretStr) -> SecretStr:
    if not _WEB_URL_PATTERN.fullmatch(url.get_secret_value()):
        raise ValueError("give the address that your monitor shows, beginning with https:// or http://")
    return url


def _check_link(link: str) -> str:
    if not _WEB_URL_PATTERN.fullmatch(link) or not urlsplit(link).hostname or re.search("[?#]", link):
        raise ValueError("give the live page's address as a phone reaches it, such as http://pi.local:9754")
    return link


def _label_urls(prefix: str, urls: list[SecretStr]) -> dict[str, SecretStr]:
    """Return `urls` keyed by display name, which reveals only the scheme.

    >>> list(_label_urls("URL", [SecretStr("tgram://123:secret/456")]))
    ['URL 1 (tgram)']
    """
    return {
        f"{prefix} {number} ({url.get_secret_value().partition(':')[0]})": url
        for number, url in enumerate(urls, 1)
    }


type _Urls = Annotated[
    list[Annotated[SecretStr, AfterValidator(_check_url)]], Field(max_length=MAX_URL_COUNT)
]


class NotifySettings(Settings):
    """The notification URLs, the live page's link, the daily summary's time and the heartbeat URL."""

    urls: _Urls = Field(default=[])
    urls_file: FilePath | None = Field(default=None, repr=False)
    backup_urls: _Urls = Field(default=[])
    link: Annotated[str, AfterValidator(_check_link)] | None = None
    evening: Annotated[time, BeforeValidator(parse_time_of_day)] | None = None
    heartbeat: Annotated[SecretStr, AfterValidator(_check_web_url)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, settings: object) -> object:
        """Replace pydantic's error, which prints the key: YAML can parse part of a secret URL as a key."""
        if isinstance(settings, dict) and not settings.keys() <= cls.model_fields.keys():
            raise ValueError(
                f"the only settings here are {', '.join(cls.model_fields)}; "
                "check their spelling, and put quotes around each URL"
            )
        return settings

    @field_validator("urls", "backup_urls", mode="before")
    @classmethod
    def _wrap_single_url(cls, urls: object) -> object:
        return [urls] if isinstance(urls, str) else urls

    @model_validator(mode="after")
    def _require_primary_urls(self) -> Self:
        if self.backup_urls and not (self.urls or self.urls_file):
            raise ValueError("`backup_urls` are told only when `urls` get no answer, so set `urls` too")
        return self

    def load_urls(self) -> dict[str, SecretStr]:
        """Return the primary and the backup URLs, keyed by display name."""
        return self.load_primary_urls() | self.load_backup_urls()

    def load_backup_urls(self) -> dict[str, SecretStr]:
        """Return `backup_urls` by name, excluding those that are also primary URLs."""
        primary_urls = self.load_primary_urls().values()
        urls = _label_urls("backup URL", list(dict.fromkeys(self.backup_urls)))
        return {name: url for name, url in urls.items() if url not in primary_urls}

    def load_primary_urls(self) -> dict[str, SecretStr]:
        """Return the distinct URLs of `urls` and then of `urls_file`, by name."""
        urls = list(dict.fromkeys([*self.urls, *self._read_urls_file()]))
        if len(urls) > MAX_URL_COUNT:
            raise UserError(f"notify has {len(urls)} URLs, and takes at most {MAX_URL_COUNT}.")
        return _label_urls("URL", urls)

    def _read_urls_file(self) -> list[SecretStr]:
        """Return the URLs in `urls_file`. Errors omit the path, since it may be a URL entered by mistake."""
        if not self.urls_file:
            return []
        file_description = "the file that notify.urls_file names"
        try:
            with self.urls_file.open(encoding="utf-8-sig") as file:
                text = file.read(MAX_FILE_LENGTH + 1)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise UserError(f"Cannot read {file_description}: {cause}.") from None
        if len(text) > MAX_FILE_LENGTH:
            raise UserError(f"Cannot read {file_description}: it has over {MAX_FILE_LENGTH:,} characters.")
        urls = []
        for line_number, line in enumerate(map(str.strip, text.splitlines()), 1):
            if _is_url(line):
                urls.append(SecretStr(line))
            elif line and not line.startswith("#"):
                raise UserError(f"Line {line_number} of {file_description}: {_INVALID_URL_MESSAGE}.")
        if not urls:
            raise UserError(f"There is no URL in {file_description}. Write one on each line.")
        return urls
