site_name: hloscope
site_description: XLA's HLO graph analyses as a Python library and command line
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.indexes, content.code.copy]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            allow_inspection: false
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - index.md
  - installing.md
  - Getting your HLO:
      - inputs/getting-hlo.md
      - inputs/folders.md
      - inputs/protos.md
      - inputs/pasted-text.md
      - inputs/excerpts.md
      - inputs/pytorch.md
      - inputs/limits.md
  - It does not fit:
      - memory/index.md
      - memory/too-much-memory.md
      - memory/will-it-fit.md
      - memory/out-of-memory-errors.md
      - memory/peak.md
      - memory/savings.md
      - memory/donation.md
      - memory/largest-fit.md
      - memory/tpu.md
  - It is slow:
      - speed/index.md
      - speed/slow-line.md
      - speed/copied-cache.md
      - speed/bad-sharding.md
      - speed/profile.md
      - speed/cost.md
      - speed/copies.md
      - speed/collectives.md
      - speed/findings.md
  - It compiles slowly:
      - compiling/compile-time.md
      - compiling/recompilation.md
  - It changed:
      - changes/diff.md
      - changes/pass-history.md
      - changes/check.md
      - changes/baselines.md
      - changes/pytest.md
      - changes/fingerprint.md
  - How is it connected?:
      - graph/calls.md
      - graph/liveness.md
      - graph/values.md
      - graph/ordering.md
      - graph/domains.md
  - I am writing a pass:
      - passes/first-pass.md
      - passes/ir.md
      - passes/attributes.md
      - passes/builder.md
      - passes/patterns.md
      - passes/signatures.md
      - passes/built-in-passes.md
      - passes/verifier.md
      - passes/running.md
      - passes/inside-jit.md
      - passes/shrinking.md
  - Reference:
      - commands.md
      - explorer.md
      - source-lines.md
      - xla.md
      - performance.md
      - architecture.md
  - The Python API:
      - api/index.md
      - api/modules.md
      - api/analyses.md
      - api/reports.md
      - api/passes.md
