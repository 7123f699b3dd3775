PYTHON ?= python$(shell cat .python-version)
OUT ?= runs/demo-$(shell date +%Y%m%d-%H%M%S)

.PHONY: demo test test-learning lint docs bench box2d

demo: .venv/core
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

# For the LunarLander test. It is built from source, so it needs a C++ compiler.
box2d: .venv/installed
	.venv/bin/pip install swig==4.5.1
	PATH="$(CURDIR)/.venv/bin:$$PATH" .venv/bin/pip install --no-build-isolation box2d-py==2.3.8

# The demo does without torch, which is a download of several GB on Linux.
.venv/core: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install -c requirements/dev.txt -e .
	touch $@

.venv/installed: .venv/core
	.venv/bin/pip install -r requirements/dev.txt
	touch $@

# gymnax caps JAX and Gymnasium below ours, and both sides must be timed on the same ones.
.venv-bench/installed: pyproject.toml requirements/bench.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -r requirements/bench.txt -e .
	.venv-bench/bin/pip install --no-deps gymnax==1.1.0
	touch $@
