import { describe, expect, it } from 'vitest'
import { MAX_JOBS } from '../../../src/audit/checks/run-tracker.ts'
import { TAIL_CHARS } from '../../../src/dsh/shell-result.ts'
import { createSessionBuilder, FORMATS } from '../session-builder.ts'
import { createTempFile } from '../store/files.ts'
import { encodeFrame } from '../store/records.ts'
import { buildReportFromLog } from '../store/reports.ts'
import {
  buildReportFromEvents,
  createSingleTurnSession,
  editFile,
  getWarnings,
  NODE_PASS,
  repeatTimes,
  runAudit,
  runCommand,
  startJob,
} from './helpers.ts'

const FAIL = '--- FAIL: TestAdd (0.00s)\nFAIL\nFAIL\texample/app\t0.320s\nFAIL\n'
const PASS = 'ok  \texample/app\t0.378s\n'
const PYTEST_PASS = '2 passed in 0.02s\n'
const PIPED = 'go test ./... 2>&1 | tail -20'

const pollJob = (s, output, status, id = 'bash-1') =>
  s.tool('job_output', { job_id: id }, `${output}[status: ${status}]`)
function logJobNotice(s, status, label = 'go test') {
  const text = `background job bash-1 (bash: ${label}) finished [status: ${status}]. Read its output with job_output.`
  const source = s.format < 4 ? { kind: 'plugin', plugin: 'tool-jobs' } : { kind: 'tool-jobs' }
  return s.log('user/message', { role: 'user', content: [{ type: 'text', text }], source }, { surfaceOp: 'append' })
}
const formatExitStatus = (code) => `completed, exit code: ${code}`
const getOutcomes = (body, format?) =>
  runAudit(createSingleTurnSession(body, format)).runs.map(({ outcome }) => outcome)

describe.each(FORMATS)('in format v%i', (format) => {
  it('counts three piped failures, and warns once', () => {
    const session = createSingleTurnSession((s) => repeatTimes(3, () => runCommand(editFile(s), PIPED, FAIL)), format)
    expect(buildReportFromEvents(session).verification).toMatchObject([{ attempts: 3, failedAttempts: 3 }])
    expect(getWarnings(session).active).toEqual(['verification-repeated-failure'])
  })

  it('clears a failure after a piped pass', () => {
    const report = buildReportFromEvents(
      createSingleTurnSession(
        (s) => runCommand(editFile(runCommand(s, 'go test ./...', `${FAIL}[exit code: 1]`)), PIPED, PASS),
        format,
      ),
    )
    expect(report.verification).toMatchObject([{ attempts: 2, lastOk: true }])
    expect(report.signals).toEqual([])
  })

  it('counts a failed job once, however often its end is logged', () => {
    const session = createSingleTurnSession(
      (s) => pollJob(logJobNotice(startJob(s, 'go test'), formatExitStatus(1)), FAIL, formatExitStatus(1)),
      format,
    )
    expect(buildReportFromEvents(session).verification).toMatchObject([{ attempts: 1, failedAttempts: 1 }])
    expect(getWarnings(session).active).toEqual(['verification-failed'])
  })
})

it('detects checks in task runners and in scripts named after a check', () => {
  const commands =
    `mise run test, mise run lint, nix-shell --run "pytest -q", node --check lib/index.js, node scripts/build.mjs,
    python3 test_app.py, node test-gate.mjs`.split(/,\s+/)
  expect(getOutcomes((s) => commands.map((command) => s.bash(command)))).toEqual(Array(7).fill('passed'))
})

