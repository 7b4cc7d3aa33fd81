import { createHash } from 'node:crypto'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { defineHistogram } from '../../../src/signals/metrics/definition.ts'
import { createCertificate } from '../../support/certificate.ts'
import { PROTOCOLS, startCollector } from '../../support/collector.ts'
import { startHttpServer } from '../../support/network.ts'
import { startProxy, toProxiedUrl } from '../../support/proxy.ts'
import { createSpan, createSpans, startPipeline } from '../../unit/otlp/helpers.ts'

const getNames = (spanList) => spanList.map(({ name }) => name)
const getAcceptedValues = (collector) =>
  collector.requests
    .filter((request) => request.accepted)
    .flatMap(({ metrics }) => metrics.map((metric) => metric.points[0].value))

describe.each(PROTOCOLS)('over %s', (protocol) => {
  it.each(['none', 'gzip'])(
    'exports every span field and the final metric totals (compression %s)',
    async (compression) => {
      const collector = await startCollector()
      const pipeline = startPipeline(
        { ...collector.env(protocol), OTLP_SECRET_HEADERS: 'X-Key=a%20b' },
        { compression },
      )
      const fullSpan = createSpan(1, {
        parentSpanId: 'cd'.repeat(8),
        parentIsRemote: true,
        traceState: 'ci=7',
        kind: 'client',
        attributes: { text: '你好 "x"\n', count: 3, share: 0.5, flag: false, list: ['a', { nested: [null, 1] }] },
        error: 'TIMEOUT',
        events: [{ name: 'finding', time: 1_800_000_000_999, attributes: { rule: 'r' } }],
        links: [{ traceId: 'ef'.repeat(16), spanId: 'ef'.repeat(8) }],
      })
      pipeline.add([fullSpan])
      pipeline.counter.add(2)
      await pipeline.shutdown()

      const resource = expect.objectContaining({ 'service.name': 'dsh', 'service.instance.id': 'instance-1' })
      expect(collector.spans()).toEqual([{ ...fullSpan, resource, scope: { name: 'dsh-exporter', version: '1.2.3' } }])
      expect(collector.metrics()).toMatchObject([{ temporality: 'cumulative', resource, points: [{ value: 2 }] }])
      expect(collector.requests.map((request) => [request.protocol, request.headers['x-key']])).toEqual([
        [protocol, 'a b'],
        [protocol, 'a b'],
      ])
      expect([pipeline.attempts.sort(), pipeline.warnings, pipeline.dropped]).toEqual([
        ['metrics ok', 'traces ok'],
        [],
        {},
      ])
      await expect.poll(collector.getOpenConnectionCount).toBe(0)
    },
  )

  it('drops no spans from a burst within one event loop iteration', async () => {
    const collector = await startCollector()
    const pipeline = startPipeline(collector.env(protocol))
    pipeline.add(createSpans(9000))
    await pipeline.shutdown()
    expect(getNames(collector.spans())).toEqual(getNames(createSpans(9000)))
  })

  it.each(['hang', 'mute', 'refuse', 503])(
    'aborts an in-flight export at shutdown on collector behavior %s',
    async (behavior) => {
      const collector = await startCollector()
      await collector.setBehavior(behavior)
      const pipeline = startPipeline(collector.env(protocol), {
        spanDelayMs: 0,
        timeoutMs: 600_000,
        shutdownTimeoutMs: 200,
      })
      pipeline.add([createSpan(0)])
      await expect.poll(() => collector.getOpenConnectionCount() + pipeline.attempts.length).toBeGreaterThan(0)
      pipeline.add([createSpan(1)])
      pipeline.counter.add(1)
      await pipeline.shutdown()
      expect(pipeline.warnings.at(-1)).toBe('stopped with 2 spans and the last metrics not delivered')
      await expect.poll(collector.getOpenConnectionCount).toBe(0)
    },
  )

  it.each(['hang', 'refuse', 503, 500, 401])(
    'retains spans until the collector recovers from behavior %s',
    async (behavior) => {
      const collector = await startCollector()
      await collector.setBehavior(behavior)
      const pipeline = startPipeline(collector.env(protocol), {
        spanDelayMs: 0,
        batchSize: 4,
        queueSize: 10,
        timeoutMs: 1000,
      })
      pipeline.add(createSpans(13))
      await expect.poll(() => pipeline.attempts).toContain('traces failed')
      await collector.setBehavior('accept')
      await expect.poll(() => [...new Set(getNames(collector.spans()))]).toEqual(getNames(createSpans(10)))
      expect(pipeline.dropped).toEqual({ queue_full: 3 })
    },
  )

  it('exports the final spans while an earlier request hangs', async () => {
    const collector = await startCollector()
    await collector.setBehavior('hang')
    const pipeline = startPipeline(collector.env(protocol), { spanDelayMs: 0, shutdownTimeoutMs: 500 })
    pipeline.add([createSpan(0)])
    await expect.poll(() => collector.requests.length).toBe(1)
    await collector.setBehavior('accept')
    pipeline.add([createSpan(1)])
    await pipeline.shutdown()
    await expect.poll(() => getNames(collector.spans())).toEqual(['span 1'])
  })

  it('warns once about a rejected credential without logging it, and does not delay exit', async () => {
    const collector = await startCollector()
    await collector.setBehavior(401)
    const pipeline = startPipeline(collector.env(protocol), { headers: { authorization: 'hunter2' }, batchSize: 1 })
    pipeline.add(createSpans(3))
    pipeline.counter.add(1)
    await pipeline.shutdown()
    expect(pipeline.warnings).toEqual([
      expect.stringMatching(/answered (401|UNAUTHENTICATED); check the credential/),
      'stopped with 3 spans and the last metrics not delivered',
    ])
    expect(pipeline.warnings[0]).not.toContain('hunter2')
    expect(collector.requests).toHaveLength(2)
  })

  it('drops and counts spans that the collector rejects as malformed', async () => {
    const collector = await startCollector()
    await collector.setBehavior(400)
    const pipeline = startPipeline(collector.env(protocol), { batchSize: 2 })
    pipeline.add(createSpans(3))
    await pipeline.shutdown()
    expect([collector.requests.length, pipeline.dropped]).toEqual([2, { export_failed: 3 }])
    expect(pipeline.warnings).toEqual([expect.stringContaining('the refused spans are dropped')])
  })

  it('drops only the span that always causes status 500, after a bounded number of requests', async () => {
    const collector = await startCollector()
    await collector.setBehavior(({ body }) => (body.includes('span 37') ? 500 : 'accept'))
    const pipeline = startPipeline(collector.env(protocol), { spanDelayMs: 0 })
    pipeline.add(createSpans(100))
    await expect.poll(() => pipeline.dropped).toEqual({ export_failed: 1 })
    expect(getNames(collector.spans())).toEqual(getNames(createSpans(100).toSpliced(37, 1)))
    expect(collector.requests.length).toBeLessThan(30)
  })

  it.each([2 ** 20, 100_000])('splits Chinese text and many series to fit a body limit of %i bytes', async (limit) => {
    const collector = await startCollector()
    await collector.setBehavior(({ body }) => (body.length > limit ? 413 : 'accept'))
    const pipeline = startPipeline(collector.env(protocol))
    pipeline.add(createSpans(40, { attributes: { text: '好'.repeat(16_384) } }))
    for (let index = 0; index < 3000; index++) pipeline.counter.add(1, String(index).padStart(500, 't'))
    await pipeline.shutdown()
    expect([getNames(collector.spans()), pipeline.dropped, pipeline.warnings]).toEqual([
      getNames(createSpans(40)),
      {},
      [],
    ])
    const accepted = collector.requests.filter((request) => request.accepted)
    expect(accepted.flatMap(({ metrics }) => metrics[0]?.points ?? [])).toHaveLength(3000)
    expect(accepted.length < collector.requests.length).toBe(limit < 2 ** 20)
  })

  it('drops only the span that exceeds the size limit by itself', async () => {
    const collector = await startCollector()
    await collector.setBehavior(({ body }) => (body.length > 10_000 ? 413 : 'accept'))
    const pipeline = startPipeline(collector.env(protocol))
    pipeline.add([createSpan(0), createSpan(1, { attributes: { text: 'x'.repeat(20_000) } }), createSpan(2)])
    await pipeline.shutdown()
    expect([getNames(collector.spans()), pipeline.dropped]).toEqual([['span 0', 'span 2'], { export_failed: 1 }])
    expect(pipeline.warnings).toEqual([expect.stringContaining('raise its limit')])
  })

  it.each([500, 408, 'refuse'])('retries the final export after collector behavior %s', async (behavior) => {
    const collector = await startCollector()
    await collector.setBehavior(behavior)
    const pipeline = startPipeline(collector.env(protocol))
    pipeline.add([createSpan(0)])
    pipeline.counter.add(1)
    const shutdownPromise = pipeline.shutdown()
    await expect.poll(() => pipeline.attempts).toEqual(expect.arrayContaining(['traces failed', 'metrics failed']))
    await collector.setBehavior('accept')
    await shutdownPromise
    expect([collector.spans().length, getAcceptedValues(collector)]).toEqual([1, [1]])
  })

  it('counts the spans that a partial success rejects', async () => {
    const collector = await startCollector()
    await collector.setBehavior({ rejected: 2 })
    const pipeline = startPipeline(collector.env(protocol))
    pipeline.add(createSpans(5))
    pipeline.counter.add(1)
    await pipeline.shutdown()
    expect([pipeline.attempts.sort(), pipeline.dropped]).toEqual([
      ['metrics failed', 'traces failed'],
      { export_failed: 2 },
    ])
    expect(collector.requests).toHaveLength(2)
  })

  it('warns when the port uses a different protocol', async () => {
    const collector = await startCollector()
    const endpoint = collector.endpoint(protocol === 'grpc' ? 'http/json' : 'grpc')
    const pipeline = startPipeline({}, { endpoint, protocol, spanDelayMs: 0, shutdownTimeoutMs: 100 })
    pipeline.add([createSpan(0)])
    await expect.poll(() => pipeline.warnings[0]).toContain('otlp.protocol')
  })

  it('uses the configured CA and client certificate, and rejects an untrusted server', async () => {
    const [server, client] = ['server', 'client'].map(createCertificate)
    const collector = await startCollector({ tls: { cert: server.cert, key: server.key, ca: client.cert } })
    const clientEnv = {
      ...collector.env(protocol),
      OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: client.certFile,
      OTEL_EXPORTER_OTLP_CLIENT_KEY: client.keyFile,
    }
    const pipelineWithCa = startPipeline({ ...clientEnv, OTEL_EXPORTER_OTLP_CERTIFICATE: server.certFile })
    const pipelineWithoutCa = startPipeline(clientEnv)
    pipelineWithCa.add([createSpan(0)])
    pipelineWithoutCa.add([createSpan(1)])
    await Promise.all([pipelineWithCa.shutdown(), pipelineWithoutCa.shutdown()])
    expect(getNames(collector.spans())).toEqual(['span 0'])
    expect(pipelineWithoutCa.warnings[0]).toContain('TLS handshake (DEPTH_ZERO_SELF_SIGNED_CERT)')
  })

  describe('with HTTPS_PROXY set', () => {
    async function exportThroughProxy({ tunnels, config }) {
      const { cert, key, certFile } = createCertificate('server')
      const collector = await startCollector({ tls: { cert, key } })
      const proxy = await startProxy({ tunnels })
      const HTTPS_PROXY = proxy.url.replace('//', '//me:hunter2@')
      const endpoint = toProxiedUrl(collector.endpoint(protocol))
      const pipeline = startPipeline(
        { ...collector.env(protocol), HTTPS_PROXY },
        { endpoint, protocol, certificate: certFile, metrics: false, ...config },
      )
      pipeline.add([createSpan(0)])
      await pipeline.shutdown()
      await expect.poll(proxy.getOpenConnectionCount).toBe(0)
      return { collector, proxy, pipeline }
    }

    it('tunnels through the proxy', async () => {
      const { collector, proxy } = await exportThroughProxy({})
      const url = new URL(toProxiedUrl(collector.endpoint(protocol))).host
      expect(proxy.proxiedRequests).toEqual([{ method: 'CONNECT', url, credential: `Basic ${btoa('me:hunter2')}` }])
      expect(collector.spans()).toHaveLength(1)
    })

    it('connects directly to a collector on loopback', async () => {
      const { collector, proxy } = await exportThroughProxy({ config: { endpoint: undefined } })
      expect([proxy.proxiedRequests, collector.spans().length]).toEqual([[], 1])
    })

    it.each(['hang', 407])('leaks no socket and logs no password on proxy behavior %s', async (tunnels) => {
      const { pipeline } = await exportThroughProxy({ tunnels, config: { shutdownTimeoutMs: 300 } })
      expect(pipeline.warnings.at(-1)).toBe('stopped with 1 span not delivered')
      expect(pipeline.warnings.join()).not.toContain('hunter2')
    })
  })
})

