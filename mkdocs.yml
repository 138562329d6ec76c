site_name: npu-dv
site_dir: sim_build/manual
strict: true
use_directory_urls: false  # so that it opens from a folder
theme:
  name: readthedocs
  highlightjs: false  # it would come from the network
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: ignore  # to folders of examples, which tests/kit/test_manual.py follows
hooks: [scripts/manual_hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [tb, models]
          options:
            docstring_style: null
            filters:  # the rest are how the kit's own parts call each other
              - "!^_[^_]"
              - "!^(placed|channel|decoded|add_registers|positions|settled|address_of|objection)$"
              - "!^(is_hosted|is_verilog_2005|at_rate|reseeded|example_of|pausing_ports|input_lasts)$"
              - "!^(free_stimulus|built_from|left_out|inner_designs|loopbacks|judge|judge_timing)$"
              - "!^(busy_cycles|after_reset|record|forget|close|comparisons|first_wrong)$"
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            preload_modules: [npu_models]
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            show_source: false
nav:
  - index.md
  - Your block: [benches.md, ports.md, debugging.md, your-proofs.md, your-rtl.md]
  - Your accelerator: [accelerator.md, drivers.md, registers.md, memory.md, models.md, tosa.md]
  - Running it: [install.md, usage.md, simulators.md, farm.md, signoff.md, environment.md]
  - Reference: [reference/npu_dv.md, reference/npu_models.md]
  - Our NPU:
      - architecture.md
      - packets.md
      - soc.md
      - arithmetic.md
      - floating-point.md
      - proofs.md
      - npu-signoff.md
      - performance.md
  - Changing it: [contributing.md]
