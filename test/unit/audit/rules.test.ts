import { describe, expect, it } from 'vitest'
import { MAX_COMPARED_LENGTH } from '../../../src/audit/fingerprint.ts'
import { MAX_SUBJECTS } from '../../../src/audit/limits.ts'
import { createSessionBuilder, FORMATS } from '../session-builder.ts'
import {
  addAbortedCall,
  addFailedCall,
  addUniqueCall,
  applyPatch,
  buildReportFromEvents,
  createSingleTurnSession,
  editFile,
  readSourceFile,
  repeatTimes,
  runAudit,
  runProgram,
  useStepPerCall,
} from './helpers.ts'

const getLiveFindings = (rule, session, config?) =>
  runAudit(session, config).findings.filter((finding) => finding.rule === rule)
const getActiveFindings = (rule, session, config?) =>
  buildReportFromEvents(session, config).signals.filter((finding) => finding.rule === rule)
const createMultiTurnSession = (...bodies) =>
  bodies.reduce((s, body) => s.turn((s) => s.step((s) => body(s.reply()))), createSessionBuilder())

/** Each row is a title, the expected number of live findings, a turn's calls and an optional config. */
function defineRuleCases(rule, rows) {
  it.each(rows.map(([name, count, body, config]) => ({ name, count, body, config })))(
    '$name',
    ({ count, body, config }) => {
      expect(
        getLiveFindings(
          rule,
          createSingleTurnSession((s) => body(useStepPerCall(s))),
          config,
        ),
      ).toHaveLength(count)
    },
  )
}

describe('consecutive-tool-failures', () => {
  const rule = 'consecutive-tool-failures'
  defineRuleCases(rule, [
    ['does not trigger at two failures', 0, (s) => addFailedCall(addFailedCall(s))],
    ['triggers at three', 1, (s) => repeatTimes(3, () => addFailedCall(s))],
    [
      'is counted once for two long streaks',
      1,
      (s) => repeatTimes(11, (n) => (n === 5 ? addUniqueCall(s) : addFailedCall(s))),
    ],
    ['resets after a success', 0, (s) => addFailedCall(addFailedCall(addUniqueCall(addFailedCall(addFailedCall(s)))))],
    ['counts non-zero exits', 1, (s) => repeatTimes(3, (n) => s.bash(`./deploy ${n}`, 2))],
    ['leaves a failing check to the verification rules', 0, (s) => repeatTimes(3, () => s.bash('npm test', 1))],
    [
      'does not count a search with no match as a failure',
      0,
      (s) => repeatTimes(3, (n) => s.bash(`grep -r word${n} src`, 1)),
    ],
    ['counts a grep error as a failure', 1, (s) => repeatTimes(3, (n) => s.bash(`grep word missing${n}`, 2))],
    ['does not count aborted calls', 0, (s) => repeatTimes(3, () => addAbortedCall(s))],
    ['does not count calls with no result', 0, (s) => repeatTimes(3, () => s.call('bash', { command: 'make it' }))],
    ['is not reset by an aborted call', 1, (s) => addFailedCall(addAbortedCall(addFailedCall(addFailedCall(s))))],
    [
      'counts a poll that itself fails',
      1,
      (s) => repeatTimes(3, () => s.tool('job_output', {}, 'no', { isError: true })),
    ],
    [
      'counts nested failures that a program catches',
      1,
      (s) => repeatTimes(3, () => runProgram(s, (s) => s.nested('read', {}, 'no', true))),
    ],
    [
      'counts a failed nested call and its failed program as one',
      0,
      (s) => repeatTimes(2, () => runProgram(s, (s) => s.nested('read', {}, 'no', true), { code: 'CODE_RUN_FAILED' })),
    ],
    [
      'counts programs that fail by themselves',
      1,
      (s) => repeatTimes(3, () => runProgram(s, () => {}, { code: 'CODE_RUN_FAILED' })),
    ],
    ['applies consecutiveFailuresWarning', 1, addFailedCall, { consecutiveFailuresWarning: 1 }],
  ])

  it('resets on a new prompt', () => {
    expect(getLiveFindings(rule, createMultiTurnSession(addFailedCall, addFailedCall, addFailedCall))).toEqual([])
  })

  it('counts the failures of one step once', () => {
    const session = createSingleTurnSession((s) => repeatTimes(5, () => addFailedCall(s)))
    expect(runAudit(session).findings.filter(({ severity }) => severity === 'warning')).toEqual([])
  })

  it('reports the longest streak', () => {
    const session = createSingleTurnSession((s) => {
      useStepPerCall(s)
      repeatTimes(9, (n) => (n === 5 ? addUniqueCall(s) : addFailedCall(s)))
    })
    expect(getActiveFindings(rule, session)).toMatchObject([{ id: rule, title: '5 tool calls failed in a row' }])
  })
})

