"""Start a command under an environment's real hooks."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from envkit.activation.script import activation_script
from envkit.activation.shells import SH
from envkit.system.layout import Layout

_EXEC = """\
command -v -- "$1" >/dev/null || {
    printf 'error: %s is not a program in this environment or on PATH\\n' "$1" >&2
    exit 127
}
exec "$@"
"""


def under_hooks(
    layout: Layout, command: Sequence[str], environ: Mapping[str, str] = os.environ
) -> tuple[list[str], dict[str, str]]:
    """The arguments and variables that run `command` in the activated environment."""
    if layout.windows:
        from envkit.activation.launch_cmd import after_batch_hooks, windows_program

        env = after_batch_hooks(layout, environ)
        return [windows_program(command[0], env), *command[1:]], env
    # Hooks of conda packages often assume bash. What they print must not mix with the command's.
    shell = next(filter(os.path.isfile, ("/bin/bash", "/usr/bin/bash")), "/bin/sh")
    script = activation_script(SH, layout, environ)
    wrapper = f"envkit_activate() {{\n{script}}}\nenvkit_activate >&2 </dev/null\n{_EXEC}"
    # The script holds PATH, so it travels as a variable: arguments are visible to other users.
    start = 'envkit_script=$_ENVKIT_SCRIPT; unset _ENVKIT_SCRIPT; eval "$envkit_script"'
    return [shell, "-c", start, "envkit", *command], {**environ, "_ENVKIT_SCRIPT": wrapper}
