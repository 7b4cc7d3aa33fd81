// Reports on a session with its subagents, from a store and from exported files.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { gzipSync } from 'node:zlib'
import { Zip, ZipDeflate } from 'fflate'
import { describe, expect, it } from 'vitest'
import { readConfig } from '../../../src/config/index.ts'
import { readGzipFile } from '../../../src/dsh/store/archive.ts'
import { readExport } from '../../../src/dsh/store/export.ts'
import { findSession } from '../../../src/dsh/store/find.ts'
import { DEFAULT_READ_LIMITS } from '../../../src/dsh/store/limits.ts'
import { buildAuditReport, renderAuditReport } from '../../../src/reports/audit/index.ts'
import { createSessionBuilder } from '../session-builder.ts'
import { createTempDirectory, createTempFile, writeTestFile } from '../store/files.ts'
import { encodeJsonl } from '../store/records.ts'
import { addSubagentCall, createChildSession, writeBuilderLog } from '../traces/session-tree.ts'
import { addFailedCall, addUniqueCall, editFile, repeatTimes, useStepPerCall } from './helpers.ts'

/** With these prices, a reply with the default usage costs $0.12. */
const config = readConfig(
  { prices: { 'deepseek-chat': { input: 1000, output: 2000, currency: 'USD' } } },
  {},
  expect.fail,
)

async function auditSession(home, query = 'session-1') {
  const { source, session } = await findSession(home, query)
  return { ...(await buildAuditReport(source, session, config)), generatedAt: undefined }
}

function storeSessions(...sessions) {
  const home = createTempDirectory()
  for (const session of sessions) writeBuilderLog(home, session)
  return home
}

const noop = () => {}
const breakTests = (s) => editFile(s).bash('npm test', 1)
const passTests = (s) => s.bash('npm test')

/** Creates a parent that runs `before`, delegates to a child that runs `inChild`, waits for it, and runs `after`. */
function createSessionTree({ before = noop, inChild = noop, after = noop, header = {} } = {}) {
  const parent = createSessionBuilder().startTurn().startStep().reply()
  before(parent)
  const child = createChildSession(addSubagentCall(parent, 'task'), 'helper', header)
  child.turn((s) => s.step((s) => inChild(s.reply())), undefined, 'task')
  parent.time = child.time
  after(parent.result())
  return [parent.endStep().endTurn(), child]
}

const getActiveFindings = ({ signals }) => signals.map(({ rule, subagentId = 'top' }) => `${subagentId} ${rule}`)

