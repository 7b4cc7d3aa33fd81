// Tests the outbox with the OTLP pipeline, a real directory and a receiver. Process kills are tested with dsh in
// test/e2e.
import { spawnSync } from 'node:child_process'
import {
  cpSync,
  mkdirSync,
  promises,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { syncBuiltinESMExports } from 'node:module'
import { join } from 'node:path'
import * as fc from 'fast-check'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { ROOT } from '../../../scripts/toolchain/cache.js'
import { getDestinationId } from '../../../src/export/otlp/destination.ts'
import { MAX_AGE_MS, MAX_BYTES, MAX_UNATTEMPTED_AGE_MS } from '../../../src/export/otlp/outbox/directory.ts'
import {
  formatFileName,
  getOutboxAddress,
  matchesAccount,
  parseFileName,
  withOwnLease,
} from '../../../src/export/otlp/outbox/file-names.ts'
import { resolveOtlpSettings } from '../../../src/export/otlp/settings.ts'
import { push } from '../../../src/signals/metrics/catalog/push.ts'
import { defineCounter } from '../../../src/signals/metrics/definition.ts'
import { createCertificate } from '../../support/certificate.ts'
import { createTempDirectory } from '../../support/cleanup.ts'
import { PROTOCOLS, startCollector } from '../../support/collector.ts'
import { buildCli } from '../../support/package.ts'
import { runProcess } from '../../support/process.ts'
import { createSpan, createSpans, startPipeline } from '../../unit/otlp/helpers.ts'

const getSortedNames = (spanList) => spanList.map(({ name }) => name).sort()

const setFileAge = (path, ageMs) => utimesSync(path, 0, (Date.now() - ageMs) / 1000)

async function createFixture(protocol = 'http/protobuf') {
  const collector = await startCollector()
  const home = createTempDirectory('home')
  const directory = join(home, 'dsh-exporter/outbox/v1')
  const env = { ...collector.env(protocol), DSH_HOME: home }
  const startInstance = (config = {}, extraEnv = {}) =>
    startPipeline({ ...env, ...extraEnv }, { outbox: true, ...config })
  return {
    collector,
    home,
    directory,
    env,
    startInstance,
    listFiles: () => readdirSync(directory).map((name) => join(directory, name)),
    /** Returns the first data point of each accepted export of the metric `name`. */
    getAcceptedPoints: (name) =>
      collector.requests
        .filter(({ accepted }) => accepted)
        .flatMap(({ metrics }) => metrics.filter((metric) => metric.name === name))
        .map(({ points }) => points[0]),
    /** Runs an instance whose final export fails, then sets the collector to accept requests. */
    async populateOutbox(spanList, { behavior = 401, turns = 0, config, extraEnv } = {}) {
      await collector.setBehavior(behavior)
      const pipeline = startInstance({ shutdownTimeoutMs: 300, ...config }, extraEnv)
      pipeline.add(spanList)
      if (turns) pipeline.counter.add(turns)
      await pipeline.shutdown()
      await collector.setBehavior('accept')
      return pipeline
    },
    runDoctor: async () => runProcess(process.execPath, [await buildCli(), 'doctor'], { env }),
    runFlush: async (args = [], extraEnv = {}) =>
      runProcess(process.execPath, [await buildCli(), 'flush', ...args], { env: { ...env, ...extraEnv } }),
  }
}

describe.each(PROTOCOLS)('over %s', (protocol) => {
  it.each(['refuse', 'mute', 500, 401])(
    'the next instance exports the data exactly once after collector behavior %s',
    async (behavior) => {
      const { collector, startInstance, populateOutbox, listFiles, getAcceptedPoints } = await createFixture(protocol)
      const { warnings } = await populateOutbox(createSpans(3), { behavior, turns: 700_000 })
      expect(warnings.at(-1)).toMatch(/^stopped with 3 spans and the last metrics not delivered; .* from the outbox$/)
      await startInstance().shutdown()
      await startInstance().shutdown()
      expect([getSortedNames(collector.spans()), getAcceptedPoints('turns'), listFiles()]).toMatchObject([
        getSortedNames(createSpans(3)),
        [{ value: 700_000 }],
        [],
      ])
    },
  )

  it('exports files of format version 1', async () => {
    const { collector, env, directory, runFlush, getAcceptedPoints, listFiles } = await createFixture(protocol)
    const settings = resolveOtlpSettings({}, env, expect.fail)
    const fixtures = join(ROOT, 'test/fixtures/outbox/v1')
    for (const name of readdirSync(fixtures)) {
      const fileName = name.replace(
        /(traces|metrics)-\w+/,
        (_, signal) => `${signal}-${getDestinationId(settings[signal])}`,
      )
      cpSync(join(fixtures, name), join(directory, fileName))
    }
    expect([(await runFlush()).code, listFiles()]).toEqual([0, []])
    const resource = { 'service.name': 'dsh', 'service.instance.id': '0b9f6f0e-6c0e-4f0b-9d0a-5d7f3f1c2a10' }
    expect(collector.spans()).toMatchObject([
      {
        name: 'chat deepseek-flash',
        kind: 'client',
        parentSpanId: '2222222222222222',
        start: 1_798_000_000_100,
        attributes: { 'gen_ai.usage.input_tokens': 700, 'gen_ai.response.finish_reasons': ['stop'] },
        resource,
        scope: { version: '0.2.0' },
      },
      {
        name: 'invoke_agent',
        parentIsRemote: true,
        traceState: 'ci=7',
        error: 'TIMEOUT',
        events: [{ name: 'dsh.audit.finding', time: 1_798_000_000_900 }],
        links: [{ spanId: '4444444444444444' }],
      },
    ])
    expect(getAcceptedPoints('gen_ai.client.inference.usage.input_tokens').map(({ value }) => value)).toEqual([
      300, 1000,
    ])
    expect(getAcceptedPoints('gen_ai.invoke_agent.duration')).toMatchObject([
      { count: 0, sum: 0, buckets: [0, 0, 0] },
      { count: 2, sum: 12.5, bounds: [1, 10], buckets: [1, 0, 1], attributes: { host: 'laptop' } },
    ])
    expect(getAcceptedPoints('dsh.exporter.heartbeat.timestamp').map(({ value }) => value)).toEqual([
      1_797_999_960, 1_798_000_002,
    ])
    expect(getAcceptedPoints('dsh.exporter.running')).toMatchObject([{ value: 0 }])
    expect(collector.metrics()[0].resource).toMatchObject(resource)
  })
})

it('exports a literal sample of a logs file, format version 1', async () => {
  const { collector, env, directory, runFlush, listFiles } = await createFixture()
  env.OTEL_LOGS_EXPORTER = 'otlp'
  const destinationId = getDestinationId(resolveOtlpSettings({}, env, expect.fail).logs)
  mkdirSync(directory, { recursive: true })
  writeFileSync(
    join(directory, `1798000002000-0a1b2c3d4e5f.logs-${destinationId}.json`),
    `{"format":1,"version":"0.3.0","resource":{"service.name":"dsh"},"records":[{"id":"1","name":"dsh.turn",
    "time":1798000000100,"severity":"INFO","body":"Turn 1 completed","attributes":{"dsh.turn":1},
    "traceId":"abababababababababababababababab","spanId":"1111111111111111","isSampled":true}]}`,
  )
  expect([(await runFlush()).code, listFiles()]).toEqual([0, []])
  expect(collector.logs()).toMatchObject([
    { body: 'Turn 1 completed', spanId: '1111111111111111', attributes: { 'event.name': 'dsh.turn', 'dsh.turn': 1 } },
  ])
})

it('delivers the whole outbox that release 0.2.0 wrote in two jobs, each with its own credential', async () => {
  const { collector, directory, runFlush, listFiles } = await createFixture()
  const fixtures = join(ROOT, 'test/fixtures/outbox/0.2.0')
  cpSync(fixtures, directory, { recursive: true })
  // The file names contain a hash of this endpoint. The collector receives the requests as its forward proxy.
  const env = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://otel.example', HTTP_PROXY: collector.url }
  const storedFiles = readdirSync(fixtures).map((name) => JSON.parse(readFileSync(join(fixtures, name), 'utf8')))
  const jobs = [...Map.groupBy(storedFiles, ({ resource }) => resource['service.instance.id']).values()]
  for (const [index, header] of ['x-api-key=a', `authorization=Basic ${btoa('1234:secret')}`].entries()) {
    const { resource, spans, metrics } = Object.assign({}, ...jobs[index])
    collector.requests.length = 0
    expect((await runFlush([], { ...env, OTLP_SECRET_HEADERS: header })).stdout).toContain('Delivered 2 files')
    expect(collector.spans()).toMatchObject(spans.map((span) => ({ ...span, resource })))
    const getSamples = ({ name, points }) =>
      points.map(({ attributes, value, count }) => [name, attributes, count ?? value.count ?? value])
    expect(collector.metrics().flatMap(getSamples)).toEqual(metrics.flatMap(getSamples))
    expect(collector.spans()).toHaveLength([4, 2][index])
  }
  expect(listFiles()).toEqual([])
})

it('computes the destination and credential hashes of format version 1', () => {
  const { traces, metrics } = resolveOtlpSettings(
    { endpoint: 'https://me:pw@otel.example', headers: { 'X-Scope-OrgID': 'a' } },
    {},
    expect.fail,
  )
  const fixtures = readdirSync(join(ROOT, 'test/fixtures/outbox/v1')).map((name) => parseFileName(name).destination)
  expect(fixtures).toEqual([traces, metrics].map(getDestinationId))
  const apiKeySettings = resolveOtlpSettings(
    { endpoint: 'https://otel.example', headers: { 'x-api-key': 'a' } },
    {},
    expect.fail,
  )
  expect([traces, apiKeySettings.traces].map((destination) => getOutboxAddress(destination).credential)).toEqual([
    undefined,
    '3cec',
  ])
})

it('uses owner-only permissions, stores no credential, and does not export to another collector or tenant', async () => {
  const { collector, home, directory, startInstance, populateOutbox, listFiles } = await createFixture()
  await populateOutbox([createSpan(0)], { turns: 1, extraEnv: { OTLP_SECRET_HEADERS: 'authorization=Bearer hunter2' } })
  const modes = [join(home, 'dsh-exporter'), directory, ...listFiles()].map((path) => statSync(path).mode & 0o777)
  expect(modes).toEqual([0o700, 0o700, 0o600, 0o600])
  expect(
    listFiles()
      .map((path) => path + readFileSync(path, 'utf8'))
      .join(),
  ).not.toContain('hunter2')

  const other = await startCollector()
  await startInstance({ endpoint: other.url }).shutdown()
  await startInstance({ headers: { 'x-scope-orgid': 'other' } }).shutdown()
  expect([other.requests, collector.spans(), listFiles().length]).toEqual([[], [], 2])
  await startInstance({ headers: { authorization: 'Bearer hunter2' } }).shutdown()
  expect([collector.spans().length, listFiles()]).toEqual([1, []])
})

describe('data written with one API key', () => {
  const createApiKeyEnv = (name) => ({ OTLP_SECRET_HEADERS: `x-api-key=${name}` })

  it("is not exported with another account's key to the same URL, except by flush --any-credential", async () => {
    const { collector, startInstance, populateOutbox, runFlush } = await createFixture()
    await populateOutbox([createSpan(0)], { behavior: 503, extraEnv: createApiKeyEnv('a') })
    await populateOutbox([createSpan(1)], { behavior: 503, extraEnv: createApiKeyEnv('c') })
    const other = startInstance({}, createApiKeyEnv('b'))
    await expect.poll(() => other.warnings).toEqual([expect.stringContaining('flush --any-credential')])
    await other.shutdown()
    expect(await runFlush([], createApiKeyEnv('b'))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('2 for another credential'),
    })
    await startInstance({}, createApiKeyEnv('a')).shutdown()
    expect(getSortedNames(collector.spans())).toEqual(['span 0'])
    expect([(await runFlush(['--any-credential'], createApiKeyEnv('b'))).code, collector.spans().length]).toEqual([
      0, 2,
    ])
  })

  it.each([401, 402, 403, 407])('stays bound to that key after status %i', async (behavior) => {
    const { collector, startInstance, populateOutbox } = await createFixture()
    await populateOutbox([createSpan(0)], { behavior: 503, extraEnv: createApiKeyEnv('a') })
    await populateOutbox([createSpan(1)], { behavior, turns: 1, extraEnv: createApiKeyEnv('a') })
    await startInstance({}, createApiKeyEnv('b')).shutdown()
    expect(collector.requests.filter(({ headers }) => headers['x-api-key'] === 'b')).toEqual([])
    await startInstance({}, createApiKeyEnv('a')).shutdown()
    expect(getSortedNames(collector.spans())).toEqual(['span 0', 'span 1'])
  })
})

