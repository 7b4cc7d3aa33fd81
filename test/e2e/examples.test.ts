// Validates the files in examples/ with their target programs, and with a real dsh where possible.
import { cp, mkdir, readFile, stat, writeFile } from 'node:fs/promises'
import { delimiter, dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { ROOT } from '../../scripts/toolchain/cache.js'
import { installDsh, PNPM_STORE } from '../../scripts/toolchain/dsh.js'
import { findProgram } from '../../scripts/toolchain/programs.js'
import { createTempDirectory } from '../support/cleanup.ts'
import { startCollector } from '../support/collector.ts'
import { createDsh } from '../support/dsh.ts'
import { IS_CODE_MODE_DEFAULT } from '../support/dsh-version.ts'
import { createBashCall } from '../support/model.ts'
import { getFreePort } from '../support/network.ts'
import { buildTarball } from '../support/package.ts'
import { assertSucceeded, runProcess } from '../support/process.ts'
import { runPromtool, startPrometheus } from '../support/prometheus.ts'
import { toPrometheusSamples } from '../support/translation.ts'

const getExamplePath = (path: string) => join(ROOT, 'examples', path)

/** Parses the YAML example at `path` after applying `replacements`, and asserts that each search string occurs. */
async function readExampleYaml(path: string, replacements: Record<string, string> = {}) {
  let text = await readFile(getExamplePath(path), 'utf8')
  for (const [from, to] of Object.entries(replacements)) {
    expect(text).toContain(from)
    text = text.replaceAll(from, to)
  }
  return parse(text)
}

/** Copies the shipped directories, generates the stack's secrets, and resolves to the copy of examples/stack. */
async function copyStack() {
  const directory = createTempDirectory('stack')
  for (const name of ['examples', 'alerts', 'dashboards'])
    await cp(join(ROOT, name), join(directory, name), { recursive: true })
  assertSucceeded(await runProcess('sh', [join(directory, 'examples/stack/make-secrets.sh')]))
  return join(directory, 'examples/stack')
}

/** Clears the `alerting` config, so that the test cannot send alerts to the developer's Alertmanager. */
async function startAndScrape(config: object) {
  const prometheus = await startPrometheus({ config: { ...config, global: { scrape_interval: '1s' }, alerting: {} } })
  await prometheus.waitForScrape()
  return prometheus
}

test('promtool accepts the scrape config and finds the rules', async () => {
  expect(assertSucceeded(await runPromtool(['check', 'config', getExamplePath('prometheus.yml')])).stdout).toMatch(
    /[1-9]\d* rules found/,
  )
})

test('the scrape config scrapes dsh web', async () => {
  const web = await (await createDsh()).web()
  const prometheus = await startAndScrape(
    await readExampleYaml('prometheus.yml', { '127.0.0.1:3080': new URL(web.url).host }),
  )
  expect(await prometheus.value('dsh_status_up{job="dsh"}')).toBe(1)
})

test("the stack's patch entry and Prometheus config use the same port and token, and span exports send that token", async () => {
  const stack = await copyStack()
  const collector = await startCollector()
  const address = `127.0.0.1:${await getFreePort()}`
  const [{ config }] = await readExampleYaml('stack/cordis.patch.yml', {
    '0.0.0.0:9464': address,
    '/path/to/examples/stack': stack,
    'http://127.0.0.1:4318': collector.url,
  })
  const web = await (await createDsh({ config })).web()
  const prometheus = await startAndScrape(
    await readExampleYaml('stack/prometheus.yml', {
      'host.docker.internal:9464': address,
      '/run/secrets': join(stack, 'secrets'),
      '/etc/dsh/alerts': join(ROOT, 'alerts'),
      // The Prometheus that the tests run predates this key.
      'retention: { time: 35d }': '',
    }),
  )
  expect(await prometheus.value('dsh_exporter_config_errors')).toBe(0)
  expect((await prometheus.api('rules')).groups).not.toEqual([])
  expect((await fetch(`http://${address}/metrics`)).status).toBe(401)

  await (await web.createSession()).run('hello')
  await web.stop()
  const token = await readFile(join(stack, 'secrets/token'), 'utf8')
  expect(token).toMatch(/^[0-9a-f]{64}$/)
  expect(new Set(collector.requests.map(({ signal, headers }) => `${signal} ${headers.authorization}`))).toEqual(
    new Set([`traces Bearer ${token}`]),
  )
})

test('the secrets directory is private, and rerunning make-secrets.sh preserves the token', async () => {
  const stack = await copyStack()
  const token = await readFile(join(stack, 'secrets/token'), 'utf8')
  assertSucceeded(await runProcess('sh', ['make-secrets.sh'], { cwd: stack }))
  expect(await readFile(join(stack, 'secrets/token'), 'utf8')).toBe(token)
  expect((await stat(join(stack, 'secrets'))).mode & 0o777).toBe(0o700)
})

test('Compose accepts the stack, whose ports are on loopback and whose paths and variables all resolve', async () => {
  const cwd = await copyStack()
  const { stdout } = assertSucceeded(
    await runProcess(await findProgram('docker-compose'), ['config', '--format', 'json'], { cwd }),
  )
  const { services, secrets } = JSON.parse(stdout)
  await stat(secrets.token.file)
  for (const { ports = [], volumes, command } of Object.values(services)) {
    for (const port of ports) expect(port.host_ip).toBe('127.0.0.1')
    const binds = volumes.filter(({ type }) => type === 'bind')
    for (const { source } of binds) await stat(source)
    for (const path of command?.join(' ').match(/\/etc\/dsh\/\S+/g) ?? []) {
      const { source, target } = binds.find(({ target }) => path.startsWith(target))
      await stat(path.replace(target, source))
    }
  }
  expect(services.prometheus.extra_hosts).toEqual(['host.docker.internal=host-gateway'])

  const listEnvVariables = async (...paths: string[]) => {
    const text = JSON.stringify(await Promise.all(paths.map((path) => readExampleYaml(path))))
    return [...new Set([...text.matchAll(/\$(?:\{env:)?(\w+)/g)].map(([, name]) => name))].sort()
  }
  expect(await listEnvVariables('collector.yml')).toEqual(Object.keys(services.collector.environment).sort())
  expect(await listEnvVariables('grafana/datasources/dsh.yml', 'grafana/dashboards/dsh.yml')).toEqual(
    Object.keys(services.grafana.environment).sort(),
  )
})

test("the Collector's pipelines use exactly the defined components, and both receivers require the token", async () => {
  const config = await readExampleYaml('collector.yml')
  for (const kind of ['receivers', 'processors', 'exporters']) {
    const used = Object.values(config.service.pipelines).flatMap((pipeline) => pipeline[kind])
    expect(new Set(used)).toEqual(new Set(Object.keys(config[kind])))
  }
  const [authenticator] = config.service.extensions
  expect(config.extensions).toHaveProperty(authenticator)
  expect(config.receivers.otlp.protocols).toMatchObject({
    grpc: { auth: { authenticator } },
    http: { auth: { authenticator } },
  })
})

test('the Collector writes each request to disk before it acknowledges it, and retries without a time limit', async () => {
  const { processors, exporters, service } = await readExampleYaml('collector.yml')
  const retry_on_failure = { max_elapsed_time: '0s' }
  expect(Object.keys(processors)).toEqual(['memory_limiter', 'transform/clamp_time'])
  expect(exporters).toMatchObject({
    prometheus_remote_write: { wal: {}, remote_write_queue: { enabled: false }, retry_on_failure },
    otlp_http: { sending_queue: { storage: service.extensions[1] }, retry_on_failure },
  })
})

test('actionlint accepts the example workflow', async () => {
  expect(await runProcess(await findProgram('actionlint'), [getExamplePath('github-actions.yml')])).toMatchObject({
    code: 0,
    stdout: '',
  })
})

test('the example workflow exports the job URL and writes the audit report when the agent and its final export fail', async () => {
  const { steps } = (await readExampleYaml('github-actions.yml')).jobs.agent
  const task = steps.find(({ env }) => env?.TASK).env.TASK
  const collector = await startCollector()
  const dsh = await createDsh({
    scripts: { [task]: [{ calls: [createBashCall('env > env.txt; false')] }, { status: 401 }] },
  })
  const tempDirectory = createTempDirectory('runner')
  const context = {
    'vars.DSH_EXPORTER_PACKAGE': await buildTarball(),
    'vars.OTLP_ENDPOINT': collector.url,
    'secrets.OTLP_TOKEN': 'collector-token',
    'secrets.DEEPSEEK_API_KEY': 'scripted-model-key',
    'github.server_url': 'https://github.example',
    'github.repository': 'acme/app',
    'github.workflow': 'agent',
    'github.workspace': dsh.workspace,
    'github.run_id': '42',
    'runner.temp': tempDirectory,
  }
  const expandExpressions = (text: string) =>
    text.replace(/\$\{\{ (\S+) }}/g, (_, name) => context[name] ?? expect.fail(name))

  // Replaces the step that installs dsh from the registry with the build that the tests pin.
  await mkdir(join(tempDirectory, 'bin'))
  await writeFile(join(tempDirectory, 'bin/dsh'), `#!/bin/sh\nexec node '${await installDsh()}' "$@"\n`, {
    mode: 0o755,
  })
  const files = {
    GITHUB_ENV: join(tempDirectory, 'env'),
    GITHUB_PATH: join(tempDirectory, 'path'),
    GITHUB_STEP_SUMMARY: join(tempDirectory, 'summary'),
  }
  const readLines = async (path: string) =>
    (await readFile(path, { encoding: 'utf8', flag: 'a+' })).split('\n').filter(Boolean)

  const exitCodes = {}
  for (const step of steps.filter(({ run, name }) => run && name !== 'Install dsh')) {
    const pathDirectories = [
      ...(await readLines(files.GITHUB_PATH)),
      join(tempDirectory, 'bin'),
      dirname(await findProgram('pnpm')),
      dsh.env.PATH,
    ]
    // pnpm requires the developer's registry settings.
    const baseEnv = step.env?.PACKAGE
      ? { ...process.env, DSH_HOME: dsh.home, pnpm_config_store_dir: PNPM_STORE }
      : dsh.env
    const env = {
      ...baseEnv,
      ...files,
      RUNNER_TEMP: tempDirectory,
      PATH: pathDirectories.join(delimiter),
      ...Object.fromEntries((await readLines(files.GITHUB_ENV)).map((line) => line.split('='))),
      ...Object.fromEntries(Object.entries(step.env ?? {}).map(([name, value]) => [name, expandExpressions(value)])),
    }
    await collector.setBehavior(step.name === 'Run the agent' ? { status: 429, retryAfter: '2' } : 'accept')
    const { code, stderr } = await runProcess('bash', ['-e', '-c', step.run], { cwd: dsh.workspace, env })
    exitCodes[step.name] = code
    expect(stderr.match(/^dsh-exporter:(?!.*(answered 429|--require \w+ is not met|from the outbox)).*/gm)).toBeNull()
  }
  expect(exitCodes).toEqual({
    'Install the exporter': 0,
    'Run the agent': 1,
    'Fail on what the audit found': 1,
    'Write the audit report': 0,
    'Deliver what is left': 0,
  })
  expect((await readLines(files.GITHUB_STEP_SUMMARY))[0]).toMatch(/^# Session audit: .*1 warning/)
  expect(steps.slice(-4).map((step) => step.if)).toEqual(Array(4).fill('always()'))

  expect(new Set(collector.spans().map(({ resource }) => resource['cicd.pipeline.run.url.full']))).toEqual(
    new Set(['https://github.example/acme/app/actions/runs/42']),
  )
  const labels = { host: 'acme/app/agent', role: 'job', project: 'acme/app', team: 'platform' }
  expect(toPrometheusSamples(collector.metrics()).value('gen_ai_invoke_agent_duration_seconds_count', labels)).toBe(1)
  expect(new Set(collector.requests.map(({ headers }) => headers.authorization))).toEqual(
    new Set(['Bearer collector-token']),
  )
  expect(await readFile(join(dsh.workspace, 'env.txt'), 'utf8')).not.toContain('collector-token')

  const artifact = expandExpressions(steps.at(-2).with.path)
  const report = JSON.parse(await readFile(join(artifact, 'report.json'), 'utf8'))
  expect(report.tools[IS_CODE_MODE_DEFAULT ? 'nestedByTool' : 'byTool']).toMatchObject([{ calls: 1, failed: 1 }])
  expect(await readFile(join(artifact, 'report.md'), 'utf8')).toMatch(/^# /)
})
