// Tests the panels on series pushed by the real plugin, which have no `up` and no staleness markers.
import { beforeAll, expect, test } from 'vitest'
import { startCollector } from '../support/collector.ts'
import { createDsh } from '../support/dsh.ts'
import { IS_CODE_MODE_DEFAULT } from '../support/dsh-version.ts'
import { openGrafana, panels } from '../support/grafana.ts'
import { type MetricsSnapshot, startPrometheusWithHistory } from '../support/history.ts'
import { createSkillCall } from '../support/model.ts'
import type { Prometheus } from '../support/prometheus.ts'
import { toPrometheusSamples } from '../support/translation.ts'

const HOUR_SECONDS = 3600
const DAY_SECONDS = 24 * HOUR_SECONDS
const NOW = Date.UTC(2026, 5, 10, 12) / 1000

const sumValues = (values: number[]) => values.reduce((total, value) => total + value, 0)

let prometheus: Prometheus
const openDashboards = (variables, { to = NOW, span = HOUR_SECONDS } = {}) =>
  openGrafana(prometheus, { from: to - span, to, variables })

beforeAll(async () => {
  const collector = await startCollector()
  const getPushedSamples = () => toPrometheusSamples(collector.metrics()).samples
  const modelReply = Promise.withResolvers()
  const usage = { input: 400, output: 100 }
  const dsh = await createDsh({
    skills: ['review', 'deploy', 'forgotten'],
    scripts: {
      review: [
        { calls: [createSkillCall('review')], usage },
        { text: 'Fine.', usage },
      ],
      deploy: [
        { calls: [createSkillCall('deploy')], usage },
        { text: 'Out.', usage },
      ],
      'take your time': [{ until: modelReply.promise, text: 'Done.' }],
    },
    env: collector.env(),
  })

  const snapshots: MetricsSnapshot[] = []
  const addJobSnapshot = (samples, id, at, labels) => snapshots.push({ samples, id, started: at - 20, at, labels })
  for (let run = 1; run <= 5; run++) {
    await dsh.headless('review', {
      DSH_EXPORTER_HOST: 'ci (nightly)',
      DSH_EXPORTER_LABELS: 'team=a',
      DSH_EXPORTER_PROJECTS: `app=${dsh.workspace}`,
    })
    addJobSnapshot(getPushedSamples(), `run-${run}`, NOW - 610 + run * 120)
  }
  for (const days of [1, 2, 3]) addJobSnapshot(getPushedSamples(), `earlier-${days}`, NOW - days * DAY_SECONDS)
  await dsh.headless('deploy', { DSH_EXPORTER_HOST: 'release' })
  addJobSnapshot(getPushedSamples(), 'release', NOW - 2 * DAY_SECONDS)

  await dsh.configure({ role: 'server', otlp: { metricIntervalMs: 200 } })
  const web = await dsh.web()
  const session = await web.createSession()
  await session.run('review')
  await session.prompt('/review take your time')
  const hasRunningUserSkill = (samples) =>
    samples.some(({ name, labels }) => name === 'dsh_skill_call_elapsed_seconds' && labels.trigger === 'user')
  await web.program.waitFor('a push that includes the running skill call', () =>
    hasRunningUserSkill(getPushedSamples()),
  )
  const [busySamples, scrapedSamples] = [getPushedSamples(), (await web.scrape()).samples]
  modelReply.resolve()
  await web.program.waitFor('a push without the running skill call', () => !hasRunningUserSkill(getPushedSamples()))
  const idleSamples = getPushedSamples()
  await web.stop()
  const stoppedSamples = getPushedSamples()

  const addServerSnapshots = (host, ...history) => {
    for (const [samples, ageSeconds, labels] of history) {
      snapshots.push({ samples, id: host, started: NOW - 600, at: NOW - ageSeconds, labels: { host, ...labels } })
    }
  }
  const up = { name: 'up', labels: {}, value: 1 }
  const target = { instance: '127.0.0.1:3080' }
  addServerSnapshots(
    'both',
    [busySamples, 40],
    [scrapedSamples, 10, target],
    [[up], 10, { ...target, host: '', service_instance_id: '' }],
  )
  addServerSnapshots('finished', [busySamples, 90], [idleSamples, 30])
  addServerSnapshots('stopped', [busySamples, 90], [stoppedSamples, 30])
  addServerSnapshots('silent', [busySamples, 240])
  const valueOverrides = { dsh_status_disk_percent: 0.99, dsh_host_memory_available_bytes: 0, dsh_plugins_failed: 1 }
  const failure = { name: 'dsh_plugin_failure', labels: { role: 'server', plugin: 'search' }, value: 1 }
  addServerSnapshots('strained', [
    [...idleSamples.map((sample) => ({ ...sample, value: valueOverrides[sample.name] ?? sample.value })), failure],
    30,
  ])

  const livenessSamples = idleSamples.filter(({ name }) => /^dsh_exporter_(running|start_time|heartbeat)/.test(name))
  const createSamples = (...rows) => rows.map(([name, labels, value]) => ({ name, labels, value }))
  addServerSnapshots('unpriced', [
    [...livenessSamples, ...createSamples(['dsh_model_unpriced_tokens_total', {}, 700])],
    30,
  ])
  const [usd, team] = [{ currency: 'USD' }, 'spenders']
  const costSamples = createSamples(
    ['dsh_model_cost_total', { ...usd, price_period: 'peak' }, 6],
    ['dsh_model_cost_total', { ...usd, price_period: 'off_peak' }, 2],
    ['dsh_model_cache_miss_cost_total', { ...usd, cause: 'idle' }, 2],
    ['dsh_model_cache_miss_tokens_total', { cause: 'idle' }, 900],
    ['dsh_mcp_calls_total', { server: 'wiki' }, 3],
    ['dsh_mcp_calls_total', { server: 'wiki', error_type: 'timeout' }, 1],
    ['dsh_mcp_time_seconds_total', { server: 'wiki' }, 9],
    ['dsh_exporter_outbox_size_bytes', { signal: 'traces' }, 512],
    ['dsh_exporter_outbox_age_seconds', { signal: 'traces' }, 60],
    ['dsh:budget', { ...usd, period: 'day' }, 10],
    ['dsh:budget:spent', { ...usd, period: 'day' }, 8],
    ['dsh:budget:spent', { ...usd, period: 'month' }, 80],
  )
  addServerSnapshots('spender', [[...livenessSamples, ...costSamples], 30, { team }])
  prometheus = await startPrometheusWithHistory(snapshots)
})

