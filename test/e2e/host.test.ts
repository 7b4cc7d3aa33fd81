// Tests the plugin in a real dsh: host metrics, access control, and that no plugin error prevents startup.
import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { beforeAll, describe, expect, test } from 'vitest'
import { createTempDirectory } from '../support/cleanup.ts'
import { createDsh, type DshOptions } from '../support/dsh.ts'
import { IS_CODE_MODE_DEFAULT } from '../support/dsh-version.ts'
import { createSampleSet, scrapeMetrics } from '../support/exposition.ts'
import { createBashCall, createSkillCall } from '../support/model.ts'
import { getFreePort, isUrlHealthy } from '../support/network.ts'
import { startPrometheus } from '../support/prometheus.ts'
import type { WebClient } from '../support/web.ts'

const ROUTES = ['/api/status/metrics', '/api/status', '/api/plugins/skill-monitor/state']
const TURN_COUNT_METRIC = 'gen_ai_invoke_agent_duration_seconds_count'

const startWeb = async (options: DshOptions) => (await createDsh(options)).web()
const getRouteStatuses = (web: WebClient, init?: RequestInit) =>
  Promise.all(ROUTES.map(async (path) => (await web.getSignedIn(path, init)).status))
const splitLines = (text: string) => text.split('\n').filter(Boolean)

async function expectTurnToComplete(web: WebClient) {
  const session = await web.createSession()
  await session.run('hello')
  expect((await session.events()).findLast(({ type }) => type === 'turn/end').data.reason).toEqual({
    kind: 'completed',
  })
}

/**
 * Returns the source of a plugin that serves `expression` as JSON at `path`. Like most plugins, it throws on a route
 * conflict.
 */
const createRoutePlugin = (path: string, expression: string, setupCode = '') => `
  export const inject = ['webServer']
  export async function apply(ctx) {
    ${setupCode}
    const handler = (request, response) => response.end(JSON.stringify(${expression}))
    ctx.effect(() => ctx.webServer.register({ kind: 'exact', path: '${path}', handler }))
  }`

describe('host gauges', () => {
  const specialLabelValue = 'a "quoted" back\\slash,\nand 平台组 {x="y"}'
  let web: WebClient

  beforeAll(async () => {
    const dsh = await createDsh({
      plugins: {
        blocker: createRoutePlugin('/block', 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000)'),
      },
    })
    await dsh.configure({
      host: specialLabelValue,
      labels: { team: specialLabelValue },
      projects: { [specialLabelValue]: dsh.workspace },
      rateLimitPerMinute: 0,
    })
    web = await dsh.web()
  })

  test('every scrape reports a blocked event loop', async () => {
    const getMaxDelay = async () => (await web.scrape()).value('dsh_host_event_loop_delay_max_seconds')
    const initialMaxDelay = await getMaxDelay()
    const startTime = performance.now()
    await web.getSignedIn('/block')
    await expect.poll(getMaxDelay).toBeGreaterThan(0.95)
    const measurements = [await getMaxDelay(), await getMaxDelay(), await getMaxDelay()]
    const elapsed = (performance.now() - startTime) / 1000
    for (const measurement of measurements) {
      expect(measurement).toBeGreaterThan(0.95)
      expect(measurement).toBeLessThanOrEqual(Math.max(initialMaxDelay, elapsed + 0.25))
    }
  })

  test('closely spaced scrapes report the same CPU usage', async () => {
    const getScrapedCpuPercent = async () => (await web.scrape()).value('dsh_status_cpu_percent')
    const getJsonCpuPercent = async () => (await (await web.get('/api/status')).json()).host.cpuPercent
    const measurements = []
    const startTime = performance.now()
    for (let iteration = 0; iteration < 10; iteration++) {
      measurements.push(await getScrapedCpuPercent(), await getScrapedCpuPercent(), await getJsonCpuPercent())
      await sleep(30)
    }
    // The sampling window advances every five seconds, independently of scrapes.
    const windowAdvanceCount = Math.ceil((performance.now() - startTime) / 5000)
    expect(new Set(measurements).size).toBeLessThanOrEqual(1 + windowAdvanceCount)
    for (const measurement of measurements) expect(measurement).toBeGreaterThan(0)
  })

  test('Prometheus ingests labels with quotes, newlines and Chinese', async () => {
    await expectTurnToComplete(web)
    const prometheus = await startPrometheus({ targets: [web.metricsUrl] })
    const stored = await prometheus.series('{job="dsh", team!=""}', await prometheus.waitForScrape())
    expect(
      stored.value('dsh_agent_steps_total', {
        host: specialLabelValue,
        team: specialLabelValue,
        project: specialLabelValue,
      }),
    ).toBe(1)
    expect(new Set(stored.samples.map(({ labels }) => labels.team))).toEqual(new Set([specialLabelValue]))
    // prom-client exposes `nodejs_active_requests` only while a request is active.
    const getMetricNames = ({ samples }) =>
      new Set(samples.map(({ name }) => name).filter((name) => name !== 'nodejs_active_requests'))
    expect(getMetricNames(stored)).toEqual(getMetricNames(await web.scrape()))
  })
})

