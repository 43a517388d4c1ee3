"""The JSON Schemas and the parser must agree, in both directions."""

import copy
import json
import re

import pytest
from harness import REPOSITORY
from upstreams import new_tiles

# Both come with check-jsonschema, which a GPU runner need not have.
jsonschema = pytest.importorskip("jsonschema")
YAML = pytest.importorskip("ruamel.yaml").YAML(typ="safe")
pytestmark = pytest.mark.unsanitized

SCHEMAS = {
    name: json.loads((REPOSITORY / f"packaging/schemas/{name}.schema.json").read_text())
    for name in ("task", "cordon")
}

# Between them they use every key.
SAMPLES = {
    "launches": """
        kernels: [k.cu]
        cases: {small: {n: 10}}
        matrix: {m: [1, 2], exclude: [{m: 2}, m > 5]}
        tensors:
          x: {dtype: f32, shape: [n], init: {uniform: [0, 1]}, range: [-1, 2], align: 16}
          y: {dtype: f32, shape: [4], role: out, init: zeros, rtol: 0.1, atol: 0.1,
              deterministic: true}
          z: {dtype: f32, shape: [4], strides: [2], init: {normal: [0, 1]}, nmse: 0.1,
              max_mismatch: 0.1, equal_nan: true}
          w: {dtype: f32, shape: [4], init: {range: {start: 1, step: 2}}}
          v: {dtype: f32, shape: [8]}
        launch:
          - {kernel: k, grid: [1, 1], block: 32, shared: 0, args: [n, x]}
          - {kernel: k, grid: 2, block: 1, cluster: 2, cooperative: true, for: {i: [0, 2, 1]},
             args: [{a: [1], ...: 0}, {tensor_map: v, box: [4], swizzle: 32, fill: nan}]}
          - {for: {i: 2}, launch: [{kernel: k, grid: 1, block: 1}]}
        golden: g.c
        rtol: 0.1
        atol: 0.1
        precision: tf32
        nmse: 0.1
        max_mismatch: 0.1
        equal_nan: true
        deterministic: true
        align: 16
        fences: false
        runtime: stream
        compiler: auto
        defines: {A: 1}
        include: [.]
        flags: [-O3]
        timing: {margin: 5%}
        require_regex: [a]
        forbid_regex: b
        """,
    "call": """
        kernels: k.cu
        tensors:
          x: {dtype: f32, shape: 4, init: {file: x.npy}}
          y: {dtype: f32, shape: 4, role: inout, init: {constant: 1}, precision: f16,
              allow_unchanged: true}
        call: {function: f, args: [y]}
        link: [m]
        framework: torch
        compile_commands: null
        ranks: 2
        defines: [A=1]
        golden: {y: y.npy}
        """,
    "gtest": """
        gtest: [nothing_like_it]
        alone: true
        """,
    "pytest": """
        pytest: [nothing_like_it]
        """,
    "command": """
        command: [sh]
        build: [make]
        skip_code: 2
        cwd: .
        locks: [port]
        alone: true
        pass_regex: a
        fail_regex: [b]
        skip_regex: c
        metrics: {speed: {min: -5, max: 5000}}
        platforms: [cuda]
        simulate: true
        env: {A: b}
        timeout: 90s
        retries: 1
        tags: [a]
        devices: 2
        uses: [tiles]
        requires: {arch: [sm_80], memory: 1GB, programs: [sh], env: [HOME]}
        """,
}
PROJECT = """
    roots: [.]
    hardware_roots: [.]
    defaults: {timeout: 5}
    compile_commands: null
    markers: {slow: {devices: 2, alone: true, timeout: 5m}}
    dependencies: {tiles: {url: tiles, ref: main, pin: v1, include: [.]}}
    """

UNKNOWN = "nothing_like_it"
KEYS = [UNKNOWN, "two words", "x-anchors", ".anchors"]
VALUES = [None, True, 0, -1, 1.5, 2000, UNKNOWN, "two words", [], [[]], [1] * 9, {}, {UNKNOWN: 1}]
# Only the parser can know what a name or a path refers to, and what an expression comes to.
BEYOND_A_SCHEMA = re.compile(
    "there is no (file|directory)|undefined name|unknown (dependency|dtype '[a-z])|"
    "nothing to compare in any|is the name|`exclude` leaves no case|is not compared|"
    "`range` is for|is not a library|"
    "two words[')]|the range is empty|is above its|no file for the output|"
    "dimensions and . strides|overlap in case|deviation is not above|"
    "has no work|nothing to compare with|takes a whole tensor|`box` has . sides|"
    "a tensor map takes|the last side of the box|do not divide|"
    "the cluster has more|step is 0|'(box|tensor_map)' has no v|"
    "a dimension is .* in case|`precision` chooses among|use one of: x(, .)*$"
)