describe('data written with one Basic user', () => {
  const createBasicEnv = (user) => ({ OTLP_SECRET_HEADERS: `authorization=Basic ${btoa(`${user}:secret-${user}`)}` })

  it('is reported to the next user, and exported by flush --any-credential, but not to another tenant', async () => {
    const { collector, startInstance, populateOutbox, runFlush, listFiles } = await createFixture()
    await populateOutbox([createSpan(0)], { turns: 1, extraEnv: createBasicEnv('old') })
    await populateOutbox([createSpan(1)], {
      config: { headers: { 'x-scope-orgid': 'a' } },
      extraEnv: createBasicEnv('old'),
    })
    const rotated = startInstance({}, createBasicEnv('new'))
    await expect.poll(() => rotated.warnings.join()).toMatch(/2 files of metrics and traces .*flush --any-credential/)
    await rotated.shutdown()
    expect((await runFlush([], createBasicEnv('new'))).stderr).toContain('1 for another credential')
    expect(collector.spans()).toEqual([])

    const { stderr } = await runFlush(['--any-credential'], createBasicEnv('new'))
    expect([getSortedNames(collector.spans()), listFiles().length]).toEqual([['span 0'], 1])
    const { code } = await runFlush(/--redirect \w+/.exec(stderr)[0].split(' '), createBasicEnv('new'))
    expect([code, getSortedNames(collector.spans())]).toEqual([0, ['span 0', 'span 1']])
  })
})

