"""A real nginx on loopback, in front of a server."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from harness.data import ROOT, missing
from harness.servers import free_port


def shipped_site(server_url, prefix=""):
    """Return the inside of deploy/nginx.conf's server block, changed as docs/operations.md says."""
    site = (ROOT / "deploy/nginx.conf").read_text().partition("listen 8000;")[2].rpartition("}")[0]
    site = site.replace("resolver 127", "# ").replace("http://api:8000", server_url)
    if prefix:
        site = site.replace("location / ", f"location {prefix}/ ")
        site = site.replace("proxy_pass $api", f"proxy_pass {server_url}/")
    return site


@contextmanager
def nginx(site):
    """Run nginx with these directives in its one server block, and yield a client of it."""
    program, port = shutil.which("nginx") or missing("needs nginx"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        # Workers that are not root cannot enter this folder, so a request that spools to disk fails.
        spools = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        http = f"access_log off; {spools} server {{ listen 127.0.0.1:{port}; {site} }}"
        configuration = Path(folder, "nginx.conf")
        configuration.write_text(f"daemon off; pid {folder}/pid; events {{}} http {{ {http} }}")
        process = subprocess.Popen([program, "-c", configuration, "-e", "stderr"])
        try:
            retrying = httpx.HTTPTransport(retries=6, verify=False)
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=retrying, timeout=60) as client:
                yield client
        finally:
            process.terminate()
            process.wait()
