"""The kernels for Ampere and later must fit GPUs that they have never run on.

Compute capabilities 8.6 and 8.9 run the machine code for 8.0.
"""

import os
import re
import subprocess
from importlib.metadata import files

import pytest

# The driver's own share, which newer architectures count as the kernel's.
RESERVED_BYTES = 1024


def program(name):
    return next(file for file in files(f"nvidia-cuda-{name}") if file.name == name).locate()


def kernels(architecture, option):
    """Each kernel's part of cuobjdump's listing, by name."""
    listing = subprocess.run(
        [program("cuobjdump"), option, "-arch", architecture, os.environ["PAIRSUM_AMPERE_LIBRARY"]],
        env=os.environ | {"NVDISASM_PATH": str(program("nvdisasm").parent)},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    parts = re.split(r"Function\s*:?\s*(\w+)", listing)
    found = {
        name: text
        for name, text in zip(parts[1::2], parts[2::2], strict=True)
        if re.search("mma_(f|w)", name)
    }
    if not found:
        pytest.skip(f"the build has no code for {architecture}")
    return found


@pytest.fixture(params=["sm_80", "sm_100", "sm_120"])
def architecture(request):
    return request.param


def test_static_shared_memory_leaves_room_for_the_stages(architecture):
    for name, text in kernels(architecture, "-res-usage").items():
        allowed = 0 if "mma_wide" in name else 8192
        assert int(re.search(r"SHARED:(\d+)", text)[1]) <= allowed + RESERVED_BYTES, name


def test_no_run_of_matrix_instructions_spills(architecture):
    for name, text in kernels(architecture, "-sass").items():
        runs = [run for run in re.split(r"\bBRA\b", text) if re.search(r"\b[HD]MMA\b", run)]
        assert runs, name
        # This epilogue has matrix instructions too, after those of the main loop.
        for run in runs[:1] if "SeveralColumns" in name else runs:
            assert not re.search(r"\b(LDL|STL)\b", run), name