describe('a session tree', () => {
  it('identifies the subagent that leaves a check failing', async () => {
    const report = await auditSession(storeSessions(...createSessionTree({ inChild: breakTests })))
    expect(getActiveFindings(report)).toEqual(['helper verification-failed', 'helper unverified-edits'])
    expect(report.signals[0].severity).toBe('warning')
    expect(report.verification).toMatchObject([{ command: 'npm test', lastOk: false, subagentId: 'helper' }])
    expect(renderAuditReport(report, 'text')).toMatch(
      /A test run failed +\[verification-failed, subagent helper, turn 1/,
    )
  })

  it.each([
    [3, 'continues', 'info', addUniqueCall],
    [3, 'stops', 'warning', noop],
    [9, 'continues', 'warning', addUniqueCall],
  ])(
    "a subagent's %i failed calls, after which the parent %s, have the severity %s",
    async (count, _, severity, after) => {
      const inChild = (s) => useStepPerCall(s) && repeatTimes(count, () => addFailedCall(s))
      const { signals } = await auditSession(storeSessions(...createSessionTree({ inChild, after })))
      expect(signals.find(({ rule }) => rule === 'consecutive-tool-failures').severity).toBe(severity)
    },
  )

  const failureFindings = ['helper verification-failed', 'helper unverified-edits']
  const failThreeTimes = (s) => breakTests(breakTests(breakTests(s)))
  const otherWorktreeHeader = { cwd: '/work/tree' }
  it.each([
    ['the parent passes the check later', { inChild: breakTests, after: passTests }, []],
    ['the parent passes it after three failures', { inChild: failThreeTimes, after: passTests }, []],
    [
      "the parent's whole suite includes the subagent's failing test",
      { inChild: (s) => s.bash('pytest tests/a.py', 1), after: (s) => s.bash('pytest') },
      [],
    ],
    [
      "the parent's piped type check prints nothing",
      { inChild: (s) => s.bash('tsc', 2), after: (s) => s.tool('bash', { command: 'tsc | head' }, '(no output)') },
      ['helper verification-failed'],
    ],
    [
      "the parent formats the files of the subagent's failing check",
      { inChild: (s) => s.bash('prettier --check .', 1), after: (s) => s.bash('prettier --write .').bash('npm test') },
      [],
    ],
    [
      "the subagent formats the files of the parent's failing check",
      { before: (s) => s.bash('prettier --check .', 1), inChild: (s) => s.bash('prettier --write .').bash('npm test') },
      [],
    ],
    ['the parent passed it earlier', { before: passTests, inChild: breakTests }, failureFindings],
    [
      'the parent passes another',
      { inChild: breakTests, after: (s) => s.bash('npm run lint') },
      failureFindings.slice(0, 1),
    ],
    ["the subagent fixes the parent's failure", { before: breakTests, inChild: passTests }, []],
    [
      'the subagent passes it in another worktree',
      { before: breakTests, inChild: passTests, header: otherWorktreeHeader },
      ['top verification-failed', 'top unverified-edits'],
    ],
    ['the parent edits after the pass', { inChild: passTests, after: editFile }, ['top unverified-edits']],
    [
      'a subagent edits and no check runs',
      { inChild: editFile },
      ['helper unverified-edits', 'top no-verification-detected'],
    ],
  ])('is evaluated as a whole when %s', async (_, steps, expected) => {
    expect(getActiveFindings(await auditSession(storeSessions(...createSessionTree(steps))))).toEqual(expected)
  })

  it("warns of a subagent's turn error only until the root session has done more work and completed", async () => {
    const parent = addSubagentCall(createSessionBuilder().startTurn().startStep().reply(), 'task')
    const authError = { kind: 'error', error: { code: 'AUTH', message: 'bad key' } }
    const child = createChildSession(parent, 'helper').turn(
      (s) => s.step((s) => s.failedRequest('AUTH')),
      authError,
      'task',
    )
    expect(getActiveFindings(await auditSession(storeSessions(parent, child)))).toEqual([
      'helper turn-ending',
      'top open-turn',
    ])
    parent.wait(1000).result().endStep().endTurn()
    expect(getActiveFindings(await auditSession(storeSessions(parent, child)))).toEqual(['helper turn-ending'])
    parent.turn((s) => s.step((s) => s.reply().bash('ls')))
    const report = await auditSession(storeSessions(parent, child))
    expect([report.signals, report.subagentSessions]).toMatchObject([[], [{ ending: 'error', errorType: 'auth' }]])
  })

  it("sums the cost of all descendants, by model and by skill, and keeps the session's own tokens", async () => {
    const descendants = []
    const inChild = (s) => {
      descendants.push(
        createChildSession(addSubagentCall(s, 'more'), 'deep').turn(
          (s) => s.step((s) => s.reply(undefined, '', { model: 'local' })),
          undefined,
          'more',
        ),
      )
      s.result()
    }
    const before = (s) => s.endStep().startStep().injectSkill('triage').reply()
    const fork = createSessionBuilder(4, { id: 'fork', parentSession: 'session-1' }).turn((s) =>
      s.step((s) => s.reply()),
    )
    const report = await auditSession(storeSessions(...createSessionTree({ before, inChild }), ...descendants, fork))
    expect(report).toMatchObject({
      tokens: { totalTokens: 220 },
      total: {
        requests: 4,
        inputTokens: 400,
        cost: { USD: 0.36 },
        unpricedTokens: 110,
        prices: expect.stringContaining('your configured'),
      },
      models: [
        { model: 'deepseek-chat', requests: 3, cost: { USD: 0.36 } },
        { model: 'local', requests: 1, cost: {}, unpricedTokens: 110 },
      ],
      skills: [{ name: 'triage', tokens: 330, cost: { USD: 0.24 } }],
      subagentSessions: [
        {
          id: 'helper',
          parentId: 'session-1',
          title: 'x',
          turn: 1,
          ending: 'completed',
          toolCalls: 1,
          cost: { USD: 0.12 },
        },
        { id: 'deep', parentId: 'helper', unpricedTokens: 110 },
      ],
    })
    await expect(`${renderAuditReport(report, 'text', 80)}\n`).toMatchFileSnapshot('golden/session-tree.txt')
  })

  it('rooted at a subagent excludes its parent', async () => {
    const report = await auditSession(storeSessions(...createSessionTree({ before: breakTests })), 'helper')
    expect([report.session.id, report.signals, report.total.requests]).toEqual(['helper', [], 1])
  })

  it('lists the subagent logs that are corrupt or missing', async () => {
    const [parent, child] = createSessionTree({ after: (s) => s.log('subagent/catalog', { childId: 'gone' }) })
    const home = storeSessions(parent)
    const path = writeBuilderLog(home, child)
    writeTestFile(path, `${readFileSync(path)}not json\n`)
    const { dataQuality } = (await auditSession(home)).execution
    expect(dataQuality).toMatchObject({
      badLines: 0,
      missingSubagents: ['gone'],
      unreadLogs: [expect.stringContaining(`${path} is damaged`)],
    })
  })
})

/** Streamed and deflated by the library that dsh uses. */
function createZip(files) {
  const chunks = []
  const zip = new Zip((_, chunk) => chunks.push(chunk))
  for (const [name, text] of Object.entries(files)) {
    const member = new ZipDeflate(name)
    zip.add(member)
    member.push(Buffer.from(text), true)
  }
  zip.end()
  return Buffer.concat(chunks)
}

describe('an exported file', () => {
  const sessions = createSessionTree({ inChild: breakTests })
  const [rootLog, child] = sessions.map(({ header, events }) => encodeJsonl([header, ...events]))
  const createExportFiles = (directory = '', name = 'session.v4.jsonl') => ({
    [`${directory}${name}`]: rootLog,
    [`${directory}subagents/helper/${name}`]: child,
    [`${directory}files/ab/abcd/session.jsonl`]: 'an attachment',
  })
  const writeExportDirectory = () => {
    const directory = createTempDirectory()
    for (const [name, text] of Object.entries(createExportFiles())) writeTestFile(join(directory, name), text)
    return directory
  }

  it.each([
    ['the zip from /export', () => [createTempDirectory(), createTempFile(createZip(createExportFiles()))]],
    [
      "an older dsh's zip",
      () => [createTempDirectory(), createTempFile(createZip(createExportFiles('', 'session.jsonl')))],
    ],
    [
      'that directory zipped again',
      () => [createTempDirectory(), createTempFile(createZip(createExportFiles('dsh-session/')))],
    ],
    ['the zip unpacked', () => [createTempDirectory(), writeExportDirectory()]],
    ['a gzipped log', () => [storeSessions(...sessions), createTempFile(gzipSync(rootLog))]],
    [
      'a gzipped log with CRLF and a byte order mark',
      () => [storeSessions(...sessions), createTempFile(gzipSync(`\uFEFF${rootLog.replaceAll('\n', '\r\n')}`))],
    ],
    [
      "a log in a copy of another home's sessions",
      () => [createTempDirectory(), join(storeSessions(...sessions), 'sessions/--work-app--/session-1')],
    ],
  ])('produces the same report as the store: %s', async (_, createArguments) => {
    const report = await auditSession(...createArguments())
    expect(report.subagentSessions).toHaveLength(1)
    expect(report).toEqual(await auditSession(storeSessions(...sessions)))
  })

  const flipBit = (bytes, index) => bytes.fill(bytes[index] ^ 1, index, index + 1)
  it.each([
    ['a truncated zip', createZip(createExportFiles()).subarray(0, 300), /cannot be unpacked/],
    ['a zip with a changed byte', flipBit(createZip(createExportFiles()), 200), /cannot be unpacked/],
    ['a zip of something else', createZip({ 'notes.txt': 'hello' }), /not one session's export/],
    [
      'a zip of two sessions',
      createZip({ ...createExportFiles('a/'), ...createExportFiles('b/') }),
      /holds 2 top-level logs/,
    ],
    ['a truncated gzip', gzipSync(rootLog).subarray(0, 200), /cannot be unpacked: unexpected end/],
    ['a gzip of something else', gzipSync('hello'), /not a session log/],
  ])('is rejected with the cause: %s', async (_, content, message) => {
    await expect(auditSession(createTempDirectory(), createTempFile(content))).rejects.toThrow(message)
  })

  it('lists an unreadable subagent log in a zip, and reports the rest', async () => {
    const report = await auditSession(
      createTempDirectory(),
      createTempFile(createZip({ ...createExportFiles(), 'subagents/other/session.jsonl': '' })),
    )
    expect(report.subagentSessions).toHaveLength(1)
    expect(report.execution.dataQuality.unreadLogs).toEqual([expect.stringMatching(/subagents.other.* is empty/)])
  })

  it('is rejected when its uncompressed size exceeds the limit', () => {
    const limits = { ...DEFAULT_READ_LIMITS, unpackedBytes: 1024 * 1024 }
    const oversizedLog = rootLog.padEnd(limits.unpackedBytes + 1, '\n')
    expect(() => readGzipFile(createTempFile(gzipSync(oversizedLog)), limits)).toThrow(/more than 1 MiB/)
    expect(() => readExport(createTempFile(createZip({ 'session.jsonl': oversizedLog })), limits)).toThrow(
      /more than 1 MiB/,
    )
  })
})

it.each(['text', 'markdown', 'html', 'json'])('redacts credentials in commands and errors in %s', async (format) => {
  const [token, password] = [`sk-${'a1'.repeat(16)}`, 'hunter2hunter2']
  const session = createSessionBuilder().turn((s) =>
    s.step((s) =>
      s
        .reply()
        .tool(
          'bash',
          { command: `npm test -- --key ${token}` },
          `cannot connect to postgres://app:${password}@db/app\n[exit code: 1]`,
        ),
    ),
  )
  const output = renderAuditReport(await auditSession(storeSessions(session)), format)
  expect(output).toContain('REDACTED')
  expect(output).not.toMatch(new RegExp(`${token.slice(0, 12)}|${password}`))
})
