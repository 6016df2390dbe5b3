PYTHON ?= python3
BIN := .venv/bin
COMPILE := $(BIN)/uv pip compile --quiet --universal --generate-hashes --no-header --no-annotate
ENGINE := tools/kubestep_tools/sandbox/cloudformation/ministack
TYPESCRIPT := infra/typescript
NODE_MODULES := $(TYPESCRIPT)/node_modules/.package-lock.json
TARBALL := dist/kubestep-cdk-$(shell sed -n 's/^  "version": "\(.*\)",/\1/p' $(TYPESCRIPT)/package.json).tgz
BLUEPRINT := dist/blueprint/switched.json
# npm from the Node.js that the tests install, so that the machine needs none.
NPM = PATH="$$($(BIN)/python -c 'from tests.deployed.toolchain import node_bin; print(node_bin())'):$$PATH" \
	npm --prefix $(TYPESCRIPT) --no-update-notifier

# Functions and tools start hundreds of times, and would compile their source each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install npm demo test faults charts random-charts blueprint corpus histories handovers passwords edits pairs crowd bench lint lock

install: .venv/installed

# pip fetches only uv, which installs the rest of the lock several times faster.
.venv/installed: pyproject.toml requirements-dev.txt
	"$(PYTHON)" -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check \
		"$$(sed -n 's/^\(uv==[^ ]*\).*/\1/p' requirements-dev.txt)"
	$(BIN)/uv pip install --quiet --python .venv --require-hashes -r requirements-dev.txt
	$(BIN)/uv pip install --quiet --python .venv --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q functions tools
	touch $@

npm: $(TARBALL)

$(NODE_MODULES): $(TYPESCRIPT)/package-lock.json | .venv/installed
	$(NPM) ci --ignore-scripts --no-audit --no-fund

$(TARBALL): $(NODE_MODULES) infra/template.yaml infra/kubestep_cdk/bundle.py \
		$(wildcard $(TYPESCRIPT)/*.json $(TYPESCRIPT)/test/* infra/relay/*.py) \
		$(shell find functions statemachine $(TYPESCRIPT)/src -name __pycache__ -prune -o -type f -print)
	rm -rf $(TYPESCRIPT)/assets $(TYPESCRIPT)/lib
	$(BIN)/python -P infra/kubestep_cdk/bundle.py $(TYPESCRIPT)/assets
	cp LICENSE $(TYPESCRIPT)
	$(NPM) run build
	mkdir -p dist
	$(NPM) pack ./$(TYPESCRIPT) --loglevel warn --pack-destination dist

demo: install
	$(BIN)/kubestep demo

# More processes than cores, since tests spend much of their time waiting for controllers.
# Their clusters keep every core busy, so Go's spare threads would only spin.
test: install npm
	$(NPM) test
	GOMAXPROCS=1 GOGC=400 $(BIN)/pytest --numprocesses 6 --dist loadgroup

faults: install
	KUBESTEP_FAULTS=all $(BIN)/pytest tests/faults/test_matrix.py --capture=no

# For example: make charts CHARTS=karpenter
charts: install
	KUBESTEP_CHARTS=$(or $(CHARTS),all) KUBESTEP_FAULTS=all $(BIN)/pytest --verbose --durations=10 \
		tests/charts/test_public_charts.py tests/charts/test_hook_faults.py

random-charts: install
	KUBESTEP_RANDOM_CHARTS=$${KUBESTEP_RANDOM_CHARTS:-100} $(BIN)/pytest tests/charts/test_beside_helm.py

blueprint: install npm
	KUBESTEP_CHARTS='$(or $(CHARTS),all)' $(BIN)/pytest tests/deployed/blueprint/whole_story.py

corpus: install
	KUBESTEP_CORPUS=all $(BIN)/pytest --verbose tests/spine/test_corpus.py

histories: install
	KUBESTEP_HISTORIES=$${KUBESTEP_HISTORIES:-40} $(BIN)/pytest --capture=no tests/ownership/test_any_history.py

handovers: install
	KUBESTEP_HANDOVERS=$${KUBESTEP_HANDOVERS:-20} $(BIN)/pytest tests/aws_cdk/test_any_history.py

crowd: install
	KUBESTEP_CROWD=$${KUBESTEP_CROWD:-100} $(BIN)/pytest tests/outages/test_slow_aws.py -k crowd

passwords: install
	KUBESTEP_PASSWORDS=$${KUBESTEP_PASSWORDS:-40} $(BIN)/pytest tests/secrets/test_any_password.py

edits: install
	KUBESTEP_EDITS=$${KUBESTEP_EDITS:-200} $(BIN)/pytest tests/deployed/plans/test_random_edits.py

pairs: install
	KUBESTEP_PAIRS=$${KUBESTEP_PAIRS:-2000} $(BIN)/pytest tests/live/pairs

$(BLUEPRINT): $(TARBALL) $(wildcard tests/deployed/blueprint/*.*) | .venv/installed
	$(BIN)/python -m tests.deployed.blueprint.synthesis $(@D)

# For example: make bench BENCH="--peers kubectl --rounds 5 -- manifest.yaml"
bench: install $(BLUEPRINT)
	$(BIN)/python -m scripts.bench $(BENCH)

lint: install $(NODE_MODULES)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(NPM) run lint

lock: install
	$(COMPILE) --python-version 3.11 pyproject.toml --all-extras --group dev -o requirements-dev.txt
	$(COMPILE) --python-version 3.13 --group lambda -c requirements-dev.txt -o functions/requirements.txt
	$(COMPILE) --python-version 3.13 $(ENGINE).in -o $(ENGINE).txt
