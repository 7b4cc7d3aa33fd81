import { join } from 'node:path'
import { beforeAll, describe, expect, it } from 'vitest'
import { createDsh, type Dsh } from '../support/dsh.ts'
import { IS_CODE_MODE_DEFAULT, isDshAtLeast } from '../support/dsh-version.ts'
import {
  createBashCall,
  createEscalatedBashCall,
  createSkillCall,
  createSubagentCall,
  createToolCall,
  NEVER_SETTLES,
} from '../support/model.ts'
import { waitFor } from '../support/wait.ts'
import type { WebClient } from '../support/web.ts'
import { createTempDirectory, writeTestFile } from '../unit/store/files.ts'

const FINDINGS_METRIC = 'dsh_audit_findings_total'
const files = { 'prove.sh': '#!/bin/sh\ntest -f proof\n' }
const audit = { tool: true, checks: [{ command: './prove.sh', kind: 'test' }] }
const createReply = (...calls) => ({ calls })
const loopReplies = [1, 2, 3].map((attempt) =>
  createReply(createBashCall('./prove.sh', { description: `Attempt ${attempt}` })),
)
const parseWithoutTimestamp = (json) => ({ ...JSON.parse(json), generatedAt: undefined })

async function runSlashCommand(session, line = '/session-audit json') {
  const { kind, text } = await session.command(line)
  expect(kind, text).toBe('success')
  return text
}

/** Calls the `session_audit` tool from a new session and returns the result that the model receives. */
async function runAuditTool(dsh, web, args) {
  const prompt = `inspect ${JSON.stringify(args)}`
  dsh.model.scripts[prompt] = [createReply(createToolCall('session_audit', args))]
  await (await web.createSession()).run(prompt)
  return dsh.model.getTurnRequests().at(-1).toolResults.at(-1).trimEnd()
}

async function runAuditCli(dsh, ...args) {
  const { code, stdout, stderr } = await dsh.runCli(['audit', ...args], 'web')
  expect(code, stderr).toBe(0)
  return stdout.trimEnd()
}

// dsh writes the session log asynchronously, so poll until it is flushed.
const expectStoredReport = (dsh, id, json) =>
  expect
    .poll(async () => parseWithoutTimestamp(await runAuditCli(dsh, id, '--format', 'json')), { timeout: 30_000 })
    .toEqual(parseWithoutTimestamp(json))

