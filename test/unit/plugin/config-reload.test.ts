// Scrape results after a config reload or a restart.
import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { readScrape } from '../../../src/cli/scrape.ts'
import { StoppedInstances } from '../../../src/signals/metrics/stopped-instances.ts'
import { createTempDirectory } from '../../support/cleanup.ts'
import { startCollector } from '../../support/collector.ts'
import { parseExposition } from '../../support/exposition.ts'
import { createSessionBuilder, ROUTE } from '../session-builder.ts'
import { writeTestFile } from '../store/files.ts'
import { METRICS_PATH, startInstance } from './fake-host.ts'

const INPUT = 'gen_ai_client_inference_usage_input_tokens_total'
const DURATION = 'gen_ai_client_inference_duration_seconds'
const createSession = (inputTokens) =>
  createSessionBuilder().turn((s) => s.step((s) => s.reply({ inputTokens, outputTokens: 1 })))

test("a stopped instance's totals keep its instance id, across any number of reloads without events", async () => {
  const host = await startInstance({ host: 'old' })
  const [{ labels }] = (await host.scrape()).select('dsh_exporter_running')
  host.emitEvents(createSession(700))
  for (let reloadCount = 0; reloadCount < 22; reloadCount++) await host.reloadConfig({ host: 'new' })
  await host.scrape()
  host.emitEvents(createSession(1))

  const metrics = await host.scrape()
  expect(metrics.by(INPUT, ['host'])).toEqual({ old: 700, new: 1 })
  expect(metrics.value(INPUT, labels)).toBe(700)
  expect(metrics.select('dsh_exporter_running').map(({ value }) => value)).toEqual([1, 0])
  expect(metrics.by('dsh_status_up', ['host'])).toEqual({ new: 1 })
  expect(metrics.text.split(`# TYPE ${INPUT} `)).toHaveLength(2)
})

test("after a mid-turn reload, attributes tokens to the turn's skill and detects the next cache miss", async () => {
  const host = await startInstance()
  const createUsage = (cacheReadTokens) => ({ inputTokens: 9000 - cacheReadTokens, cacheReadTokens, outputTokens: 1 })
  const session = createSessionBuilder()
    .startTurn()
    .startStep()
    .injectSkill('triage')
    .reply(createUsage(8000))
    .endStep()
  host.emitEvents(session)
  await host.reloadConfig({})
  await host.reloadConfig({})
  await host.scrape()
  host.emitEvents(session.step((s) => s.reply(createUsage(0))).endTurn())
  host.emitEvents(session.turn((s) => s.step((s) => s.reply(createUsage(9000)))))

  const metrics = await host.scrape()
  expect(metrics.sum('dsh_skill_tokens_total', { skill: 'triage', type: 'input' })).toBe(18_000)
  expect(metrics.sum('dsh_model_cache_miss_tokens_total')).toBe(9000)
})

test.for([0, 4])('a request in flight at a reload has one complete span and duration, in format %i', async (format) => {
  const collector = await startCollector()
  const config = { otlp: { endpoint: collector.url } }
  const host = await startInstance(config)
  const session = createSessionBuilder(format).startTurn().startStep()
  host.emitEvents(session, { requestHeader: () => ({ config: ROUTE }) })
  for (let reloadCount = 0; reloadCount < 2; reloadCount++) await host.reloadConfig({ ...config })
  host.emitEvents(session.wait(5000).reply({ inputTokens: 700, outputTokens: 3 }).endStep().endTurn())

  const metrics = await host.scrape()
  expect(metrics.select(`${DURATION}_count`).map(({ labels, value }) => [labels.error_type, value])).toEqual([
    [undefined, 1],
  ])
  expect(metrics.sum(`${DURATION}_sum`)).toBeGreaterThanOrEqual(5)
  expect(metrics.sum(INPUT)).toBe(700)
  await host.stop()
  expect(collector.spans().filter(({ name }) => name.startsWith('chat'))).toMatchObject([
    { attributes: { 'gen_ai.usage.input_tokens': 700, 'gen_ai.usage.output_tokens': 3 } },
  ])
})

test.for([
  ['its events', (events) => ({ eventAt: undefined, events }), { compaction: 8900 }],
  ['each event', (events) => ({ eventAt: (seq) => events[seq] }), { compaction: 8900 }],
  ['nothing', () => ({}), {}],
])("detects a resumed session's first cache miss when dsh exposes %s", async ([, createHistoryMembers, expected]) => {
  const host = await startInstance()
  const createRequestStep = (cacheReadTokens) => (s) =>
    s.step((s) => s.reply({ inputTokens: 9000 - cacheReadTokens, cacheReadTokens, outputTokens: 1 }))
  const session = createSessionBuilder().turn(createRequestStep(8000)).compaction()
  session.take()
  host.emitEvents(session.turn(createRequestStep(0)), createHistoryMembers(session.events))
  const metrics = await host.scrape()
  expect(metrics.by('dsh_model_cache_miss_tokens_total', ['cause'])).toEqual(expected)
  expect(metrics.sum(INPUT)).toBe(9000)
})

