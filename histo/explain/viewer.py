"""`histo view`: slides at full resolution in a browser, with their heatmaps over them."""

import webbrowser
from collections.abc import Sequence
from contextlib import suppress

from histo.explain.catalogue import Catalogue
from histo.explain.server import ViewerServer
from labels.core.files import PathLike
from labels.core.progress import note


def view_slides(
    slides: PathLike | Sequence[PathLike] | None = None,
    *,
    explanations: PathLike | None = None,
    slide_mpp: float | None = None,
    port: int = 0,
    browser: bool = True,
    wait: bool = True,
) -> ViewerServer:
    """Serve a deep-zoom viewer to this machine alone.

    `explanations` is a folder that `histo explain` wrote; it adds the heatmaps, and names the
    slides when `slides` is not given. With `wait`, this returns on Ctrl-C. Without, it returns
    the running server, which has a `url` and stops on `close()` or at the end of a `with` block.
    """
    server = ViewerServer(Catalogue(slides, explanations, slide_mpp), port)
    note(f"The viewer is at {server.url}")
    if browser:
        webbrowser.open(server.url)
    if wait:
        note("Press Ctrl-C to stop it.")
        with server, suppress(KeyboardInterrupt):
            server.thread.join()
    return server