test('every query runs', async () => {
  const grafana = await openDashboards({})
  const panelsWithData = []
  for (const { name } of panels) {
    if ((await grafana.queryPanel(name)).results.some(({ series }) => series.length > 0)) panelsWithData.push(name)
  }
  expect(panelsWithData).toEqual(expect.arrayContaining(['overview: Hosts', 'skills: Agents', 'host: Memory']))
})

test('five jobs with one push each are fully counted, and none is reported as running or down', async () => {
  const grafana = await openDashboards({ host: ['ci (nightly)'] })
  expect(
    (await grafana.getStatValue('overview: Input tokens')) + (await grafana.getStatValue('overview: Output tokens')),
  ).toBe(5000)
  expect(sumValues(Object.values(await grafana.getChartValues('overview: Tokens')).flat())).toBe(5000)
  expect(await grafana.getStatValue('skills: Invocations')).toBe(5)
  expect(await grafana.getTableRows('overview: Hosts')).toMatchObject([{ Role: 'job', Instances: 5, Turns: 5 }])
  expect(await grafana.getStatDisplay('overview: Failed turns')).toEqual({ text: '0', color: 'green' })
  expect(await grafana.getStatValue('overview: Servers down')).toBe(0)
  expect(await grafana.getStatValue('overview: Instances reporting')).toBeUndefined()
  expect(await grafana.getTableRows('skills: Agents')).toEqual([])
})

test('without a price, the cost is unknown and the tokens are counted as unpriced', async () => {
  const grafana = await openDashboards({ host: ['unpriced'] })
  expect((await grafana.getStatDisplay('cost: Cost')).text).toBe('unknown')
  expect(await grafana.getStatValue('cost: Unpriced tokens')).toBe(700)
})

test('the cost dashboard shows peak hours, cache misses and each budget', async () => {
  const grafana = await openDashboards({ team: ['spenders'] })
  expect(await grafana.getStatValues('cost: Spent at peak hours')).toEqual({ USD: 0.75 })
  expect(await grafana.getStatValues('cost: Lost to cache misses')).toEqual({ USD: 2 })
  expect(await grafana.getTableRows('cost: Cache misses')).toEqual([
    { Cause: 'idle', Currency: 'USD', Tokens: 900, Lost: 2 },
  ])
  expect(await grafana.getTableRows('cost: Budgets')).toEqual([
    { Period: 'day', Team: 'spenders', Currency: 'USD', Budget: 10, Spent: 8, Used: 0.8 },
  ])
})

