import asyncio
import socket
import stat

import pytest

from svr_online.errors import UserError
from svr_online.service.control_socket import get_socket_path, send_command, serve_control_socket


async def echo_command(command, zone, argument):
    if zone == "unknown":
        raise UserError("No such zone.")
    return f"{command} {zone} {argument}"


def run_while_listening(state, action):
    async def run_action():
        async with serve_control_socket(state, echo_command):
            return await asyncio.to_thread(action)

    return asyncio.run(run_action())


@pytest.mark.parametrize("directory", ["short", "long" * 50])
def test_socket_is_owner_only_for_short_and_long_paths(tmp_path, directory):
    state_path = tmp_path / directory / "state.db"
    state_path.parent.mkdir()
    mode, response = run_while_listening(
        state_path,
        lambda: (
            get_socket_path(state_path).stat().st_mode,
            send_command(state_path, "silence", "Süd\n1", "2h"),
        ),
    )
    assert (stat.S_IMODE(mode), response) == (0o600, "silence Süd\n1 2h")
    assert list(state_path.parent.iterdir()) == []


def test_stale_socket_is_reported_and_replaced(state_path, monkeypatch):
    monkeypatch.chdir(state_path.parent)
    with socket.socket(socket.AF_UNIX) as stale_socket:
        stale_socket.bind(get_socket_path(state_path).name)
    with pytest.raises(UserError, match="No svr-online is running"):
        send_command(state_path, "accept", "house")
    assert (
        run_while_listening(state_path, lambda: send_command(state_path, "accept", "house"))
        == "accept house "
    )


@pytest.mark.parametrize(
    ("zone", "error"), [("unknown", "No such zone"), ("x" * 5000, "at most"), (5, "A request")]
)
def test_rejected_request_raises_user_error(state_path, zone, error):
    with pytest.raises(UserError, match=error):
        run_while_listening(state_path, lambda: send_command(state_path, "accept", zone))


def test_regular_file_at_socket_path_is_preserved_and_logged(state_path, caplog):
    get_socket_path(state_path).write_text("mine")
    assert run_while_listening(state_path, get_socket_path(state_path).read_text) == "mine"
    assert "will not work" in caplog.text