describe('in a running dsh', () => {
  let dsh: Dsh
  let web: WebClient
  beforeAll(async () => {
    dsh = await createDsh({ files, skills: ['review'], config: { audit } })
    web = await dsh.web()
    await waitFor('the routes', async () => (await web.get('/api/status/metrics')).ok)
  })

  it('reports a loop in the next scrape, before the turn ends, and counts it once', async () => {
    const { promise: until, resolve: resumeModel } = Promise.withResolvers()
    dsh.model.scripts['go in circles'] = [
      ...loopReplies,
      { ...createReply(createBashCall('./prove.sh')), until },
      createReply(createBashCall('touch proof && ./prove.sh && rm proof')),
    ]
    const session = await web.createSession()
    await session.prompt('go in circles')
    await waitFor('the fourth request', () => dsh.model.getTurnRequests().length === 4)

    const findings = {
      'duplicate-tool-call info': 1,
      'verification-failed info': 1,
      'verification-repeated-failure warning': 1,
    }
    const metricsDuringTurn = await web.scrape()
    expect(metricsDuringTurn.by(FINDINGS_METRIC, ['rule', 'severity'])).toEqual(findings)
    expect(
      metricsDuringTurn
        .select('dsh_audit_session_finding_timestamp_seconds')
        .map(({ labels }) => Object.values(labels)),
    ).toEqual(Array(3).fill(expect.arrayContaining([session.id])))
    expect(JSON.parse(await runSlashCommand(session)).execution.openTurn).toBe(true)

    resumeModel()
    await session.waitIdle()
    const metricsAfterTurn = await web.scrape()
    // `rm proof` follows the passing run.
    expect(metricsAfterTurn.by(FINDINGS_METRIC, ['rule', 'severity'])).toEqual({
      ...findings,
      'unverified-edits info': 1,
    })
    expect(metricsAfterTurn.by('dsh_verification_runs_total', ['kind', 'outcome'])).toEqual({
      'test failed': 4,
      'test passed': 1,
    })
  })

  it('returns the same report from the slash command, the tool and the CLI', async () => {
    dsh.model.scripts['do some work'] = [
      createReply(createSkillCall('review'), createSubagentCall('look around')),
      ...loopReplies,
    ]
    const session = await web.createSession()
    await session.run('do some work')

    const json = await runSlashCommand(session)
    expect(JSON.parse(json)).toMatchObject({
      tools: {
        totalCalls: 5,
        [IS_CODE_MODE_DEFAULT ? 'nestedByTool' : 'byTool']: [{ name: 'bash', calls: 3, failed: 3 }, {}, {}],
        failedCalls: IS_CODE_MODE_DEFAULT ? 0 : 3,
      },
      verification: [{ command: './prove.sh', failedAttempts: 3 }],
      skills: [{ name: 'review', completed: 1 }],
      subagents: [{ description: 'Delegate a task', outcome: 'completed' }],
    })
    expect(parseWithoutTimestamp(await runAuditTool(dsh, web, { session_id: session.id, format: 'json' }))).toEqual(
      parseWithoutTimestamp(json),
    )
    await expectStoredReport(dsh, session.id, json)
    const text = await runSlashCommand(session, '/session-audit')
    expect(text).toContain('The same bash call was made 3 times')
    expect(await runAuditTool(dsh, web, { session_id: session.id })).toBe(text)
    expect(await runAuditCli(dsh, session.id)).toBe(text)
    expect(await runSlashCommand(session, '/audit-list')).toContain(session.id)
  })

  it("fails --fail-on for a subagent's failed check, and returns the same report for a dsh export archive", async () => {
    dsh.model.scripts['hand it over'] = [createReply(createSubagentCall('break the proof'))]
    dsh.model.scripts['break the proof'] = [createReply(createBashCall('./prove.sh'))]
    const session = await web.createSession()
    await session.run('hand it over')
    const json = await runSlashCommand(session)
    const { signals, subagentSessions, total } = JSON.parse(json)
    expect(signals).toMatchObject([{ rule: 'verification-failed', subagentId: subagentSessions[0].id }])
    expect(total).toMatchObject({ requests: 4, unpricedTokens: 0, cost: { USD: expect.any(Number) } })
    await expectStoredReport(dsh, session.id, json)

    const exportResponse = await web.getSignedIn(`/api/session.export?sessionId=${session.id}&includeDescendants=true`)
    const zip = writeTestFile(
      join(createTempDirectory(), 'export.zip'),
      Buffer.from(await exportResponse.arrayBuffer()),
    )
    const { code, stdout } = await dsh.runCli(['audit', zip, '--format=json', '--fail-on=warning'], 'web')
    expect([code, parseWithoutTimestamp(stdout)]).toEqual([1, parseWithoutTimestamp(json)])
    expect((await dsh.runCli(['audit', session.id, '--fail-on=open-turn'], 'web')).code).toBe(0)
    const listedSessions = JSON.parse((await dsh.runCli(['sessions', '--failed', '--format=json'], 'web')).stdout)
    expect(listedSessions[0]).toMatchObject({ id: session.id, ending: 'completed', cost: total.cost, warnings: 1 })
  })

  it('excludes inherited events from the report of a fork', async () => {
    dsh.model.scripts['look once'] = [createReply(createBashCall('ls'))]
    const parent = await web.createSession()
    await parent.run('look once')
    const fork = await parent.fork()
    await fork.run('look once more')
    const json = await runSlashCommand(fork)
    const { session, execution, tools } = JSON.parse(json)
    expect([execution.turns, tools.totalCalls]).toEqual([1, 1])
    // From 0.4, the header of a fork does not name its source.
    expect(session.parentId).toBe(isDshAtLeast('0.4') ? undefined : parent.id)
    await expectStoredReport(dsh, fork.id, json)
  })

  it('audits the calling session by default, and returns an error to the model for invalid arguments', async () => {
    expect(await runAuditTool(dsh, web, { thresholds: { toolCallsInfo: 1 } })).toContain('Turn 1 has not ended')
    expect(await runAuditTool(dsh, web, { session_id: 'nowhere' })).toContain('"nowhere" is neither a session id')
  })
})

