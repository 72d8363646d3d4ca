"""Runs the real `lowtide` command in a process of its own."""

import os
import subprocess
import sys


class Command:
    def __init__(self, **environment):
        self.environment = environment

    def __call__(self, *arguments, ok=True, input=None):
        """Run to the end, and check that it succeeded or, with `ok=False`, failed cleanly."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with self.start(*arguments, **pipes) as process:
            out, err = process.communicate(input)
        assert (process.returncode == 0) == ok, err or out
        assert "Traceback" not in err and "Error: unexpected" not in err, err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [sys.executable, "-m", "lowtide", *map(str, arguments)],
            env=os.environ | self.environment,
            text=True,
            **options,
        )
