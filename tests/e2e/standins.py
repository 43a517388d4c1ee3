"""Devices made of the stand-in libraries in tests/standins."""

import pytest
from harness import BUILD

# Like the real tool, it may exit with 0 whatever happened. A program plants a finding by appending
# to the file that REPORT names.
SANITIZER = """\
#!/bin/sh
[ "$1" != --help ] || exec echo --strip-paths
while [ "${1#--}" != "$1" ]; do
    [ "$1" = --log-file ] && export REPORT="$2"
    [ "$1" = --tool ] && export TOOL="$2"
    shift 2
done
echo '========= COMPUTE-SANITIZER' >"$REPORT"
eval "${BEFORE:-}"
"$@"
eval "${AFTER:-}"
echo '========= ERROR SUMMARY: 0 errors' >>"$REPORT"
"""


def install_sanitizer(project):
    """Puts a script in the place of compute-sanitizer."""
    tool = project.write("toolkit/compute-sanitizer", SANITIZER)
    tool.chmod(0o755)
    for name in ("CUDA_HOME", "CUDA_PATH"):
        project.env.pop(name, None)
    project.env["PATH"] = f"{tool.parent}:{project.env['PATH']}"


def uuid_of(index, kind="GPU"):
    return f"{kind}-{index + 1:x}a2b3c4d-0000-1111-2222-333344445555"


class Host:
    """Points a project at the stand-ins. standin.h and each library list the keys of a device."""

    def __init__(self, project, library):
        if not (BUILD / "standins" / library).exists():
            pytest.skip(f"{library} was not built")
        self.directory = project.scratch / "standin"
        self.directory.mkdir()
        project.env = {k: v for k, v in project.env.items() if not k.endswith("_VISIBLE_DEVICES")}
        project.env["LD_LIBRARY_PATH"] = str(BUILD / "standins")
        project.share(self.directory, STANDIN=str(self.directory))

    def install(self, *devices, **host):
        usual = {"model": "Stand-in", "major": 9, "memory_mib": 1024}
        groups = {"host": host} | {
            device.get("uuid", uuid_of(i)): usual | device for i, device in enumerate(devices)
        }
        text = "".join(
            f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in keys.items())
            for name, keys in groups.items()
        )
        (self.directory / "new.ini").write_text(text)
        (self.directory / "new.ini").rename(self.directory / "devices.ini")

    def heard(self, index, topic):
        path = self.directory / f"{uuid_of(index)}.{topic}"
        return path.read_text().split() if path.exists() else []
