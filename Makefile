PYTHON ?= python3
BIN := .venv/bin
MEDPLUM_VERSION := 4.5.2
OHIF_VERSION := 3.13.2
OHIF_SHA256 := b189d3963bfc58e9394a9db8c7be75d07beb029ec211dbb126d47b62969dd3f1

.PHONY: install install-train install-ohif install-medplum demo test lint benchmark

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

install-train: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[train]'

# The viewer in which a test opens our reports. Its package holds the finished build, so nothing of it is run here.
install-ohif: .ohif/$(OHIF_VERSION)

.ohif/$(OHIF_VERSION):
	rm -rf .ohif && mkdir .ohif
	npm pack --silent --pack-destination .ohif @ohif/app@$(OHIF_VERSION)
	echo '$(OHIF_SHA256)  .ohif/ohif-app-$(OHIF_VERSION).tgz' | sha256sum --check --quiet
	tar -xzf .ohif/ohif-app-$(OHIF_VERSION).tgz -C .ohif --strip-components 1 --exclude '*.map' package/dist
	rm .ohif/ohif-app-$(OHIF_VERSION).tgz
	touch $@

# The FHIR server to which tests send our reports.
install-medplum: .medplum/$(MEDPLUM_VERSION)

.medplum/$(MEDPLUM_VERSION):
	rm -rf .medplum && mkdir .medplum
	npm install --silent --ignore-scripts --no-audit --prefix .medplum \
	    $(foreach name,core definitions fhir-router,@medplum/$(name)@$(MEDPLUM_VERSION))
	touch $@

demo: install
	@$(BIN)/nodulecad demo

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The type checker needs torch's own annotations.
lint: install-train
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: install
	$(BIN)/python -m pip install --quiet --constraint constraints.txt python-gdcm
	$(BIN)/python -m benchmarks
