// Python.

import type { RunnerTableEntry } from './runner.ts'

export const pythonRunners: RunnerTableEntry[] = [
  {
    tools: ['pytest'],
    kind: 'test',
    failedSummary: [/(?:=+ )?(?:\d+ \w+, ){0,9}\d+ (?:failed|errors?)(?:, \d+ \w+(?: \w+)?){0,9} in [\d.]+s/],
    noTests: [/(?:=+ )?no tests ran in /],
    failed: [
      /(?:=+ )?no tests ran in [\d.]+s/,
      /(?:FAILED|ERROR) \S+\.py(?:::|$| - )/,
      /(?:\w:)?[^\s:]+\.py::\S+ (?:FAILED|ERROR)\b/,
      /=+ (?:FAILURES|ERRORS) =+$/,
      /ImportError while loading conftest/,
    ],
    passed: [
      /(?:=+ )?\d+ passed(?:, \d+ (?:skipped|deselected|xfailed|xpassed|warnings?|reruns?|subtests passed))* in [\d.]+s.*/,
    ],
    requiresPrecedingLine: true,
  },
  {
    tools: ['unittest', 'manage.py test'],
    kind: 'test',
    failedSummary: [/FAILED \((?:failures|errors|unexpected successes)=\d/],
    noTests: [/Ran 0 tests in /],
    failed: [/(?:FAIL|ERROR): test\w* \(\S+\)/],
    passed: [/Ran [1-9]\d* tests? in [\d.]+s\nOK(?: \(.*\))?$/],
  },
  {
    tools: ['tox'],
    impliedKind: 'test',
    kind: 'any',
    failed: [/evaluation failed :\(/, /\S+: FAIL code \d/],
    passed: [/congratulations :\).*/],
  },
  {
    tools: ['ruff', 'ruff check'],
    kind: 'lint',
    failed: [/Found \d+ errors?(?:\.| \(\d+ fixed, [1-9]\d* remaining\)\.)$/],
    passed: [/All checks passed!/, /Found \d+ errors? \(\d+ fixed, 0 remaining\)\./],
  },
  {
    tools: ['ruff format', 'black'],
    kind: 'lint',
    failed: [/\d+ files? would (?:be reformatted|fail to reformat)/, /[Ww]ould reformat:? \S/],
    passed: [/\d+ files? (?:already formatted|would be left unchanged\.)$/],
  },
  { tools: ['flake8'], impliedKind: 'lint', failed: [/\S+\.py:\d+:\d+: [A-Z]+\d+ /] },
  {
    tools: ['mypy'],
    kind: 'typecheck',
    failed: [/Found \d+ errors? in \d+ files? \(/, /\S+\.pyi?:\d+(?::\d+)?: error: /],
    passed: [/Success: no issues found in .*/],
  },
  {
    tools: ['pyright', 'basedpyright'],
    kind: 'typecheck',
    failed: [/[1-9]\d* errors?, \d+ warnings?, \d+ (?:information|note)/, /\S+\.pyi?:\d+:\d+ - error: /],
    passed: [/0 errors, 0 warnings, \d+ (?:information|note).*/],
  },
]