describe('tool-failure-rate', () => {
  const rule = 'tool-failure-rate'
  const createTrailingFailures = (total, failures) => (s) =>
    repeatTimes(total, (n) => (n < total - failures ? addUniqueCall(s) : addFailedCall(s)))
  defineRuleCases(rule, [
    ['requires three resolved calls', 0, (s) => addAbortedCall(addFailedCall(addFailedCall(s)))],
    ['triggers at one in three', 1, createTrailingFailures(3, 1)],
    ['triggers at exactly 15%', 1, createTrailingFailures(20, 3)],
    ['does not trigger just below the threshold', 0, createTrailingFailures(21, 3)],
    [
      'leaves failing checks to the verification rules',
      0,
      (s) => repeatTimes(3, () => editFile(s).bash('npm test', 1)),
    ],
    ['counts a check that could not be started', 1, (s) => editFile(editFile(s)).bash('pytest', 127)],
    ['needs a failure even at a threshold of 0', 0, createTrailingFailures(3, 0), { failureRateWarning: 0 }],
    ['is counted once when the rate rises twice', 1, (s) => repeatTimes(2, () => createTrailingFailures(30, 10)(s))],
  ])

  it('is reported as cleared once the rate has fallen', () => {
    const report = buildReportFromEvents(
      createSingleTurnSession((s) => repeatTimes(10, (n) => (n === 0 ? addFailedCall(s) : addUniqueCall(s)))),
    )
    expect(report.signals.map(({ id }) => id)).not.toContain(rule)
    expect(report.clearedSignals).toMatchObject([{ id: rule, turn: 1, step: 1 }])
  })
})

