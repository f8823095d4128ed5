"""Requests generated from the OpenAPI schema, on the database that the short tests leave out."""

from tests.api.test_processes import send_generated_requests


def test_schemathesis_finds_no_500_and_no_reply_outside_the_schema_on_sqlite(tmp_path):
    send_generated_requests(f"sqlite:///{tmp_path}/lbph.db", tmp_path)
