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