describe('a failed chain of checks in which the failing check is unknown', () => {
  const CHAIN = 'cd app && npm run lint && npm test'
  const runFailingChain = (s) => s.bash(CHAIN, 1)
  const getActiveWarnings = (body) => getWarnings(createSingleTurnSession(body)).active

  it('raises a warning that lists the checks, while each run stays unknown', () => {
    const { signals } = buildReportFromEvents(createSingleTurnSession(runFailingChain))
    expect(signals).toMatchObject([
      { rule: 'verification-failed', severity: 'warning', detail: 'npm run lint (in app), or npm test (in app)' },
    ])
    expect(getOutcomes(runFailingChain)).toEqual(['unknown', 'unknown'])
  })

  it('warns when the turn ends, though its job is never read', () => {
    const { findings } = runAudit(
      createSingleTurnSession((s) => logJobNotice(startJob(s, CHAIN), formatExitStatus(1), CHAIN)),
    )
    expect(findings.map(({ severity }) => severity)).toEqual(['info', 'warning'])
  })

  it.each([
    ['in a job', (s) => pollJob(startJob(s, 'make lint test'), '', formatExitStatus(2)), ['verification-failed']],
    ['three times', (s) => repeatTimes(3, () => runFailingChain(editFile(s))), ['verification-repeated-failure']],
    [
      'and then one of them fails alone',
      (s) => runFailingChain(s).bash('cd app && npm test', 1),
      ['verification-failed'],
    ],
    [
      'after one of them failed alone',
      (s) => runFailingChain(s.bash('cd app && npm test', 1)),
      ['verification-failed'],
    ],
    [
      'and then a part of one fails',
      (s) => runFailingChain(s).bash('cd app && npm test -- a', 1),
      ['verification-failed'],
    ],
    ['and then a longer chain fails', (s) => runFailingChain(s).bash(`${CHAIN} && tsc`, 1), ['verification-failed']],
    ['in two orders', (s) => s.bash('make lint test', 1).bash('make test lint', 1), ['verification-repeated-failure']],
    [
      'in a job that is never read',
      (s) => logJobNotice(startJob(s, CHAIN), formatExitStatus(1), CHAIN),
      ['verification-failed'],
    ],
    [
      'in a job, and then the formatter runs',
      (s) =>
        logJobNotice(startJob(s, 'prettier --check . && npm test'), formatExitStatus(1)).bash('prettier --write .'),
      [],
    ],
    [
      'in a job whose output then identifies the failing check',
      (s) => pollJob(logJobNotice(startJob(s, 'tsc && go test'), formatExitStatus(1)), FAIL, formatExitStatus(1)),
      ['verification-failed'],
    ],
    [
      'at its cd',
      (s) => runCommand(s, CHAIN, '[stderr]\nbash: line 1: cd: app: No such file or directory\n[exit code: 1]'),
      [],
    ],
    ['and then passes', (s) => runFailingChain(s).bash(CHAIN), []],
    ['and then one of them passes', (s) => runFailingChain(s).bash('cd app && npm run lint'), []],
    ['where another command may be the cause', (s) => s.bash('npm ci && npm run lint && npm test', 1), []],
    ['where a later command may be the cause', (s) => s.bash('npm run lint && npm test && git push', 1), []],
  ])('%s', (_, body, expected) => {
    expect(getActiveWarnings(body)).toEqual(expected)
  })
})

