import { describe, expect, it } from 'vitest'
import { resolveChecks } from '../../../src/audit/checks/resolver.ts'
import { readConfig } from '../../../src/config/index.ts'
import { findSession } from '../../../src/dsh/store/find.ts'
import { buildAuditReport, renderAuditReport } from '../../../src/reports/audit/index.ts'
import { createSessionBuilder } from '../session-builder.ts'
import { createTempDirectory } from '../store/files.ts'
import { addSubagentCall, createChildSession, writeBuilderLog } from '../traces/session-tree.ts'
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

const finishJob = (s, code) =>
  s.log('job/settled', { jobId: 'bash-1', status: 'completed', detail: `exit code: ${code}` })
const getTestState = ({ verdict }) => verdict.checks.find(({ kind }) => kind === 'test').state
const buildReport = (body) => buildReportFromEvents(createSingleTurnSession(body))

async function auditSessions(...sessions) {
  const home = createTempDirectory()
  for (const session of sessions) writeBuilderLog(home, session)
  const { source, session } = await findSession(home, 'session-1')
  return buildAuditReport(source, session, readConfig({}, {}, expect.fail))
}

it.each([
  ['passed', 'after the last edit', (s) => editFile(s).bash('npm test')],
  ['passed', 'before an edit of a document', (s) => editFile(s.bash('npm test'), 'README.md')],
  [
    'passed',
    'before a commit and a cache cleanup',
    (s) => s.bash('pytest').bash('git commit -am a; rm -rf .pytest_cache'),
  ],
  ['passed', 'after an edit in the same command', (s) => s.bash('sed -i s/a/b/ a.ts && npm test')],
  [
    'passed',
    'before a failure on stashed code',
    (s) => s.bash('pytest').bash('git stash; pytest; s=$?; git stash pop; exit $s', 1),
  ],
  ['passed', 'as a task that includes a failed test', (s) => s.bash('go test ./a -run A', 1).bash('mise run test:ci')],
  ['passed', 'before a piped run of the same code', (s) => s.bash('npm test').bash('npm test | tail -1')],
  ['passed', 'in a finished job', (s) => finishJob(startJob(editFile(s), 'npm test'), 0)],
  ['stale', 'before the last edit', (s) => editFile(s.bash('npm test'))],
  ['stale', 'before an edit in the same command', (s) => s.bash('npm test && sed -i s/a/b/ a.ts')],
  ['stale', 'before an edit in a failed command', (s) => s.bash('npm test').bash('sed -i s/a/b/ a.ts; ./start', 1)],
  [
    'stale',
    'before an inline program that writes',
    (s) => s.bash('pytest').bash("python - <<E\nopen('a.py', 'w').write('')\nE"),
  ],
  ['stale', 'before an edit with no result', (s) => s.bash('npm test').call('edit', { file_path: 'a.ts' })],
  ['stale', 'in a job that an edit overlapped', (s) => finishJob(editFile(startJob(s, 'npm test')), 0)],
  ['unknown', 'only on one test file', (s) => editFile(s.bash('npm test')).bash('node --test other.test.js')],
  ['unknown', 'only on test modules', (s) => editFile(s).bash('python -m unittest tests.test_a tests.test_b')],
  ['unknown', 'only with a name filter', (s) => editFile(s).bash('pytest -k adds')],
  ['passed', 'in full, and then on one file', (s) => editFile(s).bash('pytest').bash('pytest a.py')],
  ['unknown', 'only in a script that shows no tests', (s) => runCommand(editFile(s), './ci.sh', 'lint ok\n')],
  ['passed', 'in a script that shows its tests', (s) => runCommand(editFile(s), './ci.sh', '3 passed in 0.01s\n')],
  [
    'unknown',
    'and failed before a script that shows no tests',
    (s) => s.bash('pytest', 1).bash('./ci.sh').bash('jest'),
  ],
  [
    'unknown',
    'after a clean-up that failed',
    (s) => runCommand(s, 'rm -rf out && npm test', 'rm: out: Directory not empty\n[exit code: 1]'),
  ],
  [
    'failed',
    'and failed after an error of rm',
    (s) => runCommand(s, 'rm -rf out; npm test', 'rm: out: Directory not empty\n1 failing\n[exit code: 1]'),
  ],
  [
    'unknown',
    'on a package that does not exist',
    (s) => runCommand(s, 'go test ./a/...', 'pattern ./a/...: lstat ./a/: no such file or directory\n[exit code: 1]'),
  ],
  [
    'unknown',
    'in a script whose last count is zero',
    (s) => runCommand(s, './test.sh | tail', 'merge: 2 tests, 1 failed\n9 tests, 0 failed\n'),
  ],
  ['passed', 'on a directory', (s) => editFile(s).bash('pytest tests')],
  ['passed', 'on a glob', (s) => editFile(s).bash('node --test test/*.test.js')],
  ['unknown', 'in a job that never ended', (s) => startJob(editFile(s), 'npm test')],
  ['unknown', 'behind a tail that hides other workspaces', (s) => runCommand(s, 'npm test 2>&1 | tail -5', NODE_PASS)],
  ['unknown', 'partly, after the suite failed', (s) => editFile(s.bash('pytest', 1)).bash('pytest a.py')],
  [
    'unknown',
    'on other files, after one failed and was edited',
    (s) => editFile(s.bash('pytest a.py', 1)).bash('pytest b.py'),
  ],
  ['failed', 'on other files, after one failed on the same code', (s) => s.bash('pytest a.py', 1).bash('pytest b.py')],
  ['unknown', 'on a mutation that a copy reverted', (s) => s.bash('npm test', 1).bash('cp /tmp/a.ts a.ts')],
  ['unknown', 'on a change that Git reverted', (s) => s.bash('npm test', 1).bash('git checkout -- a.ts')],
  [
    'unknown',
    'on a scratch test that the same command removed',
    (s) => runCommand(s, 'pytest test_x.py | tail; rm test_x.py', '1 failed in 0.03s\n'),
  ],
  [
    'unknown',
    'and failed, and ran again in the background after an edit',
    (s) => startJob(editFile(s.bash('npm test', 1)), 'npm test'),
  ],
  [
    'unknown',
    'and failed in a directory that a variable names, and then passed',
    (s) => s.bash('cd $package && npm test', 1).bash('npm test'),
  ],
  [
    'unknown',
    'and failed with only a usage error',
    (s) => runCommand(s, 'npm test', 'npm error Missing script: "test"\n[exit code: 1]'),
  ],
  [
    'unknown',
    'and PowerShell did not find the program',
    (s) => runCommand(s, 'deno test', '+ FullyQualifiedErrorId : CommandNotFoundException\n[exit code: 1]'),
  ],
  [
    'failed',
    'and failed in a test that prints a usage error',
    (s) => runCommand(s, 'pytest', 'error: unknown option -x\n1 failed in 0.03s\n[exit code: 1]'),
  ],
  [
    'failed',
    'and failed, and then had a usage error',
    (s) => runCommand(s.bash('pytest', 1), 'pytest', 'no tests ran in 0.01s\n[exit code: 5]'),
  ],
  ['unknown', 'before a subagent whose log is absent', (s) => addSubagentCall(s.bash('npm test'), 'task').result()],
  ['failed', 'and failed after a revert', (s) => s.bash('git checkout -- a.ts; npm test', 1)],
  [
    'failed',
    'and failed before a lock file was restored',
    (s) => s.bash('npm test', 1).bash('git restore package-lock.json'),
  ],
  ['failed', 'and failed before a backup was made', (s) => s.bash('npm test', 1).bash('cp a.ts a.ts.bak')],
  [
    'unknown',
    'before an agent of another product ran',
    (s) =>
      s
        .bash('npm test')
        .call('subagent', { prompt: 'Tidy up' })
        .log('subagent/catalog', { childId: 'child-1', mode: 'external' })
        .result('done'),
  ],
  ['failed', 'and failed before an edit', (s) => editFile(s.bash('npm test', 1))],
  ['failed', 'while another test check fails', (s) => s.bash('npm run test:e2e', 1).bash('npm run test:unit')],
  ['failed', 'in a failed chain', (s) => s.bash('npm run lint && npm test', 1)],
  ['missing', 'only as a lint', (s) => editFile(s).bash('npm run lint')],
  ['missing', 'only in another directory', (s) => editFile(s).bash('cd /work/copy && npm test')],
  ['missing', 'only on stashed code', (s) => editFile(s).bash('git stash').bash('npm test').bash('git stash pop')],
])('the state is %s if checks ran %s', (expected, _, body) => {
  expect(getTestState(buildReport(body))).toBe(expected)
})