it('forwards plain HTTP through HTTP_PROXY', async () => {
  const collector = await startCollector()
  const proxy = await startProxy()
  const pipeline = startPipeline(
    { HTTP_PROXY: proxy.url.replace('//', '//me:pw@') },
    { endpoint: toProxiedUrl(collector.url), metrics: false },
  )
  pipeline.add([createSpan(0)])
  await pipeline.shutdown()
  expect(proxy.proxiedRequests).toMatchObject([
    { method: 'POST', url: `${toProxiedUrl(collector.url)}/v1/traces`, credential: `Basic ${btoa('me:pw')}` },
  ])
  expect(collector.spans()).toHaveLength(1)
})

it('ignores the OTEL_* variables in process.env', async () => {
  const collector = await startCollector()
  vi.stubEnv('OTEL_EXPORTER_OTLP_HEADERS', 'x-other=1')
  vi.stubEnv('OTEL_EXPORTER_OTLP_COMPRESSION', 'gzip')
  vi.stubEnv('OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE', 'delta')
  onTestFinished(() => vi.unstubAllEnvs())
  const pipeline = startPipeline({}, { endpoint: collector.url })
  pipeline.counter.add(1)
  await pipeline.shutdown()
  expect(Object.keys(collector.requests[0].headers).join()).not.toMatch(/x-other|content-encoding/)
  expect(collector.metrics()[0].temporality).toBe('cumulative')
})