describe('duplicate-tool-call', () => {
  const rule = 'duplicate-tool-call'
  const runGitStatus = (s) => s.bash('git status')
  const interleaveWithStatus = (runStep) => (s) => repeatTimes(3, (n) => runStep(runGitStatus(s), n))
  const writeSourceFile = (s, content) => s.tool('write', { file_path: 'a.ts', content })
  defineRuleCases(rule, [
    ['does not trigger at two', 0, (s) => runGitStatus(runGitStatus(s))],
    ['triggers at three', 1, interleaveWithStatus(() => {})],
    ['is counted once however long the loop', 1, (s) => repeatTimes(50, () => runGitStatus(s))],
    ['is counted for each looping call', 2, interleaveWithStatus((s) => s.bash('ls'))],
    ['detects a loop of ten calls', 10, (s) => repeatTimes(40, (n) => s.bash(`cat file${n % 10}`))],
    [
      'ignores key order and spacing',
      1,
      (s) =>
        s
          .tool('grep', '{"a":1,"b":{"c":2,"d":3}}')
          .tool('grep', '{"b":{"d":3,"c":2},"a":1}')
          .tool('grep', '{ "a": 1, "b": {"c":2,"d":3} }'),
    ],
    [
      "ignores bash's description argument, under any name",
      1,
      (s) => repeatTimes(3, (n) => s.tool('bash', { command: 'ls', description: `try ${n}`, headline: `look ${n}` })),
    ],
    [
      "normalizes a command's directory",
      1,
      (s) => repeatTimes(3, (n) => s.tool('bash', { command: 'ls', workdir: [undefined, '.', '/work/app'][n] })),
    ],
    ['distinguishes directories', 0, (s) => repeatTimes(3, (n) => s.tool('bash', { command: 'ls', workdir: `d${n}` }))],
    [
      'allows a stateful program to run again',
      0,
      (s) => repeatTimes(9, (n) => s.tool('run_code', { code: 'return pages.next()' }, `page ${n}`)),
    ],
    [
      'allows a program to run again after another has changed its variables',
      0,
      (s) =>
        repeatTimes(5, (n) => s.tool('run_code', { code: `row = ${n}` }).tool('run_code', { code: 'await save(row)' })),
    ],
    [
      'counts a program that keeps returning the same result',
      1,
      (s) => repeatTimes(3, (n) => s.tool('run_code', { code: 'return 1', description: `try ${n}` }, '1')),
    ],
    [
      "compares another tool's description argument",
      0,
      (s) => repeatTimes(3, (n) => s.tool('create_goal', { description: `goal ${n}` })),
    ],
    [
      'distinguishes values of different types and shapes',
      0,
      (s) =>
        s
          .tool('grep', { a: 1 })
          .tool('grep', { a: '1' })
          .tool('grep', { a: [1] }),
    ],
    ['distinguishes tools', 0, (s) => s.tool('grep', {}).tool('glob', {}).tool('lsp', {})],
    [
      'compares invalid JSON as text',
      1,
      (s) => repeatTimes(3, () => s.tool('grep', '{"a":', 'bad', { code: 'INVALID_ARGS' })),
    ],
    [
      'counts calls inside programs',
      1,
      (s) => repeatTimes(3, () => runProgram(s, (s) => s.nested('bash', { command: 'ls' }))),
    ],
    ['resets after an edit', 0, interleaveWithStatus((s) => editFile(s))],
    ['resets after a command that writes', 0, interleaveWithStatus((s, n) => s.bash(`sed -i s/a/${n}/ a.ts`))],
    ['resets after a subagent', 0, interleaveWithStatus((s, n) => s.tool('subagent', { prompt: `fix ${n}` }))],
    ['resets after a compaction', 0, interleaveWithStatus((s) => s.compaction())],
    [
      'resets after a new call of an MCP tool',
      0,
      (s) => repeatTimes(5, (n) => s.tool('mcp__web__look').tool('mcp__web__click', { n })),
    ],
    ['detects a loop of MCP tools', 2, (s) => repeatTimes(7, () => s.tool('mcp__web__look').tool('mcp__web__click'))],
    [
      'does not reset after a failed edit',
      1,
      interleaveWithStatus((s, n) => s.tool('edit', { n }, 'no', { code: 'FS_EDIT_NOT_FOUND' })),
    ],
    ['triggers with four new calls between', 1, interleaveWithStatus((s) => repeatTimes(4, () => addUniqueCall(s)))],
    ['does not trigger with five', 0, interleaveWithStatus((s) => repeatTimes(5, () => addUniqueCall(s)))],
    [
      'does not count an attempt that ends differently',
      0,
      (s) => s.bash('git push', 1).bash('git push', 1).bash('git push'),
    ],
    ['counts repeated identical writes', 1, (s) => repeatTimes(3, () => writeSourceFile(s, 'same'))],
    ['allows polling a job', 0, (s) => repeatTimes(9, () => s.tool('job_output', { id: 'job-1' }))],
    ['allows a command that polls', 0, (s) => repeatTimes(9, () => s.bash('sleep 5; curl localhost:3000', 7))],
    ['allows a repeated call after a wait', 0, interleaveWithStatus((s) => s.bash('sleep 30'))],
    ['does not count aborted calls', 0, (s) => repeatTimes(3, () => addAbortedCall(s))],
    [
      'distinguishes long arguments that differ by one character',
      0,
      (s) => repeatTimes(3, (n) => writeSourceFile(s, `${'x'.repeat(9000)}${n}${'x'.repeat(9000)}`)),
    ],
    [
      'does not compare arguments past the limit',
      0,
      (s) => repeatTimes(3, () => writeSourceFile(s, 'x'.repeat(MAX_COMPARED_LENGTH))),
    ],
    [
      'handles deeply nested arguments',
      0,
      (s) => repeatTimes(3, () => s.tool('grep', `{"a":${'['.repeat(9000)}${']'.repeat(9000)}}`)),
    ],
  ])

  it.each([
    ['user', 0],
    ['goal', 0],
    ['todo-reminder', 1],
  ])('over three turns started by a message from %s, is counted %i times', (kind, count) => {
    const { header, events } = createMultiTurnSession(runGitStatus, runGitStatus, runGitStatus)
    const rewrittenEvents = JSON.parse(JSON.stringify(events).replaceAll('"kind":"user"', `"kind":"${kind}"`))
    expect(getLiveFindings(rule, { header, events: rewrittenEvents })).toHaveLength(count)
  })

  const logUserMessage = (s, source) => s.log('user/message', { role: 'user', content: [], source })
  defineRuleCases(rule, [
    ['resets on a prompt in mid-turn', 0, interleaveWithStatus((s) => logUserMessage(s, { kind: 'user' }))],
    [
      'resets when a background subagent ends',
      0,
      interleaveWithStatus((s) => logUserMessage(s, { kind: 'subagent-settled' })),
    ],
    [
      'resets when a job ends',
      0,
      interleaveWithStatus((s) => logUserMessage(s, { kind: 'plugin', plugin: 'tool-jobs' })),
    ],
    [
      'resets in another worktree',
      0,
      interleaveWithStatus((s, n) => s.log('workspace-root/change', { cwd: `/trees/${n}` })),
    ],
    [
      'does not reset for injected context',
      1,
      interleaveWithStatus((s) => logUserMessage(s, { kind: 'time-context' })),
    ],
  ])

  it.each(FORMATS)('is emitted immediately before the call that triggered it, in format %i', (format) => {
    const { callbackOrder } = runAudit(createSingleTurnSession((s) => repeatTimes(4, () => runGitStatus(s)), format))
    const call = ['tool-started', 'tool-ended']
    expect(callbackOrder.filter((type) => type.includes('tool'))).toEqual([
      ...call,
      ...call,
      'tool-started',
      rule,
      'tool-ended',
      ...call,
    ])
  })

  it('stops at MAX_SUBJECTS live and in the report, which marks the list as incomplete', () => {
    const session = createSingleTurnSession((s) =>
      repeatTimes(2, () => repeatTimes(3 * (MAX_SUBJECTS + 50), (n) => s.bash(`cat ${Math.floor(n / 3)}`))),
    )
    expect(getLiveFindings(rule, session)).toHaveLength(MAX_SUBJECTS)
    expect(getActiveFindings(rule, session)).toHaveLength(MAX_SUBJECTS)
    expect(buildReportFromEvents(session).execution.dataQuality.incompleteLists).toEqual(['signals'])
  })
})

