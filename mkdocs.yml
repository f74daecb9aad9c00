site_name: detour
site_description: What noise, in-situ analytics and node schedulers cost a parallel application
# Links then name files, so the site also works without a server.
use_directory_urls: false
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
watch: [README.md, CONTRIBUTING.md, examples]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  icon:
    logo: material/chart-timeline
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
  features: [content.code.copy, navigation.footer, navigation.sections]
extra_css: [manual.css]
extra:
  generator: false

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 2

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [build/api]
          options:
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false

# hooks.py makes index.md, contributing.md, changelog.md and api/.
nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - How to:
      - Your machine: your-machine.md
      - Your application: your-application.md
      - Your SST configuration: your-sst-configuration.md
      - A cluster: your-cluster.md
  - Models:
      - The node model: node-model.md
      - Applications and LogGOPS: applications.md
      - SST: sst.md
      - Task runtimes: tasks.md
      - File systems: storage.md
      - Periodic I/O: periodic-io.md
      - Prediction: analysis.md
      - Error bars: error-bars.md
  - Inputs:
      - Measuring noise: measuring.md
      - Noise traces: traces.md
      - Noise tools: noise-tools.md
      - Presets: presets.md
      - MPI traces: mpi-traces.md
      - GOAL: goal.md
      - Task graphs: task-graphs.md
      - I/O workloads: io-workloads.md
      - Measured intervals: measured-intervals.md
  - Studies:
      - Experiments: experiments.md
      - Sweeps: sweeps.md
      - Advice: advice.md
      - Causes: causes.md
      - Plots and reports: plots.md
  - Evidence:
      - The papers' results: reproduced.md
      - Accuracy: accuracy.md
      - Tasks under noise: task-findings.md
      - Performance: performance.md
  - Reference:
      - Formats: formats.md
      - Changelog: changelog.md
      - detour: api/detour.md
      - detour.analysis: api/analysis.md
      - detour.noise: api/noise.md
      - detour.presets: api/presets.md
      - detour.storage: api/storage.md
      - detour.tasks: api/tasks.md
  - Development:
      - Architecture: architecture.md
      - Contributing: contributing.md
