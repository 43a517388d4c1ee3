"""Blame inside a CTest fixture, whose passed tests cannot be run again as controls."""

import pytest

TESTS = """\
add_test(setup true)
add_test(user sh user.sh)
add_test(cleanup true)
set_tests_properties(setup PROPERTIES FIXTURES_SETUP db)
set_tests_properties(user PROPERTIES FIXTURES_REQUIRED db)
set_tests_properties(cleanup PROPERTIES FIXTURES_CLEANUP db)
"""


@pytest.mark.parametrize("is_bad", [True, False])
def test_one_failure_is_tried_again_on_its_device(project, is_bad):
    project.write("build/CTestTestfile.cmake", TESTS)
    first = "[ -e first ] || { echo $CORDON_DEVICE > first; exit 1; }\n"
    project.write("build/user.sh", first + is_bad * "[ $(cat first) != $CORDON_DEVICE ]\n")
    run = project.run("--ctest", "build", "-d", "0-2")
    suspect = (project.root / "build/first").read_text().split()
    wanted = ("pass", suspect) if is_bad else ("flaky", [])
    assert (run.verdicts["user"], run.quarantined) == wanted, run
