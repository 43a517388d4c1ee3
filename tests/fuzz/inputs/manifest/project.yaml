roots: [examples]
hardware_roots: st
dependencies:
  tiles: &tiles {url: https://example.org/tiles.git, ref: main, pin: 6622890, include: [include]}
  other.lib: {<<: *tiles, url: "git@example.org:a/b.git"}
  local: {url: ../local}