it.each([
  ['unknown', 'cargo test adds'],
  ['unknown', 'cargo test --test api'],
  ['unknown', 'cargo nextest run -p api adds'],
  ['unknown', "cargo nextest run -E 'test(adds)'"],
  ['unknown', 'python -m unittest test_cart'],
  ['unknown', 'deno test --filter adds'],
  ['unknown', 'dotnet test --filter Adds'],
  ['unknown', 'php artisan test --filter=Adds'],
  ['unknown', 'swift test --filter Adds'],
  ['unknown', 'ctest -R adds'],
  ['unknown', 'rspec -e adds'],
  ['unknown', 'pytest --deselect tests/a.py::adds'],
  ['unknown', 'pytest --lf'],
  ['unknown', 'pytest $files'],
  ['unknown', 'go test ./... -skip Adds'],
  ['unknown', 'vitest run --shard 1/4'],
  ['passed', 'cargo test -p api'],
  ['passed', 'cargo test --workspace -- --nocapture'],
  ['passed', 'cargo test -j 4 -- --test-threads 1'],
  ['passed', 'cargo nextest run --retries 2 --profile ci'],
  ['passed', 'python -m unittest discover -s tests -t .'],
  ['passed', 'python -m unittest discover tests'],
  ['passed', 'pnpm --filter api test'],
  ['passed', 'pytest -q --junitxml report.xml'],
])('the state is %s after only a pass of %s', (expected, command) => {
  expect(getTestState(buildReport((s) => editFile(s).bash(command)))).toBe(expected)
})

