"""The addresses at which browsers reach the gateway."""

import re

_THIS_MACHINE = re.compile(r"https?://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/.*)?")


def is_this_machine(url: str) -> bool:
    return bool(_THIS_MACHINE.fullmatch(url))