describe('a route or port conflict', () => {
  test.each([
    ['at once', ''],
    ['after every other plugin', 'await new Promise((resolve) => setTimeout(resolve, 2000))'],
  ])('with a plugin that registers the route %s logs one warning', async (_when, delay) => {
    const web = await startWeb({ plugins: { rival: createRoutePlugin('/api/status', "'the rival'", delay) } })
    await expectTurnToComplete(web)
    expect(await (await web.getSignedIn('/api/status')).json()).toBe('the rival')
    expect((await web.scrape()).sum(TURN_COUNT_METRIC)).toBe(1)
    const { code, stderr } = await web.stop()
    expect(code).toBe(0)
    expect(splitLines(stderr)).toEqual([expect.stringMatching(/^dsh-exporter: .*\/api\/status\b/)])
  })

  test('with another dsh process logs one warning', async () => {
    const port = await getFreePort()
    const dsh = await createDsh({ config: { listen: port } })
    await dsh.web()
    const url = `http://127.0.0.1:${port}/metrics`
    await expect.poll(() => isUrlHealthy(url)).toBe(true)

    const { code, stdout, stderr } = await dsh.headless('hello')
    expect({ code, stdout }).toEqual({ code: 0, stdout: 'Done.\n' })
    expect(splitLines(stderr)).toEqual([expect.stringMatching(`^dsh-exporter: listen: .*${port}.*in use`)])
    expect((await scrapeMetrics(url)).value('dsh_status_up', { role: 'workstation' })).toBe(1)
  })
})

describe('a config error', () => {
  test('logs one line with the key, and the default applies', async () => {
    const web = await startWeb({ config: { cpuWarning: 'high', diskWarning: 0.5 } })
    await expectTurnToComplete(web)
    const metrics = await web.scrape()
    expect(metrics.value('dsh_alert_threshold_cpu_ratio')).toBe(0.8)
    expect(metrics.value('dsh_alert_threshold_disk_ratio')).toBe(0.5)
    expect(metrics.value('dsh_exporter_config_errors')).toBe(1)
    const { stderr } = await web.stop()
    expect(splitLines(stderr)).toEqual([expect.stringMatching(/^dsh-exporter: .*cpuWarning/)])
    expect(stderr).not.toContain('high')
  })

  test('in an access control key disables the routes until it is fixed', async () => {
    const port = await getFreePort()
    const dsh = await createDsh({ config: { authTokn: 'hunter2', listen: port } })
    const web = await dsh.web()
    const withToken = { headers: { authorization: 'Bearer hunter2' } }
    await expectTurnToComplete(web)
    expect(await getRouteStatuses(web)).toEqual([403, 403, 403])
    expect(await getRouteStatuses(web, withToken)).toEqual([403, 403, 403])
    expect(await isUrlHealthy(`http://127.0.0.1:${port}/metrics`)).toBe(false)

    await dsh.configure({ authToken: 'hunter2' })
    await expect.poll(() => getRouteStatuses(web, withToken)).toEqual([200, 200, 200])
    expect(await getRouteStatuses(web)).toEqual([401, 401, 401])
    const { stderr } = await web.stop()
    expect(splitLines(stderr)).toEqual([expect.stringMatching(/^dsh-exporter: .*authTokn/)])
    expect(stderr).not.toContain('hunter2')
  })
})