describe('repeated-file-read', () => {
  const rule = 'repeated-file-read'
  defineRuleCases(rule, [
    ['does not trigger at three reads', 0, (s) => repeatTimes(3, () => readSourceFile(s))],
    ['triggers at four', 1, (s) => repeatTimes(7, () => readSourceFile(s))],
    [
      'normalizes file paths',
      1,
      (s) =>
        readSourceFile(readSourceFile(readSourceFile(readSourceFile(s), './a.ts'), '/work/app/a.ts'), 'b/../a.ts', {
          offset: 1,
        }),
    ],
    [
      'allows paging through a file',
      0,
      (s) => repeatTimes(12, (n) => readSourceFile(s, 'a.ts', { offset: 1 + n * 100, limit: 100 })),
    ],
    ['counts repeated reads of one page', 1, (s) => repeatTimes(4, () => readSourceFile(s, 'a.ts', { offset: 200 }))],
    ['resets after an edit', 0, (s) => repeatTimes(8, () => editFile(readSourceFile(s)))],
    [
      'does not count failed reads',
      0,
      (s) => repeatTimes(4, () => s.tool('read', { file_path: 'a' }, 'no', { isError: true })),
    ],
    [
      "counts the editor's views",
      1,
      (s) => repeatTimes(4, () => s.tool('str_replace_editor', { command: 'view', path: '/a' })),
    ],
    [
      'uses fileReaderTools from the config',
      1,
      (s) => repeatTimes(4, () => s.tool('open', { name: 'a' })),
      { fileReaderTools: { open: ['name'] } },
    ],
    ['handles a tool named constructor', 0, (s) => repeatTimes(4, () => s.tool('constructor', { path: 'a' }))],
  ])

  it('is counted once as an info and once as a warning, and reported as the warning', () => {
    const addUniqueCalls = (s) => repeatTimes(5, () => addUniqueCall(s))
    const session = createSingleTurnSession((s) =>
      repeatTimes(2, () => repeatTimes(9, (n) => addUniqueCalls(n < 8 ? readSourceFile(s) : editFile(s)))),
    )
    expect(getLiveFindings(rule, session).map(({ severity }) => severity)).toEqual(['info', 'warning'])
    expect(getActiveFindings(rule, session)).toMatchObject([{ id: `${rule}:a.ts`, severity: 'warning' }])
  })
})