def schema_error(name, document):
    errors = jsonschema.Draft7Validator(SCHEMAS[name]).iter_errors(document)
    return next((error.message for error in errors), None)


def parser_errors(project, manifests):
    """What `cordon list` has against each manifest, or None."""
    if not (project.scratch / "tiles").exists():
        new_tiles(project)
    for number, manifest in enumerate(manifests):
        for name in ("k.cu", "g.c"):
            project.write(f"t{number}/{name}", "")
        project.write(f"t{number}/task.yaml", json.dumps(manifest))
    listing = project.reporting(
        "list", "-p", "cuda", "--all", env={"CORDON_PYTHON": "false"}
    ).report["tasks"]
    # A suite whose manifest is right goes on to build and list its program.
    is_later = re.compile("no program|lists no test|the build exited|cannot run pytest").search
    errors = {t["name"]: None if is_later(str(t["error"])) else t["error"] for t in listing}
    return [errors[f"t{number}"] for number in range(len(manifests))]


def places(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(inner, (*path, key))


def edited(document, path, *value):
    """With the value at this path replaced, or with none given, removed."""
    made = parent = copy.deepcopy(document)
    for key in path[:-1]:
        parent = parent[key]
    if value:
        (parent[path[-1]],) = value
    else:
        del parent[path[-1]]
    return made


def variants(document):
    yield document
    for path, old in places(document):
        if isinstance(old, dict):
            yield from (edited(document, (*path, key), 1) for key in KEYS)
        if path:
            yield edited(document, path)
            yield from (edited(document, path, value) for value in VALUES)


def assert_agreement(name, documents, complaints):
    differences = []
    for document, complaint in zip(documents, complaints, strict=True):
        error = schema_error(name, document)
        if error and not complaint:
            differences.append(f"only the schema refuses: {error}")
        elif complaint and not error and not BEYOND_A_SCHEMA.search(complaint):
            differences.append(f"only the parser refuses: {complaint}")
    assert not differences, "\n".join(differences)


def word_sets(name):
    """Every set of keys or values that a schema allows somewhere."""
    parts = [part for _, part in places(SCHEMAS[name]) if isinstance(part, dict)]
    keys = [part["properties"] for part in parts if part.get("additionalProperties") is False]
    return keys, [set(part["enum"]) - {None} for part in parts if "enum" in part]


def assert_same_words(name, complaints):
    """The parser lists what it knows when it meets a word that is like nothing."""
    lists = re.findall(
        r"unknown (\w+) '\w+'; use one of: (.*)", "\n".join(filter(None, complaints))
    )
    known = {
        (what, frozenset(words.split(", "))) for what, words in lists if not re.match(r"x\b", words)
    }
    keys, values = word_sets(name)
    assert {words for what, words in known if what == "key"} == set(map(frozenset, keys))
    for what, words in known:
        assert what in ("key", "dependency") or words in values, what


def test_the_schemas_are_valid_and_take_every_manifest_in_the_repository():
    for schema in SCHEMAS.values():
        jsonschema.Draft7Validator.check_schema(schema)
    paths = [p for top in ("examples", "st") for p in (REPOSITORY / top).rglob("task.yaml")]
    assert paths
    for path in paths:
        assert not schema_error("task", YAML.load(path)), path


def test_both_give_each_edit_of_a_task_the_same_answer(project):
    samples = [YAML.load(text) for text in SAMPLES.values()]
    assert parser_errors(project, samples) == [None] * len(samples)
    used = {path[-1] for sample in samples for path, _ in places(sample) if path}
    assert {key for keys in word_sets("task")[0] for key in keys} <= used
    manifests = [variant for sample in samples for variant in variants(sample)]
    manifests += [a | {key: b[key]} for a in samples for b in samples for key in b.keys() - a]
    complaints = parser_errors(project, manifests)
    assert_same_words("task", complaints)
    assert_agreement("task", manifests, complaints)


def test_both_give_each_edit_of_a_project_file_the_same_answer(project):
    documents, complaints = list(variants(YAML.load(PROJECT))), []
    for document in documents:
        project.write("cordon.yaml", json.dumps(document))
        run = project.cordon("list")
        complaints.append(run.err.strip() if run.code == 2 else None)
    assert not complaints[0]
    assert_same_words("cordon", complaints)
    assert_agreement("cordon", documents, complaints)