it("never lets flush --any-credential take another profile's data, or guess between two accounts", async () => {
  const { collector, home, populateOutbox, runFlush } = await createFixture()
  for (const [index, key] of ['web', 'headless', 'retired'].entries())
    await populateOutbox([createSpan(index)], { config: { headers: { 'x-api-key': key } } })
  for (const name of ['web', 'headless']) {
    const directory = join(home, 'profiles', name)
    const manifest = { dependencies: { 'dsh-exporter': '*' }, dsh: { profile: { bundles: ['dsh-exporter'] } } }
    const patch = [{ id: 'dsh-exporter', config: { otlp: { headers: { 'x-api-key': name } } } }]
    mkdirSync(directory, { recursive: true })
    writeFileSync(join(directory, 'package.json'), JSON.stringify(manifest))
    writeFileSync(join(directory, 'cordis.patch.yml'), JSON.stringify(patch))
  }
  collector.requests.length = 0
  expect((await runFlush(['--any-credential', '--profile', 'nowhere'])).code).toBe(2)
  expect(await runFlush(['--any-credential'])).toMatchObject({ code: 1, stderr: expect.stringContaining('--profile') })
  expect((await runFlush(['--any-credential', '--profile', 'web'])).code).toBe(0)
  const deliveries = collector.requests.map(({ headers, spans }) => `${spans[0].name} ${headers['x-api-key']}`)
  expect(deliveries.sort()).toEqual(['span 0 web', 'span 1 headless', 'span 2 web'])
})

