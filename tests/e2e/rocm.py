"""A host with ROCm's real compilers, and AMD GPUs made of the stand-ins in tests/standins/hip."""

import shutil

from harness import BUILD, MANIFEST
from standins import Host

ROCM = BUILD / "standins" / "rocm"


def hip_uuid(index):
    return f"GPU-{index + 1:x}123456789abcdef"


class RocmHost(Host):
    def __init__(self, project):
        super().__init__(project, "rocm/bin/hipcc")
        self.project = project
        project.env.pop("GPU_DEVICE_ORDINAL", None)
        project.env["ROCM_PATH"] = str(ROCM)
        # hipRTC's own leaks are not ours to mend.
        leaks = self.directory / "leaks"
        leaks.write_text("leak:libamd\nleak:libhiprtc\nleak:libLLVM\nleak:libclang\n")
        project.env["LSAN_OPTIONS"] = f"suppressions={leaks}:print_suppressions=0"

    def install(self, *devices, **host):
        usual = [
            {"target": "gfx90a:sramecc+:xnack-", "bus": 0xC1 + i, "unique_id": hip_uuid(i)[4:]}
            for i in range(len(devices))
        ]
        merged = (a | b for a, b in zip(usual, devices, strict=True))
        super().install(*merged, **{"version": 60300000} | host)

    def remove(self, *parts):
        """Changes to a copy of the installation that lacks these, and returns it."""
        copy = self.project.scratch / "rocm"
        shutil.copytree(ROCM, copy, symlinks=True, ignore=shutil.ignore_patterns(*parts))
        self.project.env["ROCM_PATH"] = str(copy)
        return copy

    def task(self, name, source=None, manifest=None, keys=""):
        text = (manifest or MANIFEST) + "platforms: [hip]\n" + keys
        self.project.kernel_task(name, source, text)

    def good_tasks(self, count):
        self.project.good_tasks(count)
        for manifest in self.project.root.glob("good*/task.yaml"):
            manifest.write_text(manifest.read_text() + "platforms: [hip]\n")

    def run(self, *arguments, **options):
        return self.project.run(*arguments, platform="hip", **options)
