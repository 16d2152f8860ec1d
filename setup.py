"""Compile the modules whose first line is a ``# cython:`` directive; the rest is pyproject.toml."""

import functools
import os
import re
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

CIMPORT = r"from (?:cython\.cimports\.)?((?:scoll|pyshmem)[\w.]*) c?import (\([^)]*\)|.*)"

extensions = [
    Extension(
        ".".join(path.with_suffix("").parts),
        [str(path)],
        include_dirs=[numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=["-O2", "-g0"],
        extra_link_args=["-s"],
    )
    for package in ("scoll", "pyshmem")
    for path in sorted(Path(package).rglob("*.py"))
    if path.read_text(encoding="utf-8").startswith("# cython:")
]
# Cython's own support code, once for all modules.
SHARED = "scoll._cython"
extensions.append(Extension(SHARED, ["build/cython/_cython.c"], extra_compile_args=["-O2", "-g0"]))


@functools.cache
def declarations(path: Path) -> frozenset[Path]:
    """Return the .pxd files that a source file cimports, and those that they do."""
    found = {path.with_suffix(".pxd")} - {path}
    for package, names in re.findall(CIMPORT, path.read_text(encoding="utf-8")):
        folder = Path(package.replace(".", "/"))
        found |= {folder.with_suffix(".pxd")}
        found |= {folder / f"{name}.pxd" for name in re.findall(r"\w+", names)}
    found = set(filter(Path.exists, found))
    return frozenset(found.union(*map(declarations, found)))


# Cython misses a changed .pxd that a module reaches only through another one.
for source in (Path(extension.sources[0]) for extension in extensions[:-1]):
    generated = Path("build/cython", source.with_suffix(".c"))
    changed = max((path.stat().st_mtime for path in declarations(source)), default=0)
    if generated.exists() and generated.stat().st_mtime < changed:
        generated.unlink()
# The Makefile sets this for a second environment, which uses the modules compiled for the first.
if os.environ.get("PYSHMEM_SKIP_COMPILING"):
    extensions = []
jobs = min(8, len(os.sched_getaffinity(0)))

# Each of Cython's worker processes imports this file.
if __name__ == "__main__":
    setup(
        ext_modules=cythonize(
            extensions,
            build_dir="build/cython",
            nthreads=jobs,
            shared_utility_qualified_name=SHARED,
            compiler_directives={
                "binding": True,
                "cdivision": True,
                "auto_pickle": False,
                "freethreading_compatible": True,  # or importing pyshmem would turn the GIL back on
            },
        ),
        options={"build_ext": {"parallel": jobs}},
    )