describe('short jobs with a collector that acknowledges after the shutdown timeout', () => {
  async function runSlowJobs() {
    const fixture = await createFixture()
    await fixture.collector.setBehavior({ delayMs: 600 })
    for (const span of createSpans(4)) {
      const job = fixture.startInstance({ isJob: true, shutdownTimeoutMs: 400 })
      await expect.poll(job.collectGauges).not.toEqual({})
      job.add([span])
      await job.shutdown()
    }
    expect(getSortedNames(fixture.collector.spans())).toEqual(getSortedNames(createSpans(4)))
    return fixture
  }
  const expectedNames = getSortedNames([...createSpans(4), ...createSpans(4)])

  it("do not resend each other's spans, which flush then sends once more", async () => {
    const { collector, runFlush } = await runSlowJobs()
    expect([(await runFlush()).code, getSortedNames(collector.spans())]).toEqual([0, expectedNames])
  })

  it('resend them once the collector has acknowledged their own data in time', async () => {
    const { collector, startInstance, listFiles } = await runSlowJobs()
    await collector.setBehavior('accept')
    const job = startInstance({ isJob: true })
    job.add([createSpan(9)])
    await job.shutdown()
    expect([getSortedNames(collector.spans()), listFiles()]).toEqual([[...expectedNames, 'span 9'], []])
  })
})

describe('key rotation while the collector is unavailable', () => {
  it.each([
    ['a password with the same user', (key) => ({ authorization: `Basic ${btoa(`1234:${key}`)}` })],
    ['a token with the same tenant', (key) => ({ authorization: `Bearer ${key}`, 'X-Scope-OrgID': 'a' })],
  ])('exports data written with the old key: %s', async (_, headers) => {
    const { collector, startInstance, populateOutbox, listFiles } = await createFixture()
    await populateOutbox([createSpan(0)], { behavior: 503, turns: 1, config: { headers: headers('old') } })
    await startInstance({ headers: headers('new') }).shutdown()
    expect([collector.spans().length, listFiles()]).toEqual([1, []])
  })

  it.each([
    ['a user that every account has', (key) => ({ authorization: `Basic ${btoa(`api:${key}`)}` })],
    ['a dataset that any account may have', (key) => ({ 'x-honeycomb-team': key, 'x-honeycomb-dataset': 'dsh' })],
  ])('is indistinguishable from another account given only %s', async (_, headers) => {
    const { collector, startInstance, populateOutbox } = await createFixture()
    await populateOutbox([createSpan(0)], { behavior: 503, config: { headers: headers('old') } })
    await startInstance({ headers: headers('new') }).shutdown()
    expect(collector.spans()).toEqual([])
  })

  it.each([
    ['another key', 'x-api-key=old'],
    ['no key', ''],
  ])('retains data written with %s in the same file until flush --any-credential', async (_, oldLine) => {
    const { collector, home, startInstance, populateOutbox, runFlush } = await createFixture()
    const config = { headersFile: join(home, 'headers') }
    writeFileSync(config.headersFile, oldLine)
    await populateOutbox([createSpan(0)], { config: oldLine ? config : {} })
    writeFileSync(config.headersFile, 'x-api-key=new')
    const pipeline = startInstance(config)
    await expect.poll(() => pipeline.warnings).toEqual([expect.stringContaining('flush --any-credential')])
    await pipeline.shutdown()
    expect(collector.spans()).toEqual([])
    const { code } = await runFlush(['--any-credential'], { OTLP_SECRET_HEADERS: 'x-api-key=new' })
    expect([code, collector.spans().length]).toEqual([0, 1])
  })

  it('recognizes a renewed token or certificate of the same owner', () => {
    const authority = createCertificate('authority')
    const issueCertificate = (name) => createCertificate(name, { authority }).cert
    const createToken = (claims) => `Bearer eyJh.${Buffer.from(JSON.stringify(claims)).toString('base64url')}.c2ln`
    const { traces } = resolveOtlpSettings({ endpoint: 'https://otel.example' }, {}, expect.fail)
    const getAddress = (secret) =>
      getOutboxAddress({
        ...traces,
        ...(secret.startsWith('Bearer') ? { headers: { authorization: secret } } : { tls: { cert: secret } }),
      })
    const isSameAccount = (secrets) => matchesAccount(...secrets.map(getAddress))
    expect(
      [
        [
          { sub: 'a', exp: 1 },
          { sub: 'a', exp: 2 },
        ].map(createToken),
        [
          { sub: 'a', org: 1 },
          { sub: 'a', org: 2 },
        ].map(createToken),
        [{ jti: 1 }, { jti: 2 }].map(createToken),
        ['a', 'a'].map(issueCertificate),
        ['a', 'b'].map(issueCertificate),
        ['a', 'a'].map((name) => createCertificate(name).cert),
      ].map(isSameAccount),
    ).toEqual([true, false, false, true, false, false])
  })
})