it('keeps its own instance id, and lets the user override other resource attributes', async () => {
  const collector = await startCollector()
  const pipeline = startPipeline({
    ...collector.env(),
    OTEL_RESOURCE_ATTRIBUTES: 'service.instance.id=shared,host.name=mine',
  })
  pipeline.add([createSpan(0)])
  await pipeline.shutdown()
  const attributes = Object.entries(collector.spans()[0].resource).filter(([key]) => !key.startsWith('telemetry.sdk.'))
  expect(Object.fromEntries(attributes)).toEqual({
    'service.name': 'dsh',
    'service.instance.id': 'instance-1',
    'host.name': 'mine',
  })
})

it('bounds batches and the queue by size as well as by count', async () => {
  const collector = await startCollector()
  const pipeline = startPipeline(collector.env('grpc'))
  pipeline.add(createSpans(400, { attributes: { text: [{ part: 'x'.repeat(100_000) }] } }))
  await pipeline.shutdown()
  expect(pipeline.dropped).toEqual({ queue_full: 65 })
  expect(collector.spans()).toHaveLength(335)
  expect(Math.max(...collector.requests.map(({ body }) => body.length))).toBeLessThan(2 ** 20)
})

it('drops nothing while every request, even an empty one, receives status 500', async () => {
  const collector = await startCollector()
  await collector.setBehavior(500)
  const pipeline = startPipeline(collector.env())
  pipeline.add(createSpans(3))
  const shutdownPromise = pipeline.shutdown()
  await expect.poll(() => pipeline.attempts.length).toBeGreaterThan(11)
  await collector.setBehavior('accept')
  await shutdownPromise
  expect([getNames(collector.spans()), pipeline.dropped]).toEqual([getNames(createSpans(3)), {}])
})

