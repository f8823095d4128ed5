"""Clients generated from the OpenAPI schema enrol and identify. The generators are installed as tests run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.data import missing, photos_by_person
from harness.servers import Server

PYTHON = """
import importlib, pkgutil, sys
import generated
from generated import AuthenticatedClient, models
from generated.api.collections import change_collection, create_collection
from generated.api.faces import enroll, identify
from generated.types import File

for module in pkgutil.walk_packages(generated.__path__, "generated."):
    importlib.import_module(module.name)
url, *paths = sys.argv[1:]
*photos, visitor = (File(open(path, "rb"), "photo.jpg") for path in paths)
client = AuthenticatedClient(url, "hush")
create_collection.sync(client=client, body=models.NewCollection(name="lab"))
enrolled = enroll.sync(client=client, body=models.EnrollBody(image=photos, person_id="ann", collection="lab"))
options = models.IdentifyBody(image=[visitor], top_k=1, detect=True, collection="lab")
found = identify.sync(client=client, body=options)
problem = change_collection.sync("nowhere", client=client, body=models.CollectionChange())
assert models.CollectionChange().to_dict() == {}, "a change sends only what it was given"
print(enrolled.sample_count, found.person_id, problem.code.value)
"""

TYPESCRIPT = """
import { readFile } from "node:fs/promises";
import createClient from "openapi-fetch";
import type { paths } from "./generated.js";

function bodySerializer(body: object) {
  const form = new FormData();
  for (const [name, value] of Object.entries(body)) for (const one of [value].flat()) form.append(name, one);
  return form;
}
// The generator types every file as a string.
const file = async (path: string) => new Blob([await readFile(path)]) as unknown as string;

const [baseUrl, ...names] = process.argv.slice(2);
const photos = await Promise.all(names.map(file));
const image = photos.pop()!;
const client = createClient<paths>({ baseUrl, headers: { "X-API-Key": "hush" } });
const collection = "lab";
await client.POST("/collections", { body: { name: collection } });
const person = { image: photos, person_id: "ann", collection };
const enrolled = await client.POST("/enroll", { body: person, bodySerializer });
const visit = { image: [image], top_k: 1, detect: true, collection };
const found = await client.POST("/identify", { body: visit, bodySerializer });
const params = { path: { name: "nowhere" } };
const problem = await client.PATCH("/collections/{name}", { params, body: {} });
console.log(`${enrolled.data?.sample_count} ${found.data?.person_id} ${problem.error?.code}`);
"""


def run(*command):
    tools = os.pathsep.join([str(Path("venv/bin").resolve()), os.environ["PATH"]])
    ended = subprocess.run(
        command, env=os.environ | {"PATH": tools}, capture_output=True, text=True, timeout=600
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def python_client():
    run(sys.executable, "-m", "venv", "venv")
    run("pip", "install", "--quiet", "openapi-python-client")
    run(
        "openapi-python-client",
        "generate",
        "--path",
        "openapi.json",
        "--meta",
        "none",
        "--output-path",
        "generated",
    )
    Path("use.py").write_text(PYTHON)
    return ["python", "use.py"]


def typescript_client():
    if not shutil.which("npm"):
        missing("needs npm")
    Path("package.json").write_text("{}")
    run("npm", "install", "openapi-typescript@7", "openapi-fetch", "typescript@5", "@types/node@20")
    run("node_modules/.bin/openapi-typescript", "openapi.json", "--output", "generated.d.ts")
    Path("use.mts").write_text(TYPESCRIPT)
    run("node_modules/.bin/tsc", "--strict", "--module", "nodenext", "--target", "es2022", "use.mts")
    return ["node", "use.mjs"]


@pytest.mark.parametrize("generate", [python_client, typescript_client])
def test_a_generated_client_enrols_and_identifies(generate, tmp_path):
    photos = photos_by_person("caltech")["p03"]
    with Server(tmp_path, api_key="hush") as server:
        Path("openapi.json").write_bytes(server.http.get("/openapi.json").content)
        assert run(*generate(), server.url, *photos[:3], photos[-1]) == "3 ann collection_not_found\n"
