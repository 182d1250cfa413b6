from datetime import time

import pytest

from svr_online.config import load_config
from svr_online.errors import UserError

SECRET = "s3cr3t"


def load_yaml(directory, text):
    (directory / "config.yaml").write_text(text)
    return load_config(directory / "config.yaml")


def test_urls_are_merged_with_a_file_that_has_a_bom_crlf_and_comments(tmp_path):
    (tmp_path / "urls").write_bytes(b"\xef\xbb\xbf# phones\r\n\r\n  json://b/s3cr3t \r\njson://a/s3cr3t\r\n")
    config = load_yaml(
        tmp_path, f"notify:\n  urls: json://a/{SECRET}\n  urls_file: urls\n  heartbeat: http://c/{SECRET}"
    )
    urls = config.notify.load_urls().values()
    assert [url.get_secret_value() for url in urls] == [f"json://a/{SECRET}", f"json://b/{SECRET}"]
    assert SECRET not in f"{config!r} {config} {urls} {config.model_dump_json()}"


@pytest.mark.parametrize(
    ("text", "expected_pattern"),
    [
        ("notify: {urls: [ntfy.sh/s3cr3t]}", "not a URL"),
        ("notify: {urls: [json://a/b,s3cr3t]}", "comma"),
        ("notify: {urls: json://a/b,s3cr3t}", "quotes"),
        ("notify: {url: json://a/s3cr3t}", "urls, urls_file, backup_urls, link, evening, heartbeat"),
        ("notify:\n  urls:\n    - json://a/s3cr3t: 1", "notify.urls.0"),
        ("notify:\n  urls:json://a/s3cr3t", "space"),
        ("notify: json://a/s3cr3t", "name: value"),
        ("notify: {urls: ['json://a/s3cr3t]}", "quotes"),
        ("urls: [json://a/s3cr3t]", "under notify"),
        ("notify: {heartbeat: 'file:///s3cr3t'}", "https://"),
        ("notify: {backup_urls: json://a/s3cr3t}", "set `urls` too"),
        ("notify: {urls: json://a, backup_urls: [ntfy.sh/s3cr3t]}", "backup_urls.*not a URL"),
        ("notify: {link: 'pi.local:9754'}", "link.*live page's address"),
        ("notify: {link: 'http://:9754'}", "link.*live page's address"),
        ("notify: {link: 'http://pi.local/?s3cr3t'}", "link.*live page's address"),
        ("notify: {link: 'http://pi.local/#s3cr3t'}", "link.*live page's address"),
        ("notify: {evening: dusk}", "evening.*time of day"),
        ("notify: {evening: '25:00'}", "evening.*time of day"),
        ("notify: {evening: true}", "evening.*time of day"),
        ("notify: {urls_file: json://a/s3cr3t}", "Cannot read"),
        ("notify: {urls_file: bad}", "Line 2"),
        ("notify: {urls_file: empty}", "no URL"),
        ("notify: {urls_file: many}", "at most 10"),
    ],
)
def test_invalid_setting_is_reported_without_the_secret(tmp_path, text, expected_pattern):
    (tmp_path / "bad").write_text(f"json://a\n{SECRET}")
    (tmp_path / "empty").touch()
    (tmp_path / "many").write_text("".join(f"json://a/{SECRET}{number}\n" for number in range(11)))
    with pytest.raises(UserError, match=expected_pattern) as exception_info:
        load_yaml(tmp_path, text).notify.load_urls()
    assert SECRET not in str(exception_info.value)


def test_backup_urls_exclude_duplicates_and_primary_urls(tmp_path):
    text = "notify: {urls: json://a, backup_urls: [json://a, json://b, json://b]}"
    urls = load_yaml(tmp_path, text).notify.load_urls()
    assert {name: url.get_secret_value() for name, url in urls.items()} == {
        "URL 1 (json)": "json://a",
        "backup URL 2 (json)": "json://b",
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"17:00"', time(17)),
        ("17:30", time(17, 30)),  # an integer in YAML 1.1
        ("17.30", time(17, 30)),  # a float, which drops the final zero
        ("5:30 pm", time(17, 30)),
        ("5pm", time(17)),
    ],
)
def test_evening_accepts_common_time_formats(tmp_path, text, expected):
    assert load_yaml(tmp_path, f"notify:\n  evening: {text}").notify.evening == expected
