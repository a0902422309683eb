"""Generated requests to every documented route find no crash and no undocumented answer."""

import json
import sys
from pathlib import Path

import anyio
import pytest

from tests.http.everything import everything, populate
from tests.support.web import ADMIN_TOKEN

pytestmark = [pytest.mark.anyio, pytest.mark.interop, pytest.mark.timeout(600)]

CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"
ENDINGS = "^DELETE |/(prune|revocation)$"


async def test_no_generated_request_crashes_a_route_or_breaks_its_schema(tmp_path, caplog):
    async with everything(tmp_path) as site:
        # Generated ids would all be 404, and never reach what lies behind the lookup.
        known = [f'"path.{k}" = {json.dumps(v)}' for k, v in (await populate(site)).items()]
        (tmp_path / "schemathesis.toml").write_text("\n".join(["[parameters]", *known]))
        for choice in ("--exclude-name-regex", "--include-name-regex"):
            result = await anyio.run_process(
                [
                    Path(sys.executable).with_name("schemathesis"),
                    "run",
                    f"{site.url}/openapi.json",
                    choice,
                    ENDINGS,
                    "--checks",
                    CHECKS,
                    "--header",
                    f"Authorization: Bearer {ADMIN_TOKEN}",
                    "--max-redirects",
                    "0",
                    "--phases",
                    "examples,coverage,fuzzing",
                    "--max-examples",
                    "25",
                    "--seed",
                    "1",
                    "--generation-database",
                    "none",
                    "--no-shrink",
                    "--suppress-health-check",
                    "all",
                    "--no-color",
                ],
                cwd=tmp_path,
                env={"NO_PROXY": "*"},
                check=False,
            )
            print(result.stdout.decode(), result.stderr.decode())
            assert result.returncode == 0
        assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []
        assert await site.host.history.receipts(limit=1), "no generated job reached the pipeline"
