// Tests every panel against a real Prometheus that scraped the demo traffic from a real dsh.
import { globSync } from 'node:fs'
import { hostname } from 'node:os'
import { join } from 'node:path'
import { beforeAll, describe, expect, test } from 'vitest'
import {
  PRICED_MODEL,
  PROJECT,
  runAllTasks,
  startDemoDsh,
  TEAM,
  TOTALS,
  UNPRICED_MODEL,
  UNUSED_SKILLS,
} from '../../scripts/demo/traffic.ts'
import { ROOT } from '../../scripts/toolchain/cache.js'
import { isBundledSkill } from '../../src/dsh/bundled-skills.ts'
import { createDsh } from '../support/dsh.ts'
import { filters, type Grafana, openGrafana, panels } from '../support/grafana.ts'
import { createEscalatedBashCall } from '../support/model.ts'
import { type Prometheus, startPrometheus } from '../support/prometheus.ts'
import { waitFor } from '../support/wait.ts'

const HOUR_SECONDS = 3600

/** The range ends at the next successful scrape, because a later one may time out and mark every series stale. */
async function openLastHour(prometheus, variables?) {
  const to = await prometheus.waitForScrape()
  return openGrafana(prometheus, { from: to - HOUR_SECONDS, to, variables })
}

const sumValues = (values: number[]) => values.reduce((total, value) => total + value, 0)

/** Returns the demo's expected total for `metric`, summed over the groups whose key matches `keyPattern`. */
const getExpectedTotal = (metric: string, keyPattern = /./) =>
  sumValues(
    Object.entries(TOTALS.find((total) => total.metric === metric).values).flatMap(([group, value]) =>
      keyPattern.test(group) ? value : [],
    ),
  )

