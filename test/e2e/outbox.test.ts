// Verifies that undelivered telemetry survives an exit, a config reload and a kill of a real dsh.
import { readdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { buildCountQuery, createWindow } from '../../monitoring/promql/index.ts'
import { models } from '../../src/signals/metrics/catalog.ts'
import { createTempDirectory } from '../support/cleanup.ts'
import { startCollector } from '../support/collector.ts'
import { createDsh } from '../support/dsh.ts'
import { createBashCall, NEVER_SETTLES } from '../support/model.ts'
import { startHttpServer } from '../support/network.ts'
import { buildCli } from '../support/package.ts'
import { assertSucceeded, runProcess } from '../support/process.ts'
import { startStore } from '../support/stores.ts'
import { waitFor } from '../support/wait.ts'

const INPUT_TOKENS = 'gen_ai.client.inference.usage.input_tokens'
const createUsage = (input) => ({ usage: { input, output: 1 } })

/** Returns the maximum accepted input token total of each instance, in descending order. */
function getTokensByInstance(collector) {
  const points = collector.requests
    .filter(({ accepted }) => accepted)
    .flatMap(({ metrics }) => metrics.filter(({ name }) => name === INPUT_TOKENS).flatMap((metric) => metric.points))
  const byInstance = Map.groupBy(points, ({ attributes }) => attributes['service.instance.id'])
  return Array.from(byInstance.values(), (instancePoints) =>
    Math.max(...instancePoints.map(({ value }) => value)),
  ).sort((a, b) => b - a)
}

test('the next job delivers telemetry saved during a collector outage, and doctor reports the backlog', async () => {
  const collector = await startCollector()
  const scripts = { offline: [{ text: 'A', ...createUsage(700_000) }], online: [{ text: 'B', ...createUsage(1000) }] }
  const dsh = await createDsh({ scripts, env: collector.env() })
  await dsh.prepare('headless')
  writeFileSync(join(dsh.home, '.env'), 'OTLP_SECRET_HEADERS=x-api-key=secret')
  await collector.setBehavior('refuse')
  expect((await dsh.headless('offline')).stderr).toContain('2 spans and the last metrics not delivered; the next dsh')
  expect((await dsh.runCli(['doctor'])).stdout).toMatch(
    /Outbox\n(\s+note\s+(traces|metrics) are queued for http.* in 1 file.*\n){2}/,
  )

  await collector.setBehavior('accept')
  expect((await dsh.headless('online')).stderr).toBe('')
  expect([getTokensByInstance(collector), collector.spans().length]).toEqual([[700_000, 1000], 4])
  expect((await dsh.runCli(['doctor'])).stdout).toMatch(/Outbox\n\s+ok\s+no data is queued/)
})

test('a config reload during an outage loses no data, and a store that also scrapes counts it once', async () => {
  const collector = await startCollector()
  await collector.setBehavior(503)
  const otlp = { endpoint: collector.url, spanDelayMs: 0, metricIntervalMs: 500 }
  const scripts = { before: [{ text: 'A', ...createUsage(5000) }], after: [{ text: 'B', ...createUsage(70) }] }
  const dsh = await createDsh({ scripts, config: { otlp } })
  const web = await dsh.web()
  const session = await web.createSession()
  const scrapeConfig = {
    job_name: 'scraped',
    metrics_path: '/api/status/metrics',
    static_configs: [{ targets: [new URL(web.url).host] }],
  }
  const store = await startStore('Prometheus 3', { config: { scrape_configs: [scrapeConfig] } })
  const getOutboxNonEmptyFlags = async () => {
    const scraped = await web.scrape()
    return ['traces', 'metrics'].map((signal) => scraped.value('dsh_exporter_outbox_size_bytes', { signal }) > 0)
  }
  await session.run('before')
  await dsh.configure({ host: 'edited', otlp })
  await waitFor('the new instance', () =>
    web.scrape().then(
      ({ text }) => text.includes('host="edited"'),
      () => false,
    ),
  )
  await session.run('after')
  await expect.poll(getOutboxNonEmptyFlags).toEqual([true, true])

  await collector.setBehavior('accept')
  await expect.poll(getOutboxNonEmptyFlags).toEqual([false, false])
  expect([getTokensByInstance(collector), collector.spans().length]).toEqual([[5000, 70], 4])

  for (const { body } of collector.requests.filter(({ accepted, signal }) => accepted && signal === 'metrics')) {
    await fetch(store.endpoint, { method: 'POST', headers: { 'content-type': 'application/x-protobuf' }, body })
  }
  // Two instances, each both scraped and pushed.
  await expect.poll(() => store.value(`count(last_over_time(${models.inputTokens.scrapedName}[10m]))`)).toBe(4)
  expect(await store.value(buildCountQuery(models.inputTokens, { window: createWindow(10) }))).toBe(5070)
})

test('SIGHUP ends a job as it would without the plugin, and its open spans and totals are delivered later', async () => {
  const collector = await startCollector()
  const scripts = { work: [{ calls: [createBashCall('true')], ...createUsage(700) }, { until: NEVER_SETTLES }] }
  const dsh = await createDsh({ scripts, env: collector.env() })
  const job = await dsh.startHeadless('work')
  await job.waitFor('the second request', () => dsh.model.getTurnRequests().length === 2)
  job.kill('SIGHUP')
  expect(await job.exited).toMatchObject({ code: null, signal: 'SIGHUP', stderr: '' })
  expect((await dsh.runCli(['flush'])).code).toBe(0)
  const operations = new Map(collector.spans().map(({ spanId, name }) => [spanId, name.split(' ')[0]]))
  expect([...operations.values()].sort()).toEqual(['chat', 'chat', 'execute_tool', 'invoke_agent'])
  expect(getTokensByInstance(collector)).toEqual([700])
})

test('four jobs and a flush send no span more than twice to a collector that acknowledges after 2 s', async () => {
  const collector = await startCollector()
  await collector.setBehavior({ delayMs: 2000 })
  const scripts = { work: [{ calls: [createBashCall('true')] }, { text: 'Done.' }] }
  const dsh = await createDsh({ scripts, env: collector.env() })
  for (let jobCount = 0; jobCount < 4; jobCount++) assertSucceeded(await dsh.headless('work'))
  expect((await dsh.runCli(['flush'])).code).toBe(0)
  const copyCounts = Array.from(Map.groupBy(collector.spans(), ({ spanId }) => spanId).values(), ({ length }) => length)
  expect([copyCounts.length, Math.max(...copyCounts)]).toEqual([16, 2])
})

const SEED = 15
const JOBS = 100
const CONCURRENCY = 4

/** SIGKILL may lose the telemetry recorded within this many milliseconds before it. */
const MAX_LOSS_WINDOW_MS = 5000

const FAULTS = [500, 503, 408, 429, 302, 401, 403, 'reset', 'hang', 'drop response', 'delay response']
const ACCOUNTS = ['a', 'b']
const getAccountEnv = (account) => ({ OTLP_SECRET_HEADERS: `x-api-key=${account}` })

/** Starts a proxy for the metrics store and the trace collector that injects a fault into half of all requests. */
async function startFaultInjectingProxy(urls) {
  const faults = await fc.sample(fc.noBias(fc.constantFrom(...FAULTS, ...FAULTS.map(() => 'none'))), {
    seed: SEED,
    numRuns: 997,
  })
  const injectedFaults = new Set()
  const accountsByHost = new Map()
  let requestCount = 0
  const { url } = await startHttpServer(async (request, response) => {
    const body = await buffer(request).catch(() => undefined)
    const fault = faults[requestCount++ % faults.length]
    injectedFaults.add(fault)
    const host = /job-\d+\./.exec(body?.toString() ?? '')?.[0]
    if (host) accountsByHost.set(host, new Set(accountsByHost.get(host)).add(request.headers['x-api-key']))
    if (fault === 'hang') return
    if (!body || fault === 'reset') return void response.destroy()
    if (typeof fault === 'number')
      return void response.writeHead(fault, fault === 429 ? { 'retry-after': '2' } : {}).end()
    const headers = { 'content-type': request.headers['content-type'] }
    const upstreamResponse = await fetch(urls[request.url], { method: 'POST', headers, body })
    await upstreamResponse.arrayBuffer()
    if (fault === 'delay response') await sleep(2000)
    if (fault === 'drop response') response.destroy()
    else response.writeHead(upstreamResponse.status).end()
  })
  return { url, injectedFaults, accountsByHost }
}

test(`a store receives the exact usage of ${JOBS} jobs of two accounts despite faults, exits and kills`, {
  timeout: 1_200_000,
}, async () => {
  const [store, collector] = [await startStore('VictoriaMetrics'), await startCollector()]
  const faultProxy = await startFaultInjectingProxy({
    '/v1/metrics': store.endpoint,
    '/v1/traces': `${collector.url}/v1/traces`,
  })
  // dsh rewrites a profile file at each startup, which can fail a concurrent startup. Each runner therefore has a
  // separate home directory, and all share one outbox.
  const sharedDirectory = createTempDirectory('outbox')
  const runners = []
  while (runners.length < CONCURRENCY) {
    const dsh = await createDsh({ env: { OTEL_EXPORTER_OTLP_ENDPOINT: faultProxy.url } })
    await dsh.prepare('headless')
    symlinkSync(sharedDirectory, join(dsh.home, 'dsh-exporter'))
    runners.push(dsh)
  }
  const jobArbitrary = fc.record({
    tokens: fc.tuple(fc.integer({ min: 1, max: 100_000 }), fc.integer({ min: 1, max: 100_000 })),
    end: fc.constantFrom(...Array(6).fill('exit'), 'SIGINT', 'SIGHUP', 'SIGKILL', 'SIGKILL early'),
    earlyMs: fc.nat(MAX_LOSS_WINDOW_MS),
    intervalMs: fc.constantFrom(300, 60_000),
    account: fc.constantFrom(...ACCOUNTS),
  })
  const jobs = (await fc.sample(fc.noBias(jobArbitrary), { seed: SEED, numRuns: JOBS })).map((job, index) => ({
    ...job,
    host: `job-${index}.`,
  }))

  async function runJob(dsh, { host, tokens, end, earlyMs, intervalMs, account }) {
    const lastReply = end === 'exit' ? { text: 'Done.', ...createUsage(tokens[1]) } : { until: NEVER_SETTLES }
    dsh.model.scripts[host] = [{ calls: [createBashCall('true')], ...createUsage(tokens[0]) }, lastReply]
    const job = await dsh.startHeadless(host, {
      ...getAccountEnv(account),
      DSH_EXPORTER_HOST: host,
      OTEL_METRIC_EXPORT_INTERVAL: String(intervalMs),
    })
    if (end === 'exit') return expect(assertSucceeded(await job.exited).stdout).toBe('Done.\n')
    const getJobRequests = () =>
      dsh.model.getTurnRequests().filter(({ body }) => JSON.stringify(body.messages).includes(host))
    await job.waitFor('the second request', () => getJobRequests().length === 2, 300_000)
    if (end !== 'SIGINT') await sleep(end === 'SIGKILL' ? MAX_LOSS_WINDOW_MS : earlyMs)
    const [signal] = end.split(' ')
    job.kill(signal)
    expect(await job.exited).toMatchObject(signal === 'SIGINT' ? { code: 130 } : { signal })
  }
  const queue = jobs.values()
  await Promise.all(
    runners.map(async (dsh) => {
      for (const job of queue) await runJob(dsh, job)
    }),
  )
  const runFlush = async (account) =>
    runProcess(process.execPath, [await buildCli(), 'flush', '--timeout', '180'], {
      env: { ...runners[0].env, ...getAccountEnv(account) },
    })
  expect((await runFlush('a')).stderr).not.toContain('dropped')
  expect(await runFlush('b')).toMatchObject({ code: 0 })
  for (const { host, account } of jobs)
    expect([...(faultProxy.accountsByHost.get(host) ?? [account])]).toEqual([account])
  expect([readdirSync(join(sharedDirectory, 'outbox/v1')), faultProxy.injectedFaults.size]).toEqual([
    [],
    FAULTS.length + 1,
  ])

  // The data of a job killed early may not have been saved; all other counts are exact. SIGKILL loses open spans.
  const getExpectedByHost = (getValue) =>
    Object.fromEntries(
      jobs.map((job) => [job.host, job.end === 'SIGKILL early' ? expect.toBeOneOf([0, getValue(job)]) : getValue(job)]),
    )
  const getActualByHost = (getValue) => Object.fromEntries(jobs.map(({ host }) => [host, getValue(host)]))
  const getTokensByHost = async () => {
    const samples = await store.query(buildCountQuery(models.inputTokens, { window: createWindow(60), by: ['host'] }))
    return getActualByHost((host) => samples.find(({ labels }) => labels.host === host)?.value ?? 0)
  }
  await expect
    .poll(getTokensByHost)
    .toEqual(getExpectedByHost(({ tokens: [first, second], end }) => first + (end === 'exit' ? second : 0)))
  const spans = Map.groupBy(collector.spans(), ({ resource }) => resource['host.name'])
  const countDistinctSpans = (host) => new Set(spans.get(host)?.map(({ spanId }) => spanId)).size
  const earlyKills = jobs
    .filter(({ end }) => end === 'SIGKILL early')
    .map(({ host }) => [host, expect.toBeOneOf([0, 1, 2])])
  expect(getActualByHost(countDistinctSpans)).toEqual({
    ...getExpectedByHost(({ end }) => (end.startsWith('SIGKILL') ? 2 : 4)),
    ...Object.fromEntries(earlyKills),
  })
})
