import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { createAuditSubscriber } from '../../src/audit/auditor.ts'
import { readConfig } from '../../src/config/index.ts'
import { createLogSource } from '../../src/dsh/store/sessions.ts'
import { replaySessionTree } from '../../src/replay/replay.ts'
import { listSessionTrees } from '../../src/replay/session-trees.ts'
import { sumPromptTokens } from '../../src/reports/usage-totals.ts'
import { runCli } from '../integration/cli/run-cli.ts'
import { createTempDirectory, writeTestFile } from '../unit/store/files.ts'
import { expectCompleteTraces, filterByNamePrefix, findParentSpan, sumAttribute } from '../unit/traces/helpers.ts'
import { replayStoredSessions } from '../unit/traces/session-tree.ts'

const LOG_DIRECTORY = join(import.meta.dirname, '../../../shared/dsh-0.4-logs')
const LOG_NAME = 'session.v4.jsonl'
const names = readdirSync(LOG_DIRECTORY).filter((name) => name !== 'README.md')

/** What the model served but dsh did not log, in addition to titles and automatic reviews. */
const UNLOGGED_USAGE = {
  'compaction-failed': { requests: 1, promptTokens: 1000, outputTokens: 50 },
  retries: { promptTokens: 1000 },
}

/** The rules that raise a warning. The other logs raise none. */
const WARNING_RULES = {
  'job-foreground-control': ['verification-failed'],
  'job-notice-output': ['verification-failed'],
  'run-code': ['verification-failed'],
  'subagent-dies': ['turn-ending'],
  'subagent-reused': ['cache-miss'],
}

function getLoggedUsage(name) {
  const { turn, compaction } = JSON.parse(
    readFileSync(join(LOG_DIRECTORY, name, 'expected.json'), 'utf8'),
  ).servedByPurpose
  const getCount = (key) => (turn?.[key] ?? 0) + (compaction?.[key] ?? 0) - (UNLOGGED_USAGE[name]?.[key] ?? 0)
  return Object.fromEntries(['requests', 'promptTokens', 'outputTokens'].map((key) => [key, getCount(key)]))
}

async function runAudit(name) {
  const path = join(LOG_DIRECTORY, name, LOG_NAME)
  const { stdout, stderr } = await runCli(createTempDirectory(), 'audit', path, '--format=json')
  expect(stderr).toBe('')
  return JSON.parse(stdout)
}

function storeLogs(name) {
  const home = createTempDirectory()
  const paths = readdirSync(join(LOG_DIRECTORY, name), { recursive: true })
  for (const [index, path] of paths.entries()) {
    if (path.endsWith(LOG_NAME) && !path.startsWith('source'))
      writeTestFile(join(home, 'sessions/app', `${index}`, LOG_NAME), readFileSync(join(LOG_DIRECTORY, name, path)))
  }
  return home
}

const listErrorTypes = (spans) =>
  filterByNamePrefix(spans, 'execute_tool').map(({ attributes }) => attributes['error.type'])

const listSubagentTurns = (spans) => spans.filter(({ attributes }) => attributes['dsh.agent.kind'] === 'subagent')

const listRules = (signals, severity) =>
  signals.filter((signal) => signal.severity === severity).map(({ rule }) => rule)