it('doubles the attempts before each drop while only empty requests succeed', async () => {
  const collector = await startCollector()
  await collector.setBehavior(({ body }) => (body.includes('span ') ? 500 : 'accept'))
  const pipeline = startPipeline(collector.env(), { batchSize: 1 })
  pipeline.add(createSpans(2))
  await pipeline.shutdown()
  const getAttemptCount = (name) => collector.requests.filter(({ body }) => body.includes(name)).length
  expect([['span 0', 'span 1'].map(getAttemptCount), pipeline.dropped]).toEqual([[6, 11], { export_failed: 2 }])
})

it('does not wait at exit for a Retry-After beyond the deadline', async () => {
  const collector = await startCollector()
  await collector.setBehavior({ status: 429, retryAfter: '60' })
  const pipeline = startPipeline(collector.env())
  pipeline.add([createSpan(0)])
  await pipeline.shutdown()
  expect([collector.requests.length, pipeline.warnings.at(-1)]).toEqual([1, 'stopped with 1 span not delivered'])
})

it('does not report a retry that the shutdown aborts as a second failure', async () => {
  const collector = await startCollector()
  await collector.setBehavior(() => (collector.requests.length === 0 ? 503 : 'hang'))
  const pipeline = startPipeline(collector.env(), { batchSize: 1, shutdownTimeoutMs: 50 })
  pipeline.add([createSpan(0)])
  await expect.poll(() => collector.requests.length).toBe(2)
  await pipeline.shutdown()
  expect(pipeline.warnings).toEqual([expect.stringContaining('answered 503'), 'stopped with 1 span not delivered'])
})

