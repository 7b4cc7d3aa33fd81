// Python.

import { createFormatterSpec, type ToolSpec, type ToolTable, WRAPPER } from './tool.ts'

const runner: ToolSpec = {
  wraps: 0,
  directory: '--directory= -C=',
  ignores:
    '--with= --with-requirements= --python= -p= --extra= --group= --only-group= --from= --spec= --index= -e= --environment=',
}
/** `run` accepts a program or a project-defined script. */
const project: ToolSpec = {
  directory: runner.directory,
  commands: { run: { ...runner, tasks: 'first' }, build: 'build' },
}
const django: ToolSpec = {
  ignores: '--settings=',
  commands: { test: { effect: 'test', selects: '-k= --tag=' }, check: 'lint' },
}

export const python: ToolTable = {
  'python|py|pypy': { wraps: 0, noop: '-c -V', ignores: '-W= -X=', commands: { build: 'build' } },
  uv: { ...runner, wraps: undefined, commands: { run: WRAPPER, tool: { commands: { run: WRAPPER } }, build: 'build' } },
  uvx: runner,
  pipx: { commands: { run: runner } },
  'poetry pipenv pdm rye pixi': project,
  hatch: {
    ...project,
    ignores: '-e=',
    commands: { ...project.commands, test: 'test', fmt: createFormatterSpec('--check') },
  },
  'conda mamba micromamba': {
    commands: { activate: 'setup', run: { wraps: 0, ignores: '-n= --name= -p= --prefix=', directory: '--cwd=' } },
  },
  coverage: { commands: { run: { wraps: 0, ignores: '--source= --rcfile= --omit= --include= --data-file=' } } },
  'tox nox': {
    effect: 'test',
    tasks: 'first',
    ignoredOperands: 'run r run-parallel p',
    taskOptions: '-e= -s= --session= --sessions=',
    noop: '-l -a --listenvs --list-sessions --notest --showconfig',
    commands: { 'list l config c devenv d': 'other' },
  },
  'poe invoke|inv': { tasks: 'first' },

  'pytest|py.test': {
    effect: 'test',
    combinesFlags: true,
    selects: '-k= -m= -c= --deselect= --last-failed|--lf --doctest-modules',
    ignores: `-n= -p= -o= -W= -r= --tb= --color= --capture= --cov-report= --cov-config= --junitxml= --junit-xml= --dist=
      --rootdir= --basetemp= --import-mode= --log-cli-level= --cov=`,
    noop: '--co --collectonly --fixtures --markers --setup-plan -V',
  },
  unittest: { effect: 'test', ignoredOperands: 'discover', selects: '-k= -s= -p=' },
  'nose2 nosetests doctest behave trial': 'test',
  'manage.py|django-admin|django': django,
  'setup.py': { commands: { test: 'test', 'build build_ext sdist bdist_wheel': 'build' } },

  ruff: {
    effect: 'lint',
    selects: '--select=',
    commands: {
      check: 'lint',
      format: createFormatterSpec('--check --diff'),
      'rule config linter clean version server': 'other',
    },
  },
  'flake8 pylint pyflakes pycodestyle pydocstyle bandit': { effect: 'lint', selects: '--select=' },
  black: createFormatterSpec('--check'),
  isort: createFormatterSpec('--check --check-only -c'),
  'yapf autopep8 autoflake': { effectOptions: { write: '-i --in-place' } },
  'pre-commit|prek': { commands: { run: { effect: 'lint', selects: '--all-files|-a' } } },

  mypy: { effect: 'typecheck', selects: '--package|-p= --module|-m= --config-file=', noop: '-V' },
  'pyright basedpyright': { effect: 'typecheck', selects: '--project|-p=', inconclusive: '-w' },
  pytype: 'typecheck',
  'ty pyre pyrefly': { commands: { check: 'typecheck' } },
  'compileall py_compile sphinx-build pyproject-build': 'build',
  'maturin mkdocs': { commands: { 'build develop': 'build' } },
}
