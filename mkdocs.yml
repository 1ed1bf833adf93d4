site_name: linksim
site_description: A MIMO-OFDM link simulator with a noisy, late and lossy CSI feedback loop
strict: true
use_directory_urls: false  # so that site/index.html opens without a server
exclude_docs: |
  hooks/
  figures/figures.toml
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # nothing is fetched
  palette: { primary: blue grey }
  features: [navigation.sections, navigation.footer, content.code.copy]
extra_css: [extra.css]
markdown_extensions:
  - pymdownx.superfences
  - toc: { permalink: true }
hooks: [docs/hooks/notebooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: null
            extensions: [docs/hooks/arguments.py]
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_signature_annotations: true
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Notebooks:
      - notebooks/feedback-snr.md
      - notebooks/precoding-gain.md
      - notebooks/own-model.md
  - Using linksim:
      - scenarios.md
      - results.md
      - own-model.md
      - own-codec.md
  - The simulation:
      - definitions.md
      - channels.md
      - calibration.md
      - uplink.md
      - downlink.md
      - multi-cell.md
  - Schemes:
      - networks.md
      - eigenvector-networks.md
      - generalisation.md
      - baselines.md
      - codebooks.md
      - pursuit.md
      - paths.md
      - tracking-and-hybrid.md
      - srs.md
  - The project:
      - validation.md
      - performance.md
      - architecture.md
  - Reference:
      - glossary.md
      - keys.md
      - metrics.md
      - api/linksim.md
      - api/analysis.md
      - api/feedback.md
