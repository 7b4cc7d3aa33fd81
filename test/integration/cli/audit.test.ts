import { appendFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { writeLog } from '../../../bench/logs.ts'
import { buildCli } from '../../support/package.ts'
import { runProcess } from '../../support/process.ts'
import { createTempDirectory, createTempFile, installProfile, writeSessionLog } from '../../unit/store/files.ts'
import {
  compress,
  createEvent,
  createHeader,
  createShellTurn,
  encodeFrame,
  encodeJsonl,
} from '../../unit/store/records.ts'
import { buildReportFromLog } from '../../unit/store/reports.ts'
import { createCliEnv, runCli } from './run-cli.ts'

async function runAuditCommand(home, ...args) {
  const { code, stdout, stderr } = await runCli(home, 'audit', '--format', 'json', ...args)
  const report = JSON.parse(stdout)
  return { code, stderr, report, rules: report.signals.map(({ rule }) => rule) }
}

it('reports on the latest or the specified session, in each format', async () => {
  const home = createTempDirectory()
  writeSessionLog(home, 'session-1a', { records: createShellTurn(['npm test']), minute: 1 })
  writeSessionLog(home, 'session-2b', { records: createShellTurn(['ls', 'pwd']), minute: 2 })
  expect((await runAuditCommand(home)).report).toMatchObject({
    session: { id: 'session-2b' },
    tools: { totalCalls: 2 },
  })
  expect((await runAuditCommand(home, '1')).report.verification).toMatchObject([{ type: 'test', okAttempts: 1 }])
  expect((await runCli(home, 'audit')).stdout).toMatch(
    /^Session audit: no code changed and no check ran; no warnings\n.*session-2b/,
  )
  expect((await runCli(home, 'audit', '--format=markdown')).stdout).toMatch(/^#+ Session audit/)
})

it('produces the same report for a long log with partial and full parsing', async () => {
  const path = join(createTempDirectory(), 'log')
  writeLog(path, 0, 300)
  const { report, ...result } = await runAuditCommand(createTempDirectory(), path)
  expect(result).toMatchObject({ code: 0, stderr: '' })
  expect(report).toEqual({ ...buildReportFromLog(path), generatedAt: expect.any(String) })
}, 60_000)

it.each([
  ['no finding', ['npm test'], [0, 0, 0, 0]],
  ['an info', ['sed -i s/a/b/ a.ts'], [0, 0, 1, 1]],
  ['a warning', ['npm test', 'ls', 'ls', 'ls'], [0, 1, 1, 0]],
])('sets the exit code by --fail-on, for a session with %s', async (_, commands, expectedCodes) => {
  const home = createTempDirectory()
  writeSessionLog(home, 'session-a', { records: createShellTurn(commands) })
  const failOnArgs = [
    [],
    ['--fail-on=warning'],
    ['--fail-on=info'],
    ['--fail-on=open-turn, unverified-edits', '--fail-on=turn-ending'],
  ]
  const runs = await Promise.all(failOnArgs.map((args) => runAuditCommand(home, ...args)))
  expect(runs.map(({ code }) => code)).toEqual(expectedCodes)
})

it('prints the rules that matched --fail-on to stderr when the format is not text', async () => {
  const home = createTempDirectory()
  writeSessionLog(home, 'session-a', { records: createShellTurn(['sed -i s/a/b/ a.ts', 'ls', 'ls', 'ls']) })
  const { stderr } = await runCli(home, 'audit', '--format=json', '--fail-on=warning')
  expect(stderr).toBe('dsh-exporter: --fail-on matched duplicate-tool-call\n')
})

describe('--fail-on with incomplete logs', () => {
  function storeSessionTree(child = {}) {
    const home = createTempDirectory()
    const records = [...createShellTurn(['ls']), createEvent(99, 'subagent/catalog', { childId: 'helper', ...child })]
    const own = writeSessionLog(home, 'session-a', { records, minute: 1 })
    if (child.mode === 'external') return { home }
    const subagent = writeSessionLog(home, child.logId ?? 'helper', { origin: 'subagent', parentSession: 'session-a' })
    return { home, own, subagent }
  }
  const getExitCodes = (home) =>
    Promise.all([[], ['--fail-on=warning']].map(async (args) => (await runAuditCommand(home, 'a', ...args)).code))

  it.each([
    ['that was read completely', {}],
    ['whose subagent is another program, which has no log', { mode: 'external' }],
  ])('exits with 0 for a session %s', async (_, child) => {
    expect(await getExitCodes(storeSessionTree(child).home)).toEqual([0, 0])
  })

  it.each([
    ["a subagent's log is corrupt", {}, ({ subagent }) => appendFileSync(subagent, compress('oops\n'))],
    ["a subagent's file is not a session log", {}, ({ subagent }) => writeFileSync(subagent, 'oops')],
    ["a subagent's log is missing", { logId: 'other' }, () => {}],
    ["the root session's log is corrupt", {}, ({ own }) => appendFileSync(own, compress('oops\n'))],
  ])('exits with 2 when %s', async (_, child, corruptLogs) => {
    const logs = storeSessionTree(child)
    corruptLogs(logs)
    expect(await getExitCodes(logs.home)).toEqual([0, 2])
  })
})

it('reports the readable part of a corrupt log, and the corruption counts', async () => {
  const records = createShellTurn(['ls', 'pwd', 'date'])
  const corruptFrame = encodeFrame(records.slice(6, 11)).fill(0, 30, 40)
  const parts = [
    encodeFrame([createHeader()]),
    compress(`${encodeJsonl(records.slice(0, 6))}oops\n`),
    corruptFrame,
    encodeFrame(records.slice(11, 16)),
  ]
  const path = createTempFile(Buffer.concat([...parts, encodeFrame(records.slice(16)).subarray(0, 20)]))
  const { code, report } = await runAuditCommand(createTempDirectory(), path)
  expect(code).toBe(0)
  expect(report.tools.successfulCalls).toBe(2)
  expect(report.execution.dataQuality).toMatchObject({ badLines: 1, corruptFrames: 1, tornTail: true })
  expect((await runCli(createTempDirectory(), 'audit', path)).stdout).toMatch(/1 compressed frame could not be read/)
})

it.each([
  ['an empty file', () => [createTempFile('')], /is empty/],
  ['a file that is not a session log', () => [createTempFile('{"name":"x"}')], /is not a session log/],
  ['a newer format', () => [createTempFile(encodeFrame([createHeader({ version: 5 })]))], /format v5/],
  ['an unknown id', () => ['abc'], /no session id .* begins with "abc"/],
  ['an empty dsh home', () => [], /no top-level session/],
  [
    'a rule that does not exist',
    () => ['--fail-on', 'warning,loop'],
    /--fail-on must be one of info, warning, duplicate-tool-call/,
  ],
])('reports the cause and exits with 2 for %s', async (_, createArgs, message) => {
  const home = createTempDirectory()
  const stderr = expect.stringMatching(message)
  expect(await runCli(home, 'audit', ...createArgs(home))).toMatchObject({ code: 2, stdout: '', stderr })
})

describe("the user's settings", () => {
  const createPatchEntry = (config) => `- id: dsh-exporter\n  config: ${config}`
  const STRICT_PATCH = createPatchEntry('{audit: {duplicateToolCallMin: 2, checks: [{command: ./verify-all}]}}')

  function createHome(profiles) {
    const home = createTempDirectory()
    writeSessionLog(home, 'session-a', { records: createShellTurn(['ls', 'ls', './verify-all']) })
    for (const [name, patch] of Object.entries(profiles)) installProfile(home, name, patch)
    return home
  }

  it('come from the only profile with the plugin, ignoring unrelated keys', async () => {
    const patch = STRICT_PATCH.replace('{audit', '{authToken: !!js process.env.TOKEN, cpuWarning: high, audit')
    const { stderr, rules, report } = await runAuditCommand(createHome({ ci: patch }))
    expect({ stderr, rules }).toEqual({ stderr: '', rules: ['duplicate-tool-call'] })
    expect(report.verification).toMatchObject([{ command: './verify-all', okAttempts: 1 }])
  })

  it('come from web, with a warning, when profiles differ, or from --profile', async () => {
    const home = createHome({ headless: STRICT_PATCH, web: '[]' })
    const stderr = expect.stringContaining('the profile "web"')
    expect(await runAuditCommand(home)).toMatchObject({
      stderr,
      rules: expect.not.arrayContaining(['duplicate-tool-call']),
    })
    expect(await runAuditCommand(home, '--profile', 'headless')).toMatchObject({
      stderr: '',
      rules: ['duplicate-tool-call'],
    })
  })

  it('come from the profile that the command is installed in', async () => {
    const home = createHome({ headless: STRICT_PATCH, web: '[]' })
    const link = join(home, 'profiles/headless/dsh-exporter')
    symlinkSync(await buildCli(), link)
    const result = await runProcess(process.execPath, [link, 'audit', '--fail-on=duplicate-tool-call'], {
      env: createCliEnv(home),
    })
    expect(result).toMatchObject({ code: 1, stderr: '' })
  })

  it('fall back to the default, with a warning, for an invalid value or an expression', async () => {
    const home = createHome({
      web: createPatchEntry('{audit: {duplicateToolCallMin: !!js 1 + 1, toolCallsInfo: many}}'),
    })
    const { stderr, rules } = await runAuditCommand(home)
    expect(stderr).toMatch(/audit\.duplicateToolCallMin is a !!js.*\n.*audit\.toolCallsInfo must be/)
    expect(rules).not.toContain('duplicate-tool-call')
  })

  it('cause an error when the specified profile is missing, invalid or lacks the plugin', async () => {
    const home = createHome({ broken: '- [' })
    installProfile(home, 'bare', '[]', [])
    const causes = { absent: /no profile "absent"/, broken: /syntax error/, bare: /does not have the plugin/ }
    for (const [name, cause] of Object.entries(causes)) {
      const stderr = expect.stringMatching(cause)
      expect(await runCli(home, 'audit', '--profile', name)).toMatchObject({ code: 2, stderr })
    }
  })
})
