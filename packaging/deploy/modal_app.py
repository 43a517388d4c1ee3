"""Deploys cordon on Modal, for `cordon eval --remote modal:GPU`.

Put cordon's wheel beside this file, and run `modal deploy modal_app.py`.
"""

import os
from pathlib import Path

import modal
import modal.experimental

image = modal.Image.from_registry("nvidia/cuda:13.0.1-devel-ubuntu24.04", add_python="3.12")
image = image.entrypoint([]).pip_install("numpy", "torch==2.11.0", "ninja")

# The container imports this file again, and has no wheel beside it.
if modal.is_local():
    wheels = list(Path(__file__).parent.glob("cordon-*.whl"))
    if len(wheels) != 1:
        raise SystemExit(f"Put one wheel of cordon beside {__file__}; `ci/bundle wheel` makes it.")
    image = image.add_local_file(wheels[0], f"/wheel/{wheels[0].name}", copy=True)
    image = image.run_commands(f"python -m pip install /wheel/{wheels[0].name}")
else:
    from cordon.worker import Worker

    worker = Worker()

app = modal.App(os.environ.get("CORDON_MODAL_APP", "cordon"))


# Each caller replaces `gpu` with its own. `max_containers` bounds the bill for each kind of GPU.
@app.function(
    image=image,
    gpu="H100",
    cpu=8,
    memory=32768,
    max_containers=8,
    timeout=1800,
    allow_pickle=False,
)
# Candidates compile side by side, and cordon gives a timed one the GPU to itself.
@modal.concurrent(max_inputs=4)
async def evaluate(job: str) -> str:
    status = await worker.run(job)
    if worker.has_lost_devices:
        await modal.experimental.stop_fetching_inputs.aio()
    return status