describe('high-frequency-tool', () => {
  const rule = 'high-frequency-tool'
  it.each([
    [14, []],
    [15, ['info']],
    [99, ['info']],
    [29, ['info'], { toolCallsWarning: 30 }],
    [30, ['info', 'warning'], { toolCallsWarning: 30 }],
  ])('at %i calls is counted as %j', (calls, severities, config?) => {
    const session = createSingleTurnSession((s) => repeatTimes(calls, () => addUniqueCall(s)))
    expect(getLiveFindings(rule, session, config)).toMatchObject(
      severities.map((severity) => ({ rule, severity, subject: 'grep' })),
    )
  })

  defineRuleCases(rule, [
    ['does not count polls', 0, (s) => repeatTimes(40, () => s.tool('job_output', { id: 'job-1' }))],
    [
      'does not count unknown tool names toward the subject limit',
      1,
      (s) =>
        repeatTimes(1015, (n) => (n < 1000 ? s.tool(`t${n}`, {}, 'no', { code: 'UNKNOWN_TOOL' }) : addUniqueCall(s))),
    ],
    [
      'warns at a threshold below that of the info',
      1,
      (s) => repeatTimes(20, () => addUniqueCall(s)),
      { toolCallsWarning: 2 },
    ],
  ])
})

describe('turn-ending', () => {
  it.each([
    ['block', [{ subject: 'goal-blocked', severity: 'info' }]],
    ['complete', []],
  ])('reports a goal after the operation %s as %j', (operation, expected) => {
    const session = createSessionBuilder().turn(() => {})
    session.log('goal/change', { operation, goal: { blockedReason: { code: 'round-limit' } } })
    expect(getLiveFindings('turn-ending', session)).toMatchObject(expected)
  })

  it('is counted once for each end reason except completed', () => {
    const session = createSessionBuilder()
    for (const kind of ['completed', 'aborted', 'max-tokens', 'aborted', '__proto__']) session.turn(() => {}, { kind })
    expect(getLiveFindings('turn-ending', session).map(({ subject }) => subject)).toEqual([
      'aborted',
      'max-tokens',
      '__proto__',
    ])
    expect(getActiveFindings('turn-ending', session)[0]).toMatchObject({
      id: 'turn-ending:aborted',
      title: '2 turns ended as "aborted"',
    })
    expect(JSON.stringify(buildReportFromEvents(session).execution.turnEndReasons)).toBe(
      '{"completed":1,"aborted":2,"max-tokens":1,"__proto__":1}',
    )
  })
})