it('exports each span once when a full disk prevents saving progress', async () => {
  const { collector, startInstance, populateOutbox, listFiles } = await createFixture()
  await populateOutbox(createSpans(5), { config: { metrics: false } })
  const writeFileSpy = vi.spyOn(promises, 'writeFile').mockRejectedValue(Object.assign(new Error(), { code: 'ENOSPC' }))
  syncBuiltinESMExports()
  onTestFinished(() => {
    writeFileSpy.mockRestore()
    syncBuiltinESMExports()
  })
  const pipeline = startInstance({ batchSize: 2, metrics: false })
  await expect.poll(() => collector.spans().length).toBeGreaterThanOrEqual(5)
  await pipeline.shutdown()
  expect([getSortedNames(collector.spans()), listFiles()]).toEqual([getSortedNames(createSpans(5)), []])
  expect(pipeline.warnings).toEqual([expect.stringContaining('ENOSPC')])
})

it('exports each span once when many instances share the outbox', async () => {
  const { collector, startInstance, populateOutbox, listFiles } = await createFixture()
  for (const singleSpan of createSpans(30)) await populateOutbox([singleSpan], { config: { metrics: false } })
  await Promise.all(Array.from({ length: 8 }, () => startInstance().shutdown()))
  expect([getSortedNames(collector.spans()), listFiles()]).toEqual([getSortedNames(createSpans(30)), []])
})

it('retains more spans during an outage than the in-memory queue holds', async () => {
  const { collector, startInstance, directory } = await createFixture()
  mkdirSync(directory, { recursive: true })
  const readStoredSpanNames = () =>
    new Set(readdirSync(directory).flatMap((name) => readFileSync(join(directory, name), 'utf8').match(/span \d+/g)))
  await collector.setBehavior(302)
  const pipeline = startInstance({ queueSize: 40, batchSize: 5, metrics: false })
  const allSpans = createSpans(105)
  for (let startIndex = 0; startIndex < allSpans.length; startIndex += 21) {
    pipeline.add(allSpans.slice(startIndex, startIndex + 21))
    await expect.poll(() => readStoredSpanNames().size).toBe(startIndex + 21)
  }
  await expect.poll(() => pipeline.collectGauges()['dsh.exporter.outbox.size traces']).toBeGreaterThan(10_000)
  expect(pipeline.collectGauges()['dsh.exporter.outbox.age traces']).toBeGreaterThan(0)
  await collector.setBehavior('accept')
  await pipeline.shutdown()
  expect([getSortedNames(collector.spans()), pipeline.dropped]).toEqual([getSortedNames(allSpans), {}])
  expect(Math.max(...collector.requests.map((request) => request.spans.length))).toBe(5)
})

it('exports other files, and then drops a file that always causes status 500', async () => {
  const { collector, runFlush, populateOutbox, listFiles } = await createFixture()
  for (const singleSpan of createSpans(3)) await populateOutbox([singleSpan], { config: { metrics: false } })
  await collector.setBehavior(({ body }) => (body.includes('span 0') ? 500 : 'accept'))
  expect(await runFlush()).toMatchObject({ code: 1, stderr: expect.stringContaining('traces: 1 span dropped') })
  expect([getSortedNames(collector.spans()), listFiles()]).toEqual([['span 1', 'span 2'], []])
})

