import * as fc from 'fast-check'
import { expect, it } from 'vitest'
import { LIVE_RULES } from '../../../src/audit/rules/index.ts'
import {
  addAbortedCall,
  addFailedCall,
  addUniqueCall,
  buildReportFromEvents,
  editFile,
  readSourceFile,
  repeatTimes,
  runAudit,
  runProgram,
} from '../../unit/audit/helpers.ts'
import { createSessionBuilder, FORMATS } from '../../unit/session-builder.ts'

const createEndTurnAction = (kind) => (s) => s.endStep().endTurn({ kind }).startTurn().startStep()
const COMMANDS = [
  'npm test',
  'npm run test',
  'cd /work/app && npm test',
  'npm test | tail',
  'cargo build',
  'grep a b',
  'ls',
  'git push -f origin main',
  'git reset --hard',
  'rm a.test.ts',
]

const action = fc.oneof(
  fc.constantFrom(editFile, addFailedCall, addUniqueCall, addAbortedCall, readSourceFile, (s) =>
    readSourceFile(s, 'b.ts'),
  ),
  fc.tuple(fc.constantFrom(...COMMANDS), fc.nat(2)).map(
    ([command, code]) =>
      (s) =>
        s.bash(command, code),
  ),
  fc.constantFrom(
    ...['completed', 'aborted', 'error'].map(createEndTurnAction),
    (s) => s.endStep().startStep().reply(),
    (s) => addFailedCall(s.endStep().startStep().reply()),
    (s) => s.endStep().startStep().reply().bash('./deploy', 2),
    (s) => addUniqueCall(addFailedCall(s.endStep().startStep().reply())),
    (s) => s.compaction(),
    (s) => s.bash('npm test', 1).bash('rm a.test.ts').bash('npm test'),
    (s) => s.tool('bash', { command: 'npm test' }, 'started background job bash-1'),
    (s) => s.tool('job_output', { job_id: 'bash-1' }, '[status: completed, exit code: 1]'),
    (s) => s.endStep().startStep().reply({ inputTokens: 600_000, cacheReadTokens: 0, outputTokens: 1 }),
    (s) => s.tool('bash', { command: `echo ${s.calls}` }, `${s.calls}`),
    (s) => s.tool('job_output', { id: 'job-1' }),
    (s) => s.call('bash', { command: 'npm test' }),
    (s) =>
      runProgram(s, (s) =>
        s.nested('read', { file_path: 'a.ts' }).nested('bash', { command: 'pytest' }, '[exit code: 1]'),
      ),
  ),
)
const threshold = fc.integer({ min: 2, max: 8 })
const settings = fc.record(
  {
    duplicateToolCallMin: threshold,
    repeatedFileReadMin: threshold,
    noProgressCalls: threshold,
    costlyTurnTokens: fc.constant(1_000_000),
    failureRateWarning: fc.constant(0.02),
    toolCallsInfo: threshold,
    toolCallsWarning: threshold,
  },
  { requiredKeys: [] },
)
const actions = fc.array(fc.tuple(action, fc.integer({ min: 1, max: 5 })), { maxLength: 50, size: 'max' })

it('counts each live-rule finding in the session report exactly once, and no others', async () => {
  const covered = new Set()
  const property = fc.property(fc.constantFrom(...FORMATS), actions, settings, (format, actions, config) => {
    // Some rules are less strict in a subagent.
    const session = createSessionBuilder(format, format === 3 ? { origin: 'subagent' } : {})
      .startTurn()
      .startStep()
    for (const [runAction, repeatCount] of actions) repeatTimes(repeatCount, () => runAction(session))
    const { findings, runs } = runAudit(session, config)
    const report = buildReportFromEvents(JSON.parse(JSON.stringify(session)), config)

    const liveFindings = Map.groupBy(findings, ({ rule, subject }) => (subject ? `${rule}:${subject}` : rule))
    const reportedFindings = [...report.signals, ...report.clearedSignals].filter(({ rule }) =>
      LIVE_RULES.some(({ id }) => id === rule),
    )
    expect(reportedFindings.map(({ id }) => id).sort()).toEqual([...liveFindings.keys()].sort())
    for (const { id, rule, severity } of reportedFindings) {
      const severities = liveFindings.get(id).map((finding) => finding.severity)
      // A finding can be downgraded from warning to info without a new notification.
      expect([[severity], ['warning'], ['info', 'warning']]).toContainEqual(severities)
      for (const liveSeverity of severities) covered.add(`${rule} ${liveSeverity}`)
    }
    expect(report.verification.reduce((sum, { attempts }) => sum + attempts, 0)).toBe(runs.length)
  })
  await fc.assert(property, { seed: 3, numRuns: 300 })
  expect(covered).toEqual(
    new Set(LIVE_RULES.flatMap(({ id, severities }) => severities.map((severity) => `${id} ${severity}`))),
  )
})