/** Assertions that apply to one log, by its name. */
const ASSERTIONS = {
  approvals({ spans }) {
    const approvals = filterByNamePrefix(spans, 'await_approval')
    expect(approvals.map(({ attributes }) => attributes['dsh.approval.outcome'])).toEqual(['allowed', 'rejected'])
  },
  'async-child-edits': ({ report }) => expect(listRules(report.signals, 'info')).not.toContain('repeated-file-read'),
  'auto-review': ({ spans }) => expect(listErrorTypes(spans)).not.toContain('_OTHER'),
  'chat-import'({ report }) {
    expect(report).toMatchObject({ session: { title: 'Imported chat' }, execution: { turns: 0 }, signals: [] })
    expect(Object.values(report.output).filter(Boolean)).toEqual([])
  },
  goal: ({ report }) => expect(report.signals).toMatchObject([{ id: 'turn-ending:goal-blocked', severity: 'info' }]),
  'job-notice-output': ({ report }) => expect(report.verification).toMatchObject([{ type: 'test', lastOk: false }]),
  'patch-errors-search'({ report, spans }) {
    expect(listErrorTypes(spans)[1]).toBe('edit_rejected')
    expect(listErrorTypes(spans)).not.toContain('_OTHER')
    // These searches are billed in tokens, so they are counted but have no fee.
    const searchSpans = spans.filter(({ attributes }) => 'dsh.search.requests' in attributes)
    expect(sumAttribute(searchSpans, 'dsh.search.requests')).toBe(2)
    expect(sumAttribute(searchSpans, 'dsh.cost.amount')).toBe(0)
    expect(report.output).toMatchObject({ linesAdded: 8, linesRemoved: 5, commits: 1 })
  },
  'run-code'({ spans }) {
    const call = findParentSpan(spans, listSubagentTurns(spans)[0])
    expect([call.name, findParentSpan(spans, call).name]).toEqual(['execute_tool subagent', 'execute_tool run_code'])
  },
  schedule: ({ spans }) => expect(listErrorTypes(spans)).toEqual(['invalid_arguments', undefined, undefined]),
  'subagent-dies': ({ report }) => expect(JSON.stringify(report.signals)).toContain('agent-1'),
  async 'subagent-reused'({ report, spans }) {
    expect(report.skills).toMatchObject([{ name: 'triage', tokens: 4200 }])
    const secondTurn = findParentSpan(spans, findParentSpan(spans, listSubagentTurns(spans)[1]))
    expect(secondTurn.attributes).toMatchObject({ 'dsh.agent.kind': 'main', 'dsh.turn': 2 })
    const config = readConfig({ audit: { costlyTurnTokens: 1_900_000 } }, {}, expect.fail)
    const findings = []
    const collectFindings = () => ({ onActivity: ({ finding }) => finding && findings.push(finding) })
    const [tree] = listSessionTrees(createLogSource(storeLogs('subagent-reused')))
    await replaySessionTree(tree, [createAuditSubscriber(config.audit), collectFindings], config)
    const warnings = findings.filter(({ rule, severity }) => rule === 'costly-turn' && severity === 'warning')
    expect(warnings).toMatchObject([{ subject: 'turn-2' }])
  },
  'subagents-async'({ spans }) {
    const calls = listSubagentTurns(spans).map((turn) => findParentSpan(spans, turn))
    const message = calls.find(({ name }) => name === 'execute_tool send_message')
    expect(findParentSpan(spans, message).attributes['dsh.turn']).toBe(2)
  },
  team({ report, spans }) {
    expect(report.subagentSessions.map(({ name }) => name)).toEqual(['one', 'two'])
    const message = findParentSpan(spans, listSubagentTurns(spans).at(-1))
    expect(message.name).toBe('execute_tool send_message')
    expect(message.attributes['gen_ai.conversation.id']).toBe(report.subagentSessions[0].id)
  },
}

it('has a log for every assertion', () => {
  expect(names).toEqual(expect.arrayContaining(Object.keys({ ...ASSERTIONS, ...WARNING_RULES, ...UNLOGGED_USAGE })))
})

describe.each(names)('%s', (name) => {
  it('has the logged usage and the expected findings, in the report and in the spans', async () => {
    const [report, spans] = await Promise.all([runAudit(name), replayStoredSessions(storeLogs(name))])
    const expected = getLoggedUsage(name)
    const { requests, outputTokens } = report.total
    expect({ requests, promptTokens: sumPromptTokens(report.total), outputTokens }).toEqual(expected)
    expect(report.execution.dataQuality).toMatchObject({ skippedEvents: 0, unknownEventTypes: [] })
    expectCompleteTraces(spans)
    expect({
      requests: filterByNamePrefix(spans, 'chat').length,
      promptTokens: sumAttribute(spans, 'gen_ai.usage.input_tokens'),
      outputTokens: sumAttribute(spans, 'gen_ai.usage.output_tokens'),
    }).toEqual(expected)
    await ASSERTIONS[name]?.({ report, spans })
    expect(listRules(report.signals, 'warning')).toEqual(WARNING_RULES[name] ?? [])
  })
})
