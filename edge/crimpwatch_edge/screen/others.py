"""The other presses of this computer, whose screens this one shows a line of, and leads to.

Only the live feed, which needs no login and takes no command, is open between them.
"""

from dataclasses import dataclass

from crimpwatch_edge.presses import Press
from crimpwatch_shared.web.handlers import HEADERS, Files, PageHandler

POLICY = "Content-Security-Policy"
USUAL_PORTS = {"http": 80, "https": 443}
"""A browser leaves them out of an origin and of Host."""


@dataclass(frozen=True)
class Tile:
    name: str
    own: bool
    origin: str | None
    """Of another press's screen, under the host name that the browser has used for this one."""


def tiles(handler: PageHandler) -> list[Tile]:
    """None for a press that is alone, nor through a proxy, past which the others' ports are not known."""
    request, presses = handler.request, handler.settings["presses"]
    _, _, port = request.host.rpartition("]")[2].partition(":")
    if len(presses) < 2 or (port or str(USUAL_PORTS[request.protocol])) != str(handler.settings["port"]):
        return []
    return [Tile(press.name, press.own, _origin(press, request.host_name)) for press in presses]


def origins(handler: PageHandler) -> list[str]:
    return [tile.origin for tile in tiles(handler) if tile.origin]


def _origin(press: Press, host: str) -> str | None:
    if press.own or not press.port:
        return None
    scheme = "https" if press.tls else "http"
    return f"{scheme}://{host}" + f":{press.port}" * (press.port != USUAL_PORTS[scheme])


class Page(Files):
    """The screen's own files. Their policy says where its scripts may connect."""

    def prepare(self) -> None:
        super().prepare()
        if feeds := [f"ws{origin.removeprefix('http')}/api/live" for origin in origins(self)]:
            self.set_header(POLICY, f"{HEADERS[POLICY]}; connect-src 'self' {' '.join(feeds)}")
