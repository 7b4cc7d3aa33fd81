// A month of imported history and a live job must have the totals of `usage` in the dashboards and the budgets.
import { globSync, readFileSync, rmSync } from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { getAnnotationPath } from '../../src/annotations/paths.ts'
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../src/util/calendar.ts'
import { createCalendar, writeBudgetRules } from '../integration/monitoring/budget-rules.ts'
import { createTempDirectory } from '../support/cleanup.ts'
import { createDsh } from '../support/dsh.ts'
import { openGrafana } from '../support/grafana.ts'
import { createBashCall, DEFAULT_MODEL } from '../support/model.ts'
import { assertSucceeded } from '../support/process.ts'
import { runPromtool } from '../support/prometheus.ts'
import { startStore } from '../support/stores.ts'
import { createSessionBuilder, ROUTE } from '../unit/session-builder.ts'
import { writeTestFile } from '../unit/store/files.ts'
import { writeBuilderLog } from '../unit/traces/session-tree.ts'

/** Independent of the time of day, because the test moves sessions in time. */
const PRICE = { input: 2, cacheRead: 1, output: 8, currency: 'USD' }
const PRICES = Object.fromEntries([DEFAULT_MODEL, 'model-0', 'model-1', 'model-2'].map((model) => [model, PRICE]))

