"""Compile the modules whose first line is a ``# cython:`` directive; the rest is pyproject.toml."""

import os
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup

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
# Cython misses a changed .pxd that a module reaches only through another one.
declared = max(
    path.stat().st_mtime for top in ("scoll", "pyshmem") for path in Path(top).rglob("*.pxd")
)
stale = any(path.stat().st_mtime < declared for path in Path("build/cython").glob("*/**/*.c"))
jobs = min(8, len(os.sched_getaffinity(0)))

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        nthreads=jobs,
        force=stale,
        shared_utility_qualified_name=SHARED,
        compiler_directives={"binding": True, "cdivision": True, "auto_pickle": False},
    ),
    options={"build_ext": {"parallel": jobs}},
)
