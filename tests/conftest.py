import itertools
import os
import subprocess
import sys
import textwrap

import jax
import pytest
from hypothesis import settings

os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")
_FINISHED = itertools.count(1)


@pytest.fixture(autouse=True)
def few_compiled_programs():
    """Each holds memory maps, of which Linux allows a process 65,530, and the suite compiles thousands."""
    yield
    if next(_FINISHED) % 60 == 0:
        jax.clear_caches()


@pytest.fixture
def fresh_python(tmp_path):
    """Runs a script in a new process, in an empty folder, and returns what it printed."""

    def run(code, **environment):
        (tmp_path / "script.py").write_text(textwrap.dedent(code))
        command = [sys.executable, "script.py"]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
