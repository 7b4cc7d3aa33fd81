// An exit status of 0 is not always evidence that a project's tests passed.

import { describe, expect, it } from 'vitest'
import { isNonCodeFile } from '../../../src/shell/non-code-files.ts'
import { buildReportFromEvents, createSingleTurnSession, editFile, runAudit, runCommand } from './helpers.ts'

const formatNodeSummary = (passCount, failCount) =>
  `ℹ tests ${passCount + failCount}\nℹ suites 0\nℹ pass ${passCount}\nℹ fail ${failCount}\nℹ cancelled 0\nℹ skipped 0\nℹ todo 0\nℹ duration_ms 9.1\n`
const formatCargoSummary = (count) =>
  `running ${count} tests\n\ntest result: ok. ${count} passed; 0 failed; 0 ignored; 0 measured; 0 filtered out\n\n`
const NODE_PASS = formatNodeSummary(3, 0)
const NODE_FAIL = `✖ adds (1.2ms)\n${formatNodeSummary(1, 2)}`
const NODE_EMPTY = formatNodeSummary(0, 0)
const JEST_FAIL = '[stderr]\nTest Suites: 1 failed, 1 total\nTests:       \x1b[31m1 failed\x1b[39m, 1 total\n'
const PYTEST_PASS = '..\n2 passed in 0.02s\n'
const PYTEST_FAIL = '1 failed, 1 passed in 0.03s\n'
const GO_EMPTY = '?   \tapp/cmd\t[no test files]\n'
const LONG_OUTPUT = 'compiling a module\n'.repeat(200)

const createSession = (command, output) => createSingleTurnSession((s) => runCommand(editFile(s), command, output))
const listRuns = (command, output = '', config = {}) => runAudit(createSession(command, output), config).runs
const getState = (session, kind = 'test', config = {}) =>
  buildReportFromEvents(session, config).verdict.checks.find((check) => check.kind === kind).state

describe('a script that exits with 0', () => {
  it.each([
    ['failed', './scripts/ci.sh', `${NODE_FAIL}\n> lint\n> eslint .\n`],
    ['failed', 'npm test', `> test\n> jest || true\n${JEST_FAIL}`],
    ['failed', 'make test', `${LONG_OUTPUT}${PYTEST_FAIL}`],
    ['failed', 'npm test; echo "exit $?"', `${NODE_FAIL}exit 0\n`],
    ['failed', 'npm run check', NODE_FAIL],
    ['failed', './run-tests.sh', `${PYTEST_PASS}${NODE_FAIL}`],
    ['failed', './run-tests.sh', '--- FAIL: TestAdd (0.00s)\nFAIL\nFAIL\tapp\t0.01s\nFAIL\n'],
    ['failed', 'rake test', '3 runs, 3 assertions, 0 failures, 1 errors, 0 skips\n'],
    ['failed', 'mvn verify', '[ERROR] Tests run: 4, Failures: 1, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS\n'],
    ['failed', 'gradle test', '4 tests completed, 1 failed\nBUILD SUCCESSFUL in 2s\n'],
    ['passed failed', 'npm run lint && npm test', NODE_FAIL],
    ['passed unknown', 'npm run check && npm test', NODE_FAIL],
    ['unknown', './run-tests.sh', `${NODE_FAIL}${PYTEST_PASS}`],
    ['unknown', 'npm test', `> test\n> node --test a; node --test b\n${NODE_FAIL}${NODE_PASS}`],
    ['unknown', 'make test', 'FAIL\tapp/a\t0.01s\nok  \tapp/b\t0.01s\n'],
    ['unknown', 'cat old.log; npm test', PYTEST_FAIL],
    ['unknown unknown', 'npm run test:a && npm run test:b', `${NODE_FAIL}${NODE_PASS}`],
    ['passed', 'npm test', `> test\n> node --test\n${NODE_FAIL}${NODE_PASS}`],
    ['passed', 'make test', `${PYTEST_FAIL}${PYTEST_PASS}`],
    ['passed', './run-tests.sh', `Error: 3 failed attempts\nFAILED to connect\n✖ retry (1ms)\n${NODE_PASS}`],
    ['passed', './run-tests.sh', 'FAIL: expected rejection\nall good\n'],
    ['passed', 'pytest', PYTEST_FAIL],
    ['passed', 'cat old.log; npm test', `${PYTEST_FAIL}${NODE_PASS}`],
    ['failed passed', 'pytest; npm test', PYTEST_FAIL],
  ])('is %s: %s (%#)', (expected, command, output) => {
    expect(listRuns(command, output).map(({ outcome }) => outcome)).toEqual(expected.split(' '))
  })

  it('fails the gate and names the failing tests', () => {
    expect(getState(createSession('./scripts/ci.sh', NODE_FAIL))).toBe('failed')
    expect(listRuns('./scripts/ci.sh', NODE_FAIL)[0].failedTests).toEqual(['adds'])
  })
})