describe('a failure that only the output shows', () => {
  const FAILURE = 'FAILED tests/a.py::adds - assert 2 == 3\n1 failed in 0.03s\n[exit code: 1]'

  it.each([
    ['failed', './go', 'ls'],
    ['unknown', './go', './go'],
    ['unknown', 'git commit -m a', 'git commit -m b'],
    ['failed', 'git commit -m a', 'git commit -m a --no-verify'],
    ['unknown', './go', 'npm run fix'],
    ['passed', './go', 'npm test'],
    ['passed', '$PY -m pytest', 'pytest'],
    ['failed', '$PY -m pytest', 'jest'],
    ['unknown', './go', 'pytest tests/a.py'],
  ])('is %s after %s fails and %s succeeds', (expected, failingCommand, laterCommand) => {
    expect(getTestState(buildReport((s) => runCommand(s, failingCommand, FAILURE).bash(laterCommand)))).toBe(expected)
  })
})

it('gives the reason for a run that had no tests', () => {
  const { verdict } = buildReport((s) => runCommand(s, 'pytest', 'no tests ran in 0.01s\n[exit code: 5]'))
  expect(verdict.checks[0].reason).toContain('found nothing to run')
})

it('does not count a document as code because the workspace is below a test directory', () => {
  const session = createSessionBuilder(4, { cwd: '/home/test/app' }).turn((s) =>
    s.step((s) => editFile(s.bash('npm test'), 'README.md')),
  )
  expect(getTestState(buildReportFromEvents(session))).toBe('passed')
})

it('gives a remedy that works for a runner behind a variable', () => {
  const session = createSingleTurnSession((s) => runCommand(s, '$PY -m pytest -q', '2 passed in 0.01s\n'))
  const getVerdict = (config?) => buildReportFromEvents(session, config).verdict.checks[0]
  expect(getVerdict()).toMatchObject({ state: 'unknown', remedy: expect.stringContaining('audit.checks') })
  expect(getVerdict({ checks: [{ command: '$PY -m pytest' }] }).state).toBe('passed')
})