it('replaces its periodic snapshots when it saves synchronously at exit', async () => {
  const { collector, startInstance, listFiles, directory, getAcceptedPoints, runFlush } = await createFixture()
  mkdirSync(directory, { recursive: true })
  await collector.setBehavior(401)
  const pipeline = startInstance({ queueSize: 3, spanDelayMs: 600_000 })
  pipeline.counter.add(1)
  pipeline.add(createSpans(2))
  await expect.poll(() => listFiles().filter((path) => path.endsWith('.json'))).toHaveLength(2)
  pipeline.counter.add(2)
  pipeline.add([createSpan(2), createSpan(3)])
  pipeline.saveAtExit()
  const savedHome = createTempDirectory('home')
  cpSync(join(directory, '../..'), join(savedHome, 'dsh-exporter'), { recursive: true })
  await pipeline.shutdown()
  await collector.setBehavior('accept')
  const { stderr } = await runFlush([], { DSH_HOME: savedHome })
  expect(stderr).toContain('traces: 1 span dropped since the last flush: the queue was full')
  expect(getSortedNames(collector.spans())).toEqual(getSortedNames(createSpans(3)))
  expect(getAcceptedPoints('turns')).toMatchObject([{ value: 3 }])
})

it('claims files with a stale lease and skips files with an active lease', async () => {
  const { collector, directory, startInstance, populateOutbox, listFiles } = await createFixture()
  const { lease: ownLease } = withOwnLease({})
  const leases = [
    { ...ownLease, pid: spawnSync('true').pid },
    { ...ownLease, machine: 'elsewhere', expiresAt: Date.now() - 1 },
    ownLease,
    { ...ownLease, expiresAt: Date.now() - 3_600_000 },
    { ...ownLease, machine: 'elsewhere' },
  ]
  for (const [index, lease] of leases.entries()) {
    const otherHome = createTempDirectory()
    await populateOutbox([createSpan(index)], { config: { metrics: false }, extraEnv: { DSH_HOME: otherHome } })
    const [name] = readdirSync(join(otherHome, 'dsh-exporter/outbox/v1'))
    cpSync(
      join(otherHome, 'dsh-exporter/outbox/v1', name),
      join(directory, formatFileName({ ...parseFileName(name), lease })),
    )
  }
  await startInstance().shutdown()
  expect([getSortedNames(collector.spans()), listFiles().length]).toEqual([['span 0', 'span 1'], 3])
})

it('drops the oldest file at the size limit, and counts the drop', async () => {
  const { collector, startInstance, populateOutbox, listFiles } = await createFixture()
  await populateOutbox(createSpans(2), { config: { metrics: false } })
  await populateOutbox([createSpan(2)], { config: { metrics: false } })
  const [oldest] = listFiles()
  writeFileSync(oldest, readFileSync(oldest, 'utf8').padEnd(MAX_BYTES))
  setFileAge(oldest, 60_000)
  const pipeline = startInstance()
  await expect.poll(listFiles).toEqual([])
  expect([getSortedNames(collector.spans()), pipeline.dropped]).toEqual([['span 2'], { size: 1, outbox_limit: 2 }])
  expect(pipeline.warnings).toHaveLength(1)
})

describe('a file beyond the age limit', () => {
  async function createExpiredFile() {
    const fixture = await createFixture()
    await fixture.populateOutbox(createSpans(2), { config: { metrics: false } })
    setFileAge(fixture.listFiles()[0], MAX_AGE_MS + 86_400_000)
    return fixture
  }

  it.each(['dsh', 'flush'])('is delivered by %s if the collector is up', async (sender) => {
    const { collector, startInstance, runFlush, listFiles } = await createExpiredFile()
    if (sender === 'dsh') startInstance()
    else expect((await runFlush()).code).toBe(0)
    await expect.poll(listFiles).toEqual([])
    expect(collector.spans()).toHaveLength(2)
  })

  it('is dropped and counted after a failed attempt', async () => {
    const { collector, startInstance } = await createExpiredFile()
    await collector.setBehavior({ status: 503, retryAfter: '60' })
    const pipeline = startInstance()
    await expect.poll(() => pipeline.dropped).toEqual({ age: 1, outbox_limit: 2 })
    expect(pipeline.attempts).toEqual(['traces failed'])
  })

  it('is retained for longer by a process that exports elsewhere', async () => {
    const { runFlush, listFiles } = await createExpiredFile()
    const otherEnv = { OTLP_SECRET_HEADERS: 'x-scope-orgid=other' }
    expect((await runFlush([], otherEnv)).stderr).toContain('traces are queued')
    setFileAge(listFiles()[0], MAX_UNATTEMPTED_AGE_MS + 1000)
    expect((await runFlush([], otherEnv)).stderr).toContain('traces: 2 spans dropped since the last flush: older than')
  })
})

