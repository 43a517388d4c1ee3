"""Paths in `flags` start at the task's directory, as the manifest's other paths do."""

from harness import MANIFEST, kernel

FLAGS = {
    "include": "-include ../inc/k.h",
    "isystem": "-isystem ../inc -include k.h",
    "joined": "-isystem../inc --pre-include=k.h",
    "long": "--include-path ../inc --pre-include k.h",
    "system_header": "-include cstdint -isystem /no/such/toolkit -I ../inc -include k.h",
}


def flags_task(project, name, flags):
    source = kernel("if (i < n) y[i] = K * x[i];")
    project.kernel_task(name, source, f"flags: {flags}\n{MANIFEST}")


def test_relative_paths_start_at_the_task_and_their_files_are_tracked(project):
    for name, flags in FLAGS.items():
        flags_task(project, name, flags)
    for value, verdict in ((2, "pass"), (3, "fail")):
        project.write("inc/k.h", f"#define K {value}\n")
        assert project.run("--retries", "0").verdicts == dict.fromkeys(FLAGS, verdict)


def test_a_path_from_the_project_root_is_refused_with_its_remedy(project):
    project.write("inc/k.h", "#define K 2\n")
    flags_task(project, "file", "-include inc/k.h")
    flags_task(project, "directory", "-isystem inc -include k.h")
    run = project.run()
    for name in ("file", "directory"):
        message = run.task(name)["message"]
        assert message.startswith(f"{name}/task.yaml:1: there is no {name} 'inc"), message
        assert "from the task's directory" in message