describe('a misbehaving HTTP server', () => {
  async function startPipelineWithServer(handler, config) {
    return startPipeline({}, { endpoint: (await startHttpServer(handler)).url, batchSize: 1, ...config })
  }

  it('fails the export when it responds with an HTML page', async () => {
    const pipeline = await startPipelineWithServer((_, response) =>
      response.writeHead(200, { 'content-type': 'text/html' }).end('<html>'),
    )
    pipeline.add([createSpan(0)])
    await pipeline.shutdown()
    expect(pipeline.warnings).toEqual([expect.stringContaining('a web page'), 'stopped with 1 span not delivered'])
  })

  it('times out while it streams a response slowly', async () => {
    const respondSlowly = (_, response) => {
      const timer = setInterval(() => response.write('.'), 20)
      response.on('close', () => clearInterval(timer))
    }
    const pipeline = await startPipelineWithServer(respondSlowly, { timeoutMs: 200, shutdownTimeoutMs: 50 })
    pipeline.add([createSpan(0)])
    await expect.poll(() => pipeline.warnings[0]).toContain('did not respond within 200 ms')
  })

  it('causes no warning by closing a connection that is being reused', async () => {
    const usedSockets = new WeakSet()
    const pipeline = await startPipelineWithServer(({ socket }, response) => {
      if (usedSockets.has(socket)) socket.destroy()
      else response.end()
      usedSockets.add(socket)
    })
    pipeline.add(createSpans(3))
    await expect.poll(() => pipeline.attempts).toEqual(['traces ok', 'traces ok', 'traces ok'])
    expect(pipeline.warnings).toEqual([])
  })
})