describe('a token', () => {
  const token = 'sésame-1234'
  const sources = {
    'a file': async () => {
      const authTokenFile = join(createTempDirectory(), 'token')
      await writeFile(authTokenFile, `${token}\r\n`)
      return { config: { authTokenFile } }
    },
    'the default variable': () => ({ env: { DSH_EXPORTER_AUTH_TOKEN: token } }),
    'a named variable': () => ({ config: { authTokenEnv: 'SCRAPE_TOKEN' }, env: { SCRAPE_TOKEN: token } }),
  }

  test.each(Object.entries(sources))(
    "from %s authenticates Prometheus, and is not in the agent's environment",
    async (_source, options) => {
      const dsh = await createDsh({
        ...(await options()),
        scripts: { hello: [{ calls: [createBashCall('env > env.txt')] }] },
      })
      const web = await dsh.web()
      await expectTurnToComplete(web)
      const agentEnv = await readFile(join(dsh.workspace, 'env.txt'), 'utf8')
      expect(agentEnv).toContain('PATH=')
      expect(agentEnv).not.toContain(token)

      expect(await getRouteStatuses(web)).toEqual([401, 401, 401])
      const prometheus = await startPrometheus({
        targets: [web.metricsUrl],
        job: { authorization: { credentials: token } },
      })
      expect(await prometheus.value(`sum(${TURN_COUNT_METRIC})`, await prometheus.waitForScrape())).toBe(1)
    },
  )
})

test('a headless job serves metrics and its plugin inventory on the listen port, and still exits', async () => {
  const port = await getFreePort()
  const lastReply = Promise.withResolvers()
  const dsh = await createDsh({
    config: { listen: port },
    skills: ['review'],
    scripts: { hello: [{ calls: [createSkillCall('review')] }, { text: 'Bye.', until: lastReply.promise }] },
    plugins: {
      census: `
        import { writeFileSync } from 'node:fs'
        export const inject = ['loader']
        export const apply = (ctx) => void ctx.on('session/event', () => {
          const rows = [...ctx.loader.entries()].filter((entry) => !entry.options.group)
          writeFileSync('census.json', JSON.stringify({ total: rows.length, active: rows.filter((row) => !row.disabled).length }))
        })`,
    },
  })
  const job = await dsh.startHeadless('hello')
  await job.waitFor('the last request', () => dsh.model.getTurnRequests().length === 2)

  const metrics = await scrapeMetrics(`http://127.0.0.1:${port}/api/status/metrics`)
  expect(metrics.by('dsh_skill_invocations_total', ['role', 'skill'])).toEqual({ 'job review': 1 })
  for (const path of ROUTES.slice(1)) expect((await fetch(`http://127.0.0.1:${port}${path}`)).status).toBe(404)

  // The scraper's connection is still open.
  lastReply.resolve(undefined)
  expect(await job.exited).toMatchObject({ code: 0, stdout: 'Bye.\n', stderr: '' })
  const { total, active } = JSON.parse(await readFile(join(dsh.workspace, 'census.json'), 'utf8'))
  expect(active).toBeGreaterThan(50)
  expect(metrics.value('dsh_status_plugins_total')).toBe(total)
  expect(metrics.value('dsh_status_plugins_active')).toBe(active)
  expect(metrics.value('dsh_plugins_failed')).toBe(0)
})

