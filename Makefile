PYTHON ?= python3
OUT ?= runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: demo test test-learning lint docs bench

demo: .venv/installed
	.venv/bin/effcom compare GuidedRobot-v0 --sweep p=0,0.05,0.1,0.15,0.2,0.25,0.3 \
		--methods joint-ppo,separate-ppo --train-at 0.1,0.2 --seeds 3 --steps 9e6 --jobs 2 --out "$(OUT)"

test: .venv/installed
	.venv/bin/pytest -q -n 2

test-learning: .venv/installed
	.venv/bin/pytest -q -n 2 -m learning

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/installed
	.venv/bin/python -m effcom_baselines.reference docs

bench: .venv-bench/installed
	.venv-bench/bin/effcom bench

.venv/installed: requirements/dev.txt
.venv-bench/installed: requirements/bench.txt
.venv/installed .venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -r $(filter %.txt,$^)
	$(@D)/bin/pip install --no-deps --no-build-isolation -e .
	touch $@
