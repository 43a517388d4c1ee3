"""Devices made of the stand-in libraries in tests/standins."""

import pytest
from harness import BUILD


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
