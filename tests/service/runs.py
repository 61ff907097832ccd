"""Starting runs, and waiting for what becomes of a study's deliveries."""

from tests.support.service import eventually


def post(service, path, **parameters):
    return service.http.post(path, params=parameters).raise_for_status().json()


def run(service, kind, **parameters):
    path = f"/runs/{post(service, f'/runs/{kind}', **parameters)['id']}"
    eventually(lambda: service.http.get(path).json()["state"] == "finished")
    return service.http.get(path).json()


def states(service, study):
    return {each["destination"]: each["status"] for each in service.study(study)["deliveries"]}


def reach(service, study, **expected):
    eventually(lambda: service.study(study)["status"] == "done" and states(service, study) == expected)
