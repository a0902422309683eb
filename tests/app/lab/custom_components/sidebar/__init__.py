"""Core's own half of ingress, pointed at the stand-in Supervisor, and a page that frames an app."""

from aiohttp import web
from homeassistant.components.hassio.handler import SupervisorConnection
from homeassistant.components.hassio.ingress import HassIOIngress
from homeassistant.components.http import HomeAssistantView
from homeassistant.helpers.aiohttp_client import async_get_clientsession
from yarl import URL

FRAME = """<!doctype html><meta name="viewport" content="width=device-width"><body style="margin:0">
<iframe src="/api/hassio_ingress/{}/" style="border:0;width:100%;height:98vh"></iframe>"""


class Sidebar(HomeAssistantView):
    name = "sidebar"
    url = "/sidebar/{token}"
    requires_auth = False

    async def get(self, request, token):
        return web.Response(text=FRAME.format(token), content_type="text/html")


async def async_setup(hass, config):
    connection = SupervisorConnection(async_get_clientsession(hass), URL("http://172.30.32.2"))
    hass.http.register_view(HassIOIngress(connection))
    hass.http.register_view(Sidebar)
    return True
