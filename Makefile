# Knobs in, one npu-dv call out. `make help` lists them.

PYTHON ?= python3
VENV_PYTHON := .venv/bin/python
NPU_DV := .venv/bin/npu-dv

# The shell reads each knob from its environment, so spaces and quotes in one stay text.
export SIM BLOCK TEST SEED SEEDS JOBS RTL PARAMS TIMEOUT DESIGN CASES MODELS MUTANTS BUDGET EXTRAS SCHEDULER
knob = $${$(1):+"--$(2)=$$$(1)"}
REPLACED = $(call knob,RTL,rtl)
WHERE = $(call knob,JOBS,jobs) $(call knob,SCHEDULER,scheduler)
SCOPE = $(REPLACED) $(call knob,BLOCK,block) $(call knob,DESIGN,design) \
	$(call knob,PARAMS,params) $(WHERE)
TESTS = $(call knob,TEST,test) $(call knob,SEED,seed) $(call knob,SEEDS,seeds) \
	$(call knob,CASES,cases) $(call knob,MODELS,models) \
	$(if $(filter-out 0 no false off,$(THOROUGH)),--thorough)
SIMULATION = $(call knob,SIM,sim) $(call knob,TIMEOUT,timeout) \
	$(if $(filter-out 0 no false off,$(WAVES)),--waves)
MUTATION = $(call knob,SEED,seed) $(call knob,MUTANTS,mutants)

.PHONY: regress waves setup test test-long test-models lint bench plots clean help venv venv-dev
.PHONY: clean-cache bugs coverage mutate formal synth params sweep signoff

regress: venv ## Run the benches (the default)
	@$(NPU_DV) regress $(SCOPE) $(TESTS) $(SIMULATION)

waves: venv ## Open the last failure's waveform in GTKWave
	@$(NPU_DV) waves

setup: venv ## Only install: .venv, and the simulators in your cache
	@$(NPU_DV) setup

test: venv-dev ## Test the models, the RTL and the environment itself
	@$(VENV_PYTHON) -m pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal \
		-m 'not long and not campaign and not bugs' $(PYTEST_FLAGS)

test-long: venv-dev ## The slowest tests, which make test leaves out
	@$(VENV_PYTHON) -m pytest -m long $(PYTEST_FLAGS)

test-models: venv-dev ## Hundreds of random graphs and corrupted model files
	@$(VENV_PYTHON) -m pytest -m campaign --capture=no $(PYTEST_FLAGS)

bugs: venv-dev ## Plant each of the designers' bugs, and see its bench fail
	@$(VENV_PYTHON) -m pytest -m bugs --verbose $(PYTEST_FLAGS)

lint: venv-dev ## ruff, mypy, import-linter and Verilator -Wall
	@$(VENV_PYTHON) -m ruff check .
	@$(VENV_PYTHON) -m ruff format --check .
	@$(VENV_PYTHON) -m mypy
	@.venv/bin/lint-imports --no-cache --no-logo
	@$(NPU_DV) lint $(REPLACED) $(call knob,DESIGN,design)

coverage: venv ## Close functional coverage; measure line, branch and toggle
	@$(NPU_DV) coverage $(SCOPE) $(call knob,BUDGET,budget)

mutate: venv ## Plant faults, and score how many the benches catch
	@$(NPU_DV) mutate $(SCOPE) $(MUTATION)

formal: venv ## Prove the stream rules, the rounding shift and the clamp
	@$(NPU_DV) formal $(SCOPE)

synth: venv ## Cells, memory bits and logic depth of each block
	@$(NPU_DV) synth $(SCOPE)

params: venv ## The regression on three other builds of the NPU
	@$(NPU_DV) params $(SCOPE)

signoff: venv ## All of the above, into sim_build/report/index.html
	@$(NPU_DV) signoff $(SCOPE) $(MUTATION) $(call knob,BUDGET,budget)

sweep: venv ## Measure the vector unit's accuracy on the RTL
	@$(NPU_DV) sweep $(REPLACED) $(call knob,TEST,test) $(WHERE) $(SIMULATION)

bench: venv ## Measure speed
	@$(NPU_DV) bench $(call knob,TEST,test) $(call knob,MODELS,models)

plots: venv-dev ## Draw the plots in docs from the last make bench
	@$(VENV_PYTHON) scripts/plot_performance.py

clean: ## Empty sim_build
	@find sim_build -mindepth 1 ! -path sim_build/.gitignore -delete

clean-cache: venv ## Empty the cache of builds, but for those in use
	@$(NPU_DV) cache --clear

help: ## Show this
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 13
	@echo
	@echo 'SIM=verilator|icarus|ghdl|...  BLOCK=requant,...  TEST=ties,...  SEED=1|random  SEEDS=1  JOBS=cores'
	@echo 'WAVES=1  RTL=folder  DESIGN=file.py  CASES=cases  PARAMS=ROWS=4,LANES=4  TIMEOUT=60'
	@echo 'MODELS=folder  MUTANTS=100  BUDGET=120  THOROUGH=1  SCHEDULER=address  EXTRAS=tosa,farm'

venv:
	@$(PYTHON) scripts/make_venv.py "$$EXTRAS"

venv-dev:
	@$(PYTHON) scripts/make_venv.py dev
