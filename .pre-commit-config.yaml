# The hooks run the tools of the active environment, so their versions are those of pyproject.toml.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, pyi, markdown]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^(src|buildtools)/
        pass_filenames: false
      - id: lint-imports
        name: import layers
        entry: lint-imports
        language: system
        files: ^src/
        pass_filenames: false
