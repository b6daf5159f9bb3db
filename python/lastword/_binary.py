"""Finds the binary that was installed with this package, whatever the PATH holds."""

from pathlib import Path


def find_binary() -> Path:
    # Imported late, as pytest loads this package for every run and this module is slow to load.
    from importlib import metadata

    # `pip install --target` puts it here, and records another place.
    candidates = [Path(__file__).parent.parent / "bin" / "lastword"]
    for distribution in metadata.distributions(name="lastword"):
        files = distribution.files or []
        candidates += [Path(file.locate()) for file in files if file.name == "lastword"]
    for candidate in candidates:
        if candidate.is_file():
            return candidate.resolve()
    raise FileNotFoundError("the lastword package has no binary; install it again from its wheel")
