"""The requests generated from the OpenAPI schema that the short tests leave out."""

# ruff: noqa: F401, F811  (fixtures are imported)
from tests.api.test_processes import send_generated_requests
from tests.console.conftest import browser, playwright, visit
from tests.console.test_swagger import execute_examples, page, server


def test_schemathesis_finds_no_500_and_no_reply_outside_the_schema_on_sqlite(tmp_path):
    send_generated_requests(f"sqlite:///{tmp_path}/lbph.db", tmp_path)


def test_every_route_without_a_body_executes_in_swagger_ui(page, server):
    execute_examples(page, server, with_body=False)
