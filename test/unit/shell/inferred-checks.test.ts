import { describe, expect, test } from 'vitest'
import { parseShellExitStatus, parseShellOutput } from '../../../src/dsh/shell-result.ts'
import { toCommandEnd } from '../../../src/session/shell-commands.ts'
import { analyzeCommand } from './helpers.ts'

function analyzeCall(command, text, shell = 'bash') {
  const content = [{ type: 'text', text }]
  const end = toCommandEnd(parseShellExitStatus(content))
  return analyzeCommand(command, shell, end, '/app', () => parseShellOutput(content))
}

const describeRun = ({ kind, outcome, isInferred, showsNoFailure, jointFailure }) =>
  [isInferred && 'inferred', kind, showsNoFailure ? 'no-failure' : outcome, jointFailure && 'joint']
    .filter(Boolean)
    .join(' ')

const describeRuns = (command, text, shell) => analyzeCall(command, text, shell).checks.map(describeRun).join(', ')

const PASS = '2 passed in 0.02s\n'
const FAIL = 'FAILED test_a.py::test_adds - assert 2 == 3\n1 failed, 1 passed in 0.03s\n'
const TYPE_ERROR = "a.ts(1,14): error TS2322: Type 'number' is not assignable to type 'string'.\n"
const RUST_ERROR = 'error: could not compile `app` (lib) due to 1 previous error\n'
const EXIT_1 = '[exit code: 1]'

describe('a check in the trailing words of an unknown program', () => {
  test.each([
    ['"$PY" -m pytest | tail', FAIL, 'inferred test failed'],
    ['$M exec -- go test ./...', `--- FAIL: TestAdds (0.00s)\nFAIL\n${EXIT_1}`, 'inferred test failed'],
    ['$RUFF_BIN check . | tail', 'Found 2 errors.\n', 'inferred lint failed'],
    ["perl -e 'alarm 60; exec @ARGV' cargo build", RUST_ERROR + EXIT_1, 'inferred build failed'],
    ['python record.py -- pytest', PASS, 'inferred test no-failure'],
    ['$PY -m mypy .', '(no output)', 'inferred typecheck no-failure'],
    ['sandbox pytest -q', `sandbox: no such profile\n${EXIT_1}`, 'inferred test unknown'],
    ['$PY -m pytest > a.log; ls', 'a.log\n', 'inferred test unknown'],
    [
      '$PY -m pytest a | tail; $PY -m pytest b | tail',
      FAIL + PASS,
      'inferred test unknown, inferred test unknown joint',
    ],
    ['brew install ruff mypy', '(no output)', ''],
    ['scaffold --runner jest app', '(no output)', ''],
    ['ssh host pytest -q', FAIL + EXIT_1, ''],
    ['$SSH host pytest -q', FAIL + EXIT_1, ''],
  ])('%j that prints %j has the runs %j', (command, text, expected) => {
    expect(describeRuns(command, text)).toBe(expected)
  })

  test("has the check's own key and text, and remains an untracked operation", () => {
    const { checks, untrackedCommand } = analyzeCall('sandbox --token=secret pytest tests/a.py', FAIL)
    const [{ key }] = analyzeCall('pytest tests/a.py', FAIL).checks
    expect(checks).toMatchObject([{ key, command: 'pytest tests/a.py', failedTests: ['test_a.py::test_adds'] }])
    expect(untrackedCommand).toMatch(/^sandbox/)
  })
})

describe('a check that only the output shows', () => {
  test.each([
    ['make done', `${FAIL}make: *** [Makefile:3: done] Error 1\n${EXIT_1}`, 'inferred test failed'],
    ['make done', `make[1]: *** [lint] Error 1\nmake: *** [done] Error 2\n${EXIT_1}`, 'inferred lint failed'],
    ['make demo', `make: *** [demo] Error 1\n${EXIT_1}`, ''],
    ['bunx fast-tsc | head', TYPE_ERROR, 'inferred typecheck failed'],
    ['cargo run', RUST_ERROR + EXIT_1, 'inferred build failed'],
    ['pnpm fix', `Found 0 warnings and 1 error.\n${EXIT_1}`, 'inferred lint failed'],
    ['python -c "import pytest; pytest.main()"', FAIL, 'inferred test failed'],
    ['./all.sh > a.log 2>&1; tail a.log', FAIL, 'inferred test failed'],
    ['git commit -m a', FAIL + EXIT_1, 'inferred test failed'],
    ['git commit -m "$(cat <<E\na\nE\n)"', FAIL + EXIT_1, 'inferred test failed'],
    ['./all.sh; sed -n 1,9p $D/a.py; git diff', FAIL, 'inferred test failed'],
    ['git push | tail', TYPE_ERROR, 'inferred typecheck failed'],
    ['./run.sh test | tail', '3 passed, 2 failed\n', 'inferred test failed'],
    ['./all.sh', PASS, 'inferred test no-failure'],
    ['./all.sh | tail', FAIL + PASS, ''],
    ['./import.sh', '3 imported, 2 failed\n', ''],
    ['git commit -m a', FAIL, ''],
    ['git commit --no-verify -m a', FAIL + EXIT_1, ''],
    ['./all.sh; cat notes.md', FAIL, ''],
    ['./all.sh > a.log; cat a.log old.log', FAIL, ''],
    ['./all.sh; gh run view 1 --log', FAIL, ''],
    ['ci-tool logs 12', FAIL, ''],
    ['./summarize.py build.log', FAIL, ''],
    ['cat a.txt | ./highlight', FAIL, ''],
    ['python -c "print(open(\'a\').read())"', FAIL, ''],
    ['sh /tmp/probe.sh', FAIL + EXIT_1, ''],
    ['S=/tmp/a; python $S/probe.py', FAIL + EXIT_1, ''],
    ['gofmt -l .; ./all.sh; sh /tmp/probe.sh', FAIL, 'lint unknown'],
    ['$PY -c "print(1)"; $PY /tmp/probe.py', FAIL, ''],
    ['cargo install tool', RUST_ERROR + EXIT_1, ''],
  ])('%j that prints %j has the runs %j', (command, text, expected) => {
    expect(describeRuns(command, text)).toBe(expected)
  })

  test('is covered by a full run of the runner that printed the failure', () => {
    const [{ key }] = analyzeCall('pytest', PASS).checks
    expect(analyzeCall('./all.sh', FAIL).checks[0].coveredBy).toContain(key)
  })

  test("reads Pester's summary, because its exit status is 0 after a failure", () => {
    const describePesterRun = (count) =>
      describeRuns('Invoke-Pester tests', `Tests Passed: 5, Failed: ${count}, Skipped: 0\n`, 'pwsh')
    expect([0, 2].map(describePesterRun)).toEqual(['inferred test no-failure', 'inferred test failed'])
  })
})