describe('the verification rules', () => {
  const runTests = (s, ...exitCodes) => exitCodes.reduce((s, code) => s.bash('npm test', code), s)
  const getVerificationIds = (list) => list.map(({ id }) => id).filter((id) => id.startsWith('verification'))

  it.each([
    ['a failure that is fixed in the turn', ['info'], (s) => runTests(s, 1, 0)],
    ['a failure that is not fixed', ['info', 'warning'], (s) => runTests(s, 1)],
    ['a check that fails, passes and fails', ['info', 'warning'], (s) => runTests(s, 1, 0, 1)],
    ['a repeated failure, which has its own warning', ['info'], (s) => runTests(s, 1, 1)],
    [
      'a timeout',
      ['info'],
      (s) => s.tool('bash', { command: 'npm test' }, '[timed out after 5ms]\n[killed by signal: SIGTERM]'),
    ],
    ['an aborted check', [], (s) => addAbortedCall(s, 'npm test')],
    [
      'failures in two directories',
      ['info', 'info', 'warning'],
      (s) => runTests(s, 1).tool('bash', { command: 'npm test', workdir: 'api' }, '[exit code: 1]'),
    ],
    ['a custom check', ['info', 'warning'], (s) => s.bash('./prove-it -f', 1), { checks: [{ command: './prove-it' }] }],
    [
      'a custom shell tool',
      ['info', 'warning'],
      (s) => s.tool('sh', { command: 'pytest' }, '[exit code: 1]'),
      { shellTools: ['sh'] },
    ],
  ])('counts %s as %j', (_, severities, body, config?) => {
    expect(
      getLiveFindings('verification-failed', createSingleTurnSession(body), config).map(({ severity }) => severity),
    ).toEqual(severities)
  })

  it('warns of a failure at the end of a log that stops in mid-turn', () => {
    expect(
      getActiveFindings('verification-failed', runTests(createSessionBuilder().startTurn().startStep(), 1)),
    ).toMatchObject([{ severity: 'warning' }])
  })

  defineRuleCases('verification-repeated-failure', [
    ['needs two failures in a row', 0, (s) => runTests(s, 1, 0, 1)],
    ['triggers at two', 1, (s) => runTests(s, 1, 1, 1)],
    ['merges equivalent commands of one check', 1, (s) => runTests(s, 1).bash('cd /work/app && npm run test', 1)],
    ['tracks checks separately', 0, (s) => runTests(s, 1).bash('npm run lint', 1)],
    ['ignores an unknown outcome', 1, (s) => runTests(runTests(s, 1).bash('npm test | tail'), 1)],
  ])

  it('reports the findings that are active at the end, under the first command', () => {
    const expectedIds = ['verification-repeated-failure:npm test', 'verification-failed:npm test']
    expect(
      getVerificationIds(
        buildReportFromEvents(createSingleTurnSession((s) => runTests(s, 1, 1).bash('npm run test', 1))).signals,
      ),
    ).toEqual(expectedIds)
    const passed = buildReportFromEvents(createSingleTurnSession((s) => runTests(s, 1, 1, 0)))
    expect([getVerificationIds(passed.signals), getVerificationIds(passed.clearedSignals)]).toEqual([[], expectedIds])
  })

  it('notifies the listener of every run except a rejected one', () => {
    const session = createSingleTurnSession((s) => {
      runTests(s, 0, 1).bash('tsc | head').tool('bash', { command: 'pytest' }, 'started background job job-1')
      s.call('bash', { command: 'npm test' }).approval('rejected').result('Error: no', { isError: true })
    })
    const runs = runAudit(session).runs.map(({ kind, outcome }) => `${kind} ${outcome}`)
    expect(runs).toEqual(['test passed', 'test failed', 'typecheck unknown', 'test unknown'])
  })
})

