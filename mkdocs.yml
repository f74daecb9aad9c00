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
  - Tutorial: tutorial/first-study.md
  - How to:
      - Your machine: how-to/your-machine.md
      - Your application: how-to/your-application.md
      - Your SST configuration: how-to/your-sst-configuration.md
      - A cluster: how-to/your-cluster.md
      - Laying out a node: how-to/lay-out-a-node.md
      - Stragglers in a training job: how-to/training-stragglers.md
  - Models:
      - The node model: models/node-model.md
      - Threads, reserved cores and memory: models/real-nodes.md
      - Linux's schedulers: models/linux.md
      - Applications and LogGOPS: models/applications.md
      - Collectives: models/collectives.md
      - Real networks: models/networks.md
      - SST: models/sst.md
      - Task runtimes: models/tasks.md
      - Training jobs: models/training.md
      - File systems: models/storage.md
      - Prediction: models/analysis.md
      - Error bars and accuracy: models/error-bars.md
      - Choosing a scheduler or a design: models/advice.md
      - The papers' results: models/reproduced.md
  - Reference:
      - Experiments: reference/experiments.md
      - Sweeps: reference/sweeps.md
      - Reports, causes and plots: reference/plots.md
      - Measuring noise: reference/measuring.md
      - Noise traces: reference/traces.md
      - Recording MPI programs: reference/recording.md
      - MPI traces: reference/mpi-traces.md
      - GOAL schedules and series: reference/goal.md
      - Benchmarks of networks: reference/benchmarks.md
      - Formats: reference/formats.md
      - Performance: reference/performance.md
      - Public data: reference/data.md
      - Changelog: changelog.md
  - Python API:
      - detour: api/detour.md
      - detour.analysis: api/analysis.md
      - detour.noise: api/noise.md
      - detour.presets: api/presets.md
      - detour.storage: api/storage.md
      - detour.tasks: api/tasks.md
  - Development:
      - Architecture: architecture.md
      - Contributing: contributing.md