/** Removes the only session in `home`, and returns a function that stores a copy of it that is `ageMs` older. */
function takeSession(home) {
  const [logPath] = globSync(join(home, 'sessions/*/*/*.jsonl'))
  const { id } = JSON.parse(readFileSync(logPath, 'utf8').split('\n')[0])
  const [log, annotations] = [logPath, getAnnotationPath(home, id)].map((path) => readFileSync(path, 'utf8'))
  // `usage` would still count the session from its annotations.
  for (const path of [dirname(logPath), getAnnotationPath(home, id)]) rmSync(path, { recursive: true })
  return (ageMs, { isAnnotated = true } = {}) => {
    const copyId = `${id}-${ageMs}`
    const shiftTimes = (text) => text.replace(/(?<=":)\d{13}\b/g, (time) => time - ageMs).replaceAll(id, copyId)
    writeTestFile(join(logPath, '../..', copyId, basename(logPath)), shiftTimes(log))
    if (isAnnotated) writeTestFile(getAnnotationPath(home, copyId), shiftTimes(annotations))
  }
}

/** Returns a session with a request every few minutes around each of `times`, and a new model in every third. */
function createLongSession(times) {
  const session = createSessionBuilder(4, { id: 'long', createdAt: times[0] - HOUR_MS })
  for (const time of times) {
    for (const [index, minutes] of [-21, -8, -0.01, 0, 7, 12, 13, 31, 70].entries()) {
      session.time = time + minutes * MINUTE_MS
      const route = { ...ROUTE, model: `model-${Math.floor(index / 3)}` }
      session.turn((s) => s.step((s) => s.reply({ inputTokens: 1000 * 2 ** index, outputTokens: 10 }, 'done', route)))
    }
  }
  return session
}

/** Returns the total of each counter in a history file, and each histogram's count, by name. */
function sumCounters(text) {
  const finalValues = new Map(text.matchAll(/^(\w+_(?:total|count){.*}) (\S+) \d+$/gm).map((match) => match.slice(1)))
  const totals = {}
  for (const [series, value] of finalValues) {
    const [name] = series.split('{')
    totals[name] = (totals[name] ?? 0) + Number(value)
  }
  return Object.fromEntries(Object.entries(totals).map(([name, total]) => [name, expect.closeTo(total, 9)]))
}

async function queryCounterTotals(store) {
  const selector = '{__name__=~"(dsh|gen_ai)_.*_(total|count)", __name__!~"dsh_exporter_.*"}'
  const results = await store.query(`sum by (__name__) (${selector})`)
  return Object.fromEntries(results.map(({ name, value }) => [name, value]))
}

test.each(['Prometheus 3', 'VictoriaMetrics'])(
  'on %s, a month of history and a live job have the totals of usage',
  { timeout: 240_000 },
  async (name) => {
    const { utcOffset, starts } = createCalendar(Date.now() / 1000)
    const dataDir = createTempDirectory('prometheus-data')
    const [store, dsh] = await Promise.all([
      writeBudgetRules(utcOffset).then((path) => startStore(name, { ruleFiles: [path], dataDir })),
      createDsh({
        titles: true,
        plainLogs: true,
        config: { labels: { team: 'red', user: 'ada' }, prices: PRICES },
        scripts: { hello: [{ calls: [createBashCall('true')], delayMs: 300 }] },
      }),
    ])
    assertSucceeded(await dsh.headless('hello'))
    const storeUnexportedCopy = takeSession(dsh.home)
    assertSucceeded(await dsh.headless('hello', store.env))
    // The live job is made old enough that only its annotations keep it out of the file.
    takeSession(dsh.home)(6 * HOUR_MS)
    const path = join(dsh.workspace, 'history.om')
    assertSucceeded(await dsh.runCli(['backfill', '--metrics', path, '--resend']))
    const replayedTotals = sumCounters(readFileSync(path, 'utf8'))
    expect(Object.keys(replayedTotals).length).toBeGreaterThan(8)
    await expect.poll(() => queryCounterTotals(store)).toEqual(replayedTotals)

    for (let day = 0; day <= 30; day++) storeUnexportedCopy(day * DAY_MS + 7 * HOUR_MS, { isAnnotated: day < 10 })
    const [monthStart, dayStart] = [starts.month * 1000, starts.day * 1000]
    writeBuilderLog(dsh.home, createLongSession([...new Set([monthStart, dayStart])]))

    async function importHistory(...args) {
      const result = await dsh.runCli(['backfill', '--metrics', path, '--live-since', 'never', ...args])
      assertSucceeded(result)
      if (name === 'VictoriaMetrics') await store.importSamples([readFileSync(path, 'utf8')])
      else assertSucceeded(await runPromtool(['tsdb', 'create-blocks-from', 'openmetrics', path, dataDir]))
      return result.stdout
    }
    await importHistory('--since', '3d', '--until', new Date(dayStart + 10 * MINUTE_MS).toISOString())
    expect(await importHistory()).toContain('Skipped what was exported live in 1 session')
    // A restart loads the blocks, and would discard the live samples if a block overlapped them.
    if (name !== 'VictoriaMetrics') await store.restartEvaluator(async () => {})

    async function readUsage(since) {
      const { stdout } = await dsh.runCli(['usage', '--since', new Date(since).toISOString(), '--format', 'json'])
      const { cost, outputTokens, requests } = JSON.parse(stdout).total
      return { cost: expect.closeTo(cost.USD, 9), outputTokens, requests }
    }
    async function readPanels(since) {
      if (name === 'VictoriaMetrics') await fetch(`${store.url}/internal/resetRollupResultCache`)
      const view = { from: since / 1000, to: Math.ceil(Date.now() / 1000), variables: { user: ['ada'] } }
      const { getStatValue } = await openGrafana(store, view)
      return {
        cost: await getStatValue('cost: Cost'),
        outputTokens: await getStatValue('overview: Output tokens'),
        requests: await getStatValue('overview: Requests'),
      }
    }
    const pollOptions = { timeout: 60_000, interval: 500 }
    const usageByStart = new Map()
    const dayStarts = [-15, 0, 10].map((minutes) => dayStart + minutes * MINUTE_MS)
    for (const since of [dayStart - 32 * DAY_MS, monthStart, ...dayStarts]) {
      usageByStart.set(since, await readUsage(since))
      await expect.poll(() => readPanels(since), pollOptions).toEqual(usageByStart.get(since))
    }
    expect(usageByStart.get(dayStart - 32 * DAY_MS).requests).toBeGreaterThan(64)
    for (const [period, start] of Object.entries(starts)) {
      const query = `dsh:budget:spent{period="${period}", team="red", user="ada", project="", currency="USD"}`
      await expect.poll(() => store.value(query), pollOptions).toEqual(usageByStart.get(start * 1000).cost)
    }
  },
)
