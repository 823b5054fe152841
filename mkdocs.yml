site_name: leastsurprise
site_description: The distribution that meets new facts and adds the least surprise.
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, tables]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Which tool: index.md
  - Guides:
      - Surveys: surveys.md
      - Households and waves: groups.md
      - Estimates and toplines: estimates.md
      - Balancing: balancing.md
      - N-way tables: tables.md
      - Stress tests: stress-tests.md
      - Densities: densities.md
      - Bayes' rule: bayes.md
      - Particles: particles.md
      - Choosing γ: choosing-gamma.md
      - Guidance: guidance.md
      - Large data: large-data.md
  - Reference:
      - Language: language.md
      - Errors: errors.md
      - Reports: reports.md
      - Files: files.md
      - Command line: command-line.md
      - API: api.md
      - Limits: limits.md
  - Background:
      - Theory: theory.md
      - Architecture: architecture.md
      - Benchmarks: benchmarks.md