describe('an earlier failure', () => {
  const runFailingTypecheck = (s) => runCommand(s, 'tsc | head', "a.ts(1,1): error TS2304: Cannot find name 'a'.\n")
  const getActiveWarnings = (body) => getWarnings(createSingleTurnSession(body)).active
  const failWithPassingOutput = (s) => runCommand(s, 'npm test', `${NODE_PASS}[exit code: 1]`)
  const failThenRun = (failingCommand, passingCommand, output?) => (s) =>
    runCommand(s.bash(failingCommand, 1), passingCommand, output)

  it.each([
    ['the same tool prints nothing', (s) => runCommand(runFailingTypecheck(s), 'tsc 2>&1 | head', '(no output)')],
    ['the fixing form of a lint passes', (s) => s.bash('npm run lint', 1).bash('npm run lint:fix')],
    ['all tests pass', (s) => s.bash('pytest tests/a.py -k adds', 1).bash('pytest')],
    ['all packages pass', (s) => s.bash('go test ./a -run Adds', 1).bash('go test ./...')],
    ['its directory passes', failThenRun('pytest tests/unit/a.py::adds', 'pytest tests/')],
    ['its file passes', failThenRun('pytest a.py::adds', 'pytest a.py')],
    ['its file passes among others', failThenRun('pytest a.py', 'pytest b.py a.py')],
    ['its package passes', failThenRun('go test ./a -run Adds', 'go test ./a')],
    ['the packages below a directory pass', failThenRun('go test ./a/b', 'go test ./a/...')],
    ['a test that was selected by a filter passes in the full suite', failThenRun('cargo test adds', 'cargo test')],
    ['the test script passes with the same runner', failThenRun('node --test a.test.js', 'npm test', NODE_PASS)],
    ['a piped task passes with the same runner', failThenRun('pytest a.py', 'make test | tail', PYTEST_PASS)],
    [
      'the lint script passes with the same tool',
      failThenRun('npx eslint a.js', 'npm run lint', '> lint\n> eslint .\n'),
    ],
    ['tail keeps only the summary of a script', failThenRun('npm test', 'npm test | tail -5', NODE_PASS)],
    ['a shell script ends in a passing summary', failThenRun('./test.sh', './test.sh | tail', PYTEST_PASS)],
    ['grep keeps a whole passing summary', failThenRun('pytest', 'pytest | grep -E "passed|failed"', PYTEST_PASS)],
    ['a formatter rewrites the files', failThenRun('cargo fmt --check', 'cargo fmt')],
    ['the formatting script runs', failThenRun('npm run format:check', 'npm run format')],
    ['a script that failed with passing output exits with 0', (s) => failWithPassingOutput(s).bash('npm test')],
  ])('raises no warning when %s', (_, body) => expect(getActiveWarnings(body)).toEqual([]))

  const getFailureSeverities = (body) =>
    buildReportFromEvents(createSingleTurnSession(body)).signals.flatMap(({ rule, severity }) =>
      rule === 'verification-failed' ? severity : [],
    )
  const failPytest = (s) => runCommand(s, 'pytest', 'FAILED tests/a.py::adds - assert 2 == 3\n[exit code: 1]')

  it.each([
    ['a filter matches no lines', (s) => runCommand(runFailingTypecheck(s), 'tsc | grep b.ts | head', '(no output)')],
    [
      'grep finds no failure and exits with 1',
      failThenRun('go test ./...', 'go test ./... | grep FAIL', '[exit code: 1]'),
    ],
    ['grep keeps the packages that pass', failThenRun('go test ./...', 'go test ./... | grep ok', PASS)],
    ['some tests pass', failThenRun('pytest', 'pytest tests/a.py')],
    ["the failing test's file passes", (s) => failPytest(s).bash('pytest tests/a.py')],
    ['the tests pass without its build tag', failThenRun('go test -tags slow ./a', 'go test ./...')],
    ['the root passes without its workspaces', failThenRun('npm test --workspaces', 'npm test')],
    ['a script for some tests passes', failThenRun('node --test a.test.js', 'npm run test:unit', NODE_PASS)],
    ['the runner passes without its script', failThenRun('npm test', 'npx vitest run')],
    ['tests compile the code', failThenRun('go build ./...', 'go test ./...')],
    ['a temporary copy passes', failThenRun('npm test', 'cd /tmp/copy && npm test')],
    ['a directory that a variable names passes', failThenRun('npm test', 'cd $copy && npm test')],
    ['tests vet the code', failThenRun('go vet ./...', 'go test ./...')],
    ['a part of an aggregate task passes', failThenRun('mise run check', 'mise run lint')],
    ['a lint script may include the type checker', failThenRun('phpstan analyse', 'composer lint')],
    ['a formatter rewrites one file', failThenRun('prettier --check .', 'prettier --write a.js')],
    ['a script with the name of a check succeeds', failThenRun('pytest', 'sh /tmp/gate.sh')],
    ['a script prints a passing summary', failThenRun('pytest', 'python /tmp/a.py', '4 passed in 0.1s\n')],
    ['such a script starts in the background', (s) => startJob(s.bash('pytest', 1), 'sh /tmp/gate.sh')],
    ['a remote tool runs tests', (s) => s.bash('pytest', 1).tool('mcp__box__exec', { command: 'pytest' })],
    [
      'the same command then changes code',
      (s) => runCommand(s, 'pytest | tail; git apply a.diff', '1 failed in 0.1s\n'),
    ],
    ['tail keeps only a passing summary', (s) => runCommand(failWithPassingOutput(s), 'npm test | tail -5', NODE_PASS)],
  ])('becomes an info when %s', (_, body) => expect(getFailureSeverities(body)).toEqual(['info']))

  it.each([
    ['the tool is not found', failThenRun('tsc', 'tsc | head', '[stderr]\nbash: tsc: command not found\n')],
    ['an unknown runner prints a failure', failThenRun('npm test', 'npm test | tail', 'scenario 2 FAILED\n')],
    ['the output is discarded', failThenRun('pytest', 'pytest > /dev/null 2>&1; true', '(no output)')],
    ['the run may have caused the call to fail', (s) => s.bash('pytest', 1).bash('pytest && git push', 1)],
    ['the run is left in the background', (s) => startJob(s.bash('pytest', 1), 'pytest')],
    ['a file in another directory passes', failThenRun('pytest tests/a', 'pytest tests/b.py')],
    ['a file without the failing test passes', (s) => failPytest(s).bash('pytest tests/b.py')],
    ['another package passes', failThenRun('cargo test -p api', 'cargo test -p web')],
    ['another directory passes', failThenRun('cd api && npm test', 'cd web && npm test')],
    ['another task passes', failThenRun('npm run test:e2e', 'npm run test:unit')],
    ['another tool passes', failThenRun('eslint .', 'prettier --check .')],
    ['another kind passes', failThenRun('npm test', 'npm run lint')],
    ['the test script has another runner', failThenRun('pytest', 'npm test', NODE_PASS)],
    ['it passes on stashed code', failThenRun('pytest', 'git stash && pytest && git stash pop')],
    ['a formatter rewrites other files', failThenRun('prettier --check src/app', 'prettier --write b.js')],
    ['a script that is no check runs', failThenRun('npm test', 'node scripts/seed.js')],
    ['a script of checks fails', (s) => s.bash('pytest', 1).bash('sh /tmp/gate.sh', 1)],
    ['a script of checks prints a failure', failThenRun('pytest', 'sh /tmp/gate.sh', '1 failed, 3 passed\n')],
    ['a file is copied from a variable', failThenRun('pytest', 'cp $template a.py')],
    ['a formatter fails', (s) => s.bash('cargo fmt --check', 1).bash('cargo fmt', 1)],
  ])('remains a warning when %s', (_, body) => expect(getFailureSeverities(body)).toEqual(['warning']))

  it('is no longer the last result after a run with no output clears it', () => {
    const { verification } = buildReportFromEvents(
      createSingleTurnSession((s) => runCommand(runFailingTypecheck(s), 'tsc | head', '(no output)')),
    )
    expect(verification).toMatchObject([{ attempts: 2, failedAttempts: 1, lastOk: null }])
  })

  it('does not cause a run with no output to count as a pass', () => {
    expect(getOutcomes((s) => runCommand(runFailingTypecheck(s), 'tsc | head', '(no output)'))).toEqual([
      'failed',
      'unknown',
    ])
  })
})

