# The rest of the repository holds no tasks, and build trees hold copies of these.
roots: [examples]
hardware_roots: [st]