describe('unverified-edits', () => {
  const rule = 'unverified-edits'
  const runPassingTests = (s) => s.bash('npm test')
  defineRuleCases(rule, [
    ['triggers for an edit with no check', 1, editFile],
    ['does not trigger after a pass', 0, (s) => runPassingTests(editFile(s))],
    ['triggers for an edit after the pass', 1, (s) => editFile(runPassingTests(s))],
    ['is not cleared by a failure', 1, (s) => editFile(s).bash('npm test', 1)],
    ['is not cleared by an unknown outcome', 1, (s) => editFile(s).bash('npm test || true')],
    ["counts a command's edit", 1, (s) => s.bash('sed -i s/a/b/ a.ts')],
    ['is cleared by a pass in the same command', 0, (s) => s.bash('sed -i s/a/b/ a.ts && npm test')],
    ["counts a program's edit", 1, (s) => runProgram(s, (s) => s.nested('write', { file_path: 'a.ts' }))],
    ['counts a write too large to parse', 1, (s) => s.tool('write', { file_path: 'a.ts', content: 'x'.repeat(1e6) })],
    ['does not count a failed edit', 0, (s) => s.tool('edit', {}, 'no', { isError: true }).bash('rm gone.ts', 1)],
    [
      'does not count non-code files',
      0,
      (s) => editFile(editFile(editFile(s, 'notes.md'), 'LICENSE'), 'docs/logo.svg'),
    ],
    [
      "does not count a command's edits to non-code files",
      0,
      (s) => s.bash('echo done >> notes.md && sed -i s/a/b/ README.md'),
    ],
    ['counts a command that edits both code and non-code files', 1, (s) => s.bash('echo a > notes.md; echo b > a.ts')],
    ['counts a text file that a build reads', 1, (s) => editFile(s, 'requirements-dev.txt')],
    [
      'counts a patch that edits both code and non-code files',
      1,
      (s) => applyPatch(s, '*** Add File: a.md\n+a\n*** Delete File: a.ts'),
    ],
    ['does not count a temporary file', 0, (s) => editFile(s, '/tmp/try.py')],
  ])

  it('counts an edit in a project under /tmp', () => {
    const session = createSessionBuilder(4, { cwd: '/tmp/app' }).turn((s) => s.step((s) => editFile(s)))
    expect(getLiveFindings(rule, session)).toHaveLength(1)
    const createWritingSession = (file) =>
      createSessionBuilder(4, { cwd: '/tmp/app' }).turn((s) => s.step((s) => s.bash(`date > /tmp/app/${file}`)))
    expect(['a.ts', 'a.md'].map((file) => getLiveFindings(rule, createWritingSession(file)).length)).toEqual([1, 0])
  })

  it('is counted once for each interval between passes', () => {
    const session = createMultiTurnSession(editFile, addUniqueCall, editFile, runPassingTests, editFile)
    expect(getLiveFindings(rule, session).map(({ subject }) => subject)).toEqual(['turn-1', 'turn-5'])
    expect(getActiveFindings(rule, session).map(({ id }) => id)).toEqual([`${rule}:turn-5`])
  })
})

describe('the report-only rules', () => {
  it('report an open turn and missing checks, and emit nothing live', () => {
    const session = editFile(createSessionBuilder().startTurn().startStep())
    expect(buildReportFromEvents(session).signals.map(({ id }) => id)).toEqual([
      'open-turn',
      'no-verification-detected',
    ])
    expect(runAudit(session).findings).toEqual([])
  })

  it('count a check with an unknown outcome as a check', () => {
    expect(buildReportFromEvents(createSingleTurnSession((s) => s.bash('npm test | tail'))).signals).toEqual([])
  })
})

