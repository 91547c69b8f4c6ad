import os
import re
import socket
import subprocess
import sys

import pytest

from tests.helpers import ROOT, slow_except
from tests.test_torch import LOOPBACK

EXPECTED = {
    "training_loop.py": "5,000 rows, 2 classes",
    "segmentation.py": "30720 pixels, mIoU 0.7",
    "token_accuracy.py": "144 tokens",
    "jax_training.py": "20,480 rows, 2 classes",
    "ddp.py": "101 rows",
    "lightning_module.py": "accuracy 0.667, balanced_accuracy 0.667, macro_f1 0.556, support_0 40.000",
    "lightning_drop_in.py": "accuracy_epoch 1.000, f1 0.556, recall 0.667",
    "hugging_face_trainer.py": "216 tokens, accuracy 1.00, from 0.",
}
#: The drop-in's classes and JAX take no backend.
WITH_A_BACKEND = [name for name in EXPECTED if name not in ("lightning_drop_in.py", "jax_training.py")]
CASES = [(name, "auto") for name in EXPECTED] + [(name, "torch") for name in WITH_A_BACKEND]


@pytest.mark.parametrize("case", slow_except(CASES, ("segmentation.py", "auto")), ids="-".join)
def test_example(tmp_path, case):
    name, backend = case
    script = tmp_path / name
    text = (ROOT / "examples" / name).read_text()
    script.write_text(re.sub(r"((?:Accumulator|ConfusionMetric)\(.*)\)", rf'\1, backend="{backend}")', text))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    done = subprocess.run(
        [sys.executable, *(launcher if name == "ddp.py" else []), script],
        cwd=tmp_path,
        env=os.environ | LOOPBACK | {"XLA_FLAGS": "--xla_force_host_platform_device_count=4"},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    assert EXPECTED[name] in done.stdout
