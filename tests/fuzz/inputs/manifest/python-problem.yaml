files: [{name: s.py, source: "@SUBMISSION@"}, {name: eval.py, source: eval.py}]
lang: py
config: {main: eval.py}
tests: [{size: 1}]