describe('after a pass', () => {
  const auditAfterPass = (body) => buildReport((s) => body(editFile(s).bash('npm test')))

  it.each([
    'node scripts/codegen.js',
    'python /tmp/fix.py',
    './bin/open',
    'npm run generate',
    'npm install left-pad',
    'npm version patch',
    'jscodeshift -t rename.js src',
    'git status && gh pr checkout 7',
    'git submodule update',
    'curl -so src/a.js http://localhost/a.js',
    'source fix.sh',
    'cat fix.py | python -',
    `python -c "import shutil; shutil.move('a.py', 'b.py')"`,
    'if then fi (',
  ])('the state is unknown after %s, until the check passes again', (command) => {
    expect(getTestState(auditAfterPass((s) => s.bash(command)))).toBe('unknown')
    expect(getTestState(auditAfterPass((s) => s.bash(command).bash('npm test')))).toBe('passed')
  })

  it.each([
    'git add -A && git commit -m "fix: a" && git push -u origin HEAD && gh pr create --fill',
    'git -C app diff --stat; git log --oneline | head -3; git rev-list --count HEAD',
    'ls -la; find . -name "*.ts" | wc -l; du -sh dist; sed -n 1,9p a.ts',
    'curl -s -o /dev/null localhost:3000; kill 12; docker ps; npm ls; node --version',
    'source .venv/bin/activate && python -c "print(1)"',
    'npm run lint && npm run build',
  ])('the state remains passed after %s', (command) => {
    expect(getTestState(auditAfterPass((s) => s.bash(command)))).toBe('passed')
  })

  it.each([
    ['unknown', 'mcp__files__write_file', {}],
    ['unknown', 'mcp__ide__find_and_replace', {}],
    ['unknown', 'third_party_refactor', {}],
    ['unknown', 'terminal_send', {}],
    ['unknown', 'run_code', { code: "await import('node:fs')" }],
    ['passed', 'run_code', { code: 'return 1' }],
    ['passed', 'mcp__github__create_pull_request', {}],
    ['passed', 'mcp__docs__getPage', {}],
    ['passed', 'todo_write', {}],
  ])('the state is %s after a call of %s', (expected, tool, args) => {
    expect(getTestState(auditAfterPass((s) => s.tool(tool, args)))).toBe(expected)
  })

  it('orders the commands of one line, and names the command and the remedy', () => {
    const { checks } = buildReport((s) => s.bash('npm run build && ./generate.sh && npm test')).verdict
    expect(checks.find(({ kind }) => kind === 'test').state).toBe('passed')
    expect(checks.find(({ kind }) => kind === 'build')).toMatchObject({
      state: 'unknown',
      reason: expect.stringContaining('"./generate.sh" ran later'),
      remedy: 'Run the check again after it.',
    })
  })
})

describe('with a concurrent subagent', () => {
  /** The parent runs `npm test` from 1,000 ms to 2,000 ms. The subagent runs `inChild` at `offsetMs`. */
  function auditConcurrentWork(offsetMs, inChild, header?) {
    const parent = addSubagentCall(editFile(createSessionBuilder().startTurn().startStep().reply()), 'task').result()
    const child = createChildSession(parent, 'helper', header).wait(offsetMs)
    child.turn((s) => s.step(inChild), undefined, 'task')
    parent.wait(1000).call('bash', { command: 'npm test' }).wait(1000).result().endStep().endTurn()
    return auditSessions(parent, child)
  }

  it.each([
    ['passed', 'edits before the run', 0, editFile],
    ['stale', 'edits during the run', 1500, editFile],
    ['stale', 'edits after the run', 3000, editFile],
    ['passed', 'edits after the run, and tests', 3000, (s) => editFile(s).bash('npm test')],
    [
      'stale',
      'tests in another worktree',
      3000,
      (s) => editFile(s).bash('npm test'),
      { cwd: '/work/app/.agents/worktrees/a' },
    ],
    ['passed', 'fails before the run', 0, (s) => s.bash('npm test', 1)],
    ['failed', 'fails after the run began', 1500, (s) => s.bash('npm test', 1)],
  ])('the state is %s if the subagent %s', async (expected, _, offsetMs, inChild, header?) => {
    expect(getTestState(await auditConcurrentWork(offsetMs, inChild, header))).toBe(expected)
  })

  it('counts a repeated read only if its result is the same', () => {
    const readFourTimes = (getText) => (s) => {
      s.call('ask_reviewer', { prompt: 'a' }).log('subagent/catalog', { version: 3, childId: 'helper' }).result()
      repeatTimes(4, (n) => s.tool('read', { file_path: 'a.ts' }, getText(n)))
    }
    expect(buildReport(readFourTimes((n) => `v${n}`))).toMatchObject({
      signals: [],
      subagents: [{ tool: 'ask_reviewer' }],
    })
    expect(getWarnings(createSingleTurnSession(readFourTimes(() => 'v0'))).active).toEqual(['duplicate-tool-call'])
  })
})

it('resolves serialized evidence in any order', () => {
  const { runs } = runAudit(createSingleTurnSession((s) => s.bash('pytest a.py', 1).bash('pytest').bash('tsc', 2)))
  const evidence = [...runs.map((run, time) => ({ type: 'check-ended', run, time })), { type: 'code-changed', time: 9 }]
  const checks = resolveChecks(JSON.parse(JSON.stringify(evidence)).reverse())
  expect(Object.fromEntries(checks.map(({ command, state }) => [command, state]))).toEqual({
    'pytest a.py': 'stale',
    pytest: 'stale',
    tsc: 'failed',
  })
})

