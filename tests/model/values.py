"""The collectives on values in random programs: a call drawn at random, and its right answer."""

import itertools

import numpy as np

import pyshmem


def twice_the_first_plus(first, second):
    """An op that neither commutes nor associates."""
    return first + first + second


def draw(program, n, count, dtype):
    """Draw a call for a team of ``n``. All PEs do so alike.

    Return the function, and for each member its arguments, its keywords and the right answer.
    """
    random, members = program.random, range(n)
    root, name = program.pick(members), program.pick(NAMES)
    function, more = getattr(pyshmem, name), {}
    counts = random.multinomial(count, random.dirichlet(np.ones(n)))
    cuts = program.pick([n, counts.cumsum()[:-1]])
    lengths = counts if name.endswith(("gather", "gather_object", "exchange")) else [count] * n
    sources = [program.values(length, dtype) for length in lengths]
    arguments = [[source] for source in sources]
    if name in ("allreduce", "reduce_to", "reduce_scatter", "scan"):
        more["op"] = op = program.pick([np.add, np.maximum, np.subtract, twice_the_first_plus])
        sums = list(itertools.accumulate(sources, op))
        answers = sums if name == "scan" else [sums[-1]] * n
        if name == "scan" and op is np.add and program.pick([True, False]):
            more["exclusive"], answers = True, [0 * sums[0], *sums]
    elif name in ("argmin", "argmax"):
        pes = getattr(np, name)(sources, axis=0)
        answers = [(np.array(sources)[pes, np.arange(count)], pes)] * n
    elif name == "exchange":
        owners = [random.integers(n, size=length) for length in lengths]
        arguments = [list(pair) for pair in zip(sources, owners, strict=True)]
        rows, to = np.concatenate(sources), np.concatenate(owners)
        answers = [(rows[to == i], [(each == i).sum() for each in owners]) for i in members]
    elif name.endswith("gather_object"):
        answers = [tuple(sources)] * n
    else:
        answers = [np.concatenate(sources) if name.endswith("gather") else sources[root]] * n
    if name.endswith("scatter"):
        more["counts"] = None if cuts is n else counts
        answers = np.array_split(answers[0], cuts)
    if name in ("reduce_to", "gather", "gather_object"):
        answers = [answers[i] if i == root else None for i in members]
    if name in ("reduce_to", "gather", "gather_object", "scatter", "bcast", "bcast_object"):
        more["root"] = root
    with_out = (random.random(n) < 0.3) & (not name.endswith("object"))
    keywords = [
        more | {"out": np.empty_like(answer)}
        if with_out[i] and isinstance(answer := answers[i], np.ndarray)
        else more
        for i in members
    ]
    return function, [(arguments[i], keywords[i], answers[i]) for i in members]


NAMES = ["allreduce", "reduce_to", "reduce_scatter", "scan", "argmin", "argmax", "exchange"]
NAMES += ["allgather", "gather", "scatter", "bcast", "bcast_object", "gather_object"]
NAMES += ["allgather_object"]
