import { describe, expect, it } from 'vitest'
import { PROTOCOLS, startCollector } from '../support/collector.ts'
import { createDsh } from '../support/dsh.ts'
import { scrapeMetrics } from '../support/exposition.ts'
import { createBashCall, NEVER_SETTLES } from '../support/model.ts'
import { getFreePort } from '../support/network.ts'
import { waitFor } from '../support/wait.ts'

describe.each(PROTOCOLS)('over %s', (protocol) => {
  // The request timeout is one day, so a leaked socket or timer makes the test hang rather than run slowly.
  it.each(['hang', 'mute', 'refuse', 503])('dsh exits normally while an export is in flight: %s', async (behavior) => {
    const collector = await startCollector()
    await collector.setBehavior(behavior === 503 ? { status: 503, retryAfter: '86400' } : behavior)
    const { promise: until, resolve: finishTurn } = Promise.withResolvers()
    const otlp = { timeoutMs: 86_400_000, spanDelayMs: 0, metricIntervalMs: 50 }
    const scripts = { work: [{ calls: [createBashCall('true')] }, { text: 'Done.', until }] }
    const dsh = await createDsh({ scripts, config: { otlp }, env: collector.env(protocol) })
    const job = await dsh.startHeadless('work')
    // Each signal has a connection, and the request that measures the collector's clock may have a third.
    await job.waitFor('an export', () => (behavior === 'refuse' ? job.stderr : collector.getOpenConnectionCount() >= 2))
    finishTurn()

    const { code, stdout, stderr } = await job.exited
    expect([code, stdout]).toEqual([0, 'Done.\n'])
    expect(stderr.trimEnd().split('\n').sort()).toEqual([
      expect.stringMatching(/^dsh-exporter: pushing \w+: the collector at http:\/\/127\.0\.0\.1:\d+ /),
      expect.stringMatching(/^dsh-exporter: stopped with 4 spans and the last metrics not delivered; .* outbox$/),
    ])
  })
})

it('logs one warning without the secret and counts the failures when the collector returns 401', async () => {
  const collector = await startCollector()
  await collector.setBehavior(401)
  const env = { ...collector.env(), OTLP_SECRET_HEADERS: 'authorization=Bearer hunter2' }
  const web = await (await createDsh({ env, config: { otlp: { spanDelayMs: 0, metricIntervalMs: 100 } } })).web()
  await (await web.createSession()).run('hello')

  await expect
    .poll(async () => Object.keys((await web.scrape()).by('dsh_exporter_exports_total', ['signal', 'outcome'])).sort())
    .toEqual(['metrics failed', 'traces failed'])
  const { stdout, stderr } = await web.stop()
  expect(stderr.trimEnd().split('\n')).toEqual([
    expect.stringContaining('answered 401'),
    expect.stringContaining('2 spans and the last metrics'),
  ])
  expect(stdout + stderr).not.toContain('hunter2')
})

it('delivers queued spans after an outage, and counts those dropped from a full queue when the outbox is disabled', async () => {
  const collector = await startCollector()
  await collector.setBehavior(503)
  const otlp = { endpoint: collector.url, spanDelayMs: 0, queueSize: 4, outbox: false }
  const web = await (await createDsh({ config: { otlp } })).web()
  const session = await web.createSession()
  for (const prompt of ['one', 'two', 'three']) await session.run(prompt)
  await waitFor('a rejected export', () => collector.requests.length > 0)
  await collector.setBehavior('accept')

  await expect.poll(() => new Set(collector.spans().map(({ spanId }) => spanId)).size).toBe(4)
  expect(collector.spans()).toHaveLength(4)
  expect((await web.scrape()).by('dsh_exporter_dropped_spans_total', ['reason'])).toEqual({ queue_full: 2 })
})

// Emits turns that are aborted during a tool call to the exporter only, so that dsh's stores do not retain them. On
// each SIGUSR2 it emits 2,500 turns and then prints the heap size.
const ABORTING_PLUGIN = `
export function apply(ctx) {
  const exporterOnly = { [Symbol.for('cordis.filter')]: (listener) => listener.fiber.name === 'dsh-exporter' }
  const session = { id: 'aborting', header: { version: 0, id: 'aborting', createdAt: Date.now() } }
  let seq = 0
  let turn = 0
  const emit = (type, data) =>
    ctx.emit(exporterOnly, 'session/event', session, { type, seq: seq++, time: Date.now(), data: { turn, ...data } })
  process.on('SIGUSR2', async () => {
    for (let played = 0; played < 2500; played++) {
      turn++
      emit('turn/start')
      emit('step/start', { step: 1 })
      emit('assistant/message', { step: 1, message: { content: [], source: { provider: 'p', model: 'm' } } })
      emit('tool/call', { step: 1, callId: 'call_' + turn, name: 'bash', arguments: '{"command":"sleep ' + turn + '"}' })
      emit('turn/end', { reason: { kind: 'aborted', reason: { kind: 'user' } } })
      if (played % 50 === 0) await new Promise(setImmediate)
    }
    gc()
    console.log('heap', process.memoryUsage().heapUsed)
  })
}`

it('leaves no span open and keeps the heap bounded over 10,000 aborted turns while the collector is down', async () => {
  const collector = await startCollector()
  await collector.setBehavior('refuse')
  const listen = await getFreePort()
  const dsh = await createDsh({
    scripts: { wait: [{ until: NEVER_SETTLES }] },
    plugins: { aborting: ABORTING_PLUGIN },
    config: { listen, otlp: { endpoint: collector.url, queueSize: 2000, outbox: false } },
    env: { NODE_OPTIONS: '--expose-gc' },
  })
  const job = await dsh.startHeadless('wait')
  await job.waitFor('dsh to be ready', () => dsh.model.getTurnRequests().length > 0)
  const getHeapSizes = () => [...job.stdout.matchAll(/heap (\d+)\n/g)].map(([, bytes]) => Number(bytes))
  for (const round of [1, 2, 3, 4]) {
    job.kill('SIGUSR2')
    await job.waitFor('the turns to be emitted', () => getHeapSizes().length === round)
  }

  // Each turn has a root span, a model span and a tool span. All have ended, and are queued or counted as dropped.
  const scraped = await scrapeMetrics(`http://127.0.0.1:${listen}/metrics`)
  expect(scraped.by('dsh_exporter_dropped_spans_total', ['reason'])).toEqual({ queue_full: 30_000 - 2000 })
  const bytesPerTurn = (getHeapSizes()[3] - getHeapSizes()[1]) / 5000
  expect(bytesPerTurn).toBeLessThan(100)
})
