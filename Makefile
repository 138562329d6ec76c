# Knobs in, one npu-dv call out. `make help` lists them.

PYTHON ?= python3
VENV_PYTHON := .venv/bin/python
NPU_DV := .venv/bin/npu-dv

# The shell reads each knob from its environment, so spaces and quotes in one stay text.
export SIM BLOCK TEST SEED SEEDS JOBS RTL PARAMS TIMEOUT DESIGN CASES
knob = $${$(1):+"--$(2)=$$$(1)"}
REPLACED = $(call knob,RTL,rtl)
SIMULATION = $(REPLACED) $(call knob,SIM,sim) $(call knob,JOBS,jobs) $(call knob,TIMEOUT,timeout) \
	$(if $(filter-out 0 no false off,$(WAVES)),--waves)
SELECTION = $(call knob,BLOCK,block) $(call knob,TEST,test) $(call knob,SEED,seed) \
	$(call knob,SEEDS,seeds) $(call knob,PARAMS,params) $(call knob,DESIGN,design) \
	$(call knob,CASES,cases)

.PHONY: regress waves setup test lint bench clean help venv venv-dev

regress: venv ## Run the benches (the default)
	@$(NPU_DV) regress $(SELECTION) $(SIMULATION)

waves: venv ## Open the last failure's waveform in GTKWave
	@$(NPU_DV) waves

setup: venv ## Only install: .venv, and the simulators in your cache
	@$(NPU_DV) setup

test: venv-dev ## Test the models, the RTL and the environment itself
	@$(VENV_PYTHON) -m pytest --numprocesses=auto --maxprocesses=8 $(PYTEST_FLAGS)

lint: venv-dev ## ruff, mypy and Verilator -Wall
	@$(VENV_PYTHON) -m ruff check .
	@$(VENV_PYTHON) -m ruff format --check .
	@$(VENV_PYTHON) -m mypy
	@$(NPU_DV) lint $(REPLACED)

bench: venv ## Measure speed
	@$(NPU_DV) bench

clean: ## Empty sim_build
	@find sim_build -mindepth 1 ! -path sim_build/.gitignore -delete

help: ## Show this
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 10
	@echo
	@echo 'SIM=verilator|icarus  BLOCK=requant,...  TEST=ties,...  SEED=1|random  SEEDS=1  JOBS=cores'
	@echo 'WAVES=1  RTL=folder  DESIGN=file.py  CASES=cases  PARAMS=ROWS=4,LANES=4  TIMEOUT=60'

venv:
	@$(PYTHON) scripts/make_venv.py

venv-dev:
	@$(PYTHON) scripts/make_venv.py dev