describe('an aggregate name', () => {
  it.each([
    ['./scripts/ci.sh', '> lint\n> eslint .\n'],
    ['bash verify.sh', 'All checks passed!\n'],
    ['npm run verify', 'Tasks: 2 successful, 2 total\nCached: 0\nTime: 1s\n'],
    ['make check', ''],
    ['just pre-commit', ''],
    ['tox -e ci', 'congratulations :)\n'],
    ['gradle ci', 'BUILD SUCCESSFUL in 2s\n'],
    ['make ci && pytest', PYTEST_PASS],
    ['cat old.log; make ci', PYTEST_PASS],
  ])('may omit tests: %s', (command, output) => {
    expect(listRuns(command, output)[0]).toMatchObject({ kind: 'test', outcome: 'passed', mayOmitTests: true })
  })

  it.each([
    ['./scripts/ci.sh', `${NODE_PASS}> lint\n> eslint .\n`],
    ['make check', PYTEST_PASS],
    ['just ci', formatCargoSummary(2) + formatCargoSummary(0)],
    ['./ci.sh', '[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS\n'],
    ['mix precommit', '1 doctest, 4 tests, 0 failures\n'],
    ['mvn verify', ''],
    ['./gradlew :app:check', ''],
    ['npm run test:ci', ''],
    ['make ci test', ''],
    ['./ci/run-tests.sh', ''],
    ['make verify', '', { checks: [{ command: 'make verify' }] }],
  ])('runs tests: %s', (command, output, config?) => {
    const run = listRuns(command, output, config).at(-1)
    expect([run.kind, run.outcome, run.mayOmitTests]).toEqual(['test', 'passed', undefined])
  })
})

describe('a run without tests', () => {
  it.each([
    ['cd src && node --test', NODE_EMPTY],
    ['node --test | tail -20', NODE_EMPTY],
    ['node --test', LONG_OUTPUT + NODE_EMPTY],
    ['npm test', `> test\n> node --test\n${NODE_EMPTY}`],
    ['jest --passWithNoTests', 'No tests found, exiting with code 0\n'],
    ['vitest run --passWithNoTests', 'No test files found, exiting with code 0\n'],
    ['mocha', '\n  0 passing (1ms)\n'],
    ['bun test', ' 0 pass\n 0 fail\nRan 0 tests across 1 file. [4ms]\n'],
    ['deno test', 'ok | 0 passed | 0 failed (1ms)\n'],
    ['python -m unittest', 'Ran 0 tests in 0.000s\n\nOK\n'],
    ['make test', 'no tests ran in 0.01s\n'],
    ['go test ./...', `${GO_EMPTY}ok  \tapp\t0.01s [no tests to run]\n`],
    ['cargo test', formatCargoSummary(0).repeat(2)],
    ['ctest', 'No tests were found!!!\n'],
    ['meson test', 'No tests defined.\n'],
    ['mvn test', '[INFO] No tests to run.\n[INFO] BUILD SUCCESS\n'],
    ['gradle test', '> Task :compileTestJava NO-SOURCE\n> Task :test NO-SOURCE\nBUILD SUCCESSFUL in 1s\n'],
    ['dotnet test', 'No test is available in /app/a.dll.\n'],
    ['rspec', 'No examples found.\n0 examples, 0 failures\n'],
    ['rails test', '0 runs, 0 assertions, 0 failures, 0 errors, 0 skips\n'],
    ['phpunit', 'No tests executed!\n'],
    ['mix test', 'There are no tests to run\n'],
    ['bats test', '1..0\n'],
  ])('is a setup error: %s (%#)', (command, output) => {
    expect(listRuns(command, output)).toMatchObject([{ outcome: 'unknown', isSetupError: true }])
    expect(getState(createSession(command, output))).toBe('unknown')
  })

  it.each([
    ['go test ./...', `${GO_EMPTY}ok  \tapp\t(cached)\n`],
    ['go test ./...', LONG_OUTPUT + GO_EMPTY],
    ['cargo test', formatCargoSummary(2) + formatCargoSummary(0)],
    ['set -o pipefail; cargo test | tail -5', formatCargoSummary(0)],
    ['npm test', NODE_PASS + NODE_EMPTY],
    ['npm test', LONG_OUTPUT + NODE_EMPTY],
    ['mvn test', '[INFO] No tests to run.\n[INFO] Tests run: 3, Failures: 0, Errors: 0, Skipped: 0\n'],
    ['gradle test', '> Task :api:test NO-SOURCE\n> Task :web:test\n'],
    ['dotnet test', 'No test is available in /a.dll.\nPassed!  - Failed:     0, Passed:     4, Skipped: 0\n'],
  ])('passes if other tests ran or may have run: %s (%#)', (command, output) => {
    expect(getState(createSession(command, output))).toBe('passed')
  })

  it('does not clear a failure', () => {
    const session = createSingleTurnSession((s) => runCommand(s.bash('node --test', 1), 'node --test', NODE_EMPTY))
    expect(getState(session)).toBe('failed')
  })
})