describe('a config reload, which starts a new instance,', () => {
  const waitForInstance = (web: WebClient, edition: number) =>
    expect.poll(async () => (await web.scrape()).value('dsh_status_up', { edition: `${edition}` })).toBe(1)

  test('during a turn affects neither that turn nor the counts of the next', async () => {
    const dsh = await createDsh({
      skills: ['review'],
      scripts: { 'take your time': [{ calls: [createBashCall('touch began; until [ -e go ]; do sleep 0.05; done')] }] },
    })
    const web = await dsh.web()
    const session = await web.createSession()
    await session.prompt('/review take your time')
    await expect.poll(() => readFile(join(dsh.workspace, 'began'), 'utf8')).toBe('')
    const getInstanceId = ({ select }) => select('dsh_agent_steps_total')[0].labels.service_instance_id
    const previousInstanceId = getInstanceId(await web.scrape())

    await dsh.configure({ labels: { edition: 1 } })
    await waitForInstance(web, 1)
    await writeFile(join(dsh.workspace, 'go'), '')
    await session.waitIdle()
    const getCounts = async () => {
      const metrics = createSampleSet((await web.scrape()).samples.filter(({ labels }) => labels.edition))
      expect(getInstanceId(metrics)).not.toBe(previousInstanceId)
      expect(metrics.sum('dsh_exporter_skipped_events_total') + metrics.sum('dsh_skill_calls_running')).toBe(0)
      return {
        turns: metrics.sum(TURN_COUNT_METRIC),
        tools: metrics.sum('gen_ai_execute_tool_duration_seconds_count'),
        skills: metrics.sum('dsh_skill_invocations_total'),
        input: metrics.sum('gen_ai_client_inference_usage_input_tokens_total'),
      }
    }
    expect(await getCounts()).toEqual({ turns: 0, tools: 0, skills: 0, input: 100 })
    await session.run('/review take your time')
    expect(await getCounts()).toEqual({ turns: 1, tools: IS_CODE_MODE_DEFAULT ? 2 : 1, skills: 1, input: 300 })
    expect(await web.stop()).toMatchObject({ code: 0, stderr: '' })
  })

  test('leaks no route, port, timer or listener', async () => {
    const timerHookCode = `
      const timers = []
      Error.stackTraceLimit = 30
      const init = (id, type, trigger, timer) => type === 'Timeout' && new Error().stack.includes('/dsh-exporter/lib/') && timers.push(timer)
      ;(await import('node:async_hooks')).createHook({ init }).enable()`
    const resourceCountsCode = `{
      timers: timers.filter((timer) => !timer._destroyed).length,
      listeners: Object.values(ctx.events._hooks).flat().length,
    }`
    const dsh = await createDsh({ plugins: { probe: createRoutePlugin('/held', resourceCountsCode, timerHookCode) } })
    await dsh.configure({}, { disabled: true })
    const web = await dsh.web()
    const getResourceCounts = async () => (await web.getSignedIn('/held')).json()
    const baselineCounts = await getResourceCounts()

    const port = await getFreePort()
    for (let edition = 1; edition <= 10; edition++) {
      await dsh.configure({ labels: { edition }, listen: port })
      await waitForInstance(web, edition)
      expect(
        (await scrapeMetrics(`http://127.0.0.1:${port}/metrics`)).value('dsh_status_up', { edition: `${edition}` }),
      ).toBe(1)
    }
    const runningCounts = await getResourceCounts()
    expect(runningCounts.timers).toBeGreaterThan(0)
    expect(runningCounts.listeners).toBeGreaterThan(baselineCounts.listeners)

    await dsh.configure({}, { disabled: true })
    await expect.poll(() => getRouteStatuses(web)).toEqual([404, 404, 404])
    await expect.poll(getResourceCounts, { timeout: 10_000 }).toEqual(baselineCounts)
    await expect(fetch(`http://127.0.0.1:${port}/metrics`)).rejects.toThrow()
    expect(await web.stop()).toMatchObject({ code: 0, stderr: '' })
  })
})
