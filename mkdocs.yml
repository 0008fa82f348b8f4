site_name: TopoJAX
site_description: Gridworlds of certified topology, stepped by the thousand under jax.jit and jax.vmap
use_directory_urls: false # so that the built pages also work when opened as files

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 3
extra_css: [style.css]

exclude_docs: |
  *.py
  __pycache__/
not_in_nav: |
  /benchmarks/
  /examples/
  /notebooks/
hooks: [docs/outside_links.py]
watch: [topojax, topojax_gym_bridge, examples]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc:
      permalink: true
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_options:
              warnings: true
              returns_multiple_items: false
              returns_named_value: false
            docstring_section_style: list
            filters: ["!^_", "^__call__$"]
            members_order: source
            merge_init_into_class: true
            preload_modules: [topojax] # the bridge imports * from it
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Use it:
      - environment.md
      - gridworld.md
      - observations.md
      - rules.md
      - routes.md
      - wrappers.md
      - worlds.md
      - gallery.md
      - banks.md
      - levels.md
      - questions.md
      - make-it-your-own.md
      - training.md
      - bonuses.md
      - runs.md
      - Topology: topology.md
      - your-own-agent.md
      - scoring.md
      - exploration.md
      - searcher.md
      - transfer.md
      - reports.md
      - performance.md
  - Other interfaces:
      - bridge.md
      - language-models.md
      - images-and-language.md
      - datasets.md
      - moving-from-topogym.md
  - Companion environments:
      - Overview: tasks/README.md
      - tasks/multi-area.md
      - tasks/retina.md
      - tasks/curriculum.md
      - tasks/point-mass.md
      - tasks/macaw.md
      - tasks/robot-cube.md
  - API reference:
      - reference/core.md
      - reference/gridworld.md
      - reference/wrappers.md
      - reference/worlds.md
      - reference/levels.md
      - reference/questions.md
      - reference/topology.md
      - reference/training.md
      - reference/exploration.md
      - reference/tasks.md
      - reference/bridge.md
      - reference/datasets.md
  - Project:
      - contributing.md