it.each([
  ['unknown', 'node --test test/unit/sum*.test.js'],
  ['unknown', 'node --test "**/sum.test.js"'],
  ['unknown', 'pytest tests/test_add*.py'],
  ['unknown', 'pytest tests/test_add*'],
  ['unknown', 'rspec spec/*user*_spec.rb'],
  ['unknown', 'python -m unittest discover -p "test_add*.py"'],
  ['unknown', 'gradle check -x test'],
  ['passed', 'node --test test/*.test.js'],
  ['passed', 'node --test "**/*.{test,spec}.?(c|m)js"'],
  ['passed', 'node --test $(find test -name "*.test.js")'],
  ['passed', 'pytest tests/test_*.py'],
  ['passed', 'pytest packages/*/tests'],
  ['passed', 'phpunit tests/*Test.php'],
  ['passed', 'python -m unittest discover -p "*_test.py"'],
])('the state is %s after %s', (expected, command) => {
  expect(getState(createSession(command, 'done'))).toBe(expected)
})

describe('a change of a document or an image', () => {
  it.each([
    ['stale', 'test/expected.txt'],
    ['stale', 'testdata/output.txt'],
    ['stale', 'src/__fixtures__/page.md'],
    ['stale', 'src/__image_snapshots__/page.png'],
    ['stale', 'ui/page.spec.ts-snapshots/page.png'],
    ['stale', 'golden/report.txt'],
    ['passed', 'docs/testing.md'],
    ['passed', 'latest/notes.txt'],
    ['passed', 'specs/plan.md'],
    ['passed', 'test-results/page.png'],
    ['passed', 'test/run.log'],
  ])('results in %s: %s', (expected, path) => {
    expect(getState(createSingleTurnSession((s) => s.bash('npm test').bash(`echo a > ${path}`)))).toBe(expected)
    expect(getState(createSingleTurnSession((s) => editFile(s.bash('npm test'), path)))).toBe(expected)
  })

  it('ignores the directories above the workspace', () => {
    expect(isNonCodeFile('/home/test/app/README.md', '/home/test/app')).toBe(true)
    expect(isNonCodeFile('/home/test/app/test/a.md', '/home/test/app')).toBe(false)
  })
})

describe('a command that is declared with several kinds', () => {
  const config = {
    checks: [
      { command: './scripts/ci.sh', kind: 'lint' },
      { command: 'scripts/ci.sh', kind: 'test' },
      { command: './scripts/ci.sh', kind: 'test' },
    ],
  }
  const getStates = (body) => ['test', 'lint'].map((kind) => getState(createSingleTurnSession(body), kind, config))

  it('has one run of each kind', () => {
    expect(listRuns('./scripts/ci.sh', '', config).map(({ key }) => key.split(':')[0])).toEqual(['test', 'lint'])
    expect(getStates((s) => s.bash('./scripts/ci.sh'))).toEqual(['passed', 'passed'])
  })

  it('has a joint failure, which its next pass clears', () => {
    expect(listRuns('./scripts/ci.sh', 'no\n[exit code: 1]', config)).toMatchObject([
      { outcome: 'unknown' },
      { outcome: 'unknown', jointFailure: { kinds: ['test', 'lint'], command: './scripts/ci.sh' } },
    ])
    expect(getStates((s) => s.bash('./scripts/ci.sh', 1))).toEqual(['failed', 'failed'])
    expect(getStates((s) => s.bash('./scripts/ci.sh && tsc', 1))).toEqual(['failed', 'failed'])
    expect(getStates((s) => s.bash('./scripts/ci.sh', 1).bash('./scripts/ci.sh'))).toEqual(['passed', 'passed'])
  })

  it('is not passed by a masked failure, or for tests that did not run', () => {
    expect(getStates((s) => runCommand(s, './scripts/ci.sh', NODE_FAIL))).toEqual(['failed', 'failed'])
    expect(getStates((s) => runCommand(s, './scripts/ci.sh', NODE_EMPTY))).toEqual(['unknown', 'passed'])
  })
})