describe('metrics recorded during an outage', () => {
  it.each([
    ['cumulative', 7, { count: 3, sum: 7 }],
    ['delta', 6, { count: 2, sum: 6 }],
    ['lowmemory', 6, { count: 2, sum: 6 }],
  ])('have correct totals with %s temporality', async (temporality, value, histogram) => {
    const collector = await startCollector()
    const pipeline = startPipeline(collector.env(), { temporality, metricIntervalMs: 20 })
    const histogramMetric = defineHistogram('time', '', [], [1, 3])
    const recordAmount = (amount) => {
      pipeline.counter.add(amount)
      pipeline.instruments.record(histogramMetric, 0, amount * 1000, [])
    }
    recordAmount(1)
    await expect.poll(() => pipeline.attempts).toContain('metrics ok')
    await collector.setBehavior(503)
    for (const amount of [2, 4]) {
      const attemptCount = pipeline.attempts.length
      recordAmount(amount)
      await expect.poll(() => pipeline.attempts.slice(attemptCount)).toContain('metrics failed')
    }
    await collector.setBehavior('accept')
    await expect.poll(collector.metrics).toMatchObject([{ points: [{ value }] }, { points: [histogram] }])
    expect(collector.metrics()[1].points[0].buckets.reduce((a, b) => a + b)).toBe(histogram.count)
  })

  it('are exported at each interval, with every attribute set', async () => {
    const collector = await startCollector()
    const pipeline = startPipeline({ ...collector.env(), OTEL_METRIC_EXPORT_INTERVAL: '50' })
    for (let index = 0; index < 2500; index++) pipeline.counter.add(1, String(index))
    await expect.poll(() => collector.metrics()[0]?.points.length).toBe(2500)
  })
})

describe('sampling', () => {
  async function exportSampledSpans(env, spanList) {
    const collector = await startCollector()
    const pipeline = startPipeline({ ...collector.env(), ...env })
    pipeline.add(spanList)
    await pipeline.shutdown()
    expect(pipeline.dropped).toEqual({})
    return collector.spans()
  }

  it.each([
    ['always_on', ['root', 'sampled', 'unsampled']],
    ['always_off', []],
    ['traceidratio', []],
    ['parentbased_always_on', ['root', 'sampled']],
    ['parentbased_always_off', ['sampled']],
    ['parentbased_traceidratio', ['sampled']],
  ])('%s samples %j', async (sampler, expected) => {
    const spanList = [
      createSpan(0, { name: 'root' }),
      createSpan(1, { name: 'sampled', parentSampled: true }),
      createSpan(2, { name: 'unsampled', parentSampled: false }),
    ]
    expect(
      getNames(await exportSampledSpans({ OTEL_TRACES_SAMPLER: sampler, OTEL_TRACES_SAMPLER_ARG: '0' }, spanList)),
    ).toEqual(expected)
  })

  it('samples or drops all spans of a trace together', async () => {
    const traceIds = Array.from({ length: 400 }, (_, index) => createHash('md5').update(String(index)).digest('hex'))
    const spanList = traceIds.flatMap((traceId) => createSpans(3, { traceId }))
    const received = await exportSampledSpans(
      { OTEL_TRACES_SAMPLER: 'traceidratio', OTEL_TRACES_SAMPLER_ARG: '0.25' },
      spanList,
    )
    const traces = [...Map.groupBy(received, ({ traceId }) => traceId).values()]
    expect(new Set(traces.map((trace) => trace.length))).toEqual(new Set([3]))
    expect(Math.abs(traces.length - 100)).toBeLessThan(25)
  })
})
