"""The queue worker of a Together deployment, for `cordon eval --remote together:NAME`."""

from __future__ import annotations

import os
import signal
import tempfile
from pathlib import Path
from typing import Any

import sprocket
from cordon.worker import Worker

# A larger status goes through Together's file storage instead of the queue.
MAX_INLINE = 256 * 1024


class Cordon(sprocket.AsyncSprocket):  # type: ignore[misc]
    async def setup(self) -> None:
        self.worker = Worker()
        self.worker.start()
        self.directory = tempfile.TemporaryDirectory()

    async def predict(self, args: dict[str, Any]) -> dict[str, Any]:
        status = await self.worker.run(args["job"])
        if self.worker.has_lost_devices:
            # Sprocket answers this job, takes no other, and exits.
            os.kill(os.getpid(), signal.SIGTERM)
        if len(status) <= MAX_INLINE:
            return {"status": status}
        # Sprocket uploads the file before it takes the next job.
        path = Path(self.directory.name, "status.json")
        path.write_text(status)
        return {"link": sprocket.FileOutput(path)}

    async def shutdown(self) -> None:
        self.worker.stop()
        self.directory.cleanup()


if __name__ == "__main__":
    sprocket.run(Cordon())