describe.each([
  'pytest tests/a.py',
  'pytest -k adds',
  'cargo test adds',
  'dotnet test --filter Adds',
  'eslint a.js b.js',
  'python probe_test.py',
  'cd $package && npm test',
  './check.sh',
  'markdownlint $file',
  'golangci-lint run --no-config --enable goconst',
])('a tentative failure of %s', (command) => {
  it('raises no warning if it fails once, but the verdict has the failure', () => {
    const session = createSingleTurnSession((s) => s.bash(command, 1))
    expect(getWarnings(session)).toEqual({ live: [], active: [] })
    expect(buildReportFromEvents(session).verdict.summary).toMatch(/^(?:test|lint) failed; no warnings$/)
  })

  it.each([
    [5, []],
    [6, ['verification-repeated-failure']],
  ])('raises, after %i failures, the warnings %j', (count, expected) => {
    const session = createSingleTurnSession((s) => repeatTimes(count, () => editFile(s).bash(command, 1)))
    expect(getWarnings(session)).toEqual({ live: expected, active: expected })
  })
})

describe('a background job', () => {
  const logJobSettled = (s, overrides) =>
    s.log('job/settled', { jobId: 'bash-1', status: 'completed', detail: 'exit code: 1', ...overrides })

  it.each([
    ['ends in a notice', (s) => logJobNotice(startJob(s, 'go test'), formatExitStatus(0)), ['passed']],
    [
      'ends in an event of its own',
      (s) => logJobSettled(startJob(s, 'go test'), { toolCall: { callId: s.callId } }),
      ['failed'],
    ],
    [
      "shares its id with another call's",
      (s) => logJobSettled(startJob(s, 'go test'), { toolCall: { callId: 'x' } }),
      ['unknown'],
    ],
    ['is killed', (s) => pollJob(startJob(s, 'go test'), FAIL, 'killed, signal: SIGTERM'), ['unknown']],
    ['never ends', (s) => pollJob(startJob(s, 'go test'), PASS, 'running'), ['unknown']],
    [
      'is piped, and read after its notice',
      (s) => pollJob(logJobNotice(startJob(s, PIPED), formatExitStatus(0)), FAIL, formatExitStatus(0)),
      ['failed'],
    ],
    ['is piped, and never read', (s) => logJobNotice(startJob(s, PIPED), formatExitStatus(0)), ['unknown']],
    [
      'is read in several chunks',
      (s) => pollJob(pollJob(startJob(s, PIPED), PASS, 'running'), '(no new output)\n', formatExitStatus(0)),
      ['passed'],
    ],
    [
      'prints a status of its own',
      (s) => pollJob(startJob(s, 'go test'), `[status: ${formatExitStatus(0)}]\n`, 'running'),
      ['unknown'],
    ],
    [
      'quotes a status',
      (s) => logJobNotice(startJob(s, 'go test'), formatExitStatus(1), `echo [status: ${formatExitStatus(0)}]`),
      ['unknown'],
    ],
    [
      'has its id reused after a restart',
      (s) => logJobNotice(startJob(startJob(s, 'go test'), 'sleep 9'), formatExitStatus(0)),
      ['unknown'],
    ],
    [
      'began in the foreground',
      (s) =>
        logJobNotice(
          runCommand(s, 'go test', 'a\n[still running after 9ms; moved to background job bash-1]\nRead it.'),
          formatExitStatus(1),
        ),
      ['failed'],
    ],
  ])('that %s', (_, body, expected) => {
    expect(getOutcomes(body)).toEqual(expected)
  })

  it('does not undo the verdict of a run that began after it', () => {
    const session = createSingleTurnSession((s) =>
      logJobNotice(editFile(startJob(s, 'go test')).bash('go test'), formatExitStatus(1)),
    )
    expect(buildReportFromEvents(session).signals).toEqual([])
  })

  it('does not verify what was edited while it ran', () => {
    const getRuleIds = (body) => buildReportFromEvents(createSingleTurnSession(body)).signals.map(({ rule }) => rule)
    expect(getRuleIds((s) => logJobNotice(editFile(startJob(s, 'go test')), formatExitStatus(0)))).toEqual([
      'unverified-edits',
    ])
    expect(getRuleIds((s) => logJobNotice(startJob(editFile(s), 'go test'), formatExitStatus(0)))).toEqual([])
  })

  it('is evicted and counted when MAX_JOBS is exceeded', () => {
    const body = (s) => {
      repeatTimes(MAX_JOBS + 1, (n) => startJob(s, `go test ./${n}`, `bash-${n + 1}`))
      logJobNotice(s, formatExitStatus(1))
    }
    expect(getOutcomes(body)).toEqual(Array(MAX_JOBS + 1).fill('unknown'))
  })
})

it('produces the same verdicts for a partially parsed log as for the live session', () => {
  const createFiller = (length) => 'a line of output\n'.repeat(length / 17)
  const session = createSessionBuilder(4).turn((s) =>
    s.step((s) => {
      for (let trailingLength = TAIL_CHARS - 200; trailingLength < TAIL_CHARS * 1.5; trailingLength += 50) {
        runCommand(s, `go test ./${trailingLength} | cat`, createFiller(9000) + FAIL + createFiller(trailingLength))
      }
      runCommand(s, PIPED, createFiller(9000) + PASS)
      pollJob(startJob(s, 'go test ./job | cat'), createFiller(9000) + FAIL, formatExitStatus(0))
    }),
  )
  const { verification } = buildReportFromLog(
    createTempFile(Buffer.concat([encodeFrame([session.header]), encodeFrame(session.events)])),
    'partial',
  )
  expect(verification).toEqual(buildReportFromEvents(session).verification)
  expect(new Set(verification.map(({ lastOk }) => lastOk))).toEqual(new Set([true, false, null]))
})