it('drops truncated files with one warning, and ignores unknown files', async () => {
  const { collector, directory, startInstance, populateOutbox, listFiles } = await createFixture()
  await populateOutbox([createSpan(0)], { turns: 1 })
  const truncatedFiles = listFiles()
  await populateOutbox([createSpan(1)], { config: { metrics: false } })
  for (const path of truncatedFiles) truncateSync(path, 100)
  writeFileSync(join(directory, 'notes.txt'), '')
  mkdirSync(join(directory, '../v2'))
  const pipeline = startInstance()
  await pipeline.shutdown()
  expect([getSortedNames(collector.spans()), pipeline.dropped]).toEqual([['span 1'], { unreadable: 2 }])
  expect([pipeline.warnings, listFiles()]).toEqual([
    [expect.stringContaining('cannot be read')],
    [join(directory, 'notes.txt')],
  ])
})

it('tolerates the replacement of any single value in a file', async () => {
  const { collector, startInstance, directory, env, listFiles } = await createFixture()
  const settings = resolveOtlpSettings({}, env, expect.fail)
  const fixtures = join(ROOT, 'test/fixtures/outbox/v1')
  const mutations = await fc.sample(fc.tuple(fc.nat(), fc.jsonValue({ maxDepth: 1 })), { seed: 15, numRuns: 60 })
  mkdirSync(directory, { recursive: true })
  for (const name of readdirSync(fixtures)) {
    const { signal } = parseFileName(name)
    const stored = JSON.parse(readFileSync(join(fixtures, name), 'utf8'))
    for (const [index, [valueIndex, replacement]] of mutations.entries()) {
      let visitedCount = 0
      const text = JSON.stringify(stored, (_, value) => (visitedCount++ === valueIndex % 50 ? replacement : value))
      writeFileSync(
        join(directory, formatFileName({ id: `${index}-a`, signal, destination: getDestinationId(settings[signal]) })),
        text,
      )
    }
  }
  const pipeline = startInstance()
  await expect.poll(listFiles).toEqual([])
  expect([pipeline.dropped.unreadable > 0, collector.spans().length > 0]).toEqual([true, true])
})

it('warns once and continues exporting when the outbox is not writable', async () => {
  const { collector, home, startInstance, populateOutbox } = await createFixture()
  writeFileSync(join(home, 'dsh-exporter'), '')
  const pipeline = startInstance()
  pipeline.add([createSpan(0)])
  await pipeline.shutdown()
  expect([collector.spans().length, pipeline.warnings]).toEqual([1, [expect.stringContaining('cannot use the outbox')]])
  expect((await populateOutbox([createSpan(1)])).warnings.at(-1)).toBe('stopped with 1 span not delivered')
})

it('writes nothing when the outbox is disabled or no data is unsent', async () => {
  const { home, startInstance, populateOutbox } = await createFixture()
  await populateOutbox([createSpan(0)], { turns: 1, config: { outbox: false } })
  await startInstance().shutdown()
  expect(readdirSync(home)).toEqual([])
})

describe('after 64 hours offline', () => {
  async function simulateOutage(temporality) {
    const fixture = await createFixture()
    const pipeline = fixture.startInstance({ temporality, metricIntervalMs: 20 })
    pipeline.counter.add(1000)
    await expect.poll(() => fixture.getAcceptedPoints('turns')).not.toEqual([])
    await fixture.collector.setBehavior(503)
    // The exporter's own counters change during an outage, so there is a delta to export even without agent activity.
    pipeline.instruments.add(push.exports, 1, ['metrics', 'ok'])
    await expect.poll(() => pipeline.attempts).toContain('metrics failed')
    fixture.collector.requests.length = 0
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 64 * 3_600_000, shouldAdvanceTime: true })
    onTestFinished(() => void vi.useRealTimers())
    return { ...fixture, pipeline }
  }

  it('exports the last accepted totals just before the new totals, with 0 for a new series', async () => {
    const { collector, pipeline, getAcceptedPoints } = await simulateOutage('cumulative')
    pipeline.counter.add(500_000)
    pipeline.instruments.add(defineCounter('new', '', '', []), 7)
    await collector.setBehavior('accept')
    await pipeline.shutdown()
    const [baseline, next] = getAcceptedPoints('turns')
    expect([
      baseline.value,
      next.value,
      ...getAcceptedPoints('new')
        .slice(0, 2)
        .map(({ value }) => value),
    ]).toEqual([1000, 501_000, 0, 7])
    expect([next.time > baseline.time, Date.now() - baseline.time < 60_000]).toEqual([true, true])
  })

  it('exports no baseline when no total changed', async () => {
    const { collector, pipeline, getAcceptedPoints } = await simulateOutage('cumulative')
    await collector.setBehavior('accept')
    const now = Date.now()
    await pipeline.shutdown()
    expect(getAcceptedPoints('turns')[0].time).toBeGreaterThan(now - 500)
  })

  it('the next instance exports only the missing delta', async () => {
    const { collector, pipeline, startInstance, getAcceptedPoints } = await simulateOutage('delta')
    await collector.setBehavior(401)
    pipeline.counter.add(500_000)
    await pipeline.shutdown()
    await collector.setBehavior('accept')
    await startInstance({ temporality: 'delta' }).shutdown()
    expect(getAcceptedPoints('turns')).toMatchObject([{ value: 500_000 }])
  })
})

