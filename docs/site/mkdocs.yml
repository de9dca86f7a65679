# mkdocs serve -f docs/site/mkdocs.yml
site_name: tapwise
docs_dir: ..
site_dir: ../../build-site
exclude_docs: site/
theme:
  name: readthedocs
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            show_root_heading: true
            show_source: false
            heading_level: 3
            members_order: source
            docstring_section_style: list
            filters: ["!^_"]
nav:
  - Start: index.md
  - Using a filter: filters.md
  - Choosing a filter: choosing.md
  - Design and plots: design.md
  - Jobs:
      - Noise, identification, prediction: noise.md
      - Echo: echo.md
      - Hum and tones: hum.md
      - Equalisers: equalizer.md
      - Active noise control: noise-control.md
      - Regression: regression.md
      - NARX: narx.md
      - Kernel filters: kernel-filters.md
      - Online PCA: online-pca.md
      - scikit-learn: sklearn.md
      - Many channels: banks.md
      - Dask: dask.md
  - Moving from:
      - padasip: from-padasip.md
      - adaptfilt: from-adaptfilt.md
      - pyroomacoustics: from-pyroomacoustics.md
      - statsmodels: from-statsmodels.md
  - Reference:
      - API: api.md
      - Numerics and limits: numerics.md
      - Performance: performance.md
      - Platforms: platforms.md
      - Architecture: architecture.md
