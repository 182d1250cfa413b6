"""Runs in Home Assistant's own Python: its core, with MQTT, and with no web server or network discovery.

Arguments: the configuration directory, and the broker's port. Each line of stdin is a JSON pair of a method
name of `RequestHandler` and its arguments, and gets one line of JSON as its response. It exits at EOF.
This uses internals, so `.ci/install-servers` pins the version.
"""

import asyncio
import json
import logging
import sys
from pathlib import Path


class RequestHandler:
    """The methods that a test can call. It also records notifications, as a mock of the mobile app."""

    def __init__(self, hass):
        self._hass = hass
        self._notifications = []
        hass.services.async_register("notify", "mobile_app_my_phone", self._record_notification)

    async def _record_notification(self, call):
        self._notifications.append(call.data)

    async def get_notifications(self):
        return self._notifications

    async def get_entities(self):
        return {
            state.entity_id: {**state.attributes, "state": state.state}
            for state in self._hass.states.async_all()
        }

    async def set_state(self, entity_id, state):
        self._hass.states.async_set(entity_id, state)

    async def press_button(self, entity_id):
        await self._hass.services.async_call("button", "press", {"entity_id": entity_id}, blocking=True)


async def create_hass(directory):
    from homeassistant import bootstrap, config, core, loader

    hass = core.HomeAssistant(directory)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    # The defaults open ports and use the internet. MQTT needs the other three only for its settings page.
    bootstrap.DEFAULT_INTEGRATIONS.clear()
    for name in ("file_upload", "http", "network"):
        hass.config.components.add(name)
    if not await bootstrap.async_from_config_dict(await config.async_hass_config_yaml(hass), hass):
        sys.exit("Home Assistant rejected configuration.yaml.")
    return hass


async def add_broker(entries, port):
    """Complete the MQTT integration's config flow for the broker on `port`."""
    flow = await entries.flow.async_init("mqtt", context={"source": "user"})
    no_tls = {"set_ca_cert": "off", "set_client_cert": False}
    await entries.flow.async_configure(
        flow["flow_id"], {"broker": "127.0.0.1", "port": port, "other_settings": no_tls}
    )


async def main(directory, port):
    logging.basicConfig(filename=Path(directory, "home-assistant.log"), level=logging.WARNING)
    hass = await create_hass(directory)
    handler = RequestHandler(hass)
    if not hass.config_entries.async_entries("mqtt"):
        await add_broker(hass.config_entries, int(port))
    await hass.async_start()
    while line := await asyncio.to_thread(sys.stdin.readline):
        method_name, arguments = json.loads(line)
        print(json.dumps(await getattr(handler, method_name)(**arguments), default=str), flush=True)
    await hass.async_stop()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