test('measures the next cache miss from a request made while the plugin was disabled', async () => {
  const host = await startInstance()
  const createRequestStep = (inputTokens, cacheReadTokens) => (s) =>
    s.step((s) => s.reply({ inputTokens, cacheReadTokens, outputTokens: 1 }))
  const session = createSessionBuilder()
  host.emitEvents(session.turn(createRequestStep(1000, 9000)), { eventAt: (seq) => session.events[seq] })
  await host.reloadConfig({})
  await host.scrape()
  session.turn(createRequestStep(490_000, 10_000)).take()
  host.emitEvents(session.turn(createRequestStep(501_000, 0)))
  expect((await host.scrape()).sum('dsh_model_cache_miss_tokens_total')).toBe(500_000)
})

test('exposes the latest 20 stopped instances for five minutes after the first scrape', () => {
  const stopped = new StoppedInstances()
  for (let index = 0; index < 25; index++) stopped.add([index])
  const getFirstMetricAt = (minute) => stopped.collect(minute * 60_000).at(0)
  stopped.peek(0)
  expect([600, 604.9, 605].map(getFirstMetricAt)).toEqual([5, 5, undefined])
})

test('after a restart, exactly one later process serves the totals of a scraped one', async () => {
  const home = createTempDirectory('home')
  const startProcess = () => startInstance({}, {}, home)
  const unscraped = await startProcess()
  unscraped.emitEvents(createSession(7))
  await unscraped.stop()
  const scraped = await startProcess()
  scraped.emitEvents(createSession(1))
  const firstScrape = await scraped.scrape()
  const [{ labels }] = firstScrape.select(INPUT)
  expect(firstScrape.sum(INPUT)).toBe(1)
  scraped.emitEvents(createSession(20))
  await scraped.stop()
  const directory = join(home, 'dsh-exporter/scrape/v1')
  writeFileSync(join(directory, '1-torn.json'), '[{"descriptor":')
  writeFileSync(join(directory, '2-invalid.json'), '[{"descriptor":{"name":"dsh.model.cost"}}]')

  const successors = [await startProcess(), await startProcess()]
  const scrapeSuccessors = async () =>
    (await Promise.all(successors.map((host) => host.scrape()))).flatMap((metrics) => metrics.select(INPUT))
  expect(await scrapeSuccessors()).toMatchObject([{ labels, value: 21 }])
  expect(await scrapeSuccessors()).toMatchObject([{ labels, value: 21 }])
  for (const host of successors) await host.stop()
  expect(readdirSync(directory)).toEqual(['last-scrape'])
})

test('neither an interactive client nor an exit before the first scrape loses any totals', async () => {
  const home = createTempDirectory('home')
  const runProcess = async (inputTokens, readMetrics, config = {}) => {
    const host = await startInstance(config, {}, home)
    host.emitEvents(createSession(inputTokens))
    const metrics = await readMetrics?.(host)
    await host.stop()
    return metrics
  }
  await runProcess(1, (host) => host.scrape())
  await runProcess(2, (host) => host.get(METRICS_PATH, { headers: { 'user-agent': 'curl/8.14.1' } }))
  await runProcess(4, (host) => readScrape(new URL(METRICS_PATH, host.url), undefined, 10_000))
  await runProcess(8, (host) => host.get(METRICS_PATH, { method: 'HEAD' }))
  await runProcess(16)
  await runProcess(32, undefined, { otlp: { endpoint: (await startCollector()).url } })
  expect((await runProcess(0, (host) => host.scrape())).sum(INPUT)).toBe(31)
})

test('serves a literal sample of saved totals, version 1', async () => {
  const home = createTempDirectory('home')
  writeTestFile(
    join(home, 'dsh-exporter/scrape/v1/1799460000000-sample.json'),
    `[
{"descriptor":{"name":"gen_ai.client.inference.usage.input_tokens"},"dataPoints":[{"attributes":{"service.instance.id":"earlier"},"value":700}]},
{"descriptor":{"name":"gen_ai.execute_tool.duration"},"dataPoints":[{"attributes":{"service.instance.id":"earlier"},
"value":{"buckets":{"boundaries":[1],"counts":[2,1]},"count":3,"sum":4.5}}]}]`,
  )
  const metrics = await (await startInstance({}, {}, home)).scrape()
  expect(metrics.value(INPUT, { service_instance_id: 'earlier' })).toBe(700)
  expect(metrics.by('gen_ai_execute_tool_duration_seconds_bucket', ['le'])).toEqual({ 1: 2, '+Inf': 3 })
})

test('the live query returns the host and agent gauges, and has its own rate limit', async () => {
  const host = await startInstance({ rateLimitPerMinute: 1 })
  await host.get('/api/status')
  host.emitEvents(createSession(1))
  const live = parseExposition(String((await host.get(`${METRICS_PATH}?live`)).body))
  expect([live.value('dsh_status_up'), live.sum('dsh_agents'), live.value(INPUT)]).toEqual([1, 1, undefined])
  expect((await host.scrape()).value(INPUT)).toBe(1)
})