test('the tables show MCP servers and outbox contents', async () => {
  const grafana = await openDashboards({ team: ['spenders'] })
  expect(await grafana.getTableRows('audit: MCP servers')).toEqual([
    { Server: 'wiki', Calls: 4, Failed: 1, 'Total time': 9 },
  ])
  expect(await grafana.getTableRows('host: Outbox')).toEqual([
    { Host: 'spender', Signal: 'traces', Waiting: 512, Oldest: 60 },
  ])
})

test('an instance that is both scraped and pushed is counted once', async () => {
  const grafana = await openDashboards({ host: ['both'] })
  expect(await grafana.getStatValue('overview: Input tokens')).toBe(800)
  expect(await grafana.getStatValue('overview: Instances reporting')).toBe(1)
  expect(await grafana.getStatValue('overview: Agents running')).toBe(1)
  expect(await grafana.getTableRows('overview: Hosts')).toMatchObject([{ Instances: 1, 'Reporting now': 1, Turns: 1 }])
  expect(await grafana.getTableRows('skills: Running skill calls')).toHaveLength(1)
  expect(await grafana.getTableRows('audit: Slow tools')).toMatchObject(
    [...(IS_CODE_MODE_DEFAULT ? ['run_code'] : []), 'skill'].map((Tool) => ({ Tool, Calls: 1, 'Over 41 s': 0 })),
  )
})

test.each([
  ['finished', 0, 0],
  ['stopped', undefined, 1],
  ['silent', undefined, 1],
])('a stale skill call series is hidden for server %s', async (host, running, down) => {
  expect(await prometheus.value(`count(dsh_skill_call_elapsed_seconds{host="${host}"})`, NOW)).toBe(1)
  const grafana = await openDashboards({ host: [host] })
  expect(await grafana.getTableRows('skills: Running skill calls')).toEqual([])
  expect(await grafana.getStatValue('overview: Agents running')).toBe(running)
  expect(await grafana.getStatValue('overview: Servers down')).toBe(down)
})

test('a host that exceeds its thresholds is red, and its failed plugin is listed', async () => {
  const grafana = await openDashboards({ host: ['strained'] })
  expect(await grafana.getStatDisplay('host: Disk over threshold')).toEqual({ text: '1', color: 'red' })
  expect(await grafana.getStatDisplay('host: Memory over threshold')).toEqual({ text: '1', color: 'red' })
  expect(await grafana.getTableRows('host: Hosts now')).toMatchObject([
    { Memory: 1, 'Fullest disk': 0.99, 'Failed plugins': 1 },
  ])
  expect(await grafana.getTableRows('host: Failed plugins')).toEqual([
    { Host: 'strained', Plugin: 'search', Instances: 1 },
  ])
})

test('the filters restrict the totals, and All includes hosts without a team or project', async () => {
  const getTurnCount = async (variables) =>
    (await openDashboards(variables, { span: 7 * DAY_SECONDS })).getStatValue('overview: Turns')
  expect(await getTurnCount({ host: ['ci (nightly)', 'release'] })).toBe(9)
  expect(await getTurnCount({ team: ['a'] })).toBe(8)
  expect(await getTurnCount({ project: ['app'] })).toBe(8)
  expect(await getTurnCount({ host: ['release'], project: ['app'] })).toBe(0)
  expect(await (await openDashboards({ team: ['a'] })).options('host')).toEqual(['ci (nightly)'])
})

test('a skill is unused only if no host used it, and its row shows the last use and the unused day count', async () => {
  const getUnusedSkills = async (span) =>
    (await openDashboards({ team: ['a'] }, { span })).getTableRows('skills: Offered but unused')
  const unusedSkillRow = { Skill: 'forgotten', 'Days offered and unused': 3 }
  const lastUse = expect.closeTo((NOW - 2 * DAY_SECONDS) * 1000, -5)
  expect(await getUnusedSkills(7 * DAY_SECONDS)).toEqual([unusedSkillRow])
  expect(await getUnusedSkills(HOUR_SECONDS)).toEqual(
    expect.arrayContaining([unusedSkillRow, { Skill: 'deploy', 'Days offered and unused': 2, 'Last use': lastUse }]),
  )
})
