"""Run spin, the model checker, on a model in this folder."""

import re
import subprocess
from pathlib import Path


def report(folder, model, macros):
    """Return what the verifier says of the model with these macros."""
    defines = [f"-D{name}={value}" for name, value in macros.items()]
    for command in (
        ["spin", *defines, "-a", Path(__file__).with_name(model)],
        ["cc", "-w", "-O1", "-DSAFETY", "-DMEMLIM=2048", "-o", "pan", "pan.c"],
        ["./pan", "-w22"],
    ):
        text = subprocess.check_output(command, cwd=folder, text=True, timeout=200)
    print(text)
    return text


def proves(text):
    """Tell whether a report is of a whole search that found no error."""
    return "errors: 0" in text and not re.search("not completed|depth too small", text)