it('finds no loop and no failing tools in ordinary work', () => {
  const session = createSingleTurnSession((s) => {
    repeatTimes(3, (n) => s.bash(`grep -rn word${n} src`, 1))
    s.bash('git status')
    repeatTimes(6, (n) => readSourceFile(s, 'big.ts', { offset: 1 + n * 500, limit: 500 }))
    s.bash('git status')
    for (const code of [1, 0, 1, 0]) editFile(s).bash('npm test', code)
    repeatTimes(40, () => s.tool('job_output', { id: 'job-1' }))
    repeatTimes(3, () => addAbortedCall(s))
    s.bash('git status')
  })
  expect(runAudit(session).findings.map(({ rule }) => rule)).toEqual(['verification-failed'])
  expect(buildReportFromEvents(session)).toMatchObject({ signals: [], tools: { failedCalls: 8 } })
})

describe('apply_patch', () => {
  const patchSourceFile = (s) => applyPatch(s, `*** Update File: a.ts\n@@\n-old ${s.calls}\n+new ${s.calls}`)
  const getRuleIds = (session) => runAudit(session).findings.map(({ rule }) => rule)

  it.each([
    [
      [1, 1, 1, 0],
      ['verification-failed', 'verification-repeated-failure'],
    ],
    [[0, 0, 0], []],
    [
      [0, 1],
      ['verification-failed', 'verification-failed', 'unverified-edits'],
    ],
  ])('is evaluated like edit, between tests that exit with %j', (exitCodes, expected) => {
    const createSession = (makeEdit) =>
      createSingleTurnSession((s) => exitCodes.map((code) => makeEdit(s).bash('npm test', code)))
    expect(getRuleIds(createSession(patchSourceFile))).toEqual(expected)
    expect(getRuleIds(createSession(editFile))).toEqual(expected)
  })

  it.each([
    [0, []],
    [1, ['unverified-edits']],
  ])('has failed when it stops after %i operations', (completedCount, expected) => {
    const operations = '*** Add File: a.ts\n+a\n*** Delete File: b.ts'
    const session = createSingleTurnSession((s) =>
      applyPatch(s, operations, `Patch stopped after ${completedCount} of 2 operations.`),
    )
    expect(buildReportFromEvents(session).tools.failedCalls).toBe(1)
    expect(getRuleIds(session)).toEqual(expected)
  })
})

it('tracks the runs of one check separately in two working directories', () => {
  const session = createSingleTurnSession((s) =>
    s.bash('npm test', 1).log('working-directory/change', { cwd: '/work/other' }).bash('npm test', 1),
  )
  expect(getLiveFindings('verification-repeated-failure', session)).toEqual([])
})

describe('a session whose working directory an older dsh changed', () => {
  const logOfferedTools = (s, ...names) =>
    s.log('request/header', { header: { config: {}, tools: names.map((name) => ({ name })) }, reason: 'resume' })
  /** Returns whether the second failure is attributed to the same directory as the first. */
  const isInInitialDirectory = (resume) => {
    const session = createSingleTurnSession((s) => {
      logOfferedTools(s, 'bash', 'working_directory')
        .bash('npm test', 1)
        .log('working-directory/change', { cwd: '/work/other' })
      resume(s).bash('npm test', 1)
    })
    return getLiveFindings('verification-repeated-failure', session).length > 0
  }

  it('returns to its initial directory when a newer dsh resumes it', () => {
    expect(isInInitialDirectory((s) => logOfferedTools(s, 'bash'))).toBe(true)
  })

  it('keeps its directory under the older dsh, or if the newer dsh has changed it', () => {
    expect(isInInitialDirectory((s) => logOfferedTools(s, 'bash', 'working_directory'))).toBe(false)
    expect(
      isInInitialDirectory((s) => logOfferedTools(s.log('workspace-root/change', { cwd: '/work/tree' }), 'bash')),
    ).toBe(false)
  })
})
