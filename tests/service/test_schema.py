"""Generated requests against the OpenAPI document."""

import subprocess
import sys

from tests.support.service import Service, chest

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def known_study(service):
    """Settings that aim the calls at a real study, all but the one that would delete it."""
    document = service.detect(chest()).json()
    study, image = document["study_uid"], document["inputs"][0]["uid"]
    # The first picture starts a process, which on a busy machine outlasts Schemathesis's 10 s for an answer.
    service.http.get(f"/studies/{study}/images/{image}/picture").raise_for_status()
    uids = f'uid = "{study}", image_uid = "{image}"'
    return f'[[operations]]\ninclude-path-regex = "^/studies/.+/"\nparameters = {{ {uids} }}\n'


def test_schemathesis_finds_no_fault(tmp_path, postgres):
    # PostgreSQL is the stricter of the two about text and numbers.
    with Service(tmp_path, database_url=postgres.new_database()) as service:
        options = ["--checks", CHECKS, "--phases", "fuzzing", "--max-examples", "15", "--seed", "1"]
        options += ["--exclude-tag", "DICOMweb"]  # It cannot write multipart/related.
        (tmp_path / "schemathesis.toml").write_text(known_study(service))
        options += ["--generation-database", "none", "--suppress-health-check", "all"]
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json", *options]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        assert '"unexpected error"' not in service.log.read_text()
