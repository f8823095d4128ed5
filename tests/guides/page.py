"""Runs a guide's code blocks in one shell, and compares what they print with what the page shows."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from harness.data import ROOT, missing
from harness.servers import LBPH, Server, environment

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A step is some lines of code, and then the comment lines that show their output.
_STEP = re.compile(r"((?:^(?!# ).*\n)+)((?:^# .*\n)*)", re.MULTILINE)
_SEPARATOR = "--- next step ---"
_WRAPPERS = {"sh": "{}", "python": "python - <<'END_OF_PYTHON'\n{}END_OF_PYTHON\n"}


def steps_of(page):
    """Return each step as shell code and its expected output, in which `...` stands for any text."""
    return [
        (_WRAPPERS[language].format(code), re.sub(r"(?m)^# ", "", shown))
        for language, block in _BLOCK.findall(page)
        if language != "html"  # a browser's test runs that
        for code, shown in _STEP.findall(block)
    ]


def follow(name, folder):
    """Follow the guide in `folder`, beside a new server. Only the port is changed."""
    for program in ("bash", "curl", "jq"):
        if not shutil.which(program):
            missing(f"needs {program}")
    with Server(folder) as server:
        page = (ROOT / "docs" / "guides" / name).read_text()
        steps = steps_of(page.replace("localhost:8000", server.url.replace("http://127.0.0.1", "localhost")))
        script = f'set -eo pipefail\nlbph() {{ {shlex.join(LBPH)} "$@"; }}\n'
        script += f"echo '{_SEPARATOR}'\n".join(code for code, _ in steps)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        variables = environment({}) | {"PATH": path, "no_proxy": "localhost"}
        done = subprocess.run(
            ["bash", "-c", script], cwd=folder, env=variables, capture_output=True, text=True, timeout=600
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert any(shown for _, shown in steps)
    for (code, shown), printed in zip(steps, done.stdout.split(f"{_SEPARATOR}\n"), strict=True):
        agrees = doctest.OutputChecker().check_output(shown.strip(), printed.strip(), doctest.ELLIPSIS)
        assert agrees, f"{code}printed\n{printed}\nbut the page shows\n{shown}"
