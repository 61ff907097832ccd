"""Generated requests against the OpenAPI document."""

import subprocess
import sys

from tests.support.service import Service

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_schemathesis_finds_no_fault(tmp_path, postgres):
    # PostgreSQL is the stricter of the two about text and numbers.
    with Service(tmp_path, database_url=postgres.new_database()) as service:
        options = ["--checks", CHECKS, "--phases", "fuzzing", "--max-examples", "15", "--seed", "1"]
        options += ["--generation-database", "none", "--suppress-health-check", "all"]
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json", *options]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        assert '"unexpected error"' not in service.log.read_text()
