"""Build a kernel's real source against shim.h, and run it under a sanitizer."""

import hashlib
import platform
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np

SANITIZERS = {"address": "address,undefined", "thread": "thread"}
# The thread sanitizer of some compilers cannot start under the kernel's address randomisation.
PREFIX = ["setarch", platform.machine(), "-R"] if shutil.which("setarch") else []
if PREFIX and subprocess.run([*PREFIX, "true"], capture_output=True).returncode:
    PREFIX = []


class SanitizerError(AssertionError):
    pass


def build(code, name, sanitizer, folder):
    header = Path(__file__).with_name("shim.h")
    flags = ["-std=c++20", "-pthread", f"-fsanitize={SANITIZERS[sanitizer]}", "-fno-sanitize-recover=all"]
    # Parsing the standard library is most of the time, so it is done once.
    precompiled = folder / f"{sanitizer}.h"
    if not precompiled.exists():
        shutil.copy(header, precompiled)
        subprocess.run(["g++", *flags, precompiled], check=True)
    text = f"{code}\nint main() {{ return run({name}); }}"
    program = folder / f"{sanitizer}-{hashlib.sha256(text.encode()).hexdigest()[:16]}"
    if not program.exists():
        command = ["g++", *flags, "-include", precompiled, "-x", "c++", "-", "-o", program]
        subprocess.run(command, input=text.encode(), check=True)
    return program


def run(program, blocks, threads, shared_bytes, words, regions):
    """`regions` are byte arrays. A word that is an address in one of them is passed as such."""
    message = [struct.pack("4Q", blocks, threads, shared_bytes, len(regions))]
    for region in regions:
        message += [struct.pack("Q", region.size), region.tobytes()]
    message.append(struct.pack("Q", 8 * len(words)))
    for word in words:
        inside = [(i + 1, word - r.ctypes.data) for i, r in enumerate(regions) if holds(r, word)]
        message.append(struct.pack("2Q", *(inside[0] if inside else (0, word))))
    environment = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1 atexit_sleep_ms=0"}
    done = subprocess.run(
        [*PREFIX, program], input=b"".join(message), capture_output=True, env=environment, timeout=120
    )
    if done.returncode:
        raise SanitizerError(done.stderr.decode())
    result = np.frombuffer(done.stdout, np.uint8)
    for region in regions:
        region[:], result = result[: region.size], result[region.size :]


def holds(region, address):
    return region.ctypes.data <= address <= region.ctypes.data + region.size