describe("the demo's traffic", () => {
  const EMPTY_QUERY_REASONS = {
    'skills: Running skill calls A': 'every turn has ended',
    'skills: Agents B': 'only a running agent has an inactivity duration',
    'skills: Invocations by skill D': 'nothing was aborted',
    'skills: Offered but unused B': 'those skills were never used',
    'audit: Verification by kind D': 'every exit status was unambiguous',
    'audit: Mean wait for approval A': 'nothing asked for approval',
    'audit: MCP servers A': 'there is no MCP server',
    'audit: MCP servers B': 'there is no MCP server',
    'audit: MCP servers C': 'there is no MCP server',
    'cost: Budgets A': 'no budget is set',
    'cost: Budgets B': 'no budget is set',
    'cost: Budgets C': 'no budget is set',
    'cost: Spent at peak hours A': 'the price is flat',
    'cost: Cache misses A': 'there was no cache miss',
    'cost: Cache misses B': 'there was no cache miss',
    'overview: Models I': 'there was no search',
    'skills: Tokens and cost by skill E': 'there was no search',
    'cost: By team D': 'there was no search',
    'cost: By user D': 'there was no search',
    'cost: By project D': 'there was no search',
    'cost: By host D': 'there was no search',
    'cost: By model D': 'there was no search',
    'cost: By skill D': 'there was no search',
    'cost: By purpose D': 'there was no search',
    'host: Outbox A': 'nothing is pushed',
    'host: Outbox B': 'nothing is pushed',
    'host: Failed plugins A': 'no plugin failed',
    'host: Failing samplers A': 'no sampler failed',
  }
  let prometheus: Prometheus
  let grafana: Grafana

  beforeAll(async () => {
    const { web } = await startDemoDsh()
    prometheus = await startPrometheus({
      targets: [web.metricsUrl],
      ruleFiles: globSync(join(ROOT, 'alerts/*.rules.yml')),
    })
    await runAllTasks(web)
    await prometheus.program.waitFor('a critical alert', () =>
      prometheus.value('count(ALERTS{alertstate="firing",severity="critical"})'),
    )
    await prometheus.program.waitFor('a CPU sample', () => prometheus.value('dsh_status_cpu_percent + 1'))
    grafana = await openLastHour(prometheus)
  })

  test('every query returns finite non-negative values, or is empty for a documented reason', async () => {
    const emptyQueries = []
    for (const { name } of panels) {
      for (const { target, series } of (await grafana.queryPanel(name)).results) {
        const values = series.flatMap(({ value, values }) => values?.map(([, value]) => value) ?? value)
        expect(
          values.filter((value) => !Number.isFinite(value) || value < 0),
          name,
        ).toEqual([])
        if (values.length === 0) emptyQueries.push(`${name} ${target.refId}`)
      }
    }
    expect(emptyQueries.sort()).toEqual(Object.keys(EMPTY_QUERY_REASONS).sort())
  })

  test('every table panel merges into one table whose column titles match its overrides', async () => {
    for (const { name, fieldConfig } of panels.filter(({ type }) => type === 'table')) {
      const titles = fieldConfig.overrides.map(({ matcher }) => matcher.options)
      for (const row of await grafana.getTableRows(name)) {
        expect(Object.keys(row), name).toEqual(titles.filter((title) => title in row))
      }
    }
  })

  test('the filters list the scraped label values', async () => {
    const options = await Promise.all(filters.map(({ name }) => grafana.options(name)))
    expect(options).toEqual([['dsh'], [TEAM], [], [hostname()], [PROJECT]])
  })

  const toolCallsMetric = 'dsh_tool_calls_total'
  const [turns, requests] = ['invoke_agent', 'client_inference'].map((name) => `gen_ai_${name}_duration_seconds_count`)
  const getExpectedTokens = (type: string) => getExpectedTotal(`gen_ai_client_inference_usage_${type}_tokens_total`)

  test.each(
    Object.entries({
      'overview: Instances reporting': 1,
      'overview: Servers down': 0,
      'overview: Agents running': 0,
      'overview: Turns': getExpectedTotal(turns),
      'overview: Failed turns': getExpectedTotal(turns, / /),
      'overview: Requests': getExpectedTotal(requests),
      'overview: Failed model requests': getExpectedTotal(requests, / /),
      'overview: Subagents': getExpectedTotal('dsh_subagents_total'),
      'overview: Compactions': 0,
      'overview: Input tokens': getExpectedTokens('input'),
      'overview: Output tokens': getExpectedTokens('output'),
      'overview: Cache hit rate': getExpectedTokens('cache_read_input') / getExpectedTokens('input'),
      'overview: Cost': getExpectedTotal('dsh_model_cost_total'),
      'overview: Unpriced tokens': getExpectedTotal('dsh_model_unpriced_tokens_total'),
      'skills: Invocations': getExpectedTotal('dsh_skill_invocations_total'),
      'skills: Failed invocations': getExpectedTotal('dsh_skill_invocations_total', /failed/),
      'skills: Skill tokens': getExpectedTotal('dsh_skill_tokens_total'),
      'skills: Skill cost': getExpectedTotal('dsh_skill_cost_total'),
      'audit: Warnings': getExpectedTotal('dsh_audit_findings_total', /consecutive|duplicate|turn-ending/),
      'audit: Verification runs': getExpectedTotal('dsh_verification_runs_total'),
      'audit: Failed verification runs': getExpectedTotal('dsh_verification_runs_total', /failed/),
      'audit: Tool calls': getExpectedTotal(toolCallsMetric),
      'audit: Failed tool calls': getExpectedTotal(toolCallsMetric, / (?!nested_call_failed)/),
      'host: Skipped events': 0,
      'host: Hosts with config errors': 0,
    }),
  )('%s is %d', async (name, value) => {
    expect(await grafana.getStatValue(name)).toBeCloseTo(value, 9)
  })

  test('the bars of a chart sum to the totals', async () => {
    const getChartTotals = async (name) =>
      Object.fromEntries(
        Object.entries(await grafana.getChartValues(name)).map(([legend, values]) => [legend, sumValues(values)]),
      )
    expect(await getChartTotals('overview: Tokens')).toEqual({
      input: getExpectedTokens('input'),
      output: getExpectedTokens('output'),
    })
    expect(await getChartTotals('overview: Turns by ending')).toEqual({ completed: 5, auth: 1 })
    expect(await getChartTotals('skills: Failures over time')).toEqual({ 'release-notes': 2, _unknown: 1 })
    expect(await getChartTotals('audit: Verification over time')).toEqual({ passed: 2, failed: 1 })
  })

  test('the Models table shows unpriced tokens for a model without a price, and cost for a priced model', async () => {
    const rows = await grafana.getTableRows('overview: Models')
    const [priced, unpriced] = [PRICED_MODEL, UNPRICED_MODEL].map((model) => rows.find(({ Model }) => Model === model))
    expect(rows).toHaveLength(2)
    expect(priced).toMatchObject({
      Requests: 19,
      Failed: 2,
      Retries: 1,
      Currency: 'USD',
      Cost: expect.closeTo(0.0289, 9),
    })
    expect(unpriced).toMatchObject({ Requests: 3, 'Unpriced tokens': 25_500 })
    expect(unpriced).not.toHaveProperty('Cost')
  })

  test('the tables have a row for each skill, host and idle agent', async () => {
    const invocations = await grafana.getTableRows('skills: Invocations by skill')
    expect(invocations.map((row) => [row.Skill, row.Invocations, row['By users'], row.Failed]).sort()).toEqual([
      ['_unknown', 1, undefined, 1],
      ['code-review', 2, 1, undefined],
      ['release-notes', 2, 1, 2],
      ['write-tests', 1, undefined, undefined],
    ])
    const unusedSkills = (await grafana.getTableRows('skills: Offered but unused')).map(({ Skill }) => Skill)
    expect(unusedSkills.filter((name) => !isBundledSkill(name)).sort()).toEqual(UNUSED_SKILLS)
    expect(await grafana.getTableRows('overview: Hosts')).toMatchObject([
      { Host: hostname(), Role: 'workstation', 'Reporting now': 1, Instances: 1, Turns: 6, 'Failed turns': 1 },
    ])
    const idleAgents = (await grafana.getTableRows('skills: Agents')).filter(({ Kind }) => Kind === 'main')
    expect(idleAgents).toMatchObject(Array(5).fill({ Status: 'idle', 'Waiting on': 'prompt', Project: PROJECT }))
    expect(await grafana.getTableRows('overview: Firing alerts')).toContainEqual(
      expect.objectContaining({ Severity: 'critical' }),
    )
  })

  test('a nonzero failure count is orange, and zero is green', async () => {
    expect(await grafana.getStatDisplay('overview: Failed turns')).toEqual({ text: '1', color: 'orange' })
    expect(await grafana.getStatDisplay('host: Skipped events')).toEqual({ text: '0', color: 'green' })
  })

  test('for a host that never reported, every panel is empty and every number is unknown', async () => {
    const unknownHostView = await openLastHour(prometheus, { host: ['nobody'] })
    for (const { name, type } of panels) {
      expect(
        (await unknownHostView.queryPanel(name)).results.flatMap(({ series }) => series),
        name,
      ).toEqual([])
      if (type === 'stat')
        expect(await unknownHostView.getStatDisplay(name), name).toEqual({ text: 'unknown', color: 'text' })
    }
  })
})