describe('dsh-exporter flush', () => {
  it('honors Retry-After, and exits 0 when all files are exported', async () => {
    const { collector, populateOutbox, runFlush } = await createFixture()
    const { warnings } = await populateOutbox([createSpan(0)], { behavior: { status: 429, retryAfter: '2' }, turns: 1 })
    expect([collector.requests.length, warnings.length]).toEqual([2, 2])
    await collector.setBehavior(() => (collector.requests.length < 4 ? { status: 429, retryAfter: '1' } : 'accept'))
    expect(await runFlush()).toMatchObject({ code: 0, stdout: 'Delivered 2 files; the outbox is empty.\n' })
    expect(await runFlush()).toMatchObject({ code: 0, stdout: 'Delivered 0 files; the outbox is empty.\n', stderr: '' })
    expect(collector.spans()).toHaveLength(1)
  })

  it.each(['hang', 401])('exits 1 at the timeout and retains the data on collector behavior %s', async (behavior) => {
    const { collector, populateOutbox, runFlush } = await createFixture()
    await populateOutbox([createSpan(0)], { config: { metrics: false } })
    await collector.setBehavior(behavior)
    const { code, stderr } = await runFlush(['--timeout', '0.5s'])
    expect([code, stderr]).toEqual([
      1,
      expect.stringContaining(`traces are queued for ${collector.url}: 1 kB in 1 file`),
    ])
    await collector.setBehavior('accept')
    expect([(await runFlush()).code, collector.spans().length]).toEqual([0, 1])
  })

  it('exits 1 when data has no configured endpoint or is dropped', async () => {
    const { collector, populateOutbox, runFlush } = await createFixture()
    await populateOutbox([createSpan(0)], { turns: 1 })
    const noEndpointResult = await runFlush([], { OTEL_EXPORTER_OTLP_ENDPOINT: '' })
    expect(noEndpointResult).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('an endpoint that is not set in otlp.endpoint'),
    })
    await collector.setBehavior(400)
    expect(await runFlush()).toMatchObject({ code: 1, stderr: expect.stringContaining('answered 400') })
  })

  it('exits 1 when a partial success rejects some totals', async () => {
    const { collector, populateOutbox, runFlush } = await createFixture()
    await populateOutbox([], { turns: 1 })
    await collector.setBehavior({ rejected: 1 })
    expect(await runFlush()).toMatchObject({ code: 1, stderr: expect.stringContaining('refused data') })
  })

  it.each([
    ['http/protobuf', 400],
    ['grpc', 400],
    ['http/protobuf', { rejected: 3 }],
    ['http/json', { rejected: 3 }],
  ])('reports once what a job lost over %s to collector behavior %j', async (protocol, behavior) => {
    const { collector, populateOutbox, runFlush, runDoctor, home } = await createFixture(protocol)
    const extraEnv = { OTLP_SECRET_HEADERS: 'authorization=Bearer hunter2' }
    const config = { shutdownTimeoutMs: 10_000 }
    const { warnings } = await populateOutbox(createSpans(3), { behavior, turns: 1, extraEnv, config })
    const tracesLine = 'traces: 3 spans dropped since the last flush: refused by the collector ("refused …")'
    expect((await runDoctor()).stdout).toContain(tracesLine)
    expect(warnings + readFileSync(join(home, 'dsh-exporter/dropped/v1.jsonl'), 'utf8')).not.toContain('hunter2')
    await collector.setBehavior(behavior)
    const { code, stdout, stderr } = await runFlush([], extraEnv)
    expect([code, stdout]).toEqual([1, 'Delivered 0 files; the outbox is empty; some data was dropped.\n'])
    expect(stderr).toContain(tracesLine)
    expect(stderr).toContain(
      'metrics: 1 data point dropped since the last flush: refused by the collector ("refused …")',
    )
    expect(await runFlush([], extraEnv)).toMatchObject({ code: 0, stderr: '' })
  })

  it('exits 1 when the outbox is not writable, because dsh could not have saved data either', async () => {
    const { home, runFlush } = await createFixture()
    // Unlike directory permissions, a dangling symlink also blocks root, and the outbox still lists as empty.
    symlinkSync(join(home, 'gone'), join(home, 'dsh-exporter'))
    expect(await runFlush()).toMatchObject({
      code: 1,
      stdout: 'Delivered 0 files; the outbox cannot be used.\n',
      stderr: expect.stringContaining('cannot use the outbox in'),
    })
    expect((await runFlush([], { OTEL_EXPORTER_OTLP_ENDPOINT: '' })).code).toBe(0)
  })

  it.each(['soon', '0', '1e9', '2000m'])('rejects --timeout %s', async (text) => {
    const { runFlush } = await createFixture()
    expect(await runFlush(['--timeout', text])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--timeout must'),
    })
  })
})