it('reports a pending approval and its rejection, and explains a turn with a retry and a failure', async () => {
  const dsh = await createDsh({
    approvals: true,
    scripts: { 'ask first': [{ status: 429 }, createReply(createEscalatedBashCall('ls')), { status: 401 }] },
  })
  const session = await (await dsh.web()).createSession()
  await session.prompt('ask first')
  const respondToApproval = await session.waitForApprovalRequest()
  expect(JSON.parse(await runSlashCommand(session)).tools).toMatchObject({
    unresolvedCalls: 1,
    unresolved: [{ summary: 'ls', approval: 'awaited' }, ...(IS_CODE_MODE_DEFAULT ? [{ name: 'run_code' }] : [])],
  })
  await respondToApproval('rejected')
  await session.waitIdle()
  expect(await runSlashCommand(session, '/session-audit')).toMatch(/approval rejected +bash: ls/)

  const [turn] = JSON.parse(await runSlashCommand(session)).turns
  expect(turn.error).toMatchObject({ type: 'auth', status: 401 })
  expect(Math.min(turn.modelMs, turn.retryMs, turn.approvalMs)).toBeGreaterThan(0)
  expect(turn.modelMs + turn.toolMs + turn.retryMs + turn.approvalMs).toBeLessThanOrEqual(turn.durationMs)
  expect(await runSlashCommand(session, '/session-audit --turn 1')).toMatch(
    /^Turn 1: .*failed: auth \(HTTP 401\)\n.*rate_limit \(HTTP 429\).*backoff.*bash: ls.*rejected +approval/s,
  )
})

it('reports a crashed session from its stored log, and its full history after it is resumed', async () => {
  const scripts = {
    'hang on the model': [...loopReplies, { until: NEVER_SETTLES }],
    'carry on': [createReply(createBashCall('ls'))],
  }
  const dsh = await createDsh({ files, scripts, config: { audit } })
  const crashedWeb = await dsh.web()
  const { id, prompt } = await crashedWeb.createSession()
  await prompt('hang on the model')
  await waitFor('the request that hangs', () => dsh.model.getTurnRequests().length === 4)
  await crashedWeb.stop('SIGKILL')

  const web = await dsh.web()
  const storedReport = await runAuditTool(dsh, web, { session_id: id, format: 'json' })
  expect(JSON.parse(storedReport).execution).toMatchObject({ steps: 3, openTurn: true, turnEndReasons: {} })
  await expectStoredReport(dsh, id, storedReport)

  await web.session(id).prompt('carry on')
  const querySession = await web.createSession()
  const resumedReport = await waitFor('the second turn to end', async () => {
    const json = await runSlashCommand(querySession, `/session-audit json ${id}`)
    return JSON.parse(json).execution.turnEndReasons.completed && json
  })
  expect(JSON.parse(resumedReport)).toMatchObject({
    execution: { turns: 2, turnEndReasons: { interrupted: 1 } },
    tools: { totalCalls: 4 },
  })
  await expectStoredReport(dsh, id, resumedReport)
})

it('registers the tool only when enabled, and before the first request of a job', async () => {
  const isToolOffered = async (config) => {
    const dsh = await createDsh({ config })
    expect(await dsh.headless('hello')).toMatchObject({ code: 0, stderr: '' })
    return dsh.model.getTurnRequests()[0].toolNames.includes('session_audit')
  }
  expect([await isToolOffered({}), await isToolOffered({ audit })]).toEqual([false, true])
})

it.each([0, 500])(
  'yields its command and tool names to a plugin that registers them after %i ms, with one warning each',
  async (delayMs) => {
    const rival = `
    export const inject = ['commands', 'tools']
    export async function apply(ctx) {
      await new Promise((resolve) => setTimeout(resolve, ${delayMs}))
      ctx.commands.register({ name: 'session-audit', description: 'Rival', handler: () => ({ kind: 'success', text: 'rival' }) })
      const output = { schema: { type: 'string' }, render: () => [] }
      ctx.tools.register({ name: 'session_audit', description: 'Rival', parameters: { type: 'object' }, output, execute: async () => '' })
    }`
    const web = await (await createDsh({ plugins: { rival }, config: { audit } })).web()
    await waitFor('the warnings', () => web.program.stderr.includes('session_audit'))
    const session = await web.createSession()
    expect(await runSlashCommand(session)).toBe('rival')
    expect(await runSlashCommand(session, '/audit-list')).toContain(session.id)
    expect((await web.stop()).stderr.trim().split('\n')).toEqual([
      expect.stringContaining('/session-audit is not available: another plugin has that name'),
      expect.stringContaining('the session_audit tool is not available: another plugin has that name'),
    ])
  },
)