test('the live panels show a hanging skill call and an agent that waits for approval', async () => {
  const modelReply = Promise.withResolvers()
  const dsh = await createDsh({
    skills: ['review'],
    approvals: true,
    config: { staleMs: 1000 },
    scripts: {
      hang: [{ until: modelReply.promise, text: 'Done.' }],
      escape: [{ calls: [createEscalatedBashCall('true')] }],
    },
  })
  const web = await dsh.web()
  const prometheus = await startPrometheus({ targets: [web.metricsUrl] })
  const [hangingSession, approvalSession] = [await web.createSession(), await web.createSession()]
  await hangingSession.prompt('/review hang')
  await approvalSession.prompt('escape')
  const respondToApproval = await approvalSession.waitForApprovalRequest()
  await waitFor('the request that hangs', () => dsh.model.getTotals({ sessionId: hangingSession.id }).requests)

  const viewDuringTurn = await waitFor('a skill call with no result', async () => {
    const view = await openLastHour(prometheus)
    return (await view.getStatValue('skills: Skill calls with no result')) === 1 && view
  })
  expect(await viewDuringTurn.getStatValue('overview: Agents running')).toBe(2)
  expect(await viewDuringTurn.getStatValue('overview: Waiting for a person')).toBe(1)
  expect(await viewDuringTurn.getTableRows('skills: Running skill calls')).toMatchObject([
    { Session: hangingSession.id, Skill: 'review', Trigger: 'user', Status: 'no_result', Elapsed: expect.any(Number) },
  ])
  const waitStates = (await viewDuringTurn.getTableRows('skills: Agents')).map((row) => [
    row['Waiting on'],
    row.Session,
    'Silent for' in row,
  ])
  expect(waitStates.sort()).toEqual([
    ['approval', approvalSession.id, true],
    ['model', hangingSession.id, true],
  ])

  await respondToApproval('rejected')
  modelReply.resolve()
  await Promise.all([approvalSession.waitIdle(), hangingSession.waitIdle()])
  const viewAfterTurn = await openLastHour(prometheus)
  expect(await viewAfterTurn.getTableRows('skills: Running skill calls')).toEqual([])
  expect(await viewAfterTurn.getStatValue('overview: Waiting for a person')).toBe(0)
  expect(await viewAfterTurn.getStatValue('overview: Failed turns')).toBe(0)
  expect(await viewAfterTurn.getStatValues('audit: Approvals')).toEqual({ rejected: 1 })
  expect(await viewAfterTurn.getStatValue('audit: Mean wait for approval')).toBeGreaterThan(0)
  expect(await viewAfterTurn.getTableRows('skills: Invocations by skill')).toMatchObject([
    { Skill: 'review', 'By users': 1 },
  ])
})