it('reads the output in a job notification', () => {
  const text =
    'background job bash-1 (bash: npm test | tail) finished [status: completed, exit code: 0]. Output:\n✖ adds (1.7ms)\n'
  const message = { role: 'user', content: [{ type: 'text', text }], source: { kind: 'tool-jobs' } }
  const report = buildReport((s) =>
    finishJob(startJob(s, 'npm test | tail'), 0).log('user/message', message, { surfaceOp: 'append' }),
  )
  expect([getTestState(report), report.verdict.failedTests]).toEqual(['failed', ['adds']])
})

it('opens the report with the verdict and the failing tests, and shows one failure rate', () => {
  const output = `✖ failing tests:\n\n✖ adds (1.7ms)\n${'    at Test.run (node:internal/test_runner/test:1:2)\n'.repeat(9)}[exit code: 1]`
  const report = buildReport((s) =>
    runCommand(editFile(s).bash('npm run lint').bash('./start', 1), 'node --test', output),
  )
  const text = renderAuditReport(report, 'text')
  expect(text.split('\n', 2)).toEqual([
    'Session audit: test failed, lint is unknown; 1 warning',
    '  Failing test: adds',
  ])
  expect(text).not.toContain('Test.run')
  expect(text.match(/[\d.]+%(?! cached)/g)).toEqual(['50%'])
})

it('reports the last of several turns that ended with an error', () => {
  const failTurn = (s) => s.turn((s) => s.step((s) => s.reply()), { kind: 'error', error: { code: 'RATE_LIMIT' } })
  const session = failTurn(failTurn(createSessionBuilder()).turn((s) => s.step((s) => s.reply())))
  expect(buildReportFromEvents(session).signals).toMatchObject([{ rule: 'turn-ending', severity: 'warning', turn: 3 }])
})

it.each([
  ['a redirection', (s) => s.bash("cat > probe_test.go <<'E'\nfunc TestProbe(t *testing.T) {}\nE"), []],
  [
    'the write tool',
    (s) =>
      s.tool(
        'write',
        { file_path: 'probe_test.go', content: 'func TestProbe() {}' },
        '<content>\nCreated file\n</content>',
      ),
    [],
  ],
  ['nothing in the session', (s) => s, ['weakened-test']],
])('evaluates the deletion of a failing test that %s created', (_, createTest, expected) => {
  const session = createSingleTurnSession((s) =>
    createTest(s).bash('go test', 1).bash('rm probe_test.go').bash('go test'),
  )
  expect(getWarnings(session).active).toEqual(expected)
})

describe('several failing checks', () => {
  const listWarnings = ({ signals }) =>
    signals.flatMap(({ severity, detail }) => (severity === 'warning' ? detail : []))

  it.each([
    ['the latest', (s) => s.bash('npm test', 1).bash('npm run lint', 1), 'npm run lint'],
    ['a whole suite', (s) => s.bash('go test ./...', 1).bash('pytest a.py', 1), 'go test ./...'],
  ])('raise one warning, for %s', (_, body, command) => {
    const report = buildReport(body)
    expect(listWarnings(report)).toEqual([command])
    expect(report.signals.filter(({ rule }) => rule === 'verification-failed')).toHaveLength(2)
  })

  it('raise the warning for the next check when another session fixes the first', async () => {
    const parent = createSingleTurnSession((s) =>
      addSubagentCall(s.bash('npm test', 1).bash('npm run lint', 1), 'task').result(),
    )
    const child = createChildSession(parent, 'child').turn(
      (s) => s.step((s) => s.bash('npm run lint')),
      undefined,
      'task',
    )
    expect(listWarnings(await auditSessions(parent, child))).toEqual(['npm test'])
  })
})

it('names the run that passed, rather than a failure that it cleared', () => {
  const { verdict } = buildReport((s) => s.bash('pytest a.py', 1).bash('pytest'))
  expect(verdict.checks[0]).toMatchObject({ kind: 'test', state: 'passed', command: 'pytest' })
})

it("accepts a pass in the workspace under Git Bash's form of a Windows path", () => {
  const session = createSessionBuilder(4, { cwd: 'C:\\Users\\me\\app' }).turn((s) =>
    s.step((s) => s.bash('cd /c/Users/me/app && npm test')),
  )
  expect(getTestState(buildReportFromEvents(session))).toBe('passed')
})
