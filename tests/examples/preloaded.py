"""Imports the frameworks once, and then forks to run each program that a line of standard input describes."""

import gc
import json
import os
import runpy
import signal
import sys
from contextlib import suppress
from importlib import import_module

gc.disable()  # Collecting takes a fifth of the time of these short programs.
for name in ("openai.resources.chat", "langchain.agents", "langchain_openai"):
    with suppress(ImportError):
        import_module(name)
gc.freeze()

for folder, variables, words in map(json.loads, sys.stdin):
    if child := os.fork():
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        continue
    signal.alarm(180)  # So that a hung example fails its test.
    os.chdir(folder)
    os.environ.update(variables)
    for number, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), number)
    sys.argv, sys.path[0] = words, os.path.dirname(words[0])
    runpy.run_path(words[0], run_name="__main__")
    break  # And exit as a program does, through its exit hooks.
