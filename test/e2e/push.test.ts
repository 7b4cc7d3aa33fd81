import { existsSync } from 'node:fs'
import { mkdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { createCertificate } from '../support/certificate.ts'
import { PROTOCOLS, startCollector } from '../support/collector.ts'
import { createDsh } from '../support/dsh.ts'
import { createBashCall, createSkillCall, createSubagentCall, createToolCall, SESSION_TITLE } from '../support/model.ts'
import { startOtelTui } from '../support/otel-tui.ts'
import { startProxy, toProxiedUrl } from '../support/proxy.ts'
import { toPrometheusSamples } from '../support/translation.ts'

const INPUT_TOKENS = 'gen_ai_client_inference_usage_input_tokens_total'
const workOptions = {
  skills: ['review'],
  scripts: { work: [{ calls: [createSkillCall('review')] }, { calls: [createBashCall('true')] }] },
}
const getOperationNames = (spans) => spans.map(({ attributes }) => attributes['gen_ai.operation.name']).sort()
const getRootSpans = (collector) => collector.spans().filter(({ parentSpanId }) => !parentSpanId)

describe('a short job', () => {
  it.each(PROTOCOLS)('delivers its trace and its final counts over %s', async (protocol) => {
    const collector = await startCollector()
    const dsh = await createDsh({ ...workOptions, env: collector.env(protocol) })
    expect(await dsh.headless('work')).toMatchObject({ code: 0, stdout: 'Done.\n', stderr: '' })

    expect(getOperationNames(collector.spans()).join(' ')).toBe('chat chat chat execute_tool execute_tool invoke_agent')
    expect(new Set(collector.requests.map((request) => request.protocol))).toEqual(new Set([protocol]))
    const pushed = toPrometheusSamples(collector.metrics())
    expect(pushed.sum(INPUT_TOKENS)).toBe(300)
    expect(pushed.by('dsh_skill_invocations_total', ['skill', 'outcome'])).toEqual({ 'review completed': 1 })
    expect(pushed.value('dsh_exporter_running')).toBe(0)
  })

  it('pushes no host gauges or zero-valued series, and uses a unique instance id', async () => {
    const collector = await startCollector()
    const env = { ...collector.env(), OTEL_RESOURCE_ATTRIBUTES: 'service.instance.id=shared,team=a' }
    const dsh = await createDsh({ ...workOptions, env })
    await dsh.headless('work')
    await dsh.headless('work')

    const { samples } = toPrometheusSamples(collector.metrics())
    expect(samples.filter(({ name }) => /^(dsh_status|dsh_host|process|nodejs)_/.test(name))).toEqual([])
    expect(samples.filter(({ name, value }) => /_(total|count)$/.test(name) && value === 0)).toEqual([])
    expect(samples.length).toBeLessThanOrEqual(300)
    const resources = collector.requests.map(({ spans, metrics }) => [...spans, ...metrics][0].resource)
    expect(new Set(resources.map((resource) => resource['service.instance.id'])).size).toBe(2)
    for (const resource of resources) expect(resource).toMatchObject({ 'service.name': 'dsh', team: 'a' })
  })

  it('delivers its root span and counts when interrupted during a tool call', async () => {
    const collector = await startCollector()
    const scripts = { work: [{ calls: [createBashCall('touch started; sleep 120')] }] }
    const dsh = await createDsh({ scripts, env: collector.env() })
    const job = await dsh.startHeadless('work')
    await job.waitFor('the tool to start', () => existsSync(join(dsh.workspace, 'started')))
    expect((await job.stop('SIGINT')).code).toBe(130)

    expect(getOperationNames(collector.spans())).toEqual(['chat', 'execute_tool', 'invoke_agent'])
    const pushed = toPrometheusSamples(collector.metrics())
    expect([pushed.sum(INPUT_TOKENS), pushed.value('dsh_exporter_running')]).toEqual([100, 0])
  })
})

it('exposes the same series in the scrape as Prometheus derives from the push', async () => {
  const collector = await startCollector()
  const script = [
    { status: 429 },
    { calls: [createSkillCall('review'), createBashCall('npm test'), createSubagentCall('look')] },
  ]
  const config = { labels: { team: 'a' }, otlp: { endpoint: collector.url, metricIntervalMs: 200 } }
  const web = await (await createDsh({ skills: ['review'], scripts: { work: script }, config })).web()
  await (await web.createSession()).run('/review work')

  const formatSeries = ({ samples }) =>
    samples
      .filter(({ name }) => !/^(process_|nodejs_|target_info)/.test(name))
      .map(({ name, labels, value }) => {
        // In a push, the instance id is a resource attribute, which Prometheus maps to `instance`.
        const { service_instance_id: _, ...rest } = labels
        const isStable = /_(total|count|bucket)$/.test(name) && !name.startsWith('dsh_exporter_')
        return `${name} ${JSON.stringify(Object.entries(rest).sort())} ${isStable ? value : ''}`
      })
  await expect
    .poll(async () => {
      const [scraped, pushed] = [await web.scrape(), toPrometheusSamples(collector.metrics())].map(
        (sampleSet) => new Set(formatSeries(sampleSet)),
      )
      return { onlyScraped: [...scraped.difference(pushed)], onlyPushed: [...pushed.difference(scraped)] }
    })
    .toEqual({ onlyScraped: [], onlyPushed: [] })
  const pushed = toPrometheusSamples(collector.metrics())
  expect(pushed.by('dsh_skill_invocations_total', ['trigger', 'team'])).toEqual({ 'model a': 1, 'user a': 1 })
  expect([pushed.value('dsh_status_up'), pushed.value('dsh_exporter_running')]).toEqual([1, 1])

  await web.stop()
  expect(toPrometheusSamples(collector.metrics()).value('dsh_exporter_running')).toBe(0)
})

describe('standard OTEL_* variables', () => {
  it.each([
    [{ OTEL_METRICS_EXPORTER: 'none' }, ['traces']],
    [{ OTEL_TRACES_EXPORTER: 'none' }, ['metrics']],
    [{ OTEL_SDK_DISABLED: 'true' }, []],
  ])('select the exported signals: %j', async (env, signals) => {
    const collector = await startCollector()
    const dsh = await createDsh({ env: { ...collector.env(), ...env } })
    expect(await dsh.headless('hello')).toMatchObject({ code: 0, stderr: '' })
    expect(collector.requests.map(({ signal }) => signal)).toEqual(signals)
  })

  it('enable delta pushes while the scrape stays cumulative, and the sampler does not affect metrics', async () => {
    const collector = await startCollector()
    const env = {
      ...collector.env(),
      OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE: 'delta',
      OTEL_METRIC_EXPORT_INTERVAL: '100',
      OTEL_TRACES_SAMPLER: 'always_off',
    }
    const web = await (await createDsh({ env })).web()
    const session = await web.createSession()
    const getDeltas = () =>
      collector.requests.map(({ metrics }) => toPrometheusSamples(metrics).sum(INPUT_TOKENS)).filter(Boolean)
    await session.run('one')
    await expect.poll(getDeltas).toEqual([100])
    await session.run('two')
    expect((await web.scrape()).sum(INPUT_TOKENS)).toBe(200)
    await web.stop()
    expect([getDeltas(), collector.spans()]).toEqual([[100, 100], []])
  })

  it('log one warning each when malformed, and the job still runs and pushes', async () => {
    const collector = await startCollector()
    const malformed = { OTEL_EXPORTER_OTLP_TIMEOUT: 'hunter2', OTEL_EXPORTER_OTLP_HEADERS: 'hunter2' }
    const { code, stderr } = await (await createDsh({ env: { ...collector.env(), ...malformed } })).headless('hello')
    expect([code, stderr.match(/OTEL_\w+/g).sort()]).toEqual([0, Object.keys(malformed).sort()])
    expect(stderr).not.toContain('hunter2')
    expect(getRootSpans(collector)).toHaveLength(1)
  })
})

describe('exported telemetry', () => {
  it('contains no prompt, title, directory, path, command, output or error message', async () => {
    const collector = await startCollector()
    const calls = [
      createBashCall('echo MARKED-command; exit 3'),
      createToolCall('read', { file_path: 'MARKED-path.txt' }),
      createSkillCall('marked-skill'),
      createToolCall('MARKED_tool'),
      createSubagentCall('MARKED-delegation'),
    ]
    const scripts = {
      'MARKED-prompt': [
        { calls, text: 'MARKED-reply' },
        { status: 400, text: 'MARKED-error' },
      ],
    }
    const dsh = await createDsh({ scripts, titles: true, env: collector.env() })
    const web = await dsh.web()
    const cwd = join(dsh.workspace, 'MARKED-cwd')
    await mkdir(cwd)
    await (await web.createSession(cwd)).run('MARKED-prompt')
    const { text } = await web.scrape()
    await web.stop()

    expect(collector.spans().filter(({ error }) => error !== undefined).length).toBeGreaterThanOrEqual(5)
    const pushed = collector.requests.map(({ body, headers }) => body.toString('latin1') + JSON.stringify(headers))
    expect(
      [text, ...pushed].join('').match(new RegExp(`.{0,40}(marked|${SESSION_TITLE}|${dsh.workspace})`, 'gi')),
    ).toBeNull()
  })

  it("is sent with OTLP_SECRET_HEADERS, which the agent's shell does not inherit", async () => {
    const collector = await startCollector()
    const env = { ...collector.env(), OTLP_SECRET_HEADERS: 'authorization=Bearer hunter2' }
    const dsh = await createDsh({ scripts: { work: [{ calls: [createBashCall('env')] }] }, env })
    await dsh.headless('work')

    const requestBody = JSON.stringify(dsh.model.getTurnRequests().at(-1).body)
    expect(requestBody).toContain('OTEL_EXPORTER_OTLP_ENDPOINT=')
    expect(requestBody).not.toContain('hunter2')
    expect(collector.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer hunter2', 'Bearer hunter2'])
  })

  it("is sent to the endpoint in the user's .env, never to the one in the repository's .env", async () => {
    const [userCollector, repositoryCollector] = [await startCollector(), await startCollector()]
    const dsh = await createDsh({ files: { '.env': `OTEL_EXPORTER_OTLP_ENDPOINT=${repositoryCollector.url}\n` } })
    await dsh.prepare('headless')
    await writeFile(join(dsh.home, '.env'), `OTEL_EXPORTER_OTLP_ENDPOINT=${userCollector.url}\n`)
    await dsh.headless('hello')
    expect([getRootSpans(userCollector).length, repositoryCollector.requests.length]).toEqual([1, 0])
  })

  it('is sent to an endpoint on the first line of a .env file with a BOM and CRLF', async () => {
    const [collector, dsh] = [await startCollector(), await createDsh()]
    await dsh.prepare('headless')
    await writeFile(join(dsh.home, '.env'), `\uFEFFOTEL_EXPORTER_OTLP_ENDPOINT=${collector.url}\r\n`)
    await dsh.headless('hello')
    expect(getRootSpans(collector)).toHaveLength(1)
    expect((await dsh.runCli(['doctor'])).stdout).toContain(`the collector at ${collector.url} accepts`)
  })

  it("omits the credential in the user's .env for an endpoint set in the process environment", async () => {
    const [storedCollector, otherCollector, dsh] = [await startCollector(), await startCollector(), await createDsh()]
    await dsh.prepare('headless')
    const lines = `OTEL_EXPORTER_OTLP_ENDPOINT=${storedCollector.url}\nOTLP_SECRET_HEADERS=authorization=stored\n`
    await writeFile(join(dsh.home, '.env'), lines)
    await dsh.headless('hello', { OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${otherCollector.url}/v1/traces` })
    const getCredentials = ({ requests }) => [...new Set(requests.map(({ headers }) => headers.authorization))]
    expect([storedCollector, otherCollector].map(getCredentials)).toEqual([['stored'], [undefined]])
  })
})

it("does not send the configured token to the environment's collector when endpoint is misplaced outside config", async () => {
  const otherCollector = await startCollector()
  const dsh = await createDsh({ env: otherCollector.env('http/protobuf') })
  await dsh.configure({ otlp: { headers: { authorization: 'hunter2' } } }, { endpoint: 'http://127.0.0.1:1' })
  const job = await dsh.headless('hello')
  expect(job).toMatchObject({ code: 0, stderr: expect.stringContaining('endpoint') })
  await dsh.runCli(['backfill', '--resend'])
  await dsh.runCli(['doctor'])
  expect(otherCollector.requests.map(({ headers }) => headers.authorization)).toEqual([])
})

describe('behind a proxy', () => {
  async function runJob({ protocol, address = toProxiedUrl }) {
    const { cert, key, certFile } = createCertificate('collector')
    const [collector, proxy] = [await startCollector({ tls: { cert, key } }), await startProxy()]
    const proxyEnv = {
      ...collector.env(protocol),
      OTEL_EXPORTER_OTLP_ENDPOINT: address(collector.endpoint(protocol)),
      OTEL_EXPORTER_OTLP_CERTIFICATE: certFile,
      HTTPS_PROXY: proxy.url,
    }
    const { stderr } = await (await createDsh({ env: proxyEnv })).headless('hello')
    return {
      tunnels: proxy.proxiedRequests.length,
      traces: getRootSpans(collector).length,
      warnings: stderr.match(/^dsh-exporter.*/gm),
    }
  }

  it.each(['http/protobuf', 'grpc'])('tunnels %s through HTTPS_PROXY', async (protocol) => {
    expect(await runJob({ protocol })).toEqual({ tunnels: 2, traces: 1, warnings: null })
  })

  it('bypasses the proxy for a collector on loopback', async () => {
    expect(await runJob({ address: (url) => url })).toEqual({ tunnels: 0, traces: 1, warnings: null })
  })
})

it.each(PROTOCOLS)("is accepted over %s by the OpenTelemetry Collector's OTLP receiver", async (protocol) => {
  const tui = await startOtelTui({ token: 'hunter2' })
  const otlp = { protocol, endpoint: protocol === 'grpc' ? tui.grpcUrl : tui.httpUrl, compression: 'gzip' }
  const dsh = await createDsh({ ...workOptions, config: { otlp } })
  expect((await dsh.headless('work')).stderr).toMatch(/answered (401|UNAUTHENTICATED)/)

  const job = await dsh.headless('work', { OTLP_SECRET_HEADERS: 'authorization=Bearer hunter2' })
  // The first job's data had no credential, so it stays in the outbox.
  expect(job).toMatchObject({ code: 0, stderr: expect.stringMatching(/^[^\n]*flush --any-credential`\n$/) })
  await tui.waitForText('dsh')
  await tui.press('Enter')
  expect(await tui.waitForText('execute_tool skill review')).toMatch(/invoke_agent.*chat.*execute_tool bash/s)
  await tui.press('Escape')
  await tui.waitForText('Metrics')
  await tui.press('Tab')
  await tui.waitForText('dsh.skill.invocations')
})