test.each([
  ['ruff check . -q; pytest | tail', FAIL, 'lint unknown, test failed'],
  ['pnpm install && pnpm typecheck', TYPE_ERROR + EXIT_1, 'typecheck failed'],
  ['bun run codegen && bun run typecheck', TYPE_ERROR + EXIT_1, 'inferred typecheck unknown, typecheck unknown joint'],
  ['just lint docs | tail', 'error: recipe `lint` failed on line 2 with exit code 1\n', 'lint failed'],
  ['cargo clippy | grep error; ./scripts/check-size.sh', RUST_ERROR, 'lint failed'],
  ['pytest > a.log & wait; grep -h failed *.log', FAIL, 'test failed'],
  ['python tests/test_a.py | grep FAIL', 'FAIL adds two numbers\n', 'test failed'],
  ['python $S/smoke.py | grep FAIL', 'FAIL adds two numbers\n', 'test unknown'],
  ['npm test | grep FAIL', 'FAIL adds two numbers\n', 'test unknown'],
  [
    'bun run test >a.log && bun run lint >>a.log && bun run release:notes >>a.log; s=$?; tail a.log; exit $s',
    `error: script "release:notes" exited with code 1\n${EXIT_1}`,
    'test unknown, lint unknown',
  ],
  ['./prepare.sh && npm test', `npm error code ELIFECYCLE\n${EXIT_1}`, 'test unknown'],
])('attributes the output of %j, %j, as %j', (command, text, expected) => {
  expect(describeRuns(command, text)).toBe(expected)
})

test('reads a file that PowerShell writes and prints in one call', () => {
  expect(describeRuns('pytest *> a.log; Get-Content a.log -Tail 9', FAIL, 'pwsh')).toBe('test failed')
  expect(describeRuns('pytest *> a.log; Get-Content old.log -Tail 9', FAIL, 'pwsh')).toBe('test unknown')
})

describe('a check that examined no code', () => {
  test.each([
    ['pytest', 'bash', 'bash: pytest: Befehl nicht gefunden\n[exit code: 127]'],
    ['npm run lint && npm test', 'bash', 'sh: 1: eslint: not found\n[exit code: 127]'],
    ['make lint', 'bash', 'make: ruff: Datei nicht gefunden\nmake: *** [lint] Error 127\n[exit code: 2]'],
    ['pytest', 'pwsh', `pytest : 无法识别\n + FullyQualifiedErrorId : CommandNotFoundException\n${EXIT_1}`],
    ['cd a && pytest', 'pwsh', `Jeton non valide\n + CategoryInfo : ParserError: (:) []\n${EXIT_1}`],
    ['make check', 'bash', "make: Nothing to be done for 'check'.\n"],
    ['make test; echo "exit $?"', 'bash', "make: `test' is up to date.\nexit 0\n"],
  ])('is unknown: %j in %s that prints %j', (command, shell, text) => {
    expect(describeRuns(command, text, shell)).toMatch(/^(?:\w+ unknown(?:, |$))+$/)
  })

  test.each([
    ['pytest', `sh: helper: command not found\n${FAIL}${EXIT_1}`, 'test failed'],
    ['pytest | tail; helper', `${FAIL}[exit code: 127]`, 'test failed'],
    ['make check', `make[1]: Nothing to be done for 'check'.\n${PASS}`, 'test passed'],
    ['make all', "make: Nothing to be done for 'all'.\n", 'build passed'],
  ])('is not assumed for %j that prints %j', (command, text, expected) => {
    expect(describeRuns(command, text)).toBe(expected)
  })
})
