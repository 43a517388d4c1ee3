"""Damage to any part of the cache of dependencies is mended, and blamed on nobody."""

import pytest
from upstreams import HEADER, RIGHT, Upstream, current, is_right, new_tiles, shell_user

DAMAGE = {
    "emptied": lambda path, old: path.write_bytes(b""),
    "overwritten": lambda path, old: path.write_bytes(bytes(byte ^ 1 for byte in old)),
    "middle": lambda path, old: path.write_bytes(old[:30] + old[30:-30][::-1] + old[30:][-30:]),
    "removed": lambda path, old: None,
}
PARTS = (".checkouts/**/*.h", ".checkouts/*/.cordon-seal", "git/**/*.pack", "git/**/*.idx")
PARTS += ("git/HEAD", "git/config", "git/refs/**/*", "**/*")


@pytest.mark.parametrize(
    "damage",
    [pytest.param(d, marks=[] if d == "middle" else pytest.mark.unsanitized) for d in DAMAGE],
)
def test_a_damaged_clone_or_checkout_is_made_again(project, damage):
    tiles, inner = new_tiles(project), Upstream(project.scratch / "inner")
    tiles.add_submodule("inner", inner.path, inner.pin)
    shell_user(
        project, script=f'{is_right()} && grep -q "SCALE 2" "$CORDON_DEP_TILES/inner/{HEADER}"'
    )
    head = current(project.run())
    for i, part in enumerate(PARTS):
        files = [p for p in project.scratch.glob(f"cache/dependencies/*/{part}") if p.is_file()]
        assert files, part
        for path in files:
            old = path.read_bytes()
            path.unlink()
            DAMAGE[damage](path, old)
        for commit in (False, True):
            head = tiles.commit("Move on", {HEADER: f"{RIGHT}// {i}\n"}) if commit else head
            run = project.run()
            assert run.verdicts == {"user": "pass"}, (part, run)
            assert (current(run), run.report["dependencies"][0]["offline"]) == (head, None), part
